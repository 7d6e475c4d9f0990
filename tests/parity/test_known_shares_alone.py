"""Programs of known shares get them on each clock and through each interface, or a stated gap."""

import random
from dataclasses import replace

import pytest

from claims import TICK_MS, check_total, check_whole, sampling_error_ms
from host import FULL
from known_shares import SETTINGS, Program, profile
from outside_support import MENDS_CALLS, is_permitted, need, needs_mending

TICK_US = round(TICK_MS * 1000)
SLEEPER = Program(600, TICK_US, TICK_US * 7 // 8, TICK_US // 4, TICK_US // 4)
# A tick finds it once in each burst of one tick's length, so their count is right.
WELL_COUNTED = Program(600, 2 * TICK_US, TICK_US // 2, TICK_US // 4, TICK_US * 3 // 4 - 30)
POLLER = Program(1500, TICK_US, TICK_US // 8, TICK_US // 2, TICK_US // 8, sleeps=0)
IN_STEP = pytest.mark.parametrize(
    "program",
    [SLEEPER, POLLER, WELL_COUNTED],
    ids=["sleeper", "poller", "well_counted"],
)
WAYS = [
    ("record", "root", 1000),
    ("record", "user", 100),
    ("library", "root", 100),
    ("library", "user", 1000),
    ("pid", "root", 1000),
    ("pid", "user", 1000),
    ("pid", "docker", 1000),
    ("record", "docker", 1000),
    ("record", "denied", 100),
    ("library", "denied", 1000),
]


def make_program(seed, total_ms):
    """Half of the periods are in step with the tick, as those of audio and control loops are."""
    choose = random.Random(seed)
    in_step = choose.choice([1000, TICK_US, 2 * TICK_US, 5000])
    period_us = choose.choice([in_step, choose.randrange(700, 9000)])
    busy_us = period_us * choose.uniform(0.5, 0.85)
    shares = [choose.uniform(1, 3), choose.uniform(1, 3), choose.choice([0, choose.uniform(1, 3)])]
    lengths_us = [round(busy_us * share / sum(shares)) for share in shares]
    shape = {"depth": choose.choice([0, 30, 300]), "rounds_per_thread": choose.choice([0, 0, 1, 10])}
    return Program(total_ms, period_us, choose.randrange(period_us), *lengths_us, **shape)


def has_perf(rights):
    return rights in ("root", "user") and is_permitted("perf", SETTINGS[rights])


def check_shares(program, interface, rights, hz):
    """Returns the profile, in which no function is off by more than sampling error."""
    if interface == "pid" and not has_perf(rights) and not (MENDS_CALLS and is_permitted("ptrace")):
        pytest.skip("no way to attach is permitted")
    claims, found = profile(program, interface, rights, hz)
    unsampled = found.under("[unsampled]")
    # Ticks or ptrace find system time, and ticks give new threads their first samples.
    is_plain = has_perf(rights) and not program.system_us and not program.rounds_per_thread
    for stack, pieces_ms in claims.pieces_ms.items():
        by_perf = is_plain and stack[-1] != "await_round"
        grain_ms = max(1000 / hz, 0 if by_perf else TICK_MS)
        truth, error = sum(pieces_ms), sampling_error_ms(pieces_ms, grain_ms) + grain_ms
        message = f"{program} {stack}: not {truth:.0f} +- {error:.0f} in {found}"
        assert truth - error - unsampled <= found.under(*stack) <= truth + error, message
    if is_plain:
        # The sleep itself is system time, and a thread gets its clock after a few samples' time.
        sleeps_ms = sum(claims.pieces_ms["rounds", "await_round"]) * program.sleeps
        most_ms = 0.03 * found.total + sleeps_ms + 5 * max(1000 / hz, TICK_MS)
        assert unsampled <= most_ms, (program, found)
    check_total(claims, found)
    check_whole(claims, found)
    return found


@pytest.mark.parametrize("number", range(40 if FULL else 3))
@pytest.mark.parametrize(("interface", "rights", "hz"), WAYS)
def test_seeded_programs(interface, rights, hz, number):
    # The timer alone can take a second to show that work is in step with the tick.
    total_ms = 3000 if FULL else 500 if has_perf(rights) or interface == "pid" else 1500
    check_shares(make_program(f"{interface} {rights} {number}", total_ms), interface, rights, hz)


@IN_STEP
def test_with_only_the_timer_work_in_step_has_no_shares(program):
    found = check_shares(program, "library", "denied", 1000)
    assert found.under("[unsampled]") >= 0.8 * found.total, found
    assert found.under("[unsampled]", "[in step with the tick]") >= 0.6 * found.total, found


@pytest.mark.parametrize("interface", ["record", "library"])
def test_brief_threads_that_every_tick_finds_have_no_shares(interface):
    found = check_shares(replace(POLLER, rounds_per_thread=10), interface, "denied", 1000)
    assert found.under("[unsampled]", "[in step with the tick]") >= 0.6 * found.total, found


@needs_mending
@pytest.mark.parametrize("program", [SLEEPER, POLLER], ids=["sleeper", "poller"])
def test_ptrace_takes_over_work_in_step(program):
    need("ptrace")
    found = check_shares(program, "record", "docker", 1000)
    assert min(found.under("first"), found.under("second")) > 0.02 * found.total, found


@pytest.mark.parametrize("rounds", [1, 10])
def test_brief_threads_that_meet_no_tick_get_perf_clocks(rounds):
    need("perf")
    program = Program(600, TICK_US, TICK_US // 4, TICK_US // 4, TICK_US // 4, 0, 0, rounds)
    found = check_shares(program, "record", "root", 1000)
    assert min(found.under("first"), found.under("second")) > 0.2 * found.total, found


def test_at_a_low_rate_work_in_step_keeps_its_perf_clock():
    need("perf")
    check_shares(replace(SLEEPER, total_ms=4000, second_us=TICK_US * 5 // 8), "library", "root", 100)
