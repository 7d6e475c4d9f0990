"""What `stackbeat record` adds to whole runs, to starting threads and processes, and to memory."""

import json
import os
from collections.abc import Iterator
from functools import partial

from harness import Row, program, require, side_by_side
from profilers import Profiler, bare, number_before, ours, peers
from support import open_directory
from support.processes import Command

HZ = 1000


def wall_ms(profiler: Profiler, command: Command) -> float:
    return profiler(command, HZ).outcome.wall_s * 1000


def bench_short_run() -> Iterator[Row]:
    require("clang")
    profilers = {"bare": bare, "ours": ours, **peers()}
    command = ["clang", "--version"]
    times = side_by_side(
        15, **{name: partial(wall_ms, p, command) for name, p in profilers.items()}
    )
    bare_ms, measure = times.pop("bare"), "time added to clang --version"
    yield Row(f"Wall {measure}", times.pop("ours") - bare_ms, "bare run", bare_ms, "ms", at_most=2)
    for peer, ms in times.items():
        yield Row(f"{peer}: {measure}", ms - bare_ms, "bare run", bare_ms, "ms")


def bench_build() -> Iterator[Row]:
    directory = open_directory()
    objects = [f"file{i}.o" for i in range(500)]
    for i in range(len(objects)):
        source = f'#include <stdio.h>\nint f{i}(int x) {{ return printf("%d", x * {i}); }}\n'
        (directory / f"file{i}.c").write_text(source)
    command = ["make", "-sB", f"-j{os.cpu_count()}", "-C", str(directory), "CFLAGS=-O2", *objects]
    times = side_by_side(
        11, bare=partial(wall_ms, bare, command), ours=partial(wall_ms, ours, command)
    )
    yield Row("A build of 500 files", times["ours"], "bare run", times["bare"], "ms", at_most=1.02)


def bench_births() -> Iterator[Row]:
    def birth_us(profiler: Profiler, kind: str) -> float:
        return float(profiler([program("births.c"), kind], HZ).outcome.stdout)

    for kind, measure in ("thread", "Creating a thread"), ("fork", "fork"), ("exec", "exec"):
        times = side_by_side(
            7, bare=partial(birth_us, bare, kind), ours=partial(birth_us, ours, kind)
        )
        yield Row(measure, times["ours"], "bare", times["bare"], "us", at_most=1.5)


def bench_memory() -> Iterator[Row]:
    def peak_mib(profiler: Profiler, threads: int) -> float:
        stdout = profiler([program("threads.c"), threads, 4], 4000).outcome.stdout
        return float(json.loads(stdout)["peak_kib"]) / 1024

    for name, threads in ("one thread", 1), ("500 threads", 500):
        added, allowed = peak_mib(ours, threads) - peak_mib(bare, threads), 8 + threads / 16
        yield Row(f"Memory added, {name}", added, "allowed", allowed, "MiB", at_most=1)


def bench_many_threads() -> Iterator[Row]:
    """The cost is the recorder's: the handler's is in sample_cost."""
    cores, one_thread_us = os.cpu_count() or 1, None
    for name, threads in ("One thread", 1), ("Every core busy", cores), ("2,000 threads", 2000):
        profiled = ours([program("threads.c"), threads, 8 if threads < 2000 else 30], 4000)
        recorder_s = profiled.outcome.cpu_s - json.loads(profiled.outcome.stdout)["cpu_s"]
        cost_us = recorder_s * 1e6 / profiled.samples
        if one_thread_us is None:
            one_thread_us = cost_us
            continue
        taken = profiled.samples + number_before("lost", profiled.outcome.stderr)
        yield Row(f"{name}: samples kept", profiled.samples, "taken", taken, "samples", at_least=1)
        rate_hz = number_before("Hz", profiled.outcome.stderr)
        yield Row(f"{name}: rate reached", rate_hz, "asked", 4000, "Hz", at_least=0.9)
        yield Row(
            f"{name}: cost per sample", cost_us, "one thread", one_thread_us, "us", at_most=1.5
        )
