import re

import pytest

from outside_support import MENDS_CALLS, doctor, is_permitted, verdict
from support import Setting, run, stackbeat


def hz(text, label):
    return int(re.search(label + r"\s+(?:up to )?(\d+) Hz", text)[1])


@pytest.mark.parametrize("setting", [Setting.CONTAINER, Setting.KILLED], ids=str)
def test_a_container_has_the_timer_and_is_told_how_to_get_the_rest(setting):
    text = " ".join(doctor(setting).split())
    for subject in ("record", "timer clock"):
        assert "yes" in verdict(subject, setting)
    for subject in ("perf clock", "perf ring", "ptrace", "--pid"):
        assert "no" in verdict(subject, setting)
    assert "--cap-add PERFMON" in text and "--cap-add SYS_PTRACE" in text
    assert 0 < hz(text, "highest rate") <= hz(text, "timer clock")


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.USER], ids=str)
def test_the_verdicts_agree_with_the_kernel(setting):
    assert ("no" not in verdict("perf ring", setting)) == is_permitted("perf", setting)
    is_usable = MENDS_CALLS and is_permitted("ptrace", setting)
    assert ("no" not in verdict("ptrace", setting)) == is_usable


def test_the_measured_rate_agrees_with_the_clocks():
    above_tick = hz(doctor(), "highest rate") > 2 * hz(doctor(), "timer clock")
    assert above_tick == ("yes" in verdict("perf clock"))


def test_debuginfod_follows_the_environment():
    assert "no" in verdict("debuginfod")
    text = run([stackbeat(), "doctor"], env={"DEBUGINFOD_URLS": "file:///nonexistent"}).stdout
    assert re.search(r"yes +debuginfod", text)


def test_arguments_are_refused():
    assert "no arguments" in run([stackbeat(), "doctor", "now"], status=2).stderr
