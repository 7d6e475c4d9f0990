"""Go's stacks under heavy garbage collection, against Go's own profiler in the same process."""

from collections.abc import Iterator

from harness import Row, require
from profilers import ours
from support import Folded, open_directory, read_pprof
from support.go import build_go

FUNCTIONS = "main.allocate", "main.readClock", "runtime.gcBgMarkWorker", "runtime.gcAssistAlloc"
WAYS = {
    "agent": ("dynamic",),
    "perf ring": ("static", "--via", "perf"),
    "ptrace": ("static", "--via", "ptrace"),
}


def sampled(profile: Folded) -> int:
    return profile.total - profile.under("[unsampled]")


def bench_stacks() -> Iterator[Row]:
    require("go", "micromamba")
    for release in "Debian", "conda-forge":
        for way, (program, *options) in WAYS.items():
            name = f"{release}'s Go, {way}"
            profile = ours([build_go(program, release), 2], 2000, *options).stacks()
            whole = sampled(profile) - profile.under("[truncated]")
            yield Row(f"{name}: whole", whole, "sampled", sampled(profile), "samples", at_least=0.995)


def bench_shares() -> Iterator[Row]:
    require("go", "micromamba")
    for release in "Debian", "conda-forge":
        path = open_directory() / "own.pb.gz"
        profile = ours([build_go("dynamic", release), 12, path], 1000).stacks()
        own = read_pprof(path)
        points = max(
            100 * abs(profile.under(name) / sampled(profile) - own.share(name)) for name in FUNCTIONS
        )
        yield Row(f"{release}'s Go: worst share, against its own", points, "allowed", 3, "points", 1)
