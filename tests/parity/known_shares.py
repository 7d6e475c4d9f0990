"""Runs known_shares.c through each interface, with each set of rights."""

from dataclasses import astuple, dataclass
from pathlib import Path

from claims import Claims
from host import profile_command, read_stacks
from outside_support import Recorder, go, without_perf
from support import Process, Setting, compile_program

# Root may sample the kernel with perf, a user may not, and Docker leaves only ptrace.
SETTINGS = {"root": Setting.PLAIN, "user": Setting.USER, "docker": Setting.PLAIN}
SETTINGS["denied"] = Setting.DENIED


@dataclass(frozen=True)
class Program:
    total_ms: int
    period_us: int
    phase_us: int
    first_us: int
    second_us: int
    system_us: int = 0
    depth: int = 0
    rounds_per_thread: int = 0
    sleeps: int = 1


class _Launcher:
    """Stands in for a Setting."""

    def __init__(self, rights):
        self.value = SETTINGS[rights].value
        self.words = SETTINGS[rights].prefix() + [str(without_perf())] * (rights == "docker")

    def prefix(self):
        return self.words


def profile(program, interface, rights, hz):
    """Returns the program's claims and its profile."""
    command = [compile_program(Path(__file__).with_name("known_shares.c")), *astuple(program)]
    setting = _Launcher(rights)
    if interface != "pid":
        outcome, path = profile_command(command, {"setting": setting}, interface, hz=hz)
        return Claims(outcome.stdout), read_stacks(path, hz=hz)
    with Process(command, env={"GATE": "1"}, setting=setting) as process:
        process.wait_for_output("ready")
        with Recorder(process.pid, "-F", hz, setting=setting) as recorder:
            go(process.pid)
            outcome = process.wait()
            assert outcome.status == 0, outcome
            return Claims(outcome.stdout), read_stacks(recorder.profile().pprof_path, hz=hz)
