"""Mistakes get a message that names the cause, and cost the user nothing."""

import os
import random
import shutil
import struct
from pathlib import Path

import pytest

from support import Setting, compile_program, record, run, stackbeat

SOURCE = Path(__file__).with_name("two_functions.c")


@pytest.mark.parametrize(
    "options, named",
    [
        (["--frobnicate"], "--frobnicate"),
        (["-Z"], "Z"),
        (["-F", "0"], "20"),
        (["-F", "20001"], "20"),
        (["-F", "-5"], "-5"),
        (["-F", "fast"], "fast"),
        (["-F", "100x"], "100x"),
        (["-F", ""], "20"),
        (["-F", "4294968296"], "4294968296"),
        (["--clock", "sundial"], "sundial"),
        (["--mode", "idle"], "idle"),
        (["-o", "profile.xyz"], ".folded"),
        (["-o", "profile"], ".folded"),
        (["-o", "good.folded", "-o", "absent/profile.pb.gz"], "absent/profile.pb.gz"),
        (["-o", "/usr/profile.folded"], "Permission denied"),
        (["-o", "folder.folded"], "folder.folded"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_refused_before_the_program_starts(work, options, named):
    (work / "folder.folded").mkdir()
    command = [stackbeat(), "record", *options, "--", "touch", "started"]
    outcome = run(command, cwd=work, setting=Setting.USER, status=None)
    assert outcome.status in (1, 2) and named in outcome.stderr
    assert os.listdir(work) == ["folder.folded"]


@pytest.mark.parametrize("words", [[], ["--"], ["-F"], ["-o", "p.folded"]], ids=" ".join)
def test_incomplete_command_line(work, words):
    assert run([stackbeat(), "record", *words], cwd=work, status=2).stderr
    assert not os.listdir(work)


@pytest.mark.parametrize(
    "program, status", [("no-such-program", 127), ("./absent", 127), ("./text", 126)]
)
def test_program_that_cannot_run_leaves_the_old_profile(work, program, status):
    (work / "text").write_text("not a program")
    (work / "stackbeat.pb.gz").write_text("yesterday's")
    assert program in run([stackbeat(), "record", "--", program], cwd=work, status=status).stderr
    assert (work / "stackbeat.pb.gz").read_text() == "yesterday's"
    assert len(os.listdir(work)) == 2


def test_perf_clock_refused_where_it_is_denied(work):
    command = [stackbeat(), "record", "--clock", "perf", "--", "touch", "started"]
    outcome = run(command, cwd=work, setting=Setting.DENIED, status=None)
    assert outcome.status != 0 and "perf" in outcome.stderr and not os.listdir(work)


def test_failed_write_is_reported_and_spares_the_other_outputs(work):
    (work / "gone").mkdir()
    outputs = ["-o", "gone/a.folded", "-o", "b.folded"]
    outcome = run(
        [stackbeat(), "record", *outputs, "--", "rm", "-r", "gone"], cwd=work, status=None
    )
    assert outcome.status != 0 and "gone/a.folded" in outcome.stderr
    assert (work / "b.folded").exists()


def check_explained_or_profiled(work, program, word, setting):
    command = [stackbeat(), "record", "-q", "-o", "p.folded", "--", program, 100]
    outcome = run(command, cwd=work, setting=setting, status=None)
    profile = work / "p.folded"
    assert word in outcome.stderr or (profile.exists() and "major_work" in profile.read_text())


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.DENIED], ids=str)
@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_static_program_is_never_silently_empty(work, flag, setting):
    check_explained_or_profiled(work, compile_program(SOURCE, flag, name="p"), "static", setting)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_setuid_program_is_never_silently_empty(work, two_functions):
    program = shutil.copy(two_functions, work / "p")
    os.chown(program, 65533, 65533)
    os.chmod(program, 0o4755)
    check_explained_or_profiled(work, program, "setuid", Setting.USER)


def section_range(program, name):
    for line in run(["readelf", "-SW", program]).stdout.splitlines():
        fields = line.partition("]")[2].split()
        if fields[:1] == [name]:
            return range(int(fields[3], 16), int(fields[3], 16) + int(fields[4], 16))
    raise AssertionError(f"{program} has no {name}")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("part", [".eh_frame", ".eh_frame_hdr", ".symtab", ".strtab", "sections"])
def test_corrupt_program_ends_a_walk_not_the_recorder(work, two_functions, part, seed):
    image = bytearray(two_functions.read_bytes())
    (section_headers,) = struct.unpack_from("<Q", image, 0x28)
    span = range(section_headers, len(image))
    if part != "sections":
        span = section_range(two_functions, part)
    generator = random.Random(seed)
    for offset in generator.sample(span, len(span) // 4**seed):
        image[offset] = generator.randrange(256)
    (work / "corrupt").write_bytes(image)
    (work / "corrupt").chmod(0o755)
    assert record([work / "corrupt", 60]).folded.total == pytest.approx(60, abs=12)
