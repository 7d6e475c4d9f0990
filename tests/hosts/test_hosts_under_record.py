"""Every awkward host is unharmed by `stackbeat record`, and gets a right profile."""

import pytest

from catalogue import HOSTS, SIGNALS
from host import FULL, TICK_MS, Claims, check_behaviour, check_times, check_whole
from host import sampling_error_ms, through_record
from support import Setting
from support.processes import perf_is_permitted

SETTINGS = list(Setting) if FULL else [Setting.PLAIN, Setting.USER, Setting.DENIED]


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_cpu_profile(host, setting):
    recording = through_record(host, setting)
    check_behaviour(host, setting, recording)
    claims, profile = Claims(recording.stdout), recording.folded
    if host.needs_perf and not perf_is_permitted(setting):
        claims.keep_only_the_sum()
    check_times(claims, profile, TICK_MS, host.unsampled)
    check_whole(profile, host.truncated, TICK_MS)
    if claims.own_ms is not None:
        # The process's exit comes after its claim. Brief threads add sampling error.
        truth = claims.own_ms + claims.children_ms
        error = sampling_error_ms(sum(claims.pieces_ms.values(), []), TICK_MS)
        assert 0.97 * truth - TICK_MS <= profile.total <= 1.03 * truth + error, profile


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
