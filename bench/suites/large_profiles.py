"""`stackbeat report` on large profiles, beside Go's pprof."""

import functools
import gzip
import random
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Row, require, side_by_side
from report.pprof_file import MS, PprofFile, field, message, varint
from support import open_directory, run, stackbeat
from support.processes import Command

SAMPLES = 1_000_000
FUNCTIONS = 20_000
THREADS = 8


def random_stacks(file: PprofFile, count: int, rng: random.Random) -> list[bytes]:
    """Distinct stacks of 15 to 45 frames. Each shares some callers with an earlier one."""
    frames = [
        varint(file.location(f"space_{i % 50}::Class{i % 997}::method_{i % FUNCTIONS}@{i % 300}"))
        for i in range(3 * FUNCTIONS)
    ]
    stacks = [frames[:15]]
    for _ in range(count - 1):
        depth, relative = rng.randint(15, 45), rng.choice(stacks)
        callers = relative[: rng.randint(3, min(depth - 2, len(relative)))]
        stacks.append(callers + rng.choices(frames, k=depth - len(callers)))
    return [field(1, b"".join(reversed(stack))) for stack in stacks]


@functools.cache
def profile(samples: int, *, timed: bool = False, added_up: bool = False) -> Path:
    """One stack for every ten samples, which have threads and times only if `timed`."""
    rng, file = random.Random(1), PprofFile(duration_ns=samples // THREADS * MS)
    stacks = random_stacks(file, samples // 10, rng)
    threads = [
        file.labels({"thread": f"worker-{i}", "tid": 100 + i, "process": "app", "pid": 100})
        for i in range(THREADS)
    ]
    time_label = message(file.string("time"), 0, 0, file.string("microseconds"))
    path = open_directory() / "large.pb.gz"
    with gzip.open(path, "wb", compresslevel=1) as out:
        if timed:
            values = field(2, varint(1) + varint(MS))
            for step in range(samples // THREADS):
                moment = values + field(3, time_label + field(3, step * 1000))
                firsts = stacks[step * THREADS : (step + 1) * THREADS]
                chosen = zip(firsts or rng.choices(stacks, k=THREADS), threads)
                out.write(b"".join(field(2, stack + labels + moment) for stack, labels in chosen))
        else:
            count = 10 if added_up else 1
            values = field(2, varint(count) + varint(count * MS))
            if not added_up:
                stacks += rng.choices(stacks, k=samples - len(stacks))
            out.write(b"".join(field(2, stack + values) for stack in stacks))
        out.write(file.encode())
    return path


def cost(command: Command) -> tuple[float, float]:
    """Seconds and peak MiB. A child of this process would inherit its peak; one of time's not."""
    started = time.perf_counter()
    peak_kib = run(["/usr/bin/time", "-f", "%M", *command], timeout=600).stderr.split()[-1]
    return time.perf_counter() - started, int(peak_kib) / 1024


def bench_top() -> Iterator[Row]:
    require("go", "/usr/bin/time")
    pprof = run(["go", "tool", "-n", "pprof"], timeout=600).stdout.strip()
    # With a time on each sample, pprof needs over a minute and 6 GiB, so these have none.
    for added_up, what in (False, "1M samples"), (True, "1M samples, added up"):
        path = profile(SAMPLES, added_up=added_up)
        ours = sorted(cost([stackbeat(), "report", path]) for _ in range(3))[1]
        theirs = cost([pprof, "-symbolize=none", "-top", path])
        yield Row(f"report, {what}: time", ours[0], "pprof -top", theirs[0], "s", at_most=0.33)
        yield Row(f"report, {what}: memory", ours[1], "pprof -top", theirs[1], "MiB", at_most=0.5)


def bench_growth() -> Iterator[Row]:
    usual, large = profile(SAMPLES, timed=True), profile(10 * SAMPLES, timed=True)
    times = side_by_side(
        3,
        usual=lambda: run([stackbeat(), "report", usual]).wall_s,
        large=lambda: run([stackbeat(), "report", large]).wall_s,
    )
    yield Row("report, 10M samples", times["large"], "1M samples", times["usual"], "s", at_most=11)


VIEWS = [
    "--summary",
    "--by thread",
    "--by module",
    "--by file",
    "--callers method_77",
    "--hide space_1[0-9]::",
    "--hide-inlined --hide-system",
    "--label tid=101..104",
    "--label thread!~worker-[12]",
    "--from 10s --to 100s",
    "--json -n0",
]


def bench_views() -> Iterator[Row]:
    path = profile(SAMPLES, timed=True)

    def seconds(view: str) -> float:
        return run([stackbeat(), "report", path, *view.split()]).wall_s

    times = side_by_side(5, **{view: functools.partial(seconds, view) for view in ["", *VIEWS]})
    for view in VIEWS:
        yield Row(f"report {view}", times[view], "plain report", times[""], "s", at_most=1.2)
