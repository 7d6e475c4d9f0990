"""The walker on recorded snapshots, against libunwind in a handler on the same samples."""

from collections.abc import Iterator
from pathlib import Path

from harness import Row, require
from support import BUILD, open_directory, run
from support.processes import Command
from support.workloads import python3, sqlite3

ROUNDS = 3
TEMPLATES = """
    #include <map>
    #include <regex>
    bool matches(std::map<std::string, std::regex> &all, const std::string &text) {
        all.emplace(text, text);
        return std::regex_match(text, all[text]);
    }
"""


def cc1plus(directory: Path, size: int) -> Command:
    """The compiler proper, on preprocessed source, so that it is the only process."""
    source = directory / "templates.ii"
    source.write_text(run(["g++", "-E", "-xc++", "-"], stdin=TEMPLATES).stdout)
    compiler = run(["g++", "-print-prog-name=cc1plus"]).stdout.strip()
    return [compiler, "-quiet", "-fpreprocessed", "-O2", source, "-o", directory / "templates.s"]


def bench_recorded_snapshots() -> Iterator[Row]:
    require("g++", "sqlite3")
    race = BUILD / "tests/libwalk_race.so"
    for workload in (cc1plus, python3, sqlite3):
        directory = open_directory()
        command, output = workload(directory, 6), directory / "times"
        rows = []
        for _ in range(ROUNDS):
            run(command, env={"LD_PRELOAD": race, "WALK_RACE_OUTPUT": output})
            count, complete, frames, peer_ns, ours_ns = map(int, output.read_text().split())
            assert complete >= 0.995 * count, "a walk that stops early proves nothing"
            measure = f"Walking {workload.__name__}, {frames // count} frames"
            ours_us, peer_us = ours_ns / count / 1000, peer_ns / count / 1000
            rows.append(Row(measure, ours_us, "unw_backtrace", peer_us, "µs", at_most=0.13))
        yield sorted(rows, key=lambda row: row.ratio)[ROUNDS // 2]
