"""--delay and --duration for commands."""

import os
import signal
import time

import pytest
from pytest import approx

from support import Process, compile_text, read_folded, read_pprof, record, run, stackbeat

# Both processes work in each phase. A phase begins when the file that is named for it exists.
PHASES = """
    #include "burn.h"
    #include <stdio.h>
    #include <sys/wait.h>
    #include <unistd.h>
    FRAME void early(void) { burn_ms(80); }
    FRAME void late(void) { burn_ms(120); }
    int main(int argc, char **argv) {
        int child = fork();
        early();
        puts("waiting"), fflush(stdout);
        while (access(argv[argc - 1], F_OK) != 0) usleep(10000);
        late();
        if (child) wait(NULL), puts("finished");
        return 7;
    }
"""
LINKING = pytest.mark.parametrize("flags", [[], ["-static"]], ids=["agent", "static"])


def start(work, flags, gate, *options):
    words = [stackbeat(), "record", *options, "--", compile_text(PHASES, *flags), gate]
    return Process(words, cwd=work)


def finish_after_delay(work, recorder):
    recorder.wait_for_output("waiting\nwaiting")
    time.sleep(1.3)
    (work / "gate").touch()
    outcome = recorder.wait()
    assert outcome.status == 7, outcome


@LINKING
def test_what_comes_before_the_delay_is_left_out(work, flags):
    with start(work, flags, "gate", "--delay", "1s", "-o", "p.folded") as recorder:
        finish_after_delay(work, recorder)
    folded = read_folded(work / "p.folded")
    assert folded.under("early") == 0, folded
    assert folded.under("late") == approx(240, abs=50), folded
    assert folded.total == approx(245, abs=25), folded


def test_a_spool_begins_after_the_delay(work):
    with start(work, [], "gate", "--delay", "1s", "--spool", "spool") as recorder:
        finish_after_delay(work, recorder)
    [window] = (work / "spool").glob("*.pb.gz")
    folded = read_pprof(window)
    assert folded.under("early") == 0 and folded.total == approx(245, abs=25), folded


@LINKING
def test_the_profile_is_written_after_the_duration_and_the_command_runs_on(work, flags):
    with start(work, flags, "p.folded", "--duration", "700ms", "-o", "p.folded") as recorder:
        outcome = recorder.wait()
    assert outcome.status == 7 and "finished" in outcome.stdout, outcome
    assert "still running" not in outcome.stderr
    folded = read_folded(work / "p.folded")
    assert folded.under("late") == 0 and folded.share("early") > 0.7, folded


def test_signals_are_passed_on_after_the_duration(work):
    script = "trap 'exit 9' TERM; until [ -e p.folded ]; do sleep 0.02; done; echo on; sleep 9 & wait"
    words = ["--duration", "50ms", "-o", "p.folded", "--", "sh", "-c", script]
    with Process([stackbeat(), "record", *words], cwd=work) as recorder:
        recorder.wait_for_output("on")
        os.kill(recorder.pid, signal.SIGTERM)
        assert recorder.wait().status == 9


def test_the_duration_counts_from_the_end_of_the_delay():
    options = "--mode", "wall", "--delay", "300ms", "--duration", "400ms"
    recording = record(["sleep", "1.2"], *options)
    assert read_pprof(recording.pprof_path).total == approx(400, abs=150)
    assert recording.wall_s >= 1.2


def test_a_command_that_ends_first():
    assert record(["true"], "--duration", "1h").wall_s < 30
    recording = record(["sh", "-c", "exit 3"], "--delay", "1h", status=3)
    assert "before --delay" in recording.stderr and recording.folded.total == 0


@pytest.mark.parametrize("value, complaint", [("soon", "soon"), ("-1s", "-1s"), ("20000d", "most")])
def test_a_bad_delay(work, value, complaint):
    outcome = run([stackbeat(), "record", "--delay", value, "--", "true"], status=2, cwd=work)
    assert complaint in outcome.stderr
