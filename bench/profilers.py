"""Runs a command under stackbeat, a peer or the floor, through to named stacks."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import Unavailable, program, require
from support import Folded, Outcome, open_directory, read_folded, read_pprof, run, stackbeat
from support.processes import Command

TIMEOUT_S = 1800


@dataclass
class Profiled:
    outcome: Outcome  # its times include every step up to the named stacks
    samples: int  # really taken, whatever their weight
    stacks: Callable[[], Folded] = lambda: Folded(Counter())
    naming_s: float = 0  # the wall time of a separate step that names the stacks


Profiler = Callable[[Command, int], Profiled]


def number_before(word: str, text: str) -> int:
    found = re.search(rf"(\d[\d,]*) {word}", text)
    if not found:
        raise ValueError(f"no count of {word} in: {text}")
    return int(found[1].replace(",", ""))


def bare(command: Command, hz: int) -> Profiled:
    return Profiled(run(command, timeout=TIMEOUT_S), 0)


def floor(command: Command, hz: int, copy_bytes: int = 0) -> Profiled:
    library = program("floor.c", "-shared", "-fPIC", name="floor.so")
    settings = {"FLOOR_HZ": str(hz), "FLOOR_COPY_BYTES": str(copy_bytes)}
    outcome = run(command, env={"LD_PRELOAD": library, **settings}, status=None)
    if outcome.status != 0:
        raise Unavailable(f"the floor needs perf permission ({outcome.stderr.strip()})")
    return Profiled(outcome, number_before("sample", outcome.stderr))


def ours(command: Command, hz: int, *options: str | Path) -> Profiled:
    output = open_directory() / "profile.pb.gz"
    outcome = run(
        [stackbeat(), "record", "-F", hz, "-o", output, *options, "--", *command], timeout=TIMEOUT_S
    )

    def stacks() -> Folded:
        folded = output.with_name("profile.folded")
        run([stackbeat(), "report", "-o", folded, output])
        return read_folded(folded)

    return Profiled(outcome, number_before("sample", outcome.stderr), stacks)


def gperftools(command: Command, hz: int) -> Profiled:
    """It writes addresses only. Its frames are left with the names of their modules."""
    directory = open_directory()
    settings = {"CPUPROFILE": f"{directory}/profile", "CPUPROFILE_FREQUENCY": str(hz)}
    outcome = run(command, env={"LD_PRELOAD": "libprofiler.so.0", **settings}, timeout=TIMEOUT_S)
    counts = re.findall(r"interrupts/evictions/bytes = (\d+)", outcome.stderr)
    if not counts:
        raise Unavailable("gperftools is not installed")

    def stacks() -> Folded:
        # A process that ends by _exit or exec leaves an unfinished file, without its mappings.
        paths = [path for path in directory.iterdir() if b" r-xp " in path.read_bytes()]
        return Folded(sum((read_pprof(path).stacks for path in paths), Counter()))

    return Profiled(outcome, sum(map(int, counts)), stacks)


def _fold_perf_script(text: str) -> Folded:
    stacks: Counter[tuple[str, ...]] = Counter()
    for sample in text.split("\n\n"):
        frames = re.findall(r"^\s+[0-9a-f]+ (.*)$", sample, re.MULTILINE)
        if frames:
            stacks[tuple(reversed(frames))] += 1
    return Folded(stacks)


def perf(command: Command, hz: int) -> Profiled:
    """Its options are the quickest that still give named stacks."""
    require("perf")
    directory = open_directory()
    data = directory / "perf.data"
    recorder: Command = ["perf", "record", "-e", "task-clock", "-F", hz, "--call-graph", "dwarf"]
    quick = ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
    outcome = run([*recorder, *quick, "-o", data, "--", *command], status=None, timeout=TIMEOUT_S)
    if outcome.status != 0:
        raise Unavailable(f"perf record failed ({outcome.stderr.strip()[:200]})")
    script = run(["perf", "script", "--no-inline", "-F", "ip,sym", "-i", data], timeout=TIMEOUT_S)
    shutil.rmtree(directory)
    outcome.cpu_s += script.cpu_s
    outcome.wall_s += script.wall_s
    stacks = _fold_perf_script(script.stdout)
    return Profiled(outcome, stacks.total, lambda: stacks, script.wall_s)


def async_profiler(command: Command, hz: int) -> Profiled:
    directory = open_directory()
    options = f"start,event=cpu,interval={10**9 // hz},cstack=dwarf,collapsed,file={directory}/%p"
    settings = {"LD_PRELOAD": os.environ["ASYNC_PROFILER"], "ASPROF_COMMAND": options}
    outcome = run(command, env=settings, timeout=TIMEOUT_S)
    texts = [path.read_text() for path in directory.iterdir()]
    stacks = read_folded("".join(text for text in texts if "No samples were collected" not in text))
    return Profiled(outcome, stacks.total, lambda: stacks)


def peers() -> dict[str, Profiler]:
    """async-profiler joins in when ASYNC_PROFILER names its libasyncProfiler.so."""
    found: dict[str, Profiler] = {"gperftools": gperftools, "perf": perf}
    if os.environ.get("ASYNC_PROFILER"):
        found["async-profiler"] = async_profiler
    return found
