"""Measures what one sample costs, with programs/probe.c.

The gaps that the probe sees, less those of an unprofiled run, are the time taken from its thread.
This resolves a fraction of a microsecond where the times of whole runs drown in noise.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

from harness import program
from profilers import Profiled, Profiler, bare


@dataclass
class Cost:
    """Medians over the rounds."""

    pause_us: float  # taken from the thread, per sample
    elsewhere_us: float  # CPU time of other threads and processes, per sample
    pause_share: float  # of the thread's time
    last: Profiled
    pauses_us: list[float]  # of each round

    @property
    def all_us(self) -> float:
        return self.pause_us + self.elsewhere_us


def _times_s(profiled: Profiled) -> tuple[float, float]:
    """The gaps, and all CPU time outside the probe's loop."""
    lines = profiled.outcome.stdout.splitlines()  # a peer may print there too
    readings = json.loads(next(line for line in lines if line.startswith("{")))
    return readings["gaps_s"], profiled.outcome.cpu_s - readings["cpu_s"]


def costs(
    profilers: Mapping[str, Profiler],
    hz: int,
    seconds: float = 2,
    rounds: int = 5,
    stack_kib: int = 0,
) -> dict[str, Cost]:
    """Runs the probe unprofiled and under each profiler, in turns."""
    command = [str(program("probe.c")), str(seconds), str(stack_kib)]
    bare_times = []
    runs: dict[str, list[Profiled]] = {name: [] for name in profilers}
    for _ in range(rounds):
        bare_times.append(_times_s(bare(command, hz)))
        for name, profiler in profilers.items():
            runs[name].append(profiler(command, hz))
    bare_gaps_s = median(gaps_s for gaps_s, _ in bare_times)
    bare_elsewhere_s = median(elsewhere_s for _, elsewhere_s in bare_times)

    def cost(results: list[Profiled]) -> Cost:
        pauses_us, elsewhere_us, shares = [], [], []
        for profiled in results:
            gaps_s, elsewhere_s = _times_s(profiled)
            pauses_us.append((gaps_s - bare_gaps_s) * 1e6 / profiled.samples)
            elsewhere_us.append((elsewhere_s - bare_elsewhere_s) * 1e6 / profiled.samples)
            shares.append((gaps_s - bare_gaps_s) / seconds)
        return Cost(median(pauses_us), median(elsewhere_us), median(shares), results[-1], pauses_us)

    return {name: cost(results) for name, results in runs.items()}
