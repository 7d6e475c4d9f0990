"""Every awkward host is unharmed by `stackbeat record`, and gets a right profile."""

import pytest

from catalogue import BRIEF_WORK, HOSTS, SIGNALS
from host import FULL, RECORD_SETTINGS, check_behaviour, check_cpu_recording, through_record
from support import Setting


@pytest.mark.parametrize("setting", RECORD_SETTINGS, ids=str)
@pytest.mark.parametrize("host", [host for host in HOSTS if host not in BRIEF_WORK], ids=str)
def test_cpu_profile(host, setting):
    check_cpu_recording(host, setting)


@pytest.mark.parametrize("host", HOSTS if FULL else SIGNALS, ids=str)
def test_unharmed_in_wall_mode(host):
    recording = through_record(host, Setting.PLAIN, "--mode", "wall", "-F", 1000)
    check_behaviour(host, Setting.PLAIN, recording)
    assert recording.folded.total > 0


@pytest.mark.parametrize("host", HOSTS if FULL else SIGNALS, ids=str)
def test_unharmed_at_the_top_rate(host):
    recording = through_record(host, Setting.PLAIN, "-F", 20000)
    check_behaviour(host, Setting.PLAIN, recording)
    assert recording.folded.total > 0
