"""Helpers shared by the end-to-end tests and the benchmarks."""

from .paths import BUILD, ROOT, built, open_directory, stackbeat
from .processes import Outcome, Process, Setting, run
from .profiles import Folded, Recording, pprof, read_folded, read_pprof, record
from .programs import LIBRARY_FLAGS, compile_program, compile_text

__all__ = [
    "BUILD",
    "LIBRARY_FLAGS",
    "ROOT",
    "Folded",
    "Outcome",
    "Process",
    "Recording",
    "Setting",
    "built",
    "compile_program",
    "compile_text",
    "open_directory",
    "pprof",
    "read_folded",
    "read_pprof",
    "record",
    "run",
    "stackbeat",
]
