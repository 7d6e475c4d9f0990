"""Code that runs in the signal handler calls only other such code, and what is listed here."""

import json
import re
from pathlib import Path

from support import BUILD, run

ALLOWED = {
    "_GLOBAL_OFFSET_TABLE_",
    "__errno_location",  # reads the thread pointer
    # Variables.
    "__libc_single_threaded",
    "sb_host",
    "sb_module_entries",
    "sb_module_table",
}
# On aarch64, libgcc's lock-free atomics are linked in, and nothing can replace them.
ATOMIC = re.compile(r"__aarch64_(cas|swp|ldadd|ldset|ldclr)\d_\w+")


def handler_objects():
    sources = set((BUILD / "handler_sources.txt").read_text().split(";"))
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    entries = [entry for entry in entries if entry["file"] in sources]
    assert {entry["file"] for entry in entries} == sources
    return [
        Path(entry["directory"], re.search(r" -o (\S+)", entry["command"])[1]) for entry in entries
    ]


def symbols(option, objects):
    return set(run(["nm", "--format=just-symbols", option, *objects]).stdout.split())


def test_handler_calls_nothing_unsafe():
    objects = handler_objects()
    outside = symbols("--undefined-only", objects) - symbols("--defined-only", objects)
    assert {name for name in outside if not ATOMIC.fullmatch(name)} <= ALLOWED
