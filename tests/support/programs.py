"""Compiles the programs that get profiled."""

import functools
import subprocess
from pathlib import Path

from .paths import ROOT, built, open_directory

_COMPILERS = {".c": "gcc", ".S": "gcc", ".cc": "g++", ".cpp": "g++"}
# As distributions build: optimised, without frame pointers. Later flags override these.
_DEFAULT_FLAGS = ("-O2", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE")

# Pass *LIBRARY_FLAGS to link a program with libstackbeat.so.
LIBRARY_FLAGS = (f"-I{ROOT}/include", "-L{built}", "-Wl,-rpath,{built}", "-lstackbeat")


@functools.cache
def compile_program(
    source: Path, *flags: str | Path, compiler: str | None = None, name: str | None = None
) -> Path:
    """Builds source, once for each set of arguments, where any user can run it.

    The program can include "burn.h". For a library, pass "-shared", "-fPIC" and a name.
    """
    output = open_directory() / (name or source.stem)
    command = [compiler or _COMPILERS[source.suffix], *_DEFAULT_FLAGS, f"-I{ROOT}/tests/support"]
    command += ["-o", str(output), str(source)]
    for flag in map(str, flags):
        command.append(flag.replace("{built}", str(built())) if "{built}" in flag else flag)
    subprocess.run(command, check=True, timeout=300)
    return output


@functools.cache
def compile_text(
    text: str, *flags: str | Path, file: str = "program.c", compiler: str | None = None
) -> Path:
    """Like compile_program, for generated source. The file's extension picks the language."""
    source = open_directory() / file
    source.write_text(text)
    return compile_program(source, *flags, compiler=compiler)
