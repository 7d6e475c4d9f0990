"""Records profiles of locks and adds up their values."""

from pathlib import Path
from typing import Any

from fleet.pprof_files import Profile
from support import Outcome, compile_program, open_directory, run, stackbeat
from support.processes import Command

HERE = Path(__file__).parent
SCENE_FLAGS = ("-fno-optimize-sibling-calls", "-fno-ipa-icf", "-fno-ipa-sra", "-fno-ipa-cp", "-w")
MS = 1_000_000


class Locks(Profile):
    path: Path

    def total(self, kind: str, function: str = "", **labels: str | int) -> int:
        column = self.types.index(kind)
        return sum(
            sample.values[column]
            for sample in self.samples
            if any(function in name for name in sample.stack) and labels.items() <= sample.labels.items()
        )

    def names(self) -> set[str | int]:
        return {sample.labels["lock"] for sample in self.samples if "lock" in sample.labels}

    def check(self, stdout: str, waiter: str = "victim", holder: str = "guilty", **labels: str | int) -> int:
        """The program has printed how often it waited, and for how long."""
        waits, waited_ns = map(int, stdout.split())
        delay = self.total("delay")
        assert abs(delay - waited_ns) <= 0.1 * waited_ns, (delay, waited_ns)
        assert self.total("delay", waiter, **labels) >= 0.95 * delay
        assert abs(self.total("caused_delay") - delay) <= 0.05 * delay, (self.total("caused_delay"), delay)
        assert self.total("caused_delay", holder, **labels) >= 0.9 * delay
        return waits


def scene(*words: str | int) -> Command:
    return [compile_program(HERE / "scenes.c", *SCENE_FLAGS), *words]


def record_locks(command: Command, *options: str | int | Path, **how: Any) -> tuple[Outcome, Locks]:
    """Returns the outcome and the profile, which knows its path."""
    path = open_directory() / "locks.pb.gz"
    outcome = run([stackbeat(), "record", "--locks", "-o", path, *options, "--", *command], **how)
    profile = Locks(path)
    profile.path = path
    return outcome, profile
