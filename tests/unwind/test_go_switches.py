"""Go's stacks are whole while a thread runs on its system stack."""

import os

import pytest

from support import Setting, record
from support.go import build_go

RELEASES = ["Debian", "conda-forge"] if "HOSTS_FULL" in os.environ else ["Debian"]
WAYS = {
    "agent": ("dynamic", Setting.USER),
    "agent in a container": ("dynamic", Setting.CONTAINER),
    "static": ("static", Setting.PLAIN),
    "ptrace": ("static", Setting.PLAIN, "--via", "ptrace"),
}


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("way", WAYS)
def test_the_collector_and_the_clock_go_to_their_goroutines(way, release):
    program, setting, *options = WAYS[way]
    profile = record([build_go(program, release), 1], *options, setting=setting).folded
    assert profile.under("[truncated]") <= 0.03 * profile.total, profile
    assert profile.under("runtime.gcBgMarkWorker", "runtime.systemstack", "runtime.gcDrain") > 0
    assert profile.under("runtime.goexit", "main.allocate", "runtime.systemstack") > 0
    assert profile.under("runtime.goexit", "main.readClock", "time.now") > 0
    for function in "runtime.gcAssistAlloc1", "runtime.scanobject":
        assert profile.under("main.readClock", function) == 0


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("setting", [Setting.USER, Setting.CONTAINER], ids=str)
def test_calls_between_go_and_c(setting, release):
    profile = record([build_go("calls_back", release)], setting=setting).folded
    to_go = "runtime.goexit", "main.main", "outer_c", "main.middleGo"
    assert profile.under(*to_go, "inner_c") == profile.under("inner_c") > 100, profile
    spinning = profile.under(*to_go, "main.spin"), profile.under("c_thread", "main.spin")
    assert min(spinning) > 0 and sum(spinning) == profile.under("main.spin"), profile
    assert profile.under("[truncated]") <= 0.03 * profile.total, profile


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("setting", [Setting.USER, Setting.CONTAINER], ids=str)
def test_sleeps_between_go_and_c(setting, release):
    profile = record([build_go("calls_back", release)], "--mode", "wall", "-F", 1000, setting=setting).folded
    to_go = "runtime.goexit", "main.main", "outer_c", "main.middleGo"
    assert profile.under(*to_go, "inner_c", "sleep_in_c") == profile.under("sleep_in_c") > 50, profile
    assert profile.under(*to_go, "main.sleep") == profile.under("main.sleep") > 50, profile
    assert profile.under("[truncated]") <= 0.01 * profile.total, profile
