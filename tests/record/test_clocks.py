"""Every clock and rate, with every set of rights, gives the same times."""

import re

import pytest

from support import Setting, compile_text, record
from support.processes import perf_is_permitted
from support.workloads import with_cpu_time

TICK_MS = 10  # the longest that kernels use


def samples(recording):
    return int(re.search(r"([\d,]+) samples", recording.stderr)[1].replace(",", ""))


def check_times(recording, hz, total_ms=400):
    period_ms = 1000 / hz
    for name, share in ("major_work", 0.75), ("minor_work", 0.25):
        found_ms = recording.folded.under(name) * period_ms
        assert found_ms == pytest.approx(total_ms * share, abs=2 * max(period_ms, TICK_MS))


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.USER, Setting.CONTAINER], ids=str)
@pytest.mark.parametrize("hz", [100, 1000, 4000, 20000])
def test_weights_are_periods(two_functions, hz, setting):
    check_times(record([two_functions], "-F", hz, setting=setting), hz)


def test_lowest_rate(two_functions):
    assert record([two_functions, 40], "-F", 1).folded.total <= 1


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.USER], ids=str)
@pytest.mark.parametrize("clock", ["auto", "perf"])
def test_perf_clock_reaches_rates_above_the_tick(two_functions, clock, setting):
    if not perf_is_permitted(setting):
        pytest.skip("perf_event_open is not permitted")
    recording = record([two_functions], "-F", 4000, "--clock", clock, setting=setting)
    assert "perf" in recording.stderr
    assert samples(recording) == pytest.approx(1600, rel=0.25)
    assert "asked for" not in recording.stderr


@pytest.mark.parametrize("clock, setting", [("timer", Setting.PLAIN), ("auto", Setting.DENIED)])
def test_timer_clock_shows_its_real_rate(two_functions, clock, setting):
    recording = record([two_functions], "-F", 4000, "--clock", clock, setting=setting)
    assert "timer" in recording.stderr
    rates = [int(rate.replace(",", "")) for rate in re.findall(r"([\d,]+) Hz", recording.stderr)]
    assert min(rates) == pytest.approx(samples(recording) / 0.4, rel=0.1) and min(rates) <= 1100
    assert "of the 4000 Hz asked for" in recording.stderr
    check_times(recording, 4000)


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.USER, Setting.CONTAINER], ids=str)
def test_total_agrees_with_the_kernel(setting):
    pipeline = ["sh", "-c", "head -c 60M /dev/urandom | sha256sum; seq 300000 | sort -R | tail -1"]
    command, cpu_s_of = with_cpu_time(pipeline)
    recording = record(command, setting=setting, env={"LC_ALL": "C"})
    assert recording.folded.total == pytest.approx(cpu_s_of(recording) * 1000, rel=0.03)


def test_a_stalled_recorder_lowers_the_rate_but_loses_no_time(work):
    if not perf_is_permitted(Setting.PLAIN):
        pytest.skip("the timer alone cannot fill the ring in a short test")
    source = """
        #include "burn.h"
        #include <signal.h>
        #include <unistd.h>
        FRAME static void while_stalled(void) { volatile char large[60000]; large[0] = 1;
            burn_ms(600); }
        int main(void) { burn_ms(100); kill(getppid(), SIGSTOP); while_stalled();
            kill(getppid(), SIGCONT); }
    """
    recording = record([compile_text(source)])
    assert re.search(r"\b0 lost", recording.stderr)
    assert recording.folded.under("while_stalled") > 400
