#!/usr/bin/python3
"""Runs real programs alone and under the profiler, and compares exit status and output.

  run.py chromium 'jvm-*'              two kinds of program, in every configuration
  run.py -c 'cpu/*' 'stress-ng-sig*'   one mode, with all rights
  run.py -o=--clock=timer -n 20 ruby   an option for `record`, twenty times

STACKBEAT_BUILD names the build folder. STACKBEAT_REAL_CACHE names a folder, which any user must be
able to read, that keeps the compiled workloads and conda packages from one run to the next.
"""

import argparse
import sys
import time
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

from comparison import applies, compare
from software import EVERYTHING
from trial import CONFIGURATIONS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("programs", nargs="*", default=["*"], metavar="PATTERN", help="names of programs")
    add("-x", "--exclude", action="append", default=[], metavar="PATTERN", help="but not these")
    add(
        "-c",
        "--configurations",
        default="*",
        metavar="PATTERN,...",
        help=f"of {', '.join(CONFIGURATIONS)}; or alone/user, to see if a workload is steady",
    )
    add("-o", "--option", action="append", default=[], help="pass OPTION to `record`")
    add("-n", "--runs", type=int, default=1, help="profiled runs of each (default 1)")
    add("--retries", type=int, default=2, help="further runs after a difference (default 2)")
    add("-v", "--verbose", action="store_true", help="print the output and the hottest stacks")
    add("-l", "--list", action="store_true", help="only print names and commands")
    return parser.parse_args()


def select(names: list[str], patterns: list[str]) -> list[str]:
    """The names that match, in the order of the patterns."""
    chosen = []
    for pattern in patterns:
        if not (matches := [name for name in names if fnmatch(name, pattern)]):
            sys.exit(f"nothing matches {pattern}")
        chosen += matches
    return list(dict.fromkeys(chosen))


def main() -> int:
    arguments = parse_arguments()
    excluded = select(list(EVERYTHING), arguments.exclude)
    names = [name for name in select(list(EVERYTHING), arguments.programs) if name not in excluded]
    patterns = arguments.configurations.split(",")
    controls = ["alone/user"] if "alone/user" in patterns else []
    configurations = select(CONFIGURATIONS + controls, patterns)
    words: Counter[str] = Counter()
    for program in map(EVERYTHING.get, names):
        if arguments.list:
            print(f"{program.name:28}{program.command}")
            continue
        for configuration in filter(lambda each: applies(program, each), configurations):
            started = time.monotonic()
            how = arguments.option, arguments.runs, arguments.retries
            verdict = compare(program, configuration, *how)
            words[verdict.word] += 1
            seconds = time.monotonic() - started
            print(f"{program.name:28}{configuration:18}{seconds:5.0f} s  {verdict}", flush=True)
            if arguments.verbose:
                print(verdict.trial.output, verdict.trial.profile, sep="\n")
    print(", ".join(f"{count} {word}" for word, count in words.items()))
    return int(bool(words.keys() - {"same", "refused"}))


if __name__ == "__main__":
    sys.exit(main())
