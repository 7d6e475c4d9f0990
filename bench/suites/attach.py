"""`record --pid`: how soon it samples, what it costs beside perf, and how right its profile is."""

import functools
import re
import time
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from statistics import median

from harness import Row, Unavailable, program, require
from probe import costs
from profilers import Profiled, number_before
from support import Outcome, Process, open_directory, pprof, read_folded, run, stackbeat
from support.processes import Command
from support.workloads import WORKLOADS

HZ = 1000
WAYS = ("perf", "ptrace")


def attach(pid: int, way: str, output: Path, *options: str | int) -> Outcome:
    recorder: Command = [stackbeat(), "record", "--pid", pid, "--via", way, "-o", output]
    outcome = run([*recorder, *options], status=None, timeout=600)
    if outcome.status != 0:
        raise Unavailable(outcome.stderr.strip())
    return outcome


def delayed(command: Command) -> Process:
    """Starts the command late enough for a profiler to attach first."""
    return Process(["sh", "-c", 'sleep 0.5; exec "$@"', "sh", *command])


def ours(command: Command, hz: int, way: str = "perf") -> Profiled:
    output = open_directory() / "profile.pb.gz"
    with delayed(command) as target:
        recorder = attach(target.pid, way, output, "-F", hz)
        outcome = target.wait()
    outcome.cpu_s += recorder.cpu_s
    return Profiled(outcome, number_before("sample", recorder.stderr))


def perf(command: Command, hz: int) -> Profiled:
    require("perf")
    data = open_directory() / "perf.data"
    recorder: Command = ["perf", "record", "-e", "task-clock", "-F", hz, "--call-graph", "dwarf"]
    quick = ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
    with delayed(command) as target:
        with Process([*recorder, *quick, "-o", data, "-p", target.pid]) as peer:
            outcome = target.wait()
            outcome.cpu_s += peer.wait().cpu_s
    script = run(["perf", "script", "--no-inline", "-F", "ip,sym", "-i", data], timeout=600)
    data.unlink()
    outcome.cpu_s += script.cpu_s
    return Profiled(outcome, script.stdout.count("\n\n"))


def first_sample_ms(pid: int, way: str) -> float:
    """From the start of the command."""
    output = open_directory() / "profile.pb.gz"
    stackbeat()  # The first call copies the build, which is no part of attaching.
    started_s = time.time()
    attach(pid, way, output, "--duration", "100ms")
    text = pprof("-raw", output)
    [(seconds, fraction)] = re.findall(r"^Time: (\S+ [\d:]+)(\.\d+)? \+0000", text, re.MULTILINE)
    origin = datetime.fromisoformat(seconds).replace(tzinfo=timezone.utc)
    offset_us = min(map(int, re.findall(r"time:\[(\d+) microseconds\]", text)))
    return (origin.timestamp() + float(fraction or 0) - started_s) * 1000 + offset_us / 1000


def bench_first_sample() -> Iterator[Row]:
    """The kernel delays the machine's first perf event, and any that follows a second without."""
    with Process([program("sleepers.c"), 99, 600, "work"]) as target:
        target.wait_for_output("ready")
        for name, way, rest_s in (
            ("perf ring, perf in recent use", "perf", 0),
            ("perf ring, perf idle", "perf", 1.5),
            ("ptrace", "ptrace", 0),
        ):
            times_ms = []
            for _ in range(5):
                time.sleep(rest_s)
                times_ms.append(first_sample_ms(target.pid, way))
            measure = f"First sample of 100 threads ({name})"
            yield Row(measure, median(times_ms), "allowed", 20, "ms", at_most=1)


def bench_cost() -> Iterator[Row]:
    """Reading libc's DWARF and writing the profile weigh more in the shorter run."""
    for seconds, ways in (10, ("perf",)), (5, WAYS):
        profilers = {way: functools.partial(ours, way=way) for way in ways}
        found = costs({**profilers, "peer": perf}, hz=HZ, seconds=seconds, rounds=3)
        peer, against = found["peer"], "perf record and script"
        ring = found["perf"]
        measure = f"Perf ring, {seconds} s: the profiler's CPU per sample"
        yield Row(measure, ring.elsewhere_us, against, peer.elsewhere_us, "us", at_most=0.2)
        measure = f"Perf ring, {seconds} s: the same plus the kernel's sampling"
        yield Row(measure, ring.all_us, against, peer.all_us, "us")
    for name, way in (("Perf ring", "perf"), ("Ptrace", "ptrace")):
        measure = f"{name}: time taken from the thread per sample"
        yield Row(measure, found[way].pause_us, "perf record", peer.pause_us, "us")


def bench_whole_and_sampled() -> Iterator[Row]:
    for way in WAYS:
        for name in ("sqlite3", "python3", "gcc", "zstd"):
            directory = open_directory()
            output = directory / "profile.folded"
            with delayed(WORKLOADS[name](directory, 4)) as target:
                messages = attach(target.pid, way, output).stderr
                kernel_ms = target.wait().cpu_s * 1000
            profile = read_folded(output)
            sampled = profile.total - profile.under("[unsampled]")
            whole = sampled - profile.under("[truncated]")
            fitting: float = sampled
            if too_deep := re.search(r"(\d+) of (\d+) stacks did not fit", messages):
                yield Row(f"{name} by {way}: whole, of all", whole, "sampled", sampled, "ms")
                fitting *= 1 - int(too_deep[1]) / int(too_deep[2])
            measure = f"{name} by {way}: whole, of those that fit"
            yield Row(measure, whole, "sampled", fitting, "ms", at_least=0.995)
            # The total is padded with [unsampled] to agree with the kernel, so it proves nothing.
            measure = f"{name} by {way}: sampled"
            yield Row(measure, sampled, "getrusage", kernel_ms, "ms", 1.03, 0.97)
