"""Builds the programs of these tests in the ways that distributions and users do."""

from pathlib import Path

from support import ROOT, run
from symbols import lookup

PROGRAMS = Path(__file__).with_name("programs")
CHAIN = ("hot", "outer", "middle", "innermost")


def build(work: Path, *flags: str, compiler: str = "gcc", name: str = "app") -> Path:
    sources = [PROGRAMS / "inlines.c", PROGRAMS / "second_unit.c"]
    common = ["-O2", "-g", "-Wl,--build-id", f"-I{ROOT}/tests/support"]
    objects = [f"{name}-{source.stem}.o" for source in sources]
    compile_flags = [flag for flag in (*common, *flags) if not flag.startswith(("-Wl", "-fuse"))]
    for source, output in zip(sources, objects):
        run([compiler, *compile_flags, "-c", source, "-o", output], cwd=work)
    run([compiler, *common, *flags, *objects, "-o", name], cwd=work)
    return work / name


def split_off_debug_file(binary: Path, debug_file: Path, *options: str) -> Path:
    """Strips the binary and leaves it a debug link."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run(["objcopy", "--only-keep-debug", *options, binary, debug_file])
    run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", binary])
    return debug_file


def addresses_of(binary: Path, *names: str) -> list[int]:
    """Every byte of these functions and of their clones and cold parts."""
    spans = [span for name, span in lookup.functions(binary) if name.split(".")[0] in names]
    return [address for span in spans for address in span]


def stacks(chains: lookup.Chains) -> set[tuple[str, ...]]:
    return {tuple(frame.name for frame in reversed(chain)) for chain in chains.values()}
