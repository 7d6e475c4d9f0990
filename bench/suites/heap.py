"""What `record --heap` adds to allocations and to real programs, and how right its totals are."""

import math
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import Row, program, require, side_by_side
from support import Outcome, open_directory, read_folded, run, stackbeat
from support.processes import Command

JEMALLOC = "libjemalloc.so.2"
DEFAULT_INTERVAL = 512 << 10

PERL = """my %h; for my $r (1..4) { for my $i (1..100000) { $h{"key$i"} = [$i, "v" x ($i % 50)] }
          %h = () }"""
PYTHON = """
import json
for _ in range(12):
    rows = [{"id": i, "name": f"row {i}", "tags": [str(i), i / 2]} for i in range(30000)]
    json.loads(json.dumps(rows))
"""
CPP = "#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex(s)); }\n"

Tool = Callable[[Command], Outcome]


def recorded(command: Command, *options: str | int, output: Path | None = None) -> Outcome:
    path = output or open_directory() / "profile.pb.gz"
    return run([stackbeat(), "record", "-q", "-o", path, *options, "--", *command], timeout=600)


def heaptrack(command: Command, folder: Path | None = None) -> Outcome:
    return run(["heaptrack", "-o", (folder or open_directory()) / "trace", *command], timeout=600)


def async_profiler(command: Command, preload: str = "") -> Outcome:
    options = f"start,nativemem={DEFAULT_INTERVAL},cstack=dwarf,file={open_directory()}/%p.jfr"
    libraries = f"{os.environ['ASYNC_PROFILER']} {preload}"
    return run(command, env={"LD_PRELOAD": libraries, "ASPROF_COMMAND": options}, timeout=600)


def pair_ns(tool: Tool, command: Command) -> float:
    """Of the quickest batch, each of which has hundreds of samples."""
    return float(re.findall(r"^pair (\S+)", tool(command).stdout, re.MULTILINE)[0])


def on_jemalloc(*arguments: int, settings: str = "") -> Command:
    environment = [f"LD_PRELOAD={JEMALLOC}", f"MALLOC_CONF={settings}"]
    return ["env", *environment, program("allocations.c"), *arguments]


def bench_pair() -> Iterator[Row]:
    """The CPU is sampled once a second, which leaves the cost of the heap's sampling."""
    cases = [("", 1, 0), (", every core", os.cpu_count() or 1, 0), (", 10 GB live", 1, 10 << 10)]
    for case, threads, live_mib in cases:
        arguments = threads, 20_000_000, live_mib
        command = on_jemalloc(*arguments)
        times = side_by_side(
            7,
            bare=partial(pair_ns, run, command),
            ours=partial(pair_ns, lambda c: recorded(c, "--heap", "-F", 1), command),
            peer=partial(pair_ns, run, on_jemalloc(*arguments, settings="prof:true")),
        )
        ours_ns, peer_ns = times["ours"] - times["bare"], times["peer"] - times["bare"]
        measure = f"Added to a malloc and a free{case}"
        yield Row(measure, ours_ns, "jemalloc prof:true", peer_ns, "ns", at_most=0.6)
        if not case and os.environ.get("ASYNC_PROFILER"):
            short: Command = [program("allocations.c"), 1, 2_000_000, 0]
            added_ns = pair_ns(partial(async_profiler, preload=JEMALLOC), short) - times["bare"]
            yield Row(f"async-profiler: {measure}", added_ns, "jemalloc prof:true", peer_ns, "ns")


def real_programs() -> dict[str, Command]:
    require("perl", "clang++")
    source = open_directory() / "regex.cc"
    source.write_text(CPP)
    return {
        "perl": ["perl", "-e", PERL],
        "clang": ["clang++", "-O1", "-fintegrated-cc1", "-S", "-o", "-", source],
        "python": ["env", "PYTHONMALLOC=malloc", sys.executable, "-c", PYTHON],
    }


def bench_programs() -> Iterator[Row]:
    """The recorder's time counts, through to the written profile."""
    for name, command in real_programs().items():
        times = side_by_side(
            7,
            plain=lambda: recorded(command).cpu_s,
            heap=lambda: recorded(command, "--heap").cpu_s,
        )
        yield Row(f"CPU time of {name}", times["heap"], "record", times["plain"], "s", at_most=1.03)


def bench_every_allocation() -> Iterator[Row]:
    require("heaptrack")
    commands: dict[str, Command] = {
        "a loop of malloc and free": [program("allocations.c"), 1, 2_000_000, 0],
        "perl": real_programs()["perl"],
    }
    for name, command in commands.items():
        times = side_by_side(
            3,
            bare=lambda: run(command).wall_s,
            ours=lambda: recorded(command, "--heap-interval", 1).wall_s,
            peer=lambda: heaptrack(command).wall_s,
        )
        ours_s, peer_s = times["ours"] - times["bare"], times["peer"] - times["bare"]
        measure = f"Every allocation: time added to {name}"
        yield Row(measure, ours_s, "heaptrack", peer_s, "s", at_most=0.5)


def bytes_by_size(path: Path) -> Counter[int]:
    """From heaptrack's exact count of the blocks of each size."""
    histogram = path.with_name("sizes")
    run(["heaptrack_print", "-f", path, "-H", histogram], timeout=600)
    rows = [map(int, line.split()) for line in histogram.read_text().splitlines()]
    return Counter({size: size * count for size, count in rows})


def bench_accuracy() -> Iterator[Row]:
    """The bytes that perl allocates, in each class of sizes and by each caller."""
    require("heaptrack", "heaptrack_print")
    folder, command = open_directory(), real_programs()["perl"]
    heaptrack(command, folder)
    exact = bytes_by_size(next(folder.glob("trace*")))
    sampled, every = folder / "sampled.pb.gz", folder / "every.pb.gz"
    recorded(command, "--heap", output=sampled)
    recorded(command, "--heap-interval", 1, output=every)

    def by_caller(path: Path, *filters: str) -> Counter[str]:
        folded = folder / "bytes.folded"
        run([stackbeat(), "report", "--type", "alloc_space", *filters, "-o", folded, path])
        callers: Counter[str] = Counter()
        for stack, size in read_folded(folded).stacks.items():
            callers[";".join(stack[-2:])] += size
        return callers

    def errors(estimate: float, truth: float) -> float:
        return abs(estimate - truth) / math.sqrt((truth + DEFAULT_INTERVAL) * DEFAULT_INTERVAL)

    truths, estimates = by_caller(every), by_caller(sampled)
    yield Row(
        "Every allocation: bytes", truths.total(), "heaptrack", exact.total(), "B", 1.01, 0.99
    )
    worst = max(errors(estimates[caller], truth) for caller, truth in truths.items())
    yield Row("Bytes of the worst caller: error", worst, "allowed", 4, "deviations", at_most=1)
    for low, high in (0, 31), (32, 255), (256, 65535), (65536, 1 << 40):
        truth = sum(total for size, total in exact.items() if low <= size <= high)
        estimate = by_caller(sampled, "--label", f"bytes={low}..{high}").total()
        measure = f"Bytes in blocks from {low} B: error"
        yield Row(measure, errors(estimate, truth), "allowed", 4, "deviations", at_most=1)
