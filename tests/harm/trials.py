"""Runs a scenario alone and then profiled in some way, and requires that nothing differs."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

from support import LIBRARY_FLAGS, Setting, compile_program, open_directory, read_pprof, record, run

PROGRAMS = Path(__file__).resolve().parent / "programs"
FULL = "HOSTS_FULL" in os.environ
TIMEOUT_S = 120 if FULL else 30


@dataclass(frozen=True)
class Way:
    name: str
    setting: Setting = Setting.PLAIN
    options: tuple = ()  # of `record`
    fast_clock: str = ""  # of the library: see programs/starter.c

    def __str__(self):
        return self.name


RECORD = Way("record")
TIMER = Way("timer", options=("--clock", "timer"))
WALL = Way("wall", options=("--mode", "wall"))
USER = Way("user", Setting.USER)
CONTAINER = Way("container", Setting.CONTAINER)
FASTEST = Way("fastest", options=("-F", 20000))
RECORD_WAYS = (RECORD, TIMER, WALL, USER, CONTAINER, FASTEST)
LIBRARY = Way("library")
LIBRARY_WAYS = (
    LIBRARY,
    Way("library-cpu", fast_clock="cpu"),
    Way("library-wall", Setting.USER, fast_clock="wall"),
    Way("library-container", Setting.CONTAINER, fast_clock="cpu"),
)
# The library comes after libc, as a plugin's does, and so sees none of the program's calls.
LATE = Way("library-late")


@dataclass(frozen=True)
class Case:
    source: str
    scenario: str
    flags: tuple = ()
    status: int = 0
    # The function that must have samples.
    sampled: str = "hot"
    # What the summary of `record` must give as the reason why the agent stepped aside. The function
    # then needs no samples, unless it ran before that.
    cause: str = ""
    # It never runs under the agent, so there are no samples where perf and ptrace are both refused.
    only_from_outside: bool = False
    # The reason with which the library must refuse to start.
    refusal: str = ""
    # Why the library is not tried, or leaves no profile.
    no_library: str = ""
    no_library_profile: str = ""
    # What the quick run tries besides RECORD, TIMER and LIBRARY.
    also: tuple = ()

    def __str__(self):
        return f"{Path(self.source).stem}-{self.scenario}"

    @property
    def ways(self):
        ways = RECORD_WAYS + LIBRARY_WAYS if FULL else (RECORD, TIMER, LIBRARY)
        ways = dict.fromkeys(ways + self.also)
        return [way for way in ways if way in RECORD_WAYS or not self.no_library]


@functools.cache
def build(source, flags=(), libraries=()):
    path = PROGRAMS / source
    if path.suffix == ".go":
        program = open_directory() / path.stem
        run(["go", "build", "-o", program, path], env={"CGO_ENABLED": "1"}, timeout=300)
        return program
    # The stack protector reads thread-local data, and lazy binding needs much stack.
    parts = [compile_program(path, "-c", "-fno-stack-protector", *flags), "-Wl,-z,now"]
    if libraries:
        parts += [compile_program(PROGRAMS / "starter.c", "-c", LIBRARY_FLAGS[0]), *libraries]
    return compile_program(*parts, compiler="gcc")


@functools.cache
def run_alone(case):
    command = [build(case.source, case.flags), case.scenario]
    return run(command, status=case.status, timeout=TIMEOUT_S, cwd=open_directory())


def check_unharmed(case, way):
    alone, folder = run_alone(case), open_directory()
    how = {"status": case.status, "timeout": TIMEOUT_S, "cwd": folder, "setting": way.setting}
    if way in RECORD_WAYS:
        outcome = record([build(case.source, case.flags), case.scenario], *way.options, **how)
        profile = None if case.only_from_outside and way is CONTAINER else outcome.folded
        assert case.cause in outcome.stderr
    else:
        libraries = ("-lc", *LIBRARY_FLAGS) if way is LATE else LIBRARY_FLAGS
        command = [build(case.source, case.flags, libraries), case.scenario]
        environment = {"FAST_CLOCK": way.fast_clock} if way.fast_clock else {}
        environment |= {"WITHOUT_WRAPPERS": "1"} if way is LATE else {}
        outcome = run(command, env=environment, **how)
        has_profile = not (case.no_library_profile or case.refusal)
        profile = read_pprof(folder / "profile.pb.gz") if has_profile else None
        assert case.refusal in outcome.stderr if case.refusal else outcome.stderr == alone.stderr
    assert outcome.stdout == alone.stdout
    if case.sampled and profile is not None:
        assert profile.under(case.sampled) > 0, outcome.stderr
