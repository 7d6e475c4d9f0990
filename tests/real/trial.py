"""Runs a program once, alone or profiled, and notes what it did."""

import functools
import os
import shlex
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from program import SEARCH_PATH, Program, command_of
from support import (
    LIBRARY_FLAGS,
    ROOT,
    Folded,
    Outcome,
    Setting,
    built,
    compile_program,
    open_directory,
    read_folded,
    read_pprof,
    run,
    stackbeat,
)

HERE = Path(__file__).resolve().parent
RIGHTS_BY_MODE = {
    "cpu": "user no-perf container perfmon",
    "wall": "user no-perf",
    "heap": "user container",
    "locks": "user container",
    "library": "user no-perf",
    "library-cpu": "user container perfmon",
    "library-wall": "user",
    "library-late": "user",
}
CONFIGURATIONS = [
    f"{mode}/{rights}"
    for mode, choices in RIGHTS_BY_MODE.items()
    for rights in choices.split()
    if rights != "perfmon" or os.geteuid() == 0  # only root can hand out a capability
]


@dataclass
class Trial:
    behaviour: Counter[str]  # the exit status and the lines of output, numbered where order counts
    output: str
    profile: Folded = field(default_factory=lambda: Folded(Counter()))
    sampled: float = 0  # the share of the time that samples cover
    remarks: list[str] = field(default_factory=list)  # what the profiler said


def _launcher(rights: str) -> list[str | Path]:
    """Each of these is an ordinary user."""
    if rights == "perfmon":
        nobody = "--reuid=65534", "--regid=65534", "--clear-groups"
        return ["setpriv", *nobody, "--inh-caps=+perfmon", "--ambient-caps=+perfmon"]
    if rights == "no-perf":
        return [*Setting.USER.prefix(), compile_program(ROOT / "tests/outside/without_perf.c")]
    return [*Setting[rights.upper()].prefix()]


@functools.cache
def _preload() -> Path:
    flags = "-shared", "-fPIC", *LIBRARY_FLAGS
    return compile_program(HERE / "preload.c", *flags, name="preload.so")


def _profiler(program: Program, mode: str, options: Sequence[str], folder: Path) -> list[str]:
    """The words to put before the command."""
    if mode == "alone":
        return []
    if mode.startswith("library"):
        # Left to come after libc, the library is as if a plugin had brought it in.
        first = "" if mode == "library-late" else f"{built()}/libstackbeat.so "
        clock = {"library-cpu": ["EMBED_CLOCK=cpu"], "library-wall": ["EMBED_CLOCK=wall"]}
        # AddressSanitizer refuses any preloaded library, which a real user would have linked.
        return [
            "env",
            f"LD_PRELOAD={first}{_preload()}",
            "ASAN_OPTIONS=verify_asan_link_order=0",
            f"EMBED_FOLDER={folder}",
            f"EMBED_IN={program.embed_in}",
            *clock.get(mode, []),
        ]
    kind = [f"--{mode}"] if mode in ("heap", "locks") else ["--mode", mode]
    usual = [*kind, "-F", "1000", "-q", "-o", f"{folder}/profile.folded"]
    return [str(stackbeat()), "record", *usual, *options, "--"]


def _read_profile(trial: Trial, outcome: Outcome, folder: Path) -> None:
    if (folder / "errors").exists():
        trial.remarks += (folder / "errors").read_text().splitlines()
    if (folder / "profile.folded").exists():
        trial.profile = read_folded(folder / "profile.folded")
        whole = trial.profile.total
    elif profiles := list(folder.glob("*.pb.gz")):
        run([stackbeat(), "report", *profiles, "-o", folder / "all.pprof"], timeout=600)
        trial.profile = read_pprof(folder / "all.pprof")
        # A process that is killed or execs leaves no profile, so ask the kernel for the total.
        whole = max(trial.profile.total, outcome.cpu_s * 1000)
    else:
        return
    trial.sampled = (trial.profile.total - trial.profile.under("[unsampled]")) / max(whole, 1)


def _observe(program: Program, outcome: Outcome, home: Path) -> Trial:
    said = outcome.stderr.splitlines(keepends=True)
    remarks = [line for line in said if line.startswith("stackbeat: ")]
    errors = "".join(line for line in said if line not in remarks)
    output = (outcome.stdout + errors).replace(str(home), "~")
    lines = program.gist(output)
    if program.gist is str.splitlines:
        lines = [f"{number}: {line}" for number, line in enumerate(lines, 1)]
    behaviour = Counter([f"exit status {outcome.status}", *lines])
    return Trial(behaviour, output, remarks=[line.strip() for line in remarks])


def attempt(program: Program, mode: str, rights: str, options: Sequence[str] = ()) -> Trial:
    """mode is "alone" or a key of RIGHTS_BY_MODE. options are for `record`."""
    home, folder = open_directory(), open_directory()
    variables = [f"PATH={SEARCH_PATH}", f"HOME={home}", f"TMPDIR={home}", "LANG=C.UTF-8"]
    command = [HERE / "isolate", *_launcher(rights), "env", "-i", *variables]
    command += shlex.split(program.inside) + _profiler(program, mode, options, folder)
    command += command_of(program)
    try:
        outcome = run(command, cwd=home, status=None, timeout=program.timeout_s)
        trial = _observe(program, outcome, home)
        _read_profile(trial, outcome, folder)
        return trial
    except TimeoutError as error:
        return Trial(Counter([f"still running after {program.timeout_s} s"]), str(error))
    finally:
        shutil.rmtree(home, ignore_errors=True)
        shutil.rmtree(folder, ignore_errors=True)
