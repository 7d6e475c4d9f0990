"""Every program of tests/real behaves the same in every configuration as it does alone."""

import os
import shlex
import sys

import pytest

from support import ROOT

sys.path.append(str(ROOT / "tests/real"))

from comparison import applies, compare
from software import EVERYTHING
from trial import CONFIGURATIONS

CASES = [
    pytest.param(program, configuration, id=f"{name}-{configuration}")
    for name, program in EVERYTHING.items()
    for configuration in CONFIGURATIONS
    if applies(program, configuration)
]


@pytest.mark.parametrize("program, configuration", CASES)
def test_real(program, configuration):
    verdict = compare(program, configuration, shlex.split(os.environ.get("RECORD_OPTIONS", "")))
    print(f"\n{program.name:28}{configuration:18}{verdict}", end=" ")
    assert verdict.word in ("same", "refused"), verdict
