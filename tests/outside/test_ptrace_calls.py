"""Ptrace shortens no call, and takes no right from a program."""

import os
import shutil
import signal
import time

import pytest

from outside_support import (
    HERE,
    Recorder,
    children_of,
    go,
    has_ended,
    need,
    needs_mending,
    needs_root,
    reported,
    status_of,
    wait_until,
    without_perf,
)
from support import Process, Setting, compile_program, open_directory, read_folded, run, stackbeat

FAST = ("--via", "ptrace", "-F", 10000)
EXIT_NO_SUCH_FEATURE = 77


@pytest.fixture(autouse=True)
def ptrace_is_permitted():
    need("ptrace", Setting.USER)


def program(name):
    return compile_program(HERE / f"{name}.c", "-static")


def sampled_run(name, *scenario, as_in_docker=True):
    """Returns what the program reports, having checked that it really was sampled."""
    path = open_directory() / "profile.folded"
    prefix = [without_perf()] if as_in_docker else []
    words = [*prefix, stackbeat(), "record", "-o", path, *FAST, "--", program(name), *scenario]
    outcome = run(words, setting=Setting.USER, status=None)
    if outcome.status == EXIT_NO_SUCH_FEATURE:
        pytest.skip(f"this kernel refuses {scenario[0]}")
    assert outcome.status == 0, outcome
    folded = read_folded(path)
    report = reported(outcome.stdout)
    assert report.get("short") or folded.under("[unsampled]") < folded.total, outcome
    return report, folded


@needs_mending
@pytest.mark.parametrize(
    "scenario",
    [
        "datagram_batches 400",
        "stream_batches 400",
        "room_for_control_data 300",
        "late_descriptors 300",
        "under_a_filter 400",
        "raw_terminal 400 0",
        "raw_terminal 400 200",
        "aio_events 400",
        "ring_completions 400",
        "folders_and_devices 300",
    ],
)
def test_a_call_does_all_of_its_work(scenario):
    report, _ = sampled_run("cut_calls", *scenario.split())
    assert report["short"] == 0 and report["wrong"] == 0, report


@needs_mending
def test_a_read_waits_for_the_sockets_low_mark():
    need("pidfd_getfd", Setting.USER)
    report, _ = sampled_run("cut_calls", "low_mark", 400, as_in_docker=False)
    assert report["short"] == 0, report


@needs_mending
@pytest.mark.parametrize("bystander", ["timed", "untimed", "writing"])
@pytest.mark.parametrize("scenario", ["ignored_signals", "ignored_children"])
def test_an_ignored_signal_cuts_no_other_threads_call(scenario, bystander):
    report, folded = sampled_run("bystanders", scenario, 700 if bystander == "timed" else 300, bystander)
    assert (report["interrupted"], report["early"], report["short"]) == (0, 0, 0), report
    assert folded.under(scenario) + folded.under("bear_children") > 0, folded
    if bystander == "timed":  # A timeout of 100 ms that started over each time would never end.
        assert report["timeouts"] >= 4, report


def test_a_handled_signal_still_ends_a_wait():
    """The program hangs if a wait is started again after its signal's handler."""
    report, _ = sampled_run("bystanders", "handled_signals", 400)
    assert report["sent"] > 0 and report["handled"] == report["sent"], report


def test_a_waiting_thread_can_exec():
    report, _ = sampled_run("bystanders", "exec_after_wait", 15)
    assert "cpu" in report


@needs_root
def test_a_setuid_program_keeps_its_rights(work):
    privileged = work / "privileged"
    shutil.copy(program("bystanders"), privileged)
    os.chown(privileged, 1, 1)
    privileged.chmod(0o4755)
    scenario = ("setuid_programs", 20, privileged)
    if reported(run([program("bystanders"), *scenario], setting=Setting.USER).stdout)["failures"]:
        pytest.skip("setuid programs get no rights here")
    report, _ = sampled_run("bystanders", *scenario, as_in_docker=False)
    assert report["failures"] == 0


@needs_mending
def test_a_transfer_is_finished_after_the_recording_has_ended(work):
    os.mkfifo(work / "pipe")
    command = [program("cut_calls"), "endless_output", work / "pipe"]
    with Process(command, env={"GATE": "1"}) as process:
        process.wait_for_output("ready")
        with Recorder(process.pid, *FAST) as recorder:
            go(process.pid)
            with open(work / "pipe", "rb", buffering=0) as pipe:

                def is_stuck_in_a_mended_call():
                    for _ in range(50):
                        pipe.read(40000)
                    wait_until(lambda: status_of(process.pid, "State") == "S", "the pipe is full")
                    time.sleep(0.02)
                    state, tracer = (status_of(process.pid, key) for key in ("State", "TracerPid"))
                    return state == "S" and tracer != "0"

                wait_until(is_stuck_in_a_mended_call, "a write was being mended")
                helper = int(status_of(process.pid, "TracerPid"))
                assert helper in children_of(recorder.pid)
                os.kill(recorder.pid, signal.SIGINT)
                recorder.profile()
                time.sleep(1.2)
                assert not has_ended(helper)
                left = 3 << 20
                while left > 0:
                    assert (piece := pipe.read(1 << 16)), process.wait()
                    left -= len(piece)
                wait_until(lambda: has_ended(helper), "the helper ended")
                assert status_of(process.pid, "TracerPid") == "0"
