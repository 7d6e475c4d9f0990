"""What one sample of `stackbeat record` costs, beside the kernel's floor and the peers."""

import functools
import os
from collections.abc import Iterator
from unittest import mock

from harness import Row, program
from probe import costs
from profilers import Profiled, floor, ours, peers
from support import open_directory
from support.processes import Command
from support.workloads import WORKLOADS

PAUSE = "Time taken from the thread per sample"
ALL_CPU = "All CPU per sample, to named stacks"


def with_empty_cache(command: Command, hz: int) -> Profiled:
    """As on a machine's first run, which inflates libc's DWARF."""
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(open_directory())):
        return ours(command, hz)


def bench_record() -> Iterator[Row]:
    """The runs are short, as most are, so what is paid once counts."""
    found = costs({"floor": floor, "ours": ours, "first": with_empty_cache}, hz=4000, rounds=7)
    floor_us, cost = found["floor"].pause_us, found["ours"]
    yield Row(PAUSE, cost.pause_us, "empty handler", floor_us, "us", at_most=1.1)
    yield Row(ALL_CPU, cost.all_us, "empty handler", floor_us, "us", at_most=1.6)
    yield Row(f"{ALL_CPU}, on a first run", found["first"].all_us, "empty handler", floor_us, "us")


def bench_capacity() -> Iterator[Row]:
    """Counts the recorder's CPU time while the program runs: it has to keep up only then."""
    commands: dict[str, Command] = {
        "the probe": [program("probe.c"), 4],
        "gcc": WORKLOADS["gcc"](open_directory(), 6),
    }
    for name, command in commands.items():
        profiled = ours(["sh", "-ec", '"$@"; cat /proc/$PPID/schedstat', "sh", *command], 4000)
        recorder_ns = int(profiled.outcome.stdout.splitlines()[-1].split()[0])
        cores = 1e6 * profiled.samples / recorder_ns
        measure = f"Busy cores that one recorder keeps up with at 1 kHz, on {name}"
        yield Row(measure, cores, "wanted", 128, "cores", at_least=1)


def bench_default_rate() -> Iterator[Row]:
    found = costs({"floor": floor, "ours": ours}, hz=1000, seconds=1, rounds=15)
    floor_us, pause_us = found["floor"].pause_us, found["ours"].pause_us
    yield Row(f"{PAUSE}, at 1 kHz", pause_us, "empty handler", floor_us, "us", at_most=1.1)


def bench_peers() -> Iterator[Row]:
    found = costs({"floor": floor, **peers()}, hz=4000, rounds=3)
    floor_us = found.pop("floor").pause_us
    for name, cost in found.items():
        yield Row(f"{name}: {PAUSE.lower()}", cost.pause_us, "empty handler", floor_us, "us")
        if name != "gperftools":
            yield Row(f"{name}: a{ALL_CPU[1:]}", cost.all_us, "empty handler", floor_us, "us")


def bench_large_stack() -> Iterator[Row]:
    copying_floor = functools.partial(floor, copy_bytes=1 << 20)
    seconds = 2
    found = costs({"floor": copying_floor, "ours": ours}, hz=1000, seconds=seconds, stack_kib=1024)
    floor_us, cost = found["floor"].pause_us, found["ours"]
    stacks = cost.last.stacks()
    yield Row("1 MB stack: pause", cost.pause_us, "floor and a copy", floor_us, "us", at_most=1)
    yield Row("1 MB stack: pauses", cost.pause_share * 100, "thread's time", 100, "%", at_most=0.05)
    complete = stacks.total - stacks.under("[truncated]") - stacks.under("[unsampled]")
    yield Row("1 MB stack: complete", complete, "all", stacks.total, "ms", at_least=0.97)
    weight_s = stacks.under("main") / 1000
    yield Row("1 MB stack: weight", weight_s, "CPU time", seconds, "s", at_least=0.97, at_most=1.03)
