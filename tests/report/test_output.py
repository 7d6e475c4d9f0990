"""The files that `report` writes, and where it writes them."""

import json
import os
import stat
import subprocess

import pytest

from report.commands import refusal, report, stacks
from report.pprof_file import PprofFile, field, message, varint
from support import Setting, pprof, read_pprof, run, stackbeat

HOSTILE = '</script>"a;b\'\\\x1b[2J\n\udcff'
FORMATS = "pb.gz", "folded", "json", "speedscope.json", "svg", "html"


def test_real_pprof_sees_stacks_labels_and_lines(shop, work):
    copy = work / "copy.pprof"
    report(shop, "-o", copy)
    assert read_pprof(copy).stacks == read_pprof(shop).stacks
    assert pprof("-top", "-lines", copy) == pprof("-top", "-lines", shop)
    for tag, share in ("thread=io-1", 20), ("tid=10", 70), ("time=1s:4s", 50):
        assert f"accounting for {share}ms" in pprof("-top", f"-tagfocus={tag}", copy)


def test_folded_totals_survive_rounding(work):
    file = PprofFile()
    for i in range(1000):
        ids = varint(file.location(f"f{i}")) + varint(file.location("ab"[i % 2]))
        file.samples.append(field(2, message(ids, varint(1) + varint(400_000))))
    folded = stacks(file.write(work / "a.pb.gz"))
    for root in "ab":
        assert sum(weight for stack, weight in folded.items() if stack[0] == root) == 200


def test_names_stay_text(work):
    path = PprofFile().add([HOSTILE], 1, thread=HOSTILE, tid=1).write(work / "a.pb.gz")
    valid = HOSTILE.replace("\udcff", r"\xff")
    printed = valid.replace("\x1b", r"\x1b").replace("\n", r"\x0a")

    assert stacks(path) == {printed.replace(";", ":"): 1}
    for view in ["report", path], ["report", path, "--tree"], ["diff", path, path]:
        assert printed in run([stackbeat(), *view]).stdout
    assert "\x1b" not in refusal(work / HOSTILE.replace("/", ""))
    report(path, "--title", HOSTILE, "-o", work / "a.json", "-o", work / "a.speedscope.json")
    thread = json.loads((work / "a.json").read_text())["threads"][0]
    assert (thread["name"], thread["stringTable"]) == (valid, [f"{valid} (in app)"])
    speedscope = json.loads((work / "a.speedscope.json").read_text())
    assert speedscope["name"] == speedscope["shared"]["frames"][-1]["name"] == valid


@pytest.mark.parametrize("depth", [0, 200_000])
def test_no_samples_and_a_very_deep_stack(work, depth):
    file = PprofFile()
    if depth:
        file.add(["even", "odd"] * (depth // 2), 3)
    outputs = [f"--output={work}/out.{extension}" for extension in FORMATS]
    text = report(file.write(work / "a.pb.gz"), "--tree", *outputs).stdout
    assert text.count("odd") == (work / "out.folded").read_text().count("odd") == depth // 2
    assert stacks(work / "out.pb.gz") == stacks(work / "a.pb.gz")


def test_outputs_are_checked_before_anything_is_written(shop, work):
    (work / "folder.folded").mkdir()
    (work / "kept.folded").touch(0o444)
    (work / "loop.folded").symlink_to("loop.folded")
    before = sorted(work.iterdir())
    for output, cause in [
        ("out.txt", ".pb.gz, .pprof"),
        ("absent/out.folded", "No such file"),
        ("folder.folded", "Is a directory"),
        ("kept.folded", "Permission denied"),
        ("loop.folded", "symbolic links"),
        ("folded:/dev/fd/77", "Bad file descriptor"),
    ]:
        how = {"status": 2, "cwd": work, "setting": Setting.USER}
        assert cause in refusal(shop, "-o", "good.folded", "-o", output, **how)
    assert sorted(work.iterdir()) == before


def test_links_stay_and_permissions_are_kept(shop, work):
    (work / "private").touch(0o600)
    (work / "a.folded").symlink_to("private")
    (work / "b.folded").symlink_to("new")
    script = 'umask 027; exec "$0" report "$1" -o a.folded -o b.folded'
    run(["sh", "-c", script, stackbeat(), shop], cwd=work)
    for link, mode in ("a.folded", 0o600), ("b.folded", 0o640):
        assert (work / link).is_symlink() and "main 10\n" in (work / link).read_text()
        assert stat.S_IMODE((work / link).stat().st_mode) == mode


@pytest.mark.skipif(os.geteuid() != 0, reason="needs two users")
def test_a_file_that_cannot_be_replaced_is_overwritten(shop, work):
    work.chmod(0o1777)
    output = work / "shared.folded"
    output.write_text("a longer, earlier line 1\n")
    output.chmod(0o666)
    report(shop, "--process", "20", "-o", output, setting=Setting.USER)
    assert output.read_text() == "main 10\n" and sorted(work.iterdir()) == [output, shop]


def test_standard_output_keeps_its_place(shop, work):
    script = '{ echo first; "$0" report "$1" --process 20 -o folded:/dev/stdout; echo last; } >log'
    run(["sh", "-c", script, stackbeat(), shop], cwd=work)
    assert (work / "log").read_text() == "first\nmain 10\nlast\n"


def test_a_fifo_is_written_in_place(shop, work):
    fifo = work / "fifo.folded"
    os.mkfifo(fifo)
    with subprocess.Popen([stackbeat(), "report", shop, "--process", "20", "-o", fifo]):
        assert fifo.read_text() == "main 10\n"
    assert fifo.is_fifo()


@pytest.mark.parametrize("extension", FORMATS)
def test_a_failed_write_leaves_the_old_file(work, extension):
    file = PprofFile()
    for i in range(500):
        file.add([f"function_{i}"], 1)
    path, output = file.write(work / "a.pb.gz"), work / f"out.{extension}"
    output.write_text("earlier")
    script = 'ulimit -f 1; exec "$0" report "$1" -o "$2"'
    outcome = run(["sh", "-c", script, stackbeat(), path, output], status=1)
    assert "File too large" in outcome.stderr
    assert output.read_text() == "earlier" and sorted(work.iterdir()) == [path, output]


def test_a_full_standard_output_is_an_error(shop):
    outcome = run(["sh", "-c", '"$0" report "$1" >/dev/full', stackbeat(), shop], status=1)
    assert "No space left" in outcome.stderr
