"""What libstackbeat costs the program that embeds it."""

import functools
import json
import math
import os
from collections.abc import Iterator
from statistics import median

from harness import Row, Unavailable, program
from probe import costs
from profilers import Profiled, number_before, ours
from support import LIBRARY_FLAGS, Setting, built, open_directory, run
from support.processes import Command, perf_is_permitted


def calls(*arguments: str | int, rounds: int = 5) -> dict[str, float]:
    command: Command = [program("library_calls.c", *LIBRARY_FLAGS), *arguments]
    runs = [json.loads(run(command, cwd=open_directory()).stdout) for _ in range(rounds)]
    return {key: median(figures[key] for figures in runs) for key in runs[0]}


def library(command: Command, hz: int, setting: Setting = Setting.PLAIN) -> Profiled:
    preload = program("library_preload.c", "-shared", "-fPIC", *LIBRARY_FLAGS)
    # The library wraps the C library's functions only if it comes first.
    settings = [f"LD_PRELOAD={built()}/libstackbeat.so {preload}", f"LIBRARY_HZ={hz}"]
    outcome = run(["env", *settings, *command], setting=setting)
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


def upper_bound_of_median(values: list[float]) -> float:
    """With 95% confidence, whatever their distribution."""
    return sorted(values)[math.ceil((len(values) + 1.645 * math.sqrt(len(values))) / 2)]


def bench_pause() -> Iterator[Row]:
    """Many short rounds in turns, at a rate at which the pauses stand well above the noise."""
    if not perf_is_permitted(Setting.PLAIN):
        raise Unavailable("perf is not permitted")
    found = costs({"library": library, "record": ours}, hz=4000, seconds=0.3, rounds=41)
    own, recorded = found["library"], found["record"]
    if not 0.8 < own.last.samples / recorded.last.samples < 1.25:
        raise ValueError("the library and record did not sample on the same clock")
    measure = "Library: pause per sample, perf clock"
    yield Row(measure, own.pause_us, "record", recorded.pause_us, "us", at_most=1.1)
    bound = upper_bound_of_median([a / b for a, b in zip(own.pauses_us, recorded.pauses_us)])
    bound_us = bound * recorded.pause_us
    yield Row(f"{measure}, 95% bound", bound_us, "record", recorded.pause_us, "us", at_most=1.1)


def bench_sampling() -> Iterator[Row]:
    def record(command: Command, hz: int) -> Profiled:
        return ours(command, hz, "--clock", "timer")

    without_perf = functools.partial(library, setting=Setting.DENIED)
    found = costs({"library": without_perf, "record": record}, hz=1000, seconds=0.5, rounds=21)
    pause_us, record_us = found["library"].pause_us, found["record"].pause_us
    if min(pause_us, record_us) <= 0:
        raise Unavailable("the machine is too noisy to show the pauses")
    yield Row("Library: pause per sample, timer", pause_us, "record", record_us, "us", at_most=1.1)

    # At 100 Hz the pauses drown in the machine's noise, so they are taken from the faster run.
    profiled = library([program("probe.c"), 18], 100)
    loop_s = json.loads(profiled.outcome.stdout)["cpu_s"]
    bare = run([program("probe.c"), 0.01])
    elsewhere_s = profiled.outcome.cpu_s - loop_s - (bare.cpu_s - json.loads(bare.stdout)["cpu_s"])
    elsewhere_us = elsewhere_s * 1e6 / profiled.samples
    percent = (pause_us + elsewhere_us) * 100 / 1e4
    yield Row("Library: CPU of its thread per sample", elsewhere_us, "the pause", pause_us, "us")
    yield Row("Library: all CPU at 100 Hz", percent, "allowance", 0.25, "%", at_most=1)
