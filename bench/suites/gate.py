"""`diff --threshold` as a CI gate: how often it cries wolf, and how often it catches 3%.

Each program is recorded into two pools of one-second runs, as it is and with one of its jobs made
longer. Many comparisons are then drawn from the pools.
"""

import os
import random
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from harness import Row, program, require
from support import Process, open_directory, run, stackbeat
from support.processes import Command

POOL_RUNS, RUNS_A_SIDE, COMPARISONS = 32, 8, 200
PLANTED, THRESHOLD = 0.03, "2"
USUAL_EFFORT = 1000

# Takes the number of rounds, and the effort of the one job that is made to regress.
Workload = Callable[[int, int], Command]


def gate(rounds: int, effort: int) -> Command:
    return [program("gate.cc"), rounds, effort]


def sqlite(rounds: int, effort: int) -> Command:
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)"
    each_round = f"""
        CREATE TABLE t(a, b);
        {rows} INSERT INTO t SELECT i * 7919 % 1009, printf('%x', i * 2654435761) FROM n;
        CREATE INDEX by_b ON t(b);
        SELECT count(*) FROM (SELECT a, max(b) FROM t GROUP BY a ORDER BY 2);
        SELECT count(*) FROM t AS x JOIN t AS y USING (b);
        SELECT length(sha3(zeroblob({150 * effort})));
        DROP TABLE t;
    """
    script = open_directory() / "script.sql"
    script.write_text(each_round * rounds)
    return ["sqlite3", ":memory:", f".read {script}"]


def perl(rounds: int, effort: int) -> Command:
    script = r"""
        my ($rounds, $effort) = @ARGV;
        my $letters = 'stackbeat' x (200 * $effort);
        for (1 .. $rounds) {
            my %seen;
            my $text = join ' ', map { sprintf '%x', $_ * 7919 % 5003 } 1 .. 8000;
            $seen{$1}++ while $text =~ /(\w+)/g;
            my @ranked = sort { $seen{$b} <=> $seen{$a} or $a cmp $b } keys %seen;
            $letters =~ tr/a-zA-Z/A-Za-z/;
        }
    """
    return ["perl", "-e", script, rounds, effort]


def calibrate(workload: Workload) -> tuple[int, int]:
    """The rounds that take a second, and the effort that adds PLANTED to them."""
    rounds, times = 20, 4
    pairs = [
        [run(workload(rounds, factor * USUAL_EFFORT)).cpu_s for factor in (1, times)]
        for _ in range(31)
    ]
    usual_s = statistics.median(usual for usual, _ in pairs)
    start_s = statistics.median(run(workload(0, USUAL_EFFORT)).cpu_s for _ in range(9))
    added_s = statistics.median(heavy - usual for usual, heavy in pairs)
    share = added_s / (times - 1) / (usual_s - start_s)
    return round(rounds / (usual_s - start_s)), round(USUAL_EFFORT * (1 + PLANTED / share))


def record_pools(workload: Workload, busy: bool, *options: str) -> tuple[list[Path], list[Path]]:
    """On the busy machine, each run meets from no rivals to two for every core."""
    rounds, effort = calibrate(workload)
    directory, rng = open_directory(), random.Random(1)
    usual, slower = ([directory / f"{kind}{i}.pb.gz" for i in range(POOL_RUNS)] for kind in "ab")
    for pair in zip(usual, slower):
        for path, its_effort in zip(pair, (USUAL_EFFORT, effort)):
            with ExitStack() as rivals:
                for _ in range(rng.randint(0, 2 * (os.cpu_count() or 1)) if busy else 0):
                    rivals.enter_context(Process(gate(10**6, USUAL_EFFORT)))
                command = workload(rounds, its_effort)
                run([stackbeat(), "record", "-q", *options, "-o", path, "--", *command])
    return usual, slower


def status_of(before: list[Path], after: list[Path]) -> int:
    folders = open_directory(), open_directory()
    for folder, paths in zip(folders, (before, after)):
        for path in paths:
            os.link(path, folder / path.name)
    outcome = run([stackbeat(), "diff", *folders, "--threshold", THRESHOLD], status=None)
    assert outcome.status in (0, 1, 3), outcome.stderr
    return outcome.status


def rows_of(name: str, usual: list[Path], slower: list[Path]) -> Iterator[Row]:
    rng = random.Random(1)
    unchanged: Counter[int] = Counter()
    planted: Counter[int] = Counter()
    for _ in range(COMPARISONS):
        drawn = rng.sample(usual, 2 * RUNS_A_SIDE)
        before, again = drawn[:RUNS_A_SIDE], drawn[RUNS_A_SIDE:]
        unchanged[status_of(before, again)] += 1
        planted[status_of(before, rng.sample(slower, RUNS_A_SIDE))] += 1

    def row(measure: str, count: int, **goal: float) -> Row:
        return Row(f"{name}: {measure}", count, "drawn", COMPARISONS, "comparisons", **goal)

    yield row("false alarms", unchanged[1], at_most=0.05)
    yield row("unchanged, but cannot tell", unchanged[3])
    yield row("3% caught", planted[1], at_least=0.9)
    yield row("3% passed", planted[0])


def measure(busy: bool) -> Iterator[Row]:
    require("sqlite3", "perl")
    for workload in gate, sqlite, perl:
        yield from rows_of(workload.__name__ + ", busy" * busy, *record_pools(workload, busy))


def bench_quiet() -> Iterator[Row]:
    yield from measure(busy=False)


def bench_busy() -> Iterator[Row]:
    yield from measure(busy=True)
