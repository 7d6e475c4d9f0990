"""The library never outlives, blocks or deadlocks its host. programs/life.c explains the steps."""

import functools
import itertools
import shutil

import pytest

from harm.trials import FULL, PROGRAMS, TIMEOUT_S
from support import LIBRARY_FLAGS, built, compile_program, open_directory, read_folded, read_pprof
from support import run, stackbeat

SOURCE = PROGRAMS / "life.c"
PROFILERS = ["start", "always", "wall"] if FULL else ["start", "always"]

# These end by exit(), so their profile must hold the work.
PROFILED = [
    "start work end_thread",
    "start hand_over work",
    "hand_over start work",
    "start work cancel_thread",
    "start hand_over work exit_with_3",
    "start unload work",
    "start unload work end_thread",
    "open_plugin start work close_plugin stop",
    "load list_modules start work list_modules stop",
    "start work list_modules exit_with_3",
    "start work open_plugin exit_with_3",
    "start lock_loader work",
    "load lock_loader fork_and_wait start work stop",
    "start step_at_exit work stop",
]
OTHERS = [
    "start hand_over terminate",
    "start lock_loader fork_and_wait work",
    "start list_modules fork_and_wait work",
    "start open_plugin fork_and_wait work",
    "start step_at_exit fork_and_wait",
    "start stop end_thread",
    "start fork_often",
    "begin_restarts fork_often end_restarts",
    "begin_restarts work",
]
ORDERS = [
    " ".join((*order, end))
    for order in itertools.permutations(["start", "fork_and_wait", "hand_over", "open_library"])
    for end in (["end_thread", "exit_with_3"] if FULL else ["end_thread"])
]


def live(profiler, steps, linked):
    flags = [LIBRARY_FLAGS[0]] + (["-Wl,--no-as-needed", *LIBRARY_FLAGS] if linked else [])
    folder = open_directory()
    shutil.copy(compile_program(SOURCE, "-DPLUGIN", "-shared", "-fPIC"), folder / "plugin.so")
    command = [compile_program(SOURCE, "-rdynamic", *flags), profiler, *steps.split()]
    environment = {"LD_LIBRARY_PATH": built()}
    outcome = run(command, status=None, cwd=folder, env=environment, timeout=TIMEOUT_S)
    return (outcome.status, outcome.stdout, outcome.stderr), folder


@functools.cache
def alone(steps):
    ending, _ = live("none", steps, linked=False)
    assert ending[2] == ""
    return ending


def read_profile(folder):
    if (folder / "profile.pb.gz").exists():
        return read_pprof(folder / "profile.pb.gz")
    run([stackbeat(), "report", folder / "spool", "-o", folder / "profile.folded"])
    return read_folded(folder / "profile.folded")


def variants(scripts):
    """The quick run gives each profiler the linked and the loaded library in turns."""
    return [
        pytest.param(profiler, steps, linked, id=f"{profiler}-{how}-{steps.replace(' ', ',')}")
        for i, steps in enumerate(scripts)
        for j, profiler in enumerate(PROFILERS)
        for linked, how in ((True, "linked"), (False, "loaded"))
        if FULL or (i + j) % 2 == linked
    ]


@pytest.mark.parametrize("profiler, steps, linked", variants(PROFILED))
def test_ends_as_alone_and_leaves_a_profile(profiler, steps, linked):
    ending, folder = live(profiler, steps, linked)
    assert ending == alone(steps)
    assert read_profile(folder).under("hot") > 0


@pytest.mark.parametrize("profiler, steps, linked", variants(OTHERS + ORDERS))
def test_ends_as_alone(profiler, steps, linked):
    assert live(profiler, steps, linked)[0] == alone(steps)
