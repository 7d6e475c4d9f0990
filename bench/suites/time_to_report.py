"""How long the user waits after a long run of a large C++ program: clang, compiling C++."""

import os
import time
from collections.abc import Iterator

from harness import Row, require
from profilers import ours, perf
from support import open_directory

SECONDS = int(os.environ.get("BENCH_LONG_SECONDS", 60))
SOURCE = """
#include <bits/stdc++.h>
template <int N> struct Key { int value; bool operator<(Key k) const { return value < k.value; } };
template <int N> int use(const std::string &text) {
    std::map<Key<N>, std::vector<std::string>> found;
    found[{N}].push_back(std::regex_replace(text, std::regex("a+"), "b"));
    std::vector<Key<N>> keys(text.size());
    std::stable_sort(keys.begin(), keys.end());
    if constexpr (N > 0) return use<N - 1>(text) + found.size() + keys[0].value;
    return 0;
}
int main(int, char **argv) { return use<12>(argv[0]); }
"""


def bench_large_program() -> Iterator[Row]:
    require("clang++")
    directory = open_directory()
    (directory / "input.cc").write_text(SOURCE)
    script = f"""
        while [ $SECONDS -lt {SECONDS} ]; do clang++ -std=c++17 -O2 -S -o /dev/null "$0"; done
        date +%s.%N
    """
    command = ["bash", "-ec", script, str(directory / "input.cc")]
    ended_at = float(ours(command, 1000, "-o", directory / "report.html").outcome.stdout)
    waited_s = time.time() - ended_at
    measure = f"From exit to pprof and HTML, after {SECONDS} s of clang"
    yield Row(measure, waited_s, "perf script", perf(command, 1000).naming_s, "s", at_most=0.05)
