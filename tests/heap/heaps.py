"""Records heap profiles and adds up their values."""

import math
from pathlib import Path

from fleet.pprof_files import Profile
from support import compile_program, open_directory, run, stackbeat

HERE = Path(__file__).parent
MIB = 1 << 20
EVERY = ("--heap-interval", "1")
GO_TYPES = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
ALLOCATORS = {
    "glibc": "",
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": "libmimalloc.so.2",
}


class Heap(Profile):
    def total(self, kind, function=None, **labels):
        column = self.types.index(kind)
        return sum(
            sample.values[column] - (sample.values[column] >> 63 << 64)
            for sample in self.samples
            if (not function or function in sample.stack) and labels.items() <= sample.labels.items()
        )

    def go_values(self, function, **labels):
        return [self.total(kind, function, **labels) for kind in GO_TYPES]

    def check_claims(self, stdout):
        """See claims.h."""
        claims = {name: list(map(int, rest)) for name, *rest in map(str.split, stdout.splitlines())}
        assert claims and {name: self.go_values(name) for name in claims} == claims
        return claims


def scene(*words):
    return [compile_program(HERE / "scenes.c", "-fno-optimize-sibling-calls", "-fno-ipa-icf"), *words]


def preloading(allocator):
    return ["env", f"LD_PRELOAD={ALLOCATORS[allocator]}"]


def record_heap(command, *options, **how):
    """Returns the outcome and the profile, which knows its path."""
    path = open_directory() / "heap.pb.gz"
    outcome = run([stackbeat(), "record", "--heap", "-o", path, *options, "--", *command], **how)
    heap = Heap(path)
    heap.path = path
    return outcome, heap


def error_bound(count, size, interval):
    """Five standard deviations of the estimate of the bytes in so many blocks."""
    chance = -math.expm1(-size / interval)
    return 5 * size * math.sqrt(count * (1 - chance) / chance) + size
