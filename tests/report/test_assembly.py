"""`report --asm`, beside objdump."""

import re
import shutil
from pathlib import Path

import pytest

from report.commands import refusal, report, rows, tables
from report.pprof_file import MS, PprofFile, field, message
from support import open_directory, run, stackbeat

SOURCE = Path(__file__).with_name("hot_loop.c")
ANY_CPU = "-nostdlib", "-shared", "-fuse-ld=lld", "-Wl,--build-id"


def build(folder, *flags, compiler=("gcc",)):
    source = shutil.copy(SOURCE, folder)
    run([*compiler, "-O2", "-g", *flags, source, "-o", folder / "loop"])
    return folder / "loop"


def record(binary, rounds=200_000):
    profile = binary.with_suffix(".pb.gz")
    run([stackbeat(), "record", "-q", "-o", profile, "--", binary, str(rounds)])
    return profile


def objdump(binary, *options):
    """Each instruction's address and text."""
    listing = run(["llvm-objdump", "-d", "--no-show-raw-insn", *options, binary]).stdout
    found = re.findall(r"^ +([0-9a-f]+):\s+(.*)", listing, re.MULTILINE)
    return {int(address, 16): text for address, text in found}


def instructions(profile, function, *options):
    (listing,) = tables(profile, "--asm", function, *options)["assembly"]
    return listing["instructions"]


def made_up_profile(binary, samples, path):
    """As another tool would write it: the binary is loaded at 0x7000_0000_0000."""
    (build_id,) = re.findall(r"Build ID: (\w+)", run(["llvm-readelf", "-n", binary]).stdout)
    segments = run(["llvm-readelf", "-lW", binary]).stdout
    offset, start = (int(n, 16) for n in re.findall(r"LOAD +(\w+) (\w+) .* R E", segments)[0])
    base, file = 0x7000_0000_0000, PprofFile()
    names = file.string(str(binary)), file.string(build_id)
    file.tables.append(field(3, message(2, base + start, 2 * base, offset, *names, 1)))
    for number, (function, address) in enumerate(samples, 1):
        file.tables.append(field(5, message(number, file.string(function))))
        file.tables.append(field(4, message(number, 2, base + address, message(number))))
        file.samples.append(field(2, message(number) + field(2, 1) + field(2, number * MS)))
    return file.write(path)


@pytest.fixture(scope="module")
def recorded():
    binary = build(open_directory())
    return binary, record(binary, 800_000)


def test_weights_lines_and_callees_of_a_recording(recorded):
    binary, profile = recorded
    listing = instructions(profile, "churn")
    addresses = list(objdump(binary, "--disassemble-symbols=churn"))
    assert [row["address"] for row in listing] == addresses[: len(listing)]
    functions = {row["name"]: row for row in tables(profile, "-n0")["functions"]}
    assert sum(row["total"] for row in listing) == functions["churn"]["total"]
    own = functions["churn"]["self"] + functions["mix"]["self"]
    assert sum(row["self"] for row in listing) == own
    inlined = [row for row in listing if row.get("inlined") == "mix"]
    assert sum(row["self"] for row in inlined) == functions["mix"]["self"] > 0
    assert all(row["text"].endswith("/* MIX */") and row["source"] == "current" for row in inlined)
    assert [(row["callee"], row["text"].strip()) for row in listing if "callee" in row] == [
        ("helper", "value += helper(value);"),
        ("helper", "value += pointer(value);"),
        ("rand@plt", "value += (unsigned)rand();"),
    ]


def test_the_table(recorded):
    text = report(recorded[1], "--asm", "mix").stdout
    assert "\nchurn  (loop)\n" in text and "hot_loop.c:6 in mix  return value * 31" in text
    assert "<rand@plt>" in text and "CHANGED" not in text and rows(text)
    for target in re.findall(r"0x(\w+)  \((?:up|down)\)", text) or ["no jump"]:
        assert re.search(rf"> +{target}  ", text)


@pytest.mark.parametrize("cpu", ["x86_64", "aarch64"])
def test_either_cpu_agrees_with_objdump(work, cpu):
    (work / "stdlib.h").write_text("int rand(void), atoi(const char *);\n")
    flags = f"-I{work}", "-fPIC", "-Wl,-Bsymbolic", *ANY_CPU
    binary = build(work, *flags, compiler=("clang", f"--target={cpu}-linux-gnu"))
    expected = objdump(binary, "--disassemble-symbols=churn")
    hot = list(expected)[5]
    listing = instructions(made_up_profile(binary, [("churn", hot)], work / "a.pb.gz"), "churn")

    assert [row["address"] for row in listing] == list(expected)[: len(listing)]
    assert listing[-1]["instruction"].startswith(("ret", "j", "b"))
    assert {row["address"]: row["self"] for row in listing if row["self"]} == {hot: MS}
    jumps = {at: re.findall(r"^(?!adr).*0x(\w+) <churn\+", text) for at, text in expected.items()}
    assert {row["address"]: row["jump"] for row in listing if "jump" in row} == {
        at: int(target[0], 16) for at, target in jumps.items() if target
    }
    assert {row["callee"] for row in listing if "callee" in row} == {"helper", "rand@plt"}
    assert any(row.get("inlined") == "mix" and row.get("line") == 6 for row in listing)


def test_decoding_goes_on_after_what_capstone_lacks(work):
    """These are from the C library's string functions, and from its shadow stack support."""
    code = """vpcmpeqb 0x20(%rdi,%rdx), %ymm16, %k1; kmovd %k1, %eax; vptestnmb %ymm17, %ymm17, %k0
        vpternlogd $0xfe, 0x1234(%rip), %ymm18, %ymm19; vpcmpub $4, (%rsi), %zmm16, %k1
        kortestd %k0, %k1; rdsspq %rax; vpshufd $1, 8(%rsp), %zmm21
        callq *rand@GOTPCREL(%rip)"""
    (work / "f.s").write_text(f".type f, @function\nf: {code}; ret\n.size f, . - f\n")
    run(["clang", "--target=x86_64-linux-gnu", *ANY_CPU, work / "f.s", "-o", work / "f.so"])
    expected = list(objdump(work / "f.so"))
    profile = made_up_profile(work / "f.so", [("f", expected[0])], work / "a.pb.gz")
    listing = instructions(profile, "f")
    assert [row["address"] for row in listing] == expected and listing[-2]["callee"] == "rand"


def test_a_long_function_loses_its_cold_stretches(work):
    (work / "f.s").write_text(".type f, @function\nf: .rept 400; nop; .endr\n.size f, . - f\n")
    run(["gcc", "-nostdlib", "-shared", "-Wl,--build-id", work / "f.s", "-o", work / "f.so"])
    hot = list(objdump(work / "f.so"))[100]
    profile = made_up_profile(work / "f.so", [("f", hot)], work / "a.pb.gz")
    text = report(profile, "--asm", "f").stdout
    assert text.count("nop") == 13 and re.findall(r"(\d+) left out", text) == ["94", "293"]
    assert report(profile, "--asm", "f", "-n0").stdout.count("nop") == 400


def test_a_stripped_function(work):
    binary = build(work, "-s")
    profile = record(binary)
    name = next(row["name"] for row in tables(profile)["functions"] if "loop+0x" in row["name"])
    assert instructions(profile, name)[0]["address"] == int(name.split("+")[1], 16)


def test_a_changed_or_missing_file_is_never_passed_off(work):
    binary = build(work)
    profile = record(binary)
    (work / "hot_loop.c").write_text("\n" + SOURCE.read_text())
    for view in "--asm", "--lines":
        assert "(CHANGED since the recording" in report(profile, view, "churn").stdout

    binary.rename(work / "loop.old")
    message = refusal(profile, "--asm", "churn")
    assert f"{binary}: No such file" in message and "the nearest is 'loop.old'" in message
    build(work, "-O1")
    assert f"{binary} has changed since the recording" in refusal(profile, "--asm", "churn")
    assert len(instructions(profile, "churn", "--debug-dir", work)) > 10


def test_without_a_build_id_a_newer_file_is_refused(work):
    binary = build(work, "-Wl,--build-id=none")
    profile = record(binary)
    assert instructions(profile, "churn")
    shutil.copy(build(open_directory(), "-Wl,--build-id=none", "-O1"), binary)
    assert "may have changed" in refusal(profile, "--asm", "churn")


def test_what_has_no_instructions(recorded):
    assert "the nearest is 'churn'" in refusal(recorded[1], "--asm", "chrun")
    assert "in no file" in refusal("-", "--asm", "a", stdin="a 1\n")


def test_hiding_does_not_rename_code(recorded):
    found = tables(recorded[1], "--hide", "churn", "--asm", "mix")["assembly"]
    assert [listing["name"] for listing in found] == ["churn"]
