"""The walker is right at every instruction, by a shadow stack and by libunwind."""

import platform
from collections import namedtuple
from pathlib import Path

import pytest

from support import BUILD, compile_program, run

SHAPES = Path(__file__).with_name("programs") / "shapes.c"
NO_EH_FRAME = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
IS_X86_64 = platform.machine() == "x86_64"

Tally = namedtuple("Tally", "right cut wrong")


class Steps(dict):
    """Tallies by the kind of snapshot."""

    def __init__(self, *arguments, lazy=False):
        command = [BUILD / "tests/unwind_single_step", *arguments]
        self.report = run(command, env={"LD_BIND_NOW": "" if lazy else "1"}, timeout=300).stdout
        for line in self.report.splitlines():
            if line.startswith("= "):
                _, name, *counts = line.split()
                self[name] = Tally(*map(int, counts))
        assert self["whole"].right > 500, self.report
        assert not any(tally.wrong for tally in self.values()), self.report

    def assert_never_cut(self, *names):
        assert all(self[name].right and not self[name].cut for name in names), self.report


def shapes(compiler, *flags):
    return compile_program(SHAPES, *flags, compiler=compiler)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_compilers(compiler, level):
    program = shapes(compiler, level, *(["-fno-omit-frame-pointer"] if level == "-O0" else []))
    steps = Steps(*(["--libunwind"] if IS_X86_64 else []), program)
    steps.assert_never_cut("whole", "no-red-zone", "blocked", *(["libunwind"] * IS_X86_64))


HARDENED = (
    "-fno-omit-frame-pointer",
    "-fstack-clash-protection",
    "-fcf-protection" if IS_X86_64 else "-mbranch-protection=standard",
)
BUILDS = {
    "hardened": ("gcc", *HARDENED),
    "static": ("gcc", "-static"),
    "no-index": ("gcc", "-Wl,--no-eh-frame-hdr"),
    "debug-frame": ("gcc", "-g", *NO_EH_FRAME),
    "debug-frame-compressed": ("gcc", "-g", "-gz", *NO_EH_FRAME),
    "debug-frame-compressed-gnu": ("gcc", "-g", "-gz=zlib-gnu", *NO_EH_FRAME),
    "musl": ("musl-gcc",),
    "musl-static": ("musl-gcc", "-static"),
}


@pytest.mark.parametrize("build", BUILDS)
def test_ways_to_build(build):
    Steps(shapes(*BUILDS[build])).assert_never_cut("whole", "no-red-zone", "blocked")


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_lazy_binding(linker):
    program = compile_program(SHAPES, f"-fuse-ld={linker}", "-Wl,-z,lazy")
    steps = Steps(program, lazy=True)
    # On aarch64 the loader's CFI is wrong at its last instruction, once for each function bound.
    assert steps["whole"].cut <= (0 if IS_X86_64 else 20), steps.report


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_without_any_cfi(compiler, level):
    steps = Steps(shapes(compiler, level, *NO_EH_FRAME))
    assert steps["whole"].cut < 0.15 * steps["whole"].right, steps.report


def test_from_the_first_instruction_to_the_last():
    """This covers the entry, _init and the other stubs of the C runtime."""
    Steps("--from-start", shapes("musl-gcc", "-static")).assert_never_cut("whole")
    Steps("--from-start", "--limit", 3000, "true").assert_never_cut("whole")
