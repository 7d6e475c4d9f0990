"""A target that ptrace samples behaves as it would alone, whatever happens to the recorder."""

import os
import signal
import time
from pathlib import Path

import pytest

from outside_support import (
    Recorder,
    attach_and_run,
    children_of,
    gated,
    go,
    has_ended,
    need,
    needs_mending,
    reported,
    status_of,
    wait_until,
)

FAST = ("--via", "ptrace", "-F", 10000)


@pytest.fixture(autouse=True)
def ptrace_is_permitted():
    need("ptrace")


@needs_mending
def test_no_call_fails_with_eintr():
    _, report = attach_and_run(["brief_waits", 1000], *FAST)
    assert report["interrupted"] == 0


@needs_mending
def test_no_transfer_ends_early():
    profile, report = attach_and_run(["large_transfers", 800], *FAST)
    assert (report["short"], report["wrong"]) == (0, 0)
    assert profile.folded.under("large_transfers") > 0


def test_no_signal_is_lost():
    profile, report = attach_and_run(["own_signals"], *FAST)
    assert report["lost"] == 0
    assert profile.folded.under("own_signals") > 0


def test_exec_from_a_busy_process_does_not_hang():
    _, report = attach_and_run(["exec_among_threads", 25], *FAST)
    assert "cpu" in report


def test_job_control_works():
    with gated("forever") as process, Recorder(process.pid, *FAST):
        go(process.pid)
        for _ in range(20):
            time.sleep(0.005)
            os.kill(process.pid, signal.SIGSTOP)
            assert os.waitid(os.P_PID, process.pid, os.WSTOPPED).si_status == signal.SIGSTOP
            wait_until(lambda: status_of(process.pid, "State") == "T", "it stopped")
            os.kill(process.pid, signal.SIGCONT)
            wait_until(lambda: status_of(process.pid, "State") == "R", "it ran again")


@needs_mending
def test_killing_the_recorder_leaves_no_trace(work):
    stop = work / "stop"
    with gated("large_transfers", 60000, stop) as process:
        go(process.pid)
        for _ in range(6):
            with Recorder(process.pid, *FAST) as recorder:
                time.sleep(0.05)
                children = children_of(recorder.pid)
            wait_until(lambda: all(map(has_ended, children)), "its helpers ended")
            for task in Path(f"/proc/{process.pid}/task").iterdir():
                assert status_of(task.name, "TracerPid") == "0"
        stop.touch()
        report = reported(process.wait().stdout)
    assert (report["short"], report["wrong"]) == (0, 0)


def test_a_stopped_recorder_does_not_hold_the_target():
    with gated("split") as process, Recorder(process.pid, *FAST) as recorder:
        go(process.pid)
        time.sleep(0.05)
        os.killpg(recorder.pid, signal.SIGSTOP)
        assert process.wait().status == 0
