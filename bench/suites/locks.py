"""What `record --locks` costs, and how right its waits, the run queue and kernel time are."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial

from harness import Row, program, require, side_by_side
from locks.locks import HERE, SCENE_FLAGS, record_locks, scene
from support import Outcome, compile_program, open_directory, run, stackbeat
from support.processes import Command

Tool = Callable[[Command], Outcome]


def recorded(command: Command, *options: str | int) -> Outcome:
    path = open_directory() / "profile.pb.gz"
    return run([stackbeat(), "record", "-q", "-o", path, *options, "--", *command], timeout=600)


def async_profiler(command: Command) -> Outcome:
    options = f"start,nativelock,cstack=dwarf,file={open_directory()}/%p.jfr"
    return run(command, env={"LD_PRELOAD": os.environ["ASYNC_PROFILER"], "ASPROF_COMMAND": options})


def tools() -> dict[str, Tool]:
    """The CPU is sampled once a second, which leaves the cost of the locks."""
    peers: dict[str, Tool] = {"peer": async_profiler} if os.environ.get("ASYNC_PROFILER") else {}
    return {"bare": run, "ours": lambda command: recorded(command, "--locks", "-F", 1), **peers}


def bench_uncontended() -> Iterator[Row]:
    def pair_ns(tool: Tool) -> float:
        return float(re.findall(r"^[\d.]+$", tool([program("locking.c"), 20_000_000]).stdout, re.M)[0])

    times = side_by_side(7, **{name: partial(pair_ns, tool) for name, tool in tools().items()})
    measure = "An uncontended lock and unlock"
    yield Row(measure, times["ours"], "bare", times["bare"], "ns", at_most=1.03)
    if "peer" in times:
        yield Row(f"async-profiler: {measure}", times["peer"], "bare", times["bare"], "ns")


def bench_contended() -> Iterator[Row]:
    """RocksDB reads through a block cache that has a single mutex."""
    require("db_bench")
    common = ["db_bench", f"--db={open_directory()}/db", "--num=50000", "--compression_type=none"]
    run([*common, "--benchmarks=fillseq,compact"])
    reads: Command = [*common, "--benchmarks=readrandom", "--use_existing_db", "--reads=50000"]
    reads = [*reads, "--threads=8", "--cache_numshardbits=0", "--cache_size=100000000"]

    def rate(tool: Tool) -> float:
        return float(re.findall(r"micros/op (\d+) ops/sec", tool(reads).stdout)[0])

    every = tools() | {"with_cpu": lambda command: recorded(command, "--locks")}
    rates = side_by_side(15, **{name: partial(rate, tool) for name, tool in every.items()})
    measure = "Reads of db_bench on one mutex"
    yield Row(measure, rates["ours"], "bare", rates["bare"], "/s", at_least=0.97)
    yield Row(f"{measure}, with 1 kHz", rates["with_cpu"], "bare", rates["bare"], "/s", at_least=0.97)
    if "peer" in rates:
        yield Row(f"async-profiler: {measure}", rates["peer"], "bare", rates["bare"], "/s")


def bench_accuracy() -> Iterator[Row]:
    for hold_us, name in (10, "10 us"), (1000, "1 ms"), (2_000_000, "2 s"):
        outcome, locks = record_locks(scene("mutex", hold_us, 1000))
        delay, own = locks.total("delay") / 1e6, int(outcome.stdout.split()[1]) / 1e6
        blamed = locks.total("caused_delay", "guilty") / 1e6
        yield Row(f"Delay, holds of {name}", delay, "waiters' own", own, "ms", 1.1, 0.9)
        yield Row(f"Blamed on the holder, {name}", blamed, "delay", delay, "ms", at_least=0.9)


def bench_shares() -> Iterator[Row]:
    modes = compile_program(HERE / "modes.c", *SCENE_FLAGS)
    for measure, words, mode, label in [
        ("Kernel time: error", ["kernel", "5000"], "cpu", {"cpu_mode": "kernel"}),
        ("Runnable time: error", ["crowd", "1000"], "wall", {"state": "runnable"}),
    ]:
        outcome, profile = record_locks([modes, *words], "--mode", mode)
        rest_ms, part_ms = map(int, outcome.stdout.split())
        whole = profile.total(mode) - profile.total(mode, state="blocked")
        error = abs(profile.total(mode, **label) / whole - part_ms / (rest_ms + part_ms))
        yield Row(measure, 100 * error, "allowed", 5, "points", at_most=1)
