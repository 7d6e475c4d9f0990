"""The distribution's own binaries, optimised and stripped, give whole stacks."""

import pytest

from support import Setting, record
from support.workloads import WORKLOADS, with_cpu_time


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.CONTAINER], ids=str)
@pytest.mark.parametrize("name", WORKLOADS)
def test_stacks_are_whole_and_totals_right(work, name, setting):
    command, cpu_s_of = with_cpu_time(WORKLOADS[name](work, 1))
    recording = record(command, cwd=work, setting=setting)
    profile = recording.folded
    assert profile.total == pytest.approx(cpu_s_of(recording) * 1000, rel=0.03, abs=10)
    assert profile.share("[unsampled]") < 0.15, profile
    assert profile.under("[truncated]") <= 0.005 * profile.total + 10, profile
    # Whole stacks start at an entry point, and a process has only a few of those.
    assert len({stack[0] for stack in profile.stacks}) <= 12, profile
