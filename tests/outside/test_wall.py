"""`record --mode wall`. A folded weight is a period: 10 ms at the default rate."""

import re

import pytest
from pytest import approx

from outside_support import attach_and_run, need, reported, target
from support import Setting, pprof, record

WALL = ("--mode", "wall")
PHASES = ("sleeping", "polling", "working")


def assert_shares(folded, report, phases=PHASES):
    total_ms = sum(report[phase] for phase in PHASES)
    assert report["early"] == 0
    assert folded.total * 10 == approx(total_ms, rel=0.03, abs=100), folded
    for phase in phases:
        share = folded.under("main", "phases", phase) * 10 / total_ms
        assert share == approx(report[phase] / total_ms, abs=0.05), folded
    assert folded.under("[truncated]") == 0, folded


@pytest.mark.parametrize("flags", ["-O2", "-fno-omit-frame-pointer", "-O0"])
def test_shares_and_whole_stacks_with_no_permissions(flags):
    profile = record([target(flags), "phases"], *WALL, setting=Setting.CONTAINER)
    assert_shares(profile.folded, reported(profile.stdout))


def test_samples_are_marked_running_or_blocked():
    profile = record([target(), "under_large_frame"], *WALL, setting=Setting.KILLED)
    running = pprof("-top", "-tagfocus=state=running", profile.pprof_path)
    blocked = pprof("-top", "-tagfocus=state=blocked", profile.pprof_path)
    assert "heavy" in running and "nanosleep" not in running
    assert "nanosleep" in blocked and "heavy" not in blocked
    assert profile.folded.under("main", "under_large_frame", "usleep") == approx(20, abs=5)


@pytest.mark.parametrize("way", ["perf", "ptrace"])
def test_attached(way):
    need(way)
    profile, report = attach_and_run(["phases"], *WALL, "--via", way)
    assert_shares(profile.folded, report, phases=("sleeping", "polling"))
    assert profile.folded.under("working") > 0


def test_a_static_program_with_no_permissions_still_shows_where_it_waits():
    profile = record([target("-static"), "phases"], *WALL, setting=Setting.CONTAINER)
    assert_shares(profile.folded, reported(profile.stdout), phases=("sleeping", "polling"))
    assert "seccomp" in profile.stderr


def test_waiting_for_a_cpu_goes_to_the_running_stack():
    profile = record([target(), "crowded_cpu"], *WALL)
    assert profile.folded.under("contend") * 10 == approx(
        reported(profile.stdout)["contend"], rel=0.1
    )


def test_threads_that_live_for_less_than_a_period_get_their_share():
    profile = record([target(), "brief_threads"], *WALL)
    napped_ms = profile.folded.under("nap") * 10
    assert 0.75 * 900 * 4 < napped_ms < 1.25 * reported(profile.stdout)["nap"], profile.folded


def test_each_process_of_a_pipeline_is_counted_for_its_lifetime():
    folded = record(["sh", "-c", "sleep 0.4 | cat; exec sleep 0.2"], *WALL).folded
    assert folded.under("clock_nanosleep") == approx(60, abs=8), folded
    assert folded.under("read") == approx(40, abs=8), folded


def test_idle_threads_keep_their_weight_and_are_neither_woken_nor_stored_again():
    profile = record([target(), "idle_threads", 300, 1500], *WALL)
    report = reported(profile.stdout)
    assert report["woken"] == 0
    assert profile.folded.under("idle") * 10 >= 0.95 * report["idle"]
    assert profile.folded.total / 100 <= 301 * profile.wall_s
    assert int(re.search(r"(\d+) samples", profile.stderr)[1]) < 300 * 150 / 4
