"""`stackbeat report --asm` beside `perf annotate`, on the hottest function of the same job."""

import json
import re
import sys
from collections.abc import Iterator

from harness import Row, Unavailable, require, side_by_side
from support import ROOT, compile_program, open_directory, run, stackbeat
from support.processes import Command

ALLOCATE = "for _ in range(40): kept = [bytes(600 + i % 900) for i in range(50_000)]"
QUERY = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000000)
           SELECT sum(i * i % 7) FROM n"""


def compare(what: str, command: Command, module: str) -> Row:
    folder = open_directory()
    ours, theirs = folder / "profile.pb.gz", folder / "perf.data"
    run([stackbeat(), "record", "-q", "-o", ours, "--", *command], timeout=300)
    recorder: Command = ["perf", "record", "-e", "task-clock", "-F", "1000", "-N", "-o", theirs]
    if run([*recorder, "--", *command], status=None, timeout=300).status != 0:
        raise Unavailable("perf record failed")
    table = json.loads(run([stackbeat(), "report", ours, "--hide-inlined", "--json"]).stdout)
    # perf cannot be asked for a function without a name, and knows memcpy's kin by other names.
    name = next(
        row["name"]
        for row in table["functions"]
        if row["module"].startswith(module) and not re.search(r"\+0x|^__mem", row["name"])
    )

    def seconds(viewer: Command) -> float:
        outcome = run(viewer, timeout=300)
        if outcome.stdout.count("\n") < 20:
            raise Unavailable(f"{viewer[0]} does not show {name}")
        return outcome.wall_s

    times = side_by_side(
        ours=lambda: seconds([stackbeat(), "report", ours, "--asm", name, "-n0"]),
        theirs=lambda: seconds(["perf", "annotate", "--stdio", "-i", theirs, "-s", name]),
    )
    measure = f"report --asm, {what} ({name})"
    return Row(measure, times["ours"], "perf annotate", times["theirs"], "s", at_most=0.5)


def bench_functions() -> Iterator[Row]:
    require("perf", "objdump", "sqlite3")
    loop = compile_program(ROOT / "tests/report/hot_loop.c", "-O2", "-g")
    yield compare("a small program", [loop, "2000000"], "hot_loop")
    yield compare("the C library", [sys.executable, "-c", ALLOCATE], "libc")
    yield compare("a long function", ["sqlite3", ":memory:", QUERY], "libsqlite3")
