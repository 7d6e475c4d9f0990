"""Every awkward host can profile itself with stackbeat_start() and stackbeat_stop()."""

import pytest

from catalogue import HOSTS
from host import FULL, LIBRARY_PERIOD_MS, Claims, check_behaviour, check_times, check_whole
from host import Host, through_library, was_crowded
from support import Setting

# The library makes none of the filtered calls, so the quick run takes the harshest setting.
SETTINGS = list(Setting) if FULL else [Setting.KILLED]


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
@pytest.mark.parametrize("host", [host for host in HOSTS if not host.no_library], ids=str)
def test_cpu_profile(host, setting):
    outcome, profile = through_library(host, setting)
    check_behaviour(host, setting, outcome)
    unsampled = host.unsampled + host.unsampled_by_library
    claims = Claims(outcome.stdout)
    if host.needs_perf:
        claims.keep_only_the_sum()
    if host.churns_plugins:
        check_times(claims, profile, LIBRARY_PERIOD_MS, ignored=("work_a", "work_b"))
        assert profile.total == pytest.approx(claims.own_ms, rel=0.05, abs=2 * LIBRARY_PERIOD_MS)
        return
    check_times(
        claims, profile, LIBRARY_PERIOD_MS, unsampled, host.in_children, was_crowded(outcome)
    )
    check_whole(profile, host.truncated, LIBRARY_PERIOD_MS)


def test_handler_on_a_full_alternate_stack_survives_once_the_stack_has_been_seen():
    outcome, profile = through_library(Host("busy_fault_handler.c", ("later",)), Setting.PLAIN)
    assert "on_fault" in outcome.stdout and profile.total > 300
