"""Starts targets and attaches to them."""

import contextlib
import functools
import os
import platform
import signal
import time
from pathlib import Path

import pytest

from support import (
    Process,
    Recording,
    Setting,
    compile_program,
    open_directory,
    read_folded,
    run,
    stackbeat,
)

HERE = Path(__file__).parent
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
MENDS_CALLS = platform.machine() == "x86_64"
needs_mending = pytest.mark.skipif(not MENDS_CALLS, reason="calls are not mended")


def target(*flags):
    return compile_program(HERE / "target.c", *flags)


def without_perf():
    return compile_program(HERE / "without_perf.c")


@functools.cache
def doctor(setting=Setting.PLAIN):
    return run([stackbeat(), "doctor"], setting=setting).stdout


def finding(subject, setting=Setting.PLAIN):
    return next(line for line in doctor(setting).splitlines() if line[10:].startswith(subject))


def verdict(subject, setting=Setting.PLAIN):
    return finding(subject, setting)[:10]


@functools.cache
def is_permitted(way, setting=Setting.PLAIN):
    outcome = run([compile_program(HERE / "permitted.c"), way], setting=setting, status=None)
    assert outcome.status in (0, 77), outcome
    return outcome.status == 0


def need(way, setting=Setting.PLAIN):
    """Skips the test on a machine whose kernel refuses this way of attaching."""
    if not is_permitted(way, setting):
        pytest.skip(f"{way} is refused here")


def reported(stdout):
    """The target's NAME VALUE lines."""
    return {line.split()[0]: float(line.split()[1]) for line in stdout.splitlines() if " " in line}


def wait_until(condition, what):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, f"timed out until {what}"
        time.sleep(0.005)


def status_of(pid, key):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{key}:"))


def has_ended(pid):
    try:
        return status_of(pid, "State") == "Z"
    except OSError:
        return True


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def _has_attached(recorder):
    # The last step of attaching opens a pidfd of the target.
    with contextlib.suppress(OSError):
        return any("pidfd" in os.readlink(fd) for fd in Path(f"/proc/{recorder.pid}/fd").iterdir())


@contextlib.contextmanager
def gated(*scenario, prefix=(), flags=(), setting=Setting.PLAIN):
    """A target that waits for go()."""
    command = [*prefix, target(*flags), *scenario]
    with Process(command, env={"GATE": "1"}, setting=setting) as process:
        process.wait_for_output("ready")
        yield process


def go(pid):
    os.kill(pid, signal.SIGUSR1)


class Recorder(Process):
    """`stackbeat record --pid`, attached by the time it is constructed."""

    def __init__(self, pid, *options, prefix=(), setting=Setting.PLAIN):
        directory = open_directory()
        self._folded, self._pprof = directory / "profile.folded", directory / "profile.pb.gz"
        words = [stackbeat(), "record", "--pid", pid, "-o", self._folded, "-o", self._pprof]
        super().__init__([*prefix, *words, *options], setting=setting)
        wait_until(lambda: _has_attached(self) or self._has_ended(0), "the recorder attached")

    def profile(self):
        outcome = self.wait()
        assert outcome.status == 0, outcome.stderr
        return Recording(**vars(outcome), folded=read_folded(self._folded), pprof_path=self._pprof)


def attach_and_run(scenario, *options, prefix=(), flags=(), setting=Setting.PLAIN):
    """Records a whole scenario by --pid. Returns the recording and what the target reported."""
    with gated(*scenario, flags=flags, setting=setting) as process:
        with Recorder(process.pid, *options, prefix=prefix, setting=setting) as recorder:
            go(process.pid)
            outcome = process.wait()
            assert outcome.status == 0, outcome
            return recorder.profile(), reported(outcome.stdout)
