"""Runs service.c under `stackbeat record`, and watches its spool."""

from pathlib import Path

from fleet.receiver import wait_until
from support import Process, compile_program, run, stackbeat

HERE = Path(__file__).parent


def service(*steps):
    return [compile_program(HERE / "service.c"), *steps]


def record_service(options, steps, **how):
    return run([stackbeat(), "record", *options, "--", *service(*steps)], **how)


def cpu_ns(outcome):
    return float(outcome.stdout.split("cpu ")[1]) * 1e6


def faults(directory):
    """The environment under which the files in directory switch on the faults of faults.c."""
    library = compile_program(HERE / "faults.c", "-shared", "-fPIC", name="faults.so")
    return {"LD_PRELOAD": library, "FAULTS": directory}


def files_in(spool):
    return sorted(spool.glob("*.pb.gz"))


def wait_for_more(spool, count=2):
    enough = len(files_in(spool)) + count
    wait_until(lambda: len(files_in(spool)) >= enough)


def unwritten(spool):
    return int((spool / ".ledger").read_text().split()[-1])


def total_ns(profiles, function=None):
    return sum(profile.weight_ns(function) for profile in profiles)


class RunningService(Process):
    """A recording of a service that works lightly until finish()."""

    def __init__(self, work, options, **how):
        self._stop_file = work / "stop"
        command = service(f"until={self._stop_file}")
        super().__init__([stackbeat(), "record", *options, "--", *command], cwd=work, **how)
        self.service_pid = int(self.wait_for_output("\n").split()[1])

    def finish(self):
        self._stop_file.touch()
        outcome = self.wait()
        assert outcome.status == 0, outcome
        return outcome
