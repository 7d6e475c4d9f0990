"""Python's frames: their cost and whether they are right, beside py-spy."""

import functools
import re
from collections.abc import Iterator

from harness import PROGRAMS, Row, program, require, side_by_side
from probe import costs
from profilers import Profiled, ours
from support import ROOT, open_directory, record, run
from support.conda import conda_prefix
from support.processes import Command
from support.python import RELEASES, interpreter, judge, judge_calls, read_samples

CASES = "methods callbacks generators tasks recursion reuse threads foreign_threads children"


def seconds(command: Command) -> float:
    """As the script times its own work. py-spy may fail once the script has ended."""
    return float(re.findall(r"seconds ([\d.]+)", run(command, status=None, timeout=300).stdout)[0])


def bench_wall_time() -> Iterator[Row]:
    require("micromamba")
    script: Command = [interpreter("Debian"), PROGRAMS / "script.py", 20]
    output = open_directory() / "profile"
    spy: Command = [conda_prefix("py-spy") / "bin/py-spy", "record", "-r", 1000, "-o", output]
    times = side_by_side(
        9,
        bare=lambda: seconds(script),
        ours=lambda: float(ours(script, 1000).outcome.stdout.split()[1]),
    )
    yield Row("A script at 1 kHz: wall time", times["ours"], "bare", times["bare"], "s", 1.03)
    for options in "", "--native":
        peer_s = seconds([*spy, *options.split(), "--", *script])
        yield Row(f"py-spy {options}".strip(), peer_s, "bare", times["bare"], "s")


def under_python(release: str, threads: int, probe: Command, hz: int) -> Profiled:
    library = program("probe.c", "-shared", "-fPIC", name="probe.so")
    return ours([interpreter(release), PROGRAMS / "deep_probe.py", threads, library, *probe[1:]], hz)


def bench_pause() -> Iterator[Row]:
    """The probe sweeps the caches, and no Python code runs, so the frames are as cold as can be."""
    require("micromamba")
    ways = {
        f"{release}, {threads} thread{'s' * (threads > 1)}": functools.partial(
            under_python, release, threads
        )
        for release, threads in (("Debian", 1), ("3.14", 1), ("3.14", 2), ("3.9", 1))
    }
    found = costs({"native": ours, **ways}, hz=4000, seconds=1.5, rounds=3)
    for name in ways:
        measure = f"Pause with 50 Python frames: {name}"
        yield Row(measure, found[name].pause_us, "native", found["native"].pause_us, "us", 1.2)


def bench_right_stacks() -> Iterator[Row]:
    require("micromamba")
    for release in RELEASES:
        command: Command = [interpreter(release), "-B", ROOT / "tests/python/programs/cases.py"]
        right = count = 0
        for judge_of, cases in (judge, [100, *CASES.split()]), (judge_calls, [1000, "calls"]):
            recording = record([*command, *map(str, cases)], "-F", 4000)
            verdict = judge_of(recording.stdout, read_samples(recording.pprof_path))
            right, count = right + len(verdict.right), count + verdict.count
        yield Row(f"{release}: whole and right", right, "all", count, "samples", at_least=0.995)
