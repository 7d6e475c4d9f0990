"""`record --pid` in CPU mode, and what it refuses."""

import os
import signal
import time

import pytest
from pytest import approx

from outside_support import (
    Recorder,
    attach_and_run,
    children_of,
    gated,
    go,
    need,
    needs_mending,
    needs_root,
    status_of,
    target,
    wait_until,
    without_perf,
)
from support import Process, Setting, pprof, read_folded, run, stackbeat

WAYS = pytest.mark.parametrize("way", ["perf", "ptrace"])


def assert_split(folded):
    assert folded.under("main", "split", "heavy") == approx(240, abs=40), folded
    assert folded.under("main", "split", "light") == approx(80, abs=30), folded
    assert folded.under("later_thread") == approx(160, abs=40), folded
    assert folded.under("[truncated]") <= 2, folded


@WAYS
def test_every_thread_is_sampled_until_the_target_ends(way):
    need(way, Setting.USER)
    profile, report = attach_and_run(["split"], "--via", way, setting=Setting.USER)
    assert_split(profile.folded)
    assert profile.folded.total == approx(report["cpu"], rel=0.03)
    assert ("perf ring" if way == "perf" else "(ptrace") in profile.stderr
    assert "latecomer" in pprof("-tags", profile.pprof_path)


@needs_mending
def test_ptrace_takes_over_where_perf_is_refused():
    need("ptrace")
    profile, _ = attach_and_run(["system_time"], prefix=[without_perf()])
    assert "(ptrace" in profile.stderr
    assert profile.folded.under("in_kernel") == approx(200, abs=50), profile.folded


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.USER], ids=str)
def test_system_time_is_on_its_stack_or_else_unsampled(setting):
    need("perf", setting)
    profile, report = attach_and_run(["system_time"], "--via", "perf", setting=setting)
    place = "[unsampled]" if "user-only" in profile.stderr else "in_kernel"
    assert profile.folded.under(place) == approx(200, abs=40), profile.folded
    assert profile.folded.under("heavy") == approx(240, abs=30), profile.folded
    assert profile.folded.total == approx(report["cpu"], rel=0.03)
    assert ("perf_event_paranoid" in profile.stderr) == (place == "[unsampled]")


@WAYS
def test_later_children_and_programs_get_their_own_names(way):
    need(way)
    # Both programs have their code at the same addresses.
    scenario = ["fork_then_exec", target("-static", "-O1"), "split"]
    profile, _ = attach_and_run(scenario, "--via", way, flags=["-static"])
    assert profile.folded.under("fork_then_exec", "heavy") == approx(240, abs=50), profile.folded
    assert_split(profile.folded)


@WAYS
def test_time_before_attaching_is_left_out_and_the_duration_holds(way):
    need(way)
    with gated("forever") as process:
        go(process.pid)
        time.sleep(0.4)
        with Recorder(process.pid, "--via", way, "--duration", "300ms") as recorder:
            profile = recorder.profile()
        assert 0.3 <= profile.wall_s < 5
        assert 0 < profile.folded.total < 400
        assert profile.folded.share("forever", "light") > 0.7, profile.folded
        assert status_of(process.pid, "TracerPid") == "0"


def test_ctrl_c_ends_the_recording_and_spares_the_target():
    need("ptrace")
    with gated("forever") as process, Recorder(process.pid, "--via", "ptrace") as recorder:
        go(process.pid)
        time.sleep(0.3)
        os.killpg(recorder.pid, signal.SIGINT)
        assert recorder.profile().folded.under("forever") > 0
        assert status_of(process.pid, "State") == "R"


def test_the_perf_ring_marks_what_it_cuts_and_ptrace_copies_it_all():
    need("perf")
    need("ptrace")
    recording = attach_and_run(["under_large_frame"], "--via", "perf")[0]
    assert "stacks did not fit" in recording.stderr
    cut = recording.folded
    whole = attach_and_run(["under_large_frame"], "--via", "ptrace")[0].folded
    assert cut.share("[truncated]", "under_large_frame", "heavy") > 0.85, cut
    assert whole.share("main", "under_large_frame", "heavy") > 0.8, whole


@WAYS
def test_a_process_whose_first_thread_has_ended(way):
    need(way)
    with gated("without_main_thread") as process:
        go(process.pid)
        wait_until(lambda: status_of(process.pid, "State") == "Z", "the first thread ended")
        with Recorder(process.pid, "--via", way, "--duration", "200ms") as recorder:
            folded = recorder.profile().folded
    assert folded.share("lone_thread", "forever", "light") > 0.7, folded


@WAYS
def test_a_target_in_other_namespaces_gets_its_names(way, work):
    """Its file is on a mount that the recorder cannot see, where the recorder finds a decoy."""
    need(way)
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
    if run([*unshare, "true"], status=None).status != 0:
        pytest.skip("namespaces are refused here")
    (work / "program").write_bytes(without_perf().read_bytes())
    script = f'mount -t tmpfs none {work} && cp "$0" {work}/program && exec {work}/program "$@"'
    with gated("split", prefix=[*unshare, "sh", "-c", script]) as process:
        [pid] = children_of(process.pid)
        with Recorder(pid, "--via", way) as recorder:
            go(pid)
            assert_split(recorder.profile().folded)


def test_a_small_allowance_of_locked_memory_is_enough():
    need("perf", Setting.USER)
    limit = ["prlimit", "--memlock=0"]
    profile, _ = attach_and_run(["split"], "--via", "perf", prefix=limit, setting=Setting.USER)
    assert profile.folded.under("heavy") > 100, profile.folded


@needs_mending
def test_ptrace_takes_over_when_the_perf_ring_runs_out_of_descriptors():
    need("ptrace")
    with Process([target(), "idle_threads", 100, 60000]) as process:
        wait_until(lambda: status_of(process.pid, "Threads") == "101", "its threads started")
        words = [stackbeat(), "record", "--pid", process.pid, "--mode", "wall", "-o", "folded:-"]
        outcome = run(["prlimit", "--nofile=64", *words, "--duration", "200ms"])
    assert "(ptrace" in outcome.stderr
    assert read_folded(outcome.stdout).share("idle") > 0.9


def refusal(work, *options, status=1, **how):
    outcome = run([stackbeat(), "record", *options], status=status, cwd=work, **how)
    assert not list(work.iterdir())
    return outcome.stderr


def test_a_pid_that_is_no_live_process(work):
    assert "there is no process 2147483647" in refusal(work, "--pid", 2**31 - 1)
    with Process(["true"]) as zombie:
        wait_until(lambda: status_of(zombie.pid, "State") == "Z", "it ended")
        assert "has ended" in refusal(work, "--pid", zombie.pid)
    with Process([target(), "idle_threads", 1, 60000]) as process:
        tasks = f"/proc/{process.pid}/task"
        wait_until(lambda: len(os.listdir(tasks)) == 2, "its thread started")
        [tid] = set(os.listdir(tasks)) - {str(process.pid)}
        assert f"use --pid {process.pid}" in refusal(work, "--pid", tid)


@needs_root
@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_another_users_process(mode, work):
    with gated("split") as process:
        message = refusal(work, "--pid", process.pid, "--mode", mode, setting=Setting.USER)
    assert "belongs to another user (uid 0)" in message


def test_a_stopped_process_stays_stopped(work):
    with gated("split") as process:
        os.kill(process.pid, signal.SIGSTOP)
        wait_until(lambda: status_of(process.pid, "State") == "T", "it stopped")
        assert f"kill -CONT {process.pid}" in refusal(work, "--pid", process.pid)
        with Recorder(process.pid, "--mode", "wall", "--duration", "100ms") as recorder:
            assert recorder.profile().folded.share("main", "sigwait") > 0.8
        assert status_of(process.pid, "State") == "T"


def test_a_traced_process_needs_the_perf_ring(work):
    need("ptrace")
    with gated("split", prefix=["strace", "-o", "/dev/null", "-e", "trace=none"]) as tracer:
        [pid] = children_of(tracer.pid)
        message = refusal(work, "--pid", pid, "--via", "ptrace")
        assert f"already traced by process {tracer.pid}" in message
        need("perf")
        with Recorder(pid) as recorder:
            go(pid)
            assert recorder.profile().folded.under("heavy") > 150


@pytest.mark.parametrize("setting", [Setting.DENIED, Setting.KILLED], ids=str)
def test_when_both_ways_are_refused_the_message_names_both(setting, work):
    with gated("split") as process:
        message = refusal(work, "--pid", process.pid, setting=setting)
    assert "seccomp filter forbids perf_event_open" in message
    assert "ptrace" in message


@pytest.mark.parametrize(
    "options, complaint",
    [
        ("--pid 12x", "not '12x'"),
        ("--pid 0", "not '0'"),
        ("--pid 99999999999", "ids of processes"),
        ("--pid 12;34", "not '12;34'"),
        ("--pid ,", "not ','"),
        ("--pid 2147483647 -- true", "not both"),
        ("--pid 2147483647 --duration soon", "soon"),
        ("--pid 2147483647 --duration 0", "above zero"),
        ("--pid 2147483647 --wait", "--wait"),
        ("--mode idle -- true", "cpu or wall"),
        ("--via ebpf -- true", "auto, perf or ptrace"),
    ],
)
def test_bad_options(options, complaint, work):
    assert complaint in refusal(work, *options.split(), status=2)
