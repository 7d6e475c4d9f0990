"""A long recording at a high rate leaves memory flat, in the program and in the recorder."""

import os
import re
import time
from pathlib import Path

import pytest

from support import ROOT, Process, compile_program, read_pprof, stackbeat

SECONDS = int(os.environ.get("SOAK_SECONDS", 1200))


def usage(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return {
        "MiB": int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024,
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "mappings": len(Path(f"/proc/{pid}/maps").read_text().splitlines()),
    }


def test_soak(work):
    flags = "-shared", "-fPIC"
    plugin = compile_program(ROOT / "tests/hosts/programs/plugin.c", *flags, name="plugin.so")
    program = compile_program(Path(__file__).with_name("soak.c"))
    command = [stackbeat(), "record", "-F", 4000, "-o", work / "soak.pb.gz", "--", program, SECONDS]
    with Process(command, cwd=plugin.parent) as recorder:
        pids = {"program": int(recorder.wait_for_output("started").split()[0])}
        pids["recorder"] = recorder.pid
        time.sleep(SECONDS * 0.45)
        before = {side: usage(pid) for side, pid in pids.items()}
        time.sleep(SECONDS * 0.5)
        after = {side: usage(pid) for side, pid in pids.items()}
        outcome = recorder.wait(SECONDS + 120)
    print(f"\nhalf way: {before}\nat the end: {after}\n{outcome.stderr}")

    assert outcome.status == 0
    for side in pids:
        assert after[side]["MiB"] <= before[side]["MiB"] * 1.1 + 2, side
        assert after[side]["descriptors"] <= before[side]["descriptors"] + 16, side
        assert after[side]["mappings"] <= before[side]["mappings"] + 32, side
    kernel_ms = sum(map(float, outcome.stdout.split()[-2:]))
    assert read_pprof(work / "soak.pb.gz").total == pytest.approx(kernel_ms, rel=0.03)
