"""Runs the benchmarks and prints one table of ratios.

usage: run.py [SUITE | SUITE.NAME]...     where suites/SUITE.py defines bench_NAME()

A missed goal shows in the table. The exit status is 1 only if a benchmark could not finish.
"""

import importlib
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests"))

from harness import Row, Unavailable  # noqa: E402 (needs the path above)

Benchmark = Callable[[], Iterable[Row]]


def benchmarks(picks: list[str]) -> Iterator[tuple[str, Benchmark]]:
    suites = sorted(path.stem for path in HERE.glob("suites/*.py"))
    for pick in picks or suites:
        suite, _, wanted = pick.partition(".")
        if suite not in suites:
            sys.exit(f"no suite named {suite}; there are: {' '.join(suites)}")
        found = {
            name.removeprefix("bench_"): function
            for name, function in vars(importlib.import_module(f"suites.{suite}")).items()
            if name.startswith("bench_")
        }
        if wanted and wanted not in found:
            sys.exit(f"{suite} has no benchmark named {wanted}; it has: {' '.join(found)}")
        for name in [wanted] if wanted else found:
            yield f"{suite}.{name}", found[name]


def quantity(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if abs(value) >= 1000 else f"{value:.3g} {unit}"


def cells(row: Row) -> list[str]:
    bounds = [(">=", row.at_least), ("<=", row.at_most)]
    goal = ", ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
    return [
        row.measure,
        quantity(row.value, row.unit),
        f"{row.against}: {quantity(row.reference, row.unit)}",
        f"{row.ratio:.3f}",
        goal,
        ("met" if row.met else "MISSED") if goal else "",
    ]


def print_table(rows: list[Row]) -> None:
    lines = [["Measure", "Value", "Against", "Ratio", "Goal", ""], *map(cells, rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths)), "|")


def main() -> int:
    rows: list[Row] = []
    notes: list[str] = []
    failed = False
    for name, benchmark in list(benchmarks(sys.argv[1:])):
        print(f"{name}...", file=sys.stderr)
        try:
            for row in benchmark():
                print("   ", "  ".join(cells(row)), file=sys.stderr)
                rows.append(row)
        except Unavailable as reason:
            notes.append(f"{name} skipped: {reason}")
        except Exception:
            traceback.print_exc()
            notes.append(f"{name} FAILED")
            failed = True
    print_table(rows)
    for note in notes:
        print(note)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
