"""Builds the Go programs that switch stacks."""

import functools
import shutil
from pathlib import Path

from .conda import conda_prefix
from .paths import ROOT, open_directory
from .processes import run

SOURCES = ROOT / "tests/unwind/programs/go_switches"
FILES = {
    "static": ["collects.go"],
    "dynamic": ["collects.go", "linked_to_c.go"],
    "calls_back": ["calls_back.go", "calls_back.c"],
}


@functools.cache
def build_go(program: str, release: str = "Debian") -> Path:
    """The release is Debian's or conda-forge's."""
    go = Path("go") if release == "Debian" else conda_prefix("go-nocgo") / "bin/go"
    folder = open_directory()
    (folder / "go.mod").write_text(f"module {program}\n")
    for name in FILES[program]:
        shutil.copy(SOURCES / name, folder)
    settings = {"CC": "gcc", "CGO_ENABLED": "0" if program == "static" else "1"}
    settings["CGO_CFLAGS"] = f"-O2 -D_GNU_SOURCE -I{ROOT}/tests/support"
    run([go, "build"], cwd=folder, env=settings, timeout=600)
    return folder / program
