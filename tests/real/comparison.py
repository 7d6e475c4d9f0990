"""Compares a profiled run with the program alone, and repeats both when they differ."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from program import Program, command_of
from trial import Trial, attempt

MAX_LINES_SHOWN = 12


@dataclass
class Verdict:
    """word is one of:

    same     the profiler changed nothing;
    refused  the kernel lacks what the mode needs, and record said so before it ran anything;
    DIFFERS  it changed something that never varied without it;
    FLAKY    the runs differ, but only where runs alone do too;
    BROKEN   the program does not do its work even alone;
    BLIND    it changed nothing, but the profile lacks what it should hold.
    """

    word: str
    trial: Trial
    details: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        profile = self.trial.profile
        cut = profile.under("[truncated]") / max(profile.total, 1)
        heading = f"{self.word:8}{self.trial.sampled:5.0%} sampled{cut:5.0%} cut"
        return "\n    ".join([heading, *self.details, *dict.fromkeys(self.trial.remarks)])


def applies(program: Program, configuration: str) -> bool:
    if configuration.startswith("library") and not program.embed_in:
        return False
    if configuration.endswith("/perfmon") and not program.takes_capabilities:
        return False
    return not (program.traces and configuration.endswith("/container"))


@functools.cache
def _first_run_alone(program: Program, rights: str) -> Trial:
    try:
        command_of(program)
    except (AssertionError, OSError) as error:
        return Trial(Counter(), f"cannot be built or installed: {error}")
    return attempt(program, "alone", rights)


def _changes(before: Trial, after: Trial) -> list[str]:
    lost, gained = before.behaviour - after.behaviour, after.behaviour - before.behaviour
    return [f"+ {line}" for line in gained] + [f"- {line}" for line in lost]


def _judge_difference(alone: list[Trial], profiled: list[Trial]) -> Verdict:
    unsteady = {change[2:] for trial in alone for change in _changes(alone[0], trial)}
    changes = Counter(change for trial in profiled for change in _changes(alone[0], trial))
    real = [change for change in changes if change[2:] not in unsteady]
    odd = [trial for trial in profiled if trial.behaviour != alone[0].behaviour]
    odd_alone = sum(trial.behaviour != alone[0].behaviour for trial in alone)
    details = [f"{len(odd)} of {len(profiled)} profiled runs, {odd_alone} of {len(alone)} alone"]
    for change in (real or list(changes))[:MAX_LINES_SHOWN]:
        details.append(f"{changes[change]}x {change[:200]}")
    return Verdict("DIFFERS" if real else "FLAKY", odd[0], details)


def _judge_profile(program: Program, mode: str, rights: str, trial: Trial) -> Verdict:
    if rights == "container" and not program.has_agent and not mode.startswith("library"):
        if any("forbids perf_event_open" in remark for remark in trial.remarks):
            return Verdict("same", trial)
        return Verdict("BLIND", trial, ["nothing may sample it, but record does not say so"])
    if mode in ("cpu", "heap", "locks") and trial.sampled < program.least_sampled:
        return Verdict("BLIND", trial, [f"less than {program.least_sampled:.0%} was sampled"])
    if program.hot and not mode.startswith("library"):
        if not trial.profile.under(program.hot) or trial.profile.share("[truncated]") >= 0.02:
            return Verdict("BLIND", trial, [f"no {program.hot}, or cut stacks: {trial.profile}"])
    return Verdict("same", trial)


def compare(
    program: Program,
    configuration: str,
    options: Sequence[str] = (),
    runs: int = 1,
    retries: int = 2,
) -> Verdict:
    """Profiles the program `runs` times. After a difference, it runs `retries` more times, and as
    often alone. That only tells what kind of failure it is: none becomes a pass."""
    mode, rights = configuration.split("/")
    first = _first_run_alone(program, rights)
    if not first.behaviour or not re.search(program.works, first.output, re.MULTILINE):
        ending = first.output.splitlines()[-MAX_LINES_SHOWN:]
        return Verdict("BROKEN", first, [line[:200] for line in ending])
    profiled = [attempt(program, mode, rights, options) for _ in range(runs)]
    if mode == "wall" and program.wall_refusal:
        is_refused = any(program.wall_refusal in remark for remark in profiled[0].remarks)
        return Verdict("refused" if is_refused else "DIFFERS", profiled[0])
    if all(trial.behaviour == first.behaviour for trial in profiled):
        return _judge_profile(program, mode, rights, profiled[0])
    profiled += [attempt(program, mode, rights, options) for _ in range(retries)]
    alone = [first, *(attempt(program, "alone", rights) for _ in profiled[1:])]
    return _judge_difference(alone, profiled)
