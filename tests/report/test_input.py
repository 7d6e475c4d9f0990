"""What `report` reads, and what it refuses."""

import bz2
import gzip
import lzma
import re
import time
import zlib

import pytest

from report.commands import refusal, report, rows, stacks
from report.pprof_file import CPU_TYPES, MS, WALL_TYPES, PprofFile, field, message, varint
from support import compile_text, open_directory, pprof, run, stackbeat

FOLDED = "main;café au lait;f(a, b) 12\nmain;g 3\nmain;g 4\n"

GO_PROGRAM = """package main

import ("context"; "os"; "runtime"; "runtime/pprof"; "sort"; "time")

var kept [][]int

func work() {
    for start := time.Now(); time.Since(start) < 300*time.Millisecond || len(kept) < 40; {
        numbers := make([]int, 20000)
        for i := range numbers { numbers[i] = i * 7919 % 10007 }
        sort.Ints(numbers)
        kept = append(kept, numbers)
    }
}

func main() {
    cpu, _ := os.Create("cpu.pprof")
    pprof.StartCPUProfile(cpu)
    pprof.Do(context.Background(), pprof.Labels("job", "sort"), func(context.Context) { work() })
    pprof.StopCPUProfile()
    runtime.GC()
    for _, name := range []string{"heap", "goroutine", "mutex"} {
        file, _ := os.Create(name + ".pprof")
        pprof.Lookup(name).WriteTo(file, 0)
    }
}
"""


@pytest.fixture(scope="module")
def go_profiles():
    folder = open_directory()
    (folder / "main.go").write_text(GO_PROGRAM)
    run(["go", "run", "main.go"], cwd=folder, timeout=300)
    return folder


def pprof_top(*arguments):
    table = pprof("-top", "-nodefraction=0", *arguments)
    found = re.findall(r"^ *\S+ +([\d.]+)% +\S+ +\S+ +([\d.]+)% +(\S+)", table, re.MULTILINE)
    return {name: (float(own), float(total)) for own, total, name in found}


@pytest.mark.parametrize(
    "choice", ["cpu/cpu", "heap/inuse_space", "heap/alloc_objects", "goroutine/goroutine"]
)
def test_go_profiles_read_as_in_pprof(go_profiles, work, choice):
    file, kind = choice.split("/")
    path, copy = go_profiles / f"{file}.pprof", work / "copy.pb.gz"
    expected = pprof_top(f"-sample_index={kind}", path)
    found = rows(report(path, "--type", kind, "-n", "0").stdout)
    assert len(found) == len(expected) > 2
    for own, total, name in found:
        assert (own, total) == pytest.approx(expected[name], abs=0.11)
    report(path, "--type", kind, "-o", copy)
    assert pprof_top(copy) == expected


def test_go_labels_and_an_empty_profile(go_profiles):
    labelled = stacks(go_profiles / "cpu.pprof", "--label", "job=sort")
    assert any("main.work" in stack for stack in labelled)
    assert report(go_profiles / "mutex.pprof").stdout == "0 delay\n"


@pytest.mark.parametrize(
    "contents",
    [
        FOLDED.encode(),
        FOLDED.replace("\n", "\r\n").encode("utf-8-sig"),
        FOLDED.replace("\n", "\r").encode(),
        FOLDED.encode("utf-16"),
        ("# made by a tool\n\n" + FOLDED.replace("\n", " \n\n \n")).encode(),
        FOLDED.replace(" 12", "\t12").replace(" 3", "   3.0").rstrip().encode(),
        FOLDED.replace(" 3", " 3.4").replace(" 4", " 3.6").encode(),
        gzip.compress(FOLDED[:9].encode()) + gzip.compress(FOLDED[9:].encode()),
    ],
    ids="clean windows cr utf-16 blanks spacing fractions gzip-members".split(),
)
def test_folded_as_people_save_it(work, contents):
    (work / "input").write_bytes(contents)
    assert stacks(work / "input") == {"main;café au lait;f(a, b)": 12, "main;g": 7}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16(work, encoding):
    (work / "input").write_bytes("\ufeffa;é;€;\U0001f525 2\n".encode(encoding))
    assert stacks(work / "input") == {"a;é;€;\U0001f525": 2}
    for broken in "\ud83d 2\n", "\udd25\udd25 2\n", "a 2\n\ud83d":
        (work / "input").write_bytes(f"\ufeff{broken}".encode(encoding, "surrogatepass"))
        assert "UTF-16" in run([stackbeat(), "report", work / "input"], status=1).stderr


def test_any_valid_encoding_of_pprof(work):
    file = PprofFile(id_step=0x1234_5678_9ABC).add(["main", "_ZN2ns5parseEv"], 2)
    unpacked = field(1, file.location("leaf")) + field(1, varint(file.location("main")))
    unknown = field(99, b"later") + varint(98 << 3 | 1) + bytes(8) + varint(97 << 3 | 5) + bytes(4)
    file.samples += [field(2, unpacked + field(2, 3) + unknown + field(2, 3 * MS)), unknown]
    file.tables.append(field(4, message(5, 0x1234_5678_9ABC, 0x1234)))
    file.samples.append(field(2, field(1, 5) + field(2, 1) + field(2, MS)))
    file.add([], 5)
    types, others = file.tables[:2], file.tables[2:]
    file.tables = others[::-1] + types
    (work / "plain").write_bytes(file.encode())
    assert stacks(work / "plain") == {
        "main;ns::parse": 2,
        "main;leaf": 3,
        "app+0x1234": 1,
        "[unknown]": 5,
    }


def with_field(extra):
    return PprofFile().add(["main"], 1).encode() + extra


@pytest.mark.parametrize(
    "contents, cause",
    [
        (b"", "it is empty"),
        (b"\n \n", "it is empty"),
        (gzip.compress(b""), "it is empty"),
        (b"Dear reader,\n", "neither pprof nor folded"),
        (b"\x07\x01\0\0", "not pprof"),
        (b"\x7fELF\2\1\1\0" + bytes(64), "a program"),
        (b"main;parse 10 30\r\nmain;emit 20 5\r\n", "differential folded"),
        (b"app  4123 881.250031:  250000 cpu-clock:\n\t 11a0 work+0x10 (/app)\n\n", "perf script"),
        (b"app  4123 881.250031:  250000\n", "perf script"),
        ("app  4123 881.250031:  250000\n".encode("utf-16"), "perf script"),
        (b"@[app]: 12\n", "bpftrace"),
        (b"heap_v2/524288\n  t*: 1: 64 [0: 0]\n", "jeprof"),
        (b"# callgrind format\nversion: 1\n", "Callgrind"),
        (b"FLR\0\0\2\0\0", "Flight Recorder"),
        (b'{"nodes":[{"id":1,"callFrame":{}}]}', "cpuprofile"),
        (lzma.compress(b"a 1\n"), "xz -d"),
        (bz2.compress(b"a 1\n"), "bzip2 -d"),
        (gzip.compress(gzip.compress(b"a 1\n")), "twice"),
        (b"PERFILE2" + bytes(64), "perf's own data"),
        (b"a;b 1\na;c\n", "line 2"),
        (b"a 1,5\n", "line 1"),
        (b"a 0.01\nb 0.02\n", "too small"),
        (b"a 999999999999999999\n" * 10, "63 bits"),
        (gzip.compress(with_field(b""))[:-9], "truncated"),
        (gzip.compress(with_field(b""))[:-8] + bytes(8), "corrupt"),
        (with_field(b"")[:-2], "truncated"),
        (with_field(field(2, message(b"\x09", b"\1\1"))), "location id 9"),
        (with_field(field(2, message(b"\1", b"\1"))), "1 values, but there are 2"),
        (with_field(field(4, message(1))), "location id 1 twice"),
        (with_field(field(4, message(2, 7))), "mapping id 7"),
        (with_field(field(4, message(2, 1, 0, message(8)))), "function id 8"),
        (with_field(field(5, message(0, 1))), "reserved id 0"),
        (with_field(field(5, message(2, 500))), "string 500"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_spares_the_output(work, contents, cause):
    (work / "bad.pb.gz").write_bytes(contents)
    (work / "out.folded").write_text("earlier 1\n")
    complaint = refusal(work / "bad.pb.gz", "-o", work / "out.folded")
    assert "bad.pb.gz" in complaint and cause in complaint
    assert (work / "out.folded").read_text() == "earlier 1\n"


def test_names_that_end_in_a_number_are_names(work):
    (work / "some").write_text("main;worker 1 5\nmain 2\n")
    assert stacks(work / "some") == {"main;worker 1": 5, "main": 2}
    (work / "all").write_text("main;worker 1\t5\n")
    assert stacks(work / "all") == {"main;worker 1": 5}


@pytest.mark.parametrize(
    "name, form",
    [("a.html", "web page"), ("a.svg", "SVG"), ("a.speedscope.json", "speedscope's")],
)
def test_our_own_views_are_named(work, name, form):
    (work / "input").write_text(FOLDED)
    report(work / "input", "-o", work / name)
    assert form in refusal(work / name)


def test_a_gperftools_profile_is_named(work):
    source = '#include "burn.h"\nFRAME void work(void) { burn_ms(30); } int main(void) { work(); }'
    program = compile_text(source, "-Wl,--no-as-needed", "-lprofiler")
    run([program], env={"CPUPROFILE": work / "cpu.prof"})
    assert re.search("gperftools CPU profile.*--collapsed", refusal(work / "cpu.prof"))


def test_input_may_trickle_through_a_pipe(work):
    lines = "".join(f"main;f{i * 7919 % 1000003} 1\n" for i in range(100_000))
    (work / "a.gz").write_bytes(gzip.compress(lines.encode(), compresslevel=1))
    script = '{ head -c 1 "$1"; sleep 0.1; tail -c +2 "$1"; } | "$0" report - -n 1'
    text = run(["sh", "-c", script, stackbeat(), work / "a.gz"]).stdout
    assert text.startswith("100000 samples\n")


def test_a_missing_file(work):
    assert "absent: No such file" in refusal(work / "absent")


def test_input_past_the_limits(work):
    packer = zlib.compressobj(9, wbits=31)
    first, again = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    (work / "bomb.gz").write_bytes(first + again * 10_000)
    assert "expands past the limit of 256 MiB" in refusal(work / "bomb.gz")
    with open(work / "huge", "wb") as file:
        file.truncate(3 << 30)
    assert "limit of 2048 MiB" in refusal(work / "huge")


def test_a_folder_of_profiles(work):
    def window(name, age_s, stack, **how):
        file = PprofFile(start_ns=time.time_ns() - age_s * 10**9, duration_ns=600 * 10**9, **how)
        file.add([stack, "early"], 1, time=1000).add([stack, "late"], 2, time=599_000)
        file.write(work / f"{name}.pb.gz")

    window("a", 600, "asleep", types=WALL_TYPES)
    window("b", 7200, "old")
    window("c", 1200, "straddling")
    window("d", 600, "new")
    (work / "e.pb.gz").write_bytes(b"\x1f\x8bjunk")
    recent = {"straddling;late": 2, "new;early": 1, "new;late": 2}

    assert stacks(work, "--since", "15m") == recent
    assert stacks(*(work / f"{name}.pb.gz" for name in "bcd"), "--since", "15m") == recent
    assert sum(stacks(work).values()) == 9
    assert stacks(work, "--type", "wall") == {"asleep;early": 1, "asleep;late": 2}
    warnings = report(work).stderr
    assert "e.pb.gz" in warnings and "skipped 1 of another type" in warnings
    assert "no profile from the last" in refusal(work / "b.pb.gz", "--since", "1m")
    for name in "bcd":
        (work / f"{name}.pb.gz").unlink()
    assert sum(stacks(work).values()) == 3
    assert "has no .pb.gz files" in refusal(open_directory())


def test_windows_that_hold_different_types(work):
    def window(name, *events):
        file = PprofFile([*CPU_TYPES, *events], weight=1)
        file.add([f"run_{name}"], 0, [2, 2 * MS] + [0] * len(events))
        for place, (event, _) in enumerate(events):
            values = [7 + place if other == event else 0 for other, _ in events]
            file.add([f"{event}_{name}"], 0, [0, 0, *values])
        return file.write(work / f"{name}.pb.gz")

    sent, missed = ("sent", "bytes"), ("missed", "count")
    paths = window("a"), window("b", sent), window("c", missed, sent), window("d")
    merged = open_directory() / "merged.pb.gz"
    report(work, "-o", merged)
    for source in [work], paths, [merged]:
        assert stacks(*source) == {f"run_{name}": 2 for name in "abcd"}
        assert stacks(*source, "--type", "sent") == {"sent_b": 7, "sent_c": 8}
        assert stacks(*source, "--type", "missed") == {"missed_c": 7}
        assert report(*source, "--type", "missed").stderr == ""
        assert "no sample type 'lost'" in refusal(*source, "--type", "lost")
    assert "of 15B total" in pprof("-top", "-sample_index=sent", merged)
    many = [window(name, *((f"{name}{n}", "count") for n in range(40))) for name in "ef"]
    assert "at most 64 sample types" in refusal(*many)
