"""Programs of known shares get them on each clock and through each interface, or a stated gap."""

import random

import pytest

from claims import TICK_MS, check_total, check_whole, sampling_error_ms
from host import FULL
from known_shares import SETTINGS, Program, profile
from outside_support import MENDS_CALLS, is_permitted

TICK_US = round(TICK_MS * 1000)
IN_STEP = "[unsampled]", "[in step with the tick]"
WAYS = [
    ("record", "root", 1000),
    ("record", "user", 100),
    ("record", "docker", 1000),
    ("record", "denied", 100),
    ("library", "root", 100),
    ("library", "user", 1000),
    ("library", "denied", 1000),
    ("pid", "root", 1000),
    ("pid", "user", 1000),
    ("pid", "docker", 1000),
]


def make_program(seed):
    """Half of the periods are in step with the tick, as those of audio and control loops are."""
    choose = random.Random(seed)
    in_step = choose.choice([1000, TICK_US, 2 * TICK_US, 5000])
    period_us = choose.choice([in_step, choose.randrange(700, 9000)])
    busy_us = period_us * choose.uniform(0.5, 0.85)
    shares = [choose.uniform(1, 3), choose.uniform(1, 3)]
    lengths_us = [round(busy_us * share / sum(shares)) for share in shares]
    return Program(3000 if FULL else 600, period_us, choose.randrange(period_us), *lengths_us,
                   depth=choose.choice([0, 30, 300]))


def has_perf(rights):
    return rights in ("root", "user") and is_permitted("perf", SETTINGS[rights])


def check_shares(program, interface, rights, hz):
    """Returns the profile, in which no function is off by more than sampling error."""
    if interface == "pid" and not has_perf(rights) and not (MENDS_CALLS and is_permitted("ptrace")):
        pytest.skip("no way to attach is permitted")
    claims, found = profile(program, interface, rights, hz)
    unsampled = found.under("[unsampled]")
    for stack, pieces_ms in claims.pieces_ms.items():
        by_perf = has_perf(rights) and stack[-1] in ("first", "second")
        grain_ms = max(1000 / hz, 0 if by_perf else TICK_MS)
        truth, error = sum(pieces_ms), sampling_error_ms(pieces_ms, grain_ms) + grain_ms
        message = f"{program} {stack}: not {truth:.0f} +- {error:.0f} in {found}"
        assert truth - error - unsampled <= found.under(*stack) <= truth + error, message
    check_total(claims, found)
    check_whole(claims, found)
    return found


@pytest.mark.parametrize("number", range(40 if FULL else 2))
@pytest.mark.parametrize(("interface", "rights", "hz"), WAYS)
def test_seeded_programs(interface, rights, hz, number):
    check_shares(make_program(f"{interface} {rights} {number}"), interface, rights, hz)
