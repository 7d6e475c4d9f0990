"""Programs of known shares get them on each clock and through each interface, or a stated gap."""

import random
from pathlib import Path

import pytest

from claims import TICK_MS, Claims, check_total, check_whole, sampling_error_ms
from host import FULL, INTERFACES, profile_command, read_stacks
from support import Setting, compile_program
from support.processes import perf_is_permitted

TOTAL_MS = 2000 if FULL else 300
HZ = 4000


def make_arguments(seed):
    """Half of the periods are in step with the tick, as those of audio and control loops are."""
    choose, tick_us = random.Random(seed), round(TICK_MS * 1000)
    in_step = choose.choice([1000, tick_us, 2 * tick_us])
    period_us = choose.randrange(700, 9000) if seed % 2 else in_step
    busy_us = period_us * choose.uniform(0.4, 0.85)
    shares = [choose.uniform(1, 3), choose.uniform(1, 3), choose.choice([0, choose.uniform(1, 3)])]
    lengths_us = [round(busy_us * share / sum(shares)) for share in shares]
    depth, rounds_per_thread = choose.choice([0, 30, 300]), choose.choice([0, 0, 1, 10])
    return TOTAL_MS, period_us, choose.randrange(period_us), *lengths_us, depth, rounds_per_thread


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.USER, Setting.DENIED], ids=str)
@pytest.mark.parametrize("seed", range(40 if FULL else 4))
def test_shares(seed, setting, interface):
    command = [compile_program(Path(__file__).with_name("known_shares.c")), *make_arguments(seed)]
    outcome, path = profile_command(command, {"setting": setting}, interface, hz=HZ)
    claims, profile = Claims(outcome.stdout), read_stacks(path, hz=HZ)
    unsampled, has_perf = profile.under("[unsampled]"), perf_is_permitted(setting)
    for stack, pieces_ms in claims.pieces_ms.items():
        # Only the tick sees the system time of a user who may not sample the kernel.
        by_perf = has_perf and "in_kernel" not in stack
        error = sampling_error_ms(pieces_ms, 1000 / HZ if by_perf else TICK_MS)
        found, truth = profile.under(*stack), sum(pieces_ms)
        message = f"{command[1:]} {stack}: not {truth:.0f} +- {error:.0f} in {profile}"
        assert truth - error - unsampled <= found <= truth + error, message
    assert not has_perf or unsampled <= 0.03 * profile.total + TICK_MS, (command[1:], profile)
    check_total(claims, profile)
    check_whole(claims, profile)
