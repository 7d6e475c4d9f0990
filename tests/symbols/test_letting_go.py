"""The recorder and its reader let go of executables that have come and gone."""

import contextlib
import os
import re
import time
from pathlib import Path

import pytest

from fleet.pprof_files import Profile, read_spool
from support import Process, compile_program, open_directory, stackbeat

COUNT = 300


def family(pid):
    children = [
        int(child)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]
    return [pid, *(member for child in children for member in family(child))]


def files_held(pid, folder):
    """The files of the folder that a process or its descendants have open or mapped."""
    held = set()
    for member in family(pid):
        lines = Path(f"/proc/{member}/maps").read_text().splitlines()
        for descriptor in Path(f"/proc/{member}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):  # it has just been closed
                lines.append(os.readlink(descriptor))
        held |= {line[line.index(str(folder)) :] for line in lines if f"{folder}/run_" in line}
    return held


@pytest.mark.parametrize("windows", [False, True], ids=["one-off", "every"])
def test_deleted_executables_are_released_and_keep_their_names(windows):
    source = Path(__file__).with_name("programs") / "short_lives.c"
    program = compile_program(source, "-g", "-Wl,--build-id=sha1")
    folder = open_directory()
    output = folder / ("spool" if windows else "profile.pb.gz")
    options = ["--every", "1s", "--spool", output] if windows else ["-o", output]
    with Process([stackbeat(), "record", *options, "--", program, COUNT, folder]) as recorder:
        recorder.wait_for_output("done", timeout=120)
        deadline = time.monotonic() + 30
        while (held := files_held(recorder.pid, folder)) and time.monotonic() < deadline:
            time.sleep(0.1)
        assert not held
        (folder / "end").touch()
        assert recorder.wait().status == 0

    profiles = read_spool(output) if windows else [Profile(output)]
    samples = [sample for profile in profiles for sample in profile.samples]
    pairs = {
        (sample.labels["process"].removeprefix("run_"), name.removeprefix("life_"))
        for sample in samples
        for name in sample.stack
        if name.startswith("life_")
    }
    # A life of two ticks is not always sampled on a busy machine.
    assert len(pairs) > COUNT / 10
    assert all(process == function for process, function in pairs)
    # A leaf may be in code that has no symbol, such as the first entry of the PLT.
    assert not [name for s in samples for name in s.stack[1:] if re.match(r"run_\d+\+0x", name)]
