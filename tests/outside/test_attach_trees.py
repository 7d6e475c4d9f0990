"""`record --pid` with lists of processes, and with descendants that are there already."""

import contextlib
import os
import time

import pytest
from pytest import approx

from outside_support import Recorder, gated, go, need, needs_root
from support import Process, Setting, compile_text, pprof, run, stackbeat

WAYS = pytest.mark.parametrize("way", ["perf", "ptrace"])

# A master, its child and its grandchild each have a past, and work again once the gate exists.
FAMILY = """
    #include "burn.h"
    #include <signal.h>
    #include <stdio.h>
    #include <string.h>
    #include <sys/prctl.h>
    #include <sys/wait.h>
    #include <unistd.h>
    FRAME void master(void) { burn_ms(50); }
    FRAME void child(void) { burn_ms(100); }
    FRAME void grandchild(void) { burn_ms(150); }
    int main(int argc, char **argv) {
        const char *habit = argv[argc - 1];
        if (!strcmp(habit, "ignoring")) signal(SIGCHLD, SIG_IGN);
        void (*work)(void) = fork() ? master : fork() ? child : grandchild;
        if (work == grandchild && !strcmp(habit, "secretive")) prctl(PR_SET_DUMPABLE, 0);
        burn_ms(100);
        puts("ready"), fflush(stdout);
        while (access("gate", F_OK) != 0) usleep(20000);
        work();
        while (wait(NULL) > 0) continue;
        usleep(50000);
    }
"""


@contextlib.contextmanager
def family(work, habit="reaping", setting=Setting.PLAIN):
    with Process([compile_text(FAMILY), habit], cwd=work, setting=setting) as process:
        process.wait_for_output("ready\n" * 3)
        yield process


def record_family(work, pids, *options, setting=Setting.PLAIN):
    with Recorder(pids, *options, setting=setting) as recorder:
        (work / "gate").touch()
        return recorder.profile()


def assert_each_counts_once(folded):
    for name, weight in ("master", 50), ("child", 100), ("grandchild", 150):
        assert folded.under(name) == approx(weight, abs=30), folded
    assert folded.total == approx(305, abs=25), folded


@WAYS
@pytest.mark.parametrize("habit", ["reaping", "ignoring"])
def test_earlier_descendants_are_recorded_without_their_past(work, way, habit):
    need(way)
    with family(work, habit) as master:
        profile = record_family(work, master.pid, "--via", way)
    assert_each_counts_once(profile.folded)
    assert f"program {habit}" in pprof("-tags", profile.pprof_path)


@WAYS
def test_a_list_that_repeats_itself_and_names_descendants(work, way):
    need(way)
    with family(work) as master:
        listed = run(["pgrep", "--session", master.pid]).stdout.split()
        pids = "\n".join(reversed(listed)) + f",{master.pid}\n"
        assert_each_counts_once(record_family(work, pids, "--via", way).folded)


@needs_root
def test_a_descendant_that_refuses_is_unsampled(work):
    need("perf", Setting.USER)
    with family(work, "secretive", Setting.USER) as master:
        profile = record_family(work, master.pid, setting=Setting.USER)
    assert profile.folded.under("child") == approx(100, abs=30), profile.folded
    assert profile.folded.under("[unsampled]", "[not sampled]") > 75, profile.folded
    assert profile.folded.total == approx(305, abs=25), profile.folded
    assert "refused" in profile.stderr


def test_the_recording_lasts_until_the_last_named_process_ends():
    need("perf")
    with gated("split") as first, gated("split") as second:
        with Recorder(first.pid, "--pid", second.pid) as recorder:
            for process in first, second:
                go(process.pid)
                process.wait()
            folded = recorder.profile().folded
    assert folded.under("main", "split", "heavy") == approx(480, abs=70), folded


def test_one_bad_process_in_a_list_is_named(work):
    words = [stackbeat(), "record", "--pid", f"{os.getpid()},2147483647", "--delay", "1h"]
    assert "no process 2147483647" in run(words, status=1, cwd=work).stderr


@WAYS
def test_the_shell_that_runs_the_recorder(work, way):
    need(way)
    script = f'"$0" record --via {way} --mode wall --pid $$ --duration 200ms -o p.pb.gz; true'
    run(["sh", "-c", script, stackbeat()], cwd=work)
    report = run([stackbeat(), "report", work / "p.pb.gz", "--by", "process"]).stdout
    [row] = report.splitlines()[2:]
    assert row.endswith("  sh"), report


def test_a_delay_before_attaching(work):
    need("perf")
    with gated("forever") as process:
        go(process.pid)
        started = time.monotonic()
        with Recorder(process.pid, "--delay", "400ms", "--duration", "100ms") as recorder:
            assert time.monotonic() - started >= 0.4
            assert 0 < recorder.profile().folded.total < 300
