"""A quick slice of the real programs. `make stress` runs them all."""

from dataclasses import replace

import pytest

from comparison import compare
from software import EVERYTHING
from support import run

SLICE = {
    "node": ["cpu/user", "library/no-perf"],
    "python": ["wall/user", "library/user", "heap/user", "locks/user"],
    "go-static": ["cpu/no-perf"],
    "go-pie": ["cpu/user"],
    "bash": ["cpu/container", "library-cpu/container"],
    "asan-clang": ["cpu/user"],
    "stress-ng-munmap": ["heap/user"],
    "gdb": ["cpu/user"],
}


@pytest.fixture(autouse=True)
def namespaces():
    if run(["unshare", "--map-root-user", "--net", "true"], status=None).status != 0:
        pytest.skip("user namespaces are not permitted")


@pytest.mark.parametrize(
    "name, configuration", [(name, each) for name in SLICE for each in SLICE[name]]
)
def test_real_program(name, configuration):
    verdict = compare(EVERYTHING[name], configuration)
    assert verdict.word == "same" and verdict.trial.sampled > 0, verdict


@pytest.mark.parametrize(
    "script, word",
    [
        ("echo done; test -z $EMBED_IN", "DIFFERS"),
        ("echo done; echo $EMBED_IN >&2", "DIFFERS"),
        ("no-such-program && echo done", "BROKEN"),
    ],
)
def test_the_runner_notices(script, word):
    program = replace(EVERYTHING["bash"], command=f"sh -c '{script}'")
    assert compare(program, "library/user", retries=1).word == word


def test_the_runner_notices_an_empty_profile():
    program = replace(EVERYTHING["bash"], command="echo done", least_sampled=0, hot="absent")
    assert compare(program, "cpu/user").word == "BLIND"
