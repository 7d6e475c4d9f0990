"""The report page on large profiles in headless Chromium, beside speedscope."""

import functools
import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from harness import PROGRAMS, Row, Unavailable, require
from suites.large_profiles import SAMPLES, profile
from support import ROOT, open_directory, run, stackbeat

RESPONSE_ALLOWANCE_MS = 100
ROUNDS = 3


@functools.cache
def converted(samples: int, extension: str) -> Path:
    path = open_directory() / f"large.{extension}"
    run([stackbeat(), "report", profile(samples, timed=True), "-o", path], timeout=600)
    return path


def time_viewer(mode: str, path: Path) -> dict[str, float]:
    """The median of each time, in milliseconds. Each round has a new browser."""
    require("node")
    if not (ROOT / "node_modules" / "speedscope").exists():
        raise Unavailable("`npm ci` has not been run")
    command = ["node", str(PROGRAMS / "time_viewer.js"), mode, str(path)]
    results = [json.loads(run(command, timeout=600).stdout) for _ in range(ROUNDS)]
    return {name: statistics.median(result[name] for result in results) for name in results[0]}


def bench_use() -> Iterator[Row]:
    ours = time_viewer("page", converted(SAMPLES, "html"))
    # speedscope gets the easier job: folded text, in which the samples of a stack are added up.
    theirs = time_viewer("speedscope", converted(SAMPLES, "folded"))
    measure = "Page, 1M samples: first draw"
    yield Row(measure, ours["draw"], "speedscope", theirs["draw"], "ms", at_most=0.5)
    for action in "zoom", "search":
        measure = f"Page, 1M samples: slowest {action}"
        yield Row(measure, ours[action], "allowance", RESPONSE_ALLOWANCE_MS, "ms", at_most=1)
    measure = "Page, 1M samples: slowest breakdown or source view"
    yield Row(measure, ours["view"], "first draw", ours["draw"], "ms", at_most=1.2)


def bench_growth() -> Iterator[Row]:
    usual, large = (
        time_viewer("first-draw", converted(samples, "html"))["draw"]
        for samples in (SAMPLES, 10 * SAMPLES)
    )
    yield Row("Page, 10M samples: first draw", large, "1M samples", usual, "ms", at_most=12)
