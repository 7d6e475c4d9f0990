"""Source-level naming of the same addresses by `stackbeat symbolize` and llvm-symbolizer.

Ours is timed from a pprof file to a pprof file. Neither keeps a cache.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import Row, Unavailable, require, side_by_side
from support import run
from symbols import lookup

COUNTS = (100, 5_000, 100_000)


def compare(label: str, binary: Path, package: str) -> Iterator[Row]:
    require("llvm-symbolizer")
    debug_file = lookup.installed_debug_file(binary)
    if not debug_file.exists():
        debug_file = binary
    if ".debug_info" not in run(["readelf", "-S", debug_file], status=None).stdout:
        raise Unavailable(f"{binary} has no debug information; install {package}")

    every_address = lookup.random_addresses(debug_file, max(COUNTS), seed=5)
    for count in COUNTS:
        addresses = every_address[:count]
        profile = lookup.write_profile(binary, addresses)
        times = side_by_side(
            3,
            ours=lambda: lookup.symbolize(profile, env={"XDG_CACHE_HOME": os.devnull})[1].wall_s,
            llvm=lambda: lookup.llvm_symbolizer(binary, addresses).wall_s,
        )
        measure = f"Naming {count:,} addresses in {label}"
        yield Row(measure, times["ours"], "llvm-symbolizer", times["llvm"], "s", at_most=0.5)

    ours = lookup.read_chains(lookup.symbolize(profile)[0])
    theirs, aliases = lookup.llvm_chains(binary, addresses), lookup.starts_by_name(debug_file)
    same = sum(lookup.agree(ours[address], theirs[address], aliases) for address in addresses)
    measure = f"Same inline chain and lines as llvm-symbolizer in {label}"
    yield Row(measure, same, "all", len(addresses), "addresses", at_least=0.999)


def library_of_gcc(name: str) -> Path:
    return Path(run(["gcc", f"-print-file-name={name}"]).stdout.strip()).resolve()


def bench_c_library() -> Iterator[Row]:
    yield from compare("glibc (C)", library_of_gcc("libc.so.6"), "libc6-dbg")


def bench_cpp_library() -> Iterator[Row]:
    yield from compare("libasan (C++)", library_of_gcc("libasan.so"), "its -dbgsym package")


def bench_cpp_program() -> Iterator[Row]:
    require("ld.gold")
    gold = Path(shutil.which("ld.gold") or "").resolve()
    yield from compare("gold (C++)", gold, "the -dbg package of binutils")
