"""Runs programs under a watchdog, with the rights that users really have."""

import enum
import functools
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .programs import compile_program, compile_text

Command = Sequence[str | int | float | Path]


class Setting(enum.Enum):
    """What a process and its children may do. The values are options of restrict.c."""

    PLAIN = ""  # whatever the tests' user may: for root, perf with kernel time
    USER = "--unprivileged"  # nobody, if the tests run as root: usually user-only perf
    DENIED = "--deny"  # perf_event_open, ptrace and process_vm_readv fail with EPERM
    KILLED = "--kill"  # those three calls kill the process
    CONTAINER = "--unprivileged --deny"

    def __str__(self) -> str:
        return self.name.lower()

    def prefix(self) -> list[str]:
        """The words to put before a command. The command keeps the launcher's pid."""
        if not self.value:
            return []
        launcher = compile_program(Path(__file__).with_name("restrict.c"))
        return [str(launcher), *self.value.split(), "--"]


@dataclass
class Outcome:
    status: int  # as a shell gives it: 128 + N after signal N
    stdout: str
    stderr: str
    cpu_s: float  # of the process and the children it waited for
    wall_s: float
    preemptions: int


def _text_of(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, 0).decode(errors="backslashreplace")


class Process:
    """A command in a process group of its own, which is killed when `with` or wait() ends."""

    def __init__(
        self,
        command: Command,
        *,
        setting: Setting = Setting.PLAIN,
        env: Mapping[str, str | Path] | None = None,
        cwd: Path | None = None,
        stdin: str = "",
    ):
        """env is added to the tests' own environment."""
        self._words = setting.prefix() + [str(word) for word in command]
        # Files, not pipes: a child left behind cannot keep wait() from returning.
        self._stdout, self._stderr = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        with tempfile.TemporaryFile() as input_file:
            os.pwrite(input_file.fileno(), stdin.encode(), 0)
            environment = os.environ | {"DEBUGINFOD_URLS": ""}
            environment |= {name: str(value) for name, value in (env or {}).items()}
            self._started = time.perf_counter()
            self._child = subprocess.Popen(
                self._words,
                stdin=input_file,
                stdout=self._stdout,
                stderr=self._stderr,
                env=environment,
                cwd=cwd,
                start_new_session=True,
            )
        self.pid = self._child.pid

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        if self._child.returncode is None:
            self._reap()

    def _has_ended(self, timeout: float) -> bool:
        descriptor = os.pidfd_open(self.pid)
        try:
            return bool(select.select([descriptor], [], [], timeout)[0])
        finally:
            os.close(descriptor)

    def _reap(self) -> Outcome:
        wall_s = time.perf_counter() - self._started
        # The leader is not reaped yet, so the group's id cannot have been reused.
        os.killpg(self.pid, signal.SIGKILL)
        _, wait_status, usage = os.wait4(self.pid, 0)
        code = self._child.returncode = os.waitstatus_to_exitcode(wait_status)
        with self._stdout, self._stderr:
            output = _text_of(self._stdout), _text_of(self._stderr)
        status = code if code >= 0 else 128 - code
        return Outcome(status, *output, usage.ru_utime + usage.ru_stime, wall_s, usage.ru_nivcsw)

    def wait_for_output(self, text: str, timeout: float = 30) -> str:
        """Waits until text is on stdout, and returns stdout so far."""
        deadline = time.monotonic() + timeout
        while True:
            ended = self._has_ended(0.01)
            if text in (stdout := _text_of(self._stdout)):
                return stdout
            if ended or time.monotonic() > deadline:
                raise AssertionError(f"{self._words} never printed {text!r}: {self._reap()}")

    def wait(self, timeout: float = 60) -> Outcome:
        """Running out of time is a failure."""
        if not self._has_ended(timeout):
            raise TimeoutError(f"{self._words} still ran after {timeout} s: {self._reap()}")
        return self._reap()


def run(
    command: Command,
    *,
    status: int | None = 0,
    timeout: float = 60,
    setting: Setting = Setting.PLAIN,
    env: Mapping[str, str | Path] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
) -> Outcome:
    """Runs command to its end and checks its exit status, unless status is None."""
    with Process(command, setting=setting, env=env, cwd=cwd, stdin=stdin) as process:
        outcome = process.wait(timeout)
    if status is not None and outcome.status != status:
        words = " ".join(setting.prefix() + [str(word) for word in command])
        raise AssertionError(
            f"{words}\nexited with {outcome.status}, not {status}\n"
            f"{outcome.stdout[-2000:]}{outcome.stderr[-4000:]}"
        )
    return outcome


@functools.cache
def perf_is_permitted(setting: Setting) -> bool:
    source = """
        #include <linux/perf_event.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
            struct perf_event_attr clock = {
                .size = sizeof clock, .type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1 };
            return syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0) < 0;
        }
    """
    return run([compile_text(source)], setting=setting, status=None).status == 0
