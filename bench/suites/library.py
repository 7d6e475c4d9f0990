"""What libstackbeat costs the program that embeds it."""

import json
import os
from collections.abc import Iterator
from statistics import median

from harness import Row, Unavailable, program
from probe import costs
from profilers import Profiled, number_before, ours
from support import LIBRARY_FLAGS, open_directory, run
from support.processes import Command


def calls(*arguments: str | int, rounds: int = 5) -> dict[str, float]:
    command: Command = [program("library_calls.c", *LIBRARY_FLAGS), *arguments]
    runs = [json.loads(run(command, cwd=open_directory()).stdout) for _ in range(rounds)]
    return {key: median(figures[key] for figures in runs) for key in runs[0]}


def library(command: Command, hz: int) -> Profiled:
    preload = program("library_preload.c", "-shared", "-fPIC", *LIBRARY_FLAGS)
    outcome = run(command, env={"LD_PRELOAD": preload, "LIBRARY_HZ": str(hz)})
    return Profiled(outcome, number_before("samples", outcome.stderr))


def bench_labels() -> Iterator[Row]:
    alone, crowded = calls("labels", 1), calls("labels", len(os.sched_getaffinity(0)))
    for key, name, allowance in [
        ("number", "Set a registered label to a number", 10),
        ("text", "Set a registered label to a text", 10),
        ("by_string", "Set a label by its name", 40),
    ]:
        yield Row(name, alone[key], "allowance", allowance, "ns", at_most=1)
        yield Row(f"{name}, on every core", crowded[key], "one core", alone[key], "ns", at_most=1.2)


def bench_start_and_memory() -> Iterator[Row]:
    start_ms = calls("start", rounds=21)["start_ms"]
    yield Row("First stackbeat_start()", start_ms, "allowance", 1, "ms", at_most=1)
    memory = calls("cycles", 10_000, rounds=1)
    late, early = memory["late_kib"], memory["early_kib"]
    yield Row("Memory after 10,000 profiles", late, "after 1,000", early, "KiB", at_most=1.1)


def bench_sampling() -> Iterator[Row]:
    def record(command: Command, hz: int) -> Profiled:
        return ours(command, hz, "--clock", "timer")

    found = costs({"library": library, "record": record}, hz=1000, seconds=1.5, rounds=5)
    pause_us, record_us = found["library"].pause_us, found["record"].pause_us
    if min(pause_us, record_us) <= 0:
        raise Unavailable("the machine is too noisy to show the pauses")
    yield Row("Library: pause per sample", pause_us, "record", record_us, "us", at_most=1.15)

    # At 100 Hz the pauses drown in the machine's noise, so they are taken from the faster run.
    profiled = library([program("probe.c"), 18], 100)
    loop_s = json.loads(profiled.outcome.stdout)["cpu_s"]
    bare = run([program("probe.c"), 0.01])
    elsewhere_s = profiled.outcome.cpu_s - loop_s - (bare.cpu_s - json.loads(bare.stdout)["cpu_s"])
    elsewhere_us = elsewhere_s * 1e6 / profiled.samples
    percent = (pause_us + elsewhere_us) * 100 / 1e4
    yield Row("Library: CPU of its thread per sample", elsewhere_us, "the pause", pause_us, "us")
    yield Row("Library: all CPU at 100 Hz", percent, "allowance", 0.25, "%", at_most=1)
