"""Judges a profile against what a host says of itself: see programs/host.h."""

import math
import time
from collections import defaultdict

CLOCK_MONOTONIC_COARSE = 6
TICK_MS = time.clock_getres(CLOCK_MONOTONIC_COARSE) * 1000
WORDS = "spent child_spent elapsed never out_of_reach unwalkable in_step total started stopped".split()


class Claims:
    """What a right profile holds. The library's profile is of one process, up to its stop."""

    def __init__(self, stdout):
        self.pieces_ms, self.elapsed_ms = defaultdict(list), defaultdict(list)
        self.never, self.unwalkable, self.out_of_reach = [], [], {}
        self.in_step = self.is_of_library = False
        self.total_ms = None
        for word, _, rest in (line.partition(" ") for line in stdout.splitlines()):
            first, _, second = rest.partition(" ")
            stack = tuple(first.split(";"))
            if word == "started":
                self.is_of_library, started_ms = True, float(first)
            elif word == "stopped":
                self.total_ms = float(first) - started_ms
                break
            elif word == "never" or (word == "child_spent" and self.is_of_library):
                self.never.append(stack)
            elif word in ("spent", "child_spent"):
                self.pieces_ms[stack].append(float(second))
            elif word == "elapsed":
                self.elapsed_ms[stack].append(float(second))
            elif word == "out_of_reach":
                self.out_of_reach[stack] = second
            elif word == "unwalkable":
                self.unwalkable.append(rest)
            elif word == "in_step":
                self.in_step = True
            elif word == "total":
                self.total_ms = float(first) + float(second)
        assert self.pieces_ms, f"the host claims nothing: {stdout}"

    def keep_only_the_sum(self):
        self.pieces_ms = {("main",): [sum(map(sum, self.pieces_ms.values()))]}
        self.out_of_reach[("main",)] = "[in step with the tick]"


def sampling_error_ms(pieces_ms, grain_ms=TICK_MS):
    """How far a right profile may be from the truth, when samples are grain_ms apart.

    Each unbroken piece of work gains or loses up to a grain at its ends. The bound is four
    standard deviations of that, and a little for what the host cannot time itself.
    """
    variance = sum(grain_ms * min(piece, grain_ms / 2) for piece in pieces_ms)
    return 4 * math.sqrt(variance) + 0.05 * sum(pieces_ms)


def excess_ms(claims, profile, stack):
    """By how much the profile exceeds a claim. Its weights are milliseconds."""
    excess = profile.under(*stack) - sum(claims.pieces_ms[stack])
    if excess < 0 and stack in claims.out_of_reach:
        # What a process uses after the last reading of its clock is counted with its end.
        causes = {claims.out_of_reach[stack], "[ends of threads and processes]"}
        if profile.under("[unsampled]", claims.out_of_reach[stack]) > 0:
            return min(excess + sum(profile.under("[unsampled]", cause) for cause in causes), 0)
    return excess


def check_times(claims, profile, queued_ms=0):
    """queued_ms is the time in the profile that threads spent waiting for a CPU."""
    for stack in claims.never:
        assert profile.under(*stack) == 0, f"impossible stack {stack} in {profile}"
    for stack, pieces_ms in claims.pieces_ms.items():
        excess, error = excess_ms(claims, profile, stack), sampling_error_ms(pieces_ms)
        message = f"{';'.join(stack)}: {sum(pieces_ms):.0f} {excess:+.0f} ms (+- {error:.0f})"
        assert -error <= excess <= error + queued_ms, f"{message}, in {profile}"


def check_elapsed(claims, profile, queued_ms):
    """A wait for a CPU goes to the samples after it, which may be in the next stage."""
    for stack, pieces_ms in claims.elapsed_ms.items():
        found, truth = profile.under(*stack), sum(pieces_ms)
        error = sampling_error_ms(pieces_ms) + queued_ms
        assert abs(found - truth) <= error, f"{stack}: {truth}, {profile}"


def check_total(claims, profile, may_exceed=False):
    """The process's exit comes after its claim. Brief threads add sampling error."""
    if claims.total_ms is not None:
        error = sampling_error_ms(sum(claims.pieces_ms.values(), []))
        most = math.inf if may_exceed else 1.03 * claims.total_ms + error
        assert 0.97 * claims.total_ms - TICK_MS <= profile.total <= most, (claims.total_ms, profile)


def check_whole(claims, profile):
    """Every gap names its cause, and stacks are cut only where the host says that they must be."""
    cut = {}
    for stack, weight in profile.stacks.items():
        if stack[0] in ("[truncated]", "[unsampled]"):
            assert len(stack) > 1 and stack[1].startswith("["), f"no cause in {stack}"
        if stack[0] == "[truncated]" and not set(stack) & set(claims.unwalkable):
            cut[stack] = weight
    assert sum(cut.values()) <= 0.02 * profile.total + 2 * TICK_MS, cut
