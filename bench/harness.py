"""What a benchmark suite is made of.

A suite is a file in suites/. Each of its functions named bench_* yields Rows, and measures both
sides of every ratio itself, in the same run:

    def bench_start_up() -> Iterator[Row]:
        times = side_by_side(bare=lambda: run(bare).wall_s, ours=lambda: run(ours).wall_s)
        yield Row("Start-up", times["ours"], "bare run", times["bare"], "s", at_most=2)

Suites import run, record, stackbeat and the rest from the tests' `support` package.
"""

import shutil
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support import compile_program

PROGRAMS = Path(__file__).resolve().with_name("programs")


@dataclass
class Row:
    """One line of the table: value / reference, and its goal if it has one."""

    measure: str
    value: float
    against: str  # what the reference is: a peer, the floor, all samples, an allowance
    reference: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self) -> float:
        return self.value / self.reference

    @property
    def met(self) -> bool:
        return (self.at_most is None or self.ratio <= self.at_most) and (
            self.at_least is None or self.ratio >= self.at_least
        )


class Unavailable(Exception):
    """This machine lacks something that the benchmark needs. The table says what."""


def require(*tools: str) -> None:
    for tool in tools:
        if not shutil.which(tool):
            raise Unavailable(f"{tool} is not installed")


def program(file: str, *flags: str | Path, name: str | None = None) -> Path:
    """Builds a file of programs/."""
    return compile_program(PROGRAMS / file, *flags, name=name)


def side_by_side(rounds: int = 5, **contenders: Callable[[], float]) -> dict[str, float]:
    """The median of each contender. They take turns, so that drift touches all alike."""
    results: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            results[name].append(measure())
    return {name: statistics.median(values) for name, values in results.items()}
