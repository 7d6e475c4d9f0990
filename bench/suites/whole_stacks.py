"""How much of a real program's time gets a whole stack, and how much of it is sampled."""

from collections.abc import Iterator
from pathlib import Path

from harness import Row, require
from profilers import gperftools, ours, peers
from support import Folded, open_directory
from support.workloads import WORKLOADS, with_cpu_time

# Every profiler is judged alike: a whole stack has, among its first frames, the C library's start
# of a process or a thread, or the dynamic loader's. Some of the names come from libc6-dbg.
ENTRY_POINTS: tuple[str, ...] = ("__libc_start_", "start_thread", "_dl_start", "_dl_init")
# gperftools writes no names, so there any frame of those two modules will do.
ENTRY_POINTS += ("[libc.so", "[ld-linux")
HZ = 1000


def whole_and_sampled(profile: Folded) -> tuple[int, int]:
    whole = sum(
        weight
        for stack, weight in profile.stacks.items()
        if stack[0] != "[truncated]" and any(name.startswith(ENTRY_POINTS) for name in stack[:4])
    )
    return whole, profile.total - profile.under("[unsampled]")


def bench_record() -> Iterator[Row]:
    for name, workload in WORKLOADS.items():
        command, cpu_s_of = with_cpu_time(workload(open_directory(), 6))
        profiled = ours(command, HZ)
        profile, kernel_ms = profiled.stacks(), cpu_s_of(profiled.outcome) * 1000
        whole, sampled = whole_and_sampled(profile)
        yield Row(f"{name}: whole stacks", whole, "sampled", sampled, "ms", at_least=0.995)
        # The total is padded with [unsampled] to agree with the kernel, so it proves nothing.
        yield Row(f"{name}: sampled", sampled, "getrusage", kernel_ms, "ms", 1.03, 0.97)


def bench_cmake_build() -> Iterator[Row]:
    """Short processes spend much of their time where the agent is not yet, or no longer, loaded."""
    require("cmake")
    source = Path(__file__).resolve().parents[2]
    script = 'cmake -S "$1" -B "$2" && cmake --build "$2" --parallel "$(nproc)" --target stackbeat'
    profile = ours(["sh", "-c", script, "sh", source, open_directory()], HZ).stacks()
    unsampled = profile.under("[unsampled]")
    yield Row("A CMake build: unsampled", unsampled, "all", profile.total, "ms", at_most=0.05)


def bench_peers() -> Iterator[Row]:
    """A peer's row is for the program on which it does worst."""
    for peer, profiler in peers().items():
        rows = []
        for name, workload in WORKLOADS.items():
            profiled = profiler(workload(open_directory(), 2), HZ)
            whole, sampled = whole_and_sampled(profiled.stacks())
            rows.append(Row(f"{peer}: whole stacks of {name}", whole, "sampled", sampled, "ms"))
        yield min(rows, key=lambda row: row.ratio)

    profiled = gperftools(WORKLOADS["sqlite3"](open_directory(), 6), HZ)
    kernel_ms = profiled.outcome.cpu_s * 1000
    yield Row("gperftools: total of sqlite3", profiled.samples, "getrusage", kernel_ms, "ms")
