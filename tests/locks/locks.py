"""Records profiles of locks and adds up their values."""

from pathlib import Path

import pytest

from fleet.pprof_files import Profile
from support import compile_program, open_directory, run, stackbeat

HERE = Path(__file__).parent
SCENE_FLAGS = ("-fno-optimize-sibling-calls", "-fno-ipa-icf", "-fno-ipa-sra", "-fno-ipa-cp", "-w")
MS = 1_000_000


class Locks(Profile):
    def total(self, kind, function="", **labels):
        column = self.types.index(kind)
        return sum(
            sample.values[column]
            for sample in self.samples
            if any(function in name for name in sample.stack) and labels.items() <= sample.labels.items()
        )

    def names(self):
        return {sample.labels["lock"] for sample in self.samples if "lock" in sample.labels}

    def check(self, stdout, waiter="victim", holder="guilty", **labels):
        """The program has printed how often it waited, and for how long."""
        waits, waited_ns = map(int, stdout.split())
        delay = self.total("delay")
        assert delay == pytest.approx(waited_ns, rel=0.1)
        assert self.total("delay", waiter, **labels) >= 0.95 * delay
        assert self.total("caused_delay") == pytest.approx(delay, rel=0.05)
        assert self.total("caused_delay", holder, **labels) >= 0.9 * delay
        return waits


def scene(*words):
    return [compile_program(HERE / "scenes.c", *SCENE_FLAGS), *words]


def record_locks(command, *options, **how):
    """Returns the outcome and the profile, which knows its path."""
    path = open_directory() / "locks.pb.gz"
    outcome = run([stackbeat(), "record", "--locks", "-o", path, *options, "--", *command], **how)
    profile = Locks(path)
    profile.path = path
    return outcome, profile
