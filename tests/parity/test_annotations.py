"""What a program says through the library is the same in its own profile and under `record`."""

import functools
from dataclasses import dataclass
from pathlib import Path

import pytest

from claims import TICK_MS, Claims, check_elapsed, sampling_error_ms
from fleet.pprof_files import Profile, read_spool
from fleet.receiver import Receiver
from host import profile_command, read_queued_ms, read_stacks
from support import LIBRARY_FLAGS, Setting, compile_program, compile_text, open_directory, pprof
from support import run, stackbeat

HERE = Path(__file__).parent
STAGES = "unlabelled", "for_tenant", "bystander", "slow_request"
TASKS = 4


@dataclass
class Result:
    mode: str
    claims: Claims
    path: Path

    @functools.cached_property
    def profile(self):
        return Profile(self.path)

    def weigh_ms(self, function, label=None, value=None):
        column = self.profile.types.index(self.mode)
        chosen = [s for s in self.profile.samples if function in s.stack]
        return sum(s.values[column] for s in chosen if not label or s.labels.get(label) == value) / 1e6

    def check_label(self, label, value, functions):
        """A sample at the edge of a stage may stand for time on both sides."""
        for function in STAGES:
            total, labelled = self.weigh_ms(function), self.weigh_ms(function, label, value)
            expected = total if function in functions else 0
            assert labelled == pytest.approx(expected, abs=2 * TICK_MS), function


@functools.cache
def results(way, mode, setting):
    command = [compile_program(HERE / "annotated.c", *LIBRARY_FLAGS)]
    paths = {}
    if way != "record":
        paths["own"] = open_directory() / "own.pb.gz"
        command += [mode, paths["own"]]
    if way == "library":
        outcome = run(command, setting=setting)
    else:
        outcome, paths["record"] = profile_command(command, {"setting": setting}, "record", mode)
    return {name: Result(mode, Claims(outcome.stdout), path) for name, path in paths.items()}


# Who profiles, and whose profile is read.
SOURCES = [("library", "own"), ("record", "record"), ("both", "own"), ("both", "record")]
WAYS = [("cpu", Setting.CONTAINER), ("wall", Setting.PLAIN)]
CASES = {f"{who}-{whose}-{way[0]}": (who, whose, way) for who, whose in SOURCES for way in WAYS}


@pytest.fixture(params=CASES)
def result(request):
    who, whose, way = CASES[request.param]
    return results(who, *way)[whose]


def test_times(result):
    for stack, pieces_ms in result.claims.pieces_ms.items():
        excess = read_stacks(result.path).under(*stack) - sum(pieces_ms)
        assert excess >= -sampling_error_ms(pieces_ms), stack
        assert result.mode == "wall" or excess <= sampling_error_ms(pieces_ms), stack
    if result.mode == "wall":
        check_elapsed(result.claims, read_stacks(result.path), read_queued_ms(result.path))


def test_label_of_a_thread(result):
    result.check_label("tenant", "bleu café", ["for_tenant"])


def test_item_of_the_process(result):
    result.check_label("shard[3]", 42, ["for_tenant", "bystander"])


def test_item_applied_to_a_period(result):
    result.check_label("slow", "yes", ["slow_request"])


def test_item_applied_to_the_profile(result):
    assert {s.labels.get("build") for s in result.profile.samples if "hot" in s.stack} == {7}
    result.check_label("build", 7, STAGES)


def test_work_ids(result):
    in_tasks = [s.labels.get("continued_work") for s in result.profile.samples if "task" in s.stack and s.values[0]]
    assert in_tasks.count(None) == TASKS and in_tasks.count("true") >= TASKS
    result.check_label("continued_work", "true", [])


@pytest.mark.parametrize("result", [name for name in CASES if CASES[name][0] != "record"], indirect=True)
def test_frames_of_two_unwinders(result):
    stacks = read_stacks(result.path)
    scripts = [stacks.under("interpret", name, "hot") for name in ("first_script", "second_script")]
    assert sum(scripts) == stacks.under("interpret", "module.js", "hot") == stacks.under("interpret", "hot")
    assert min(scripts) >= 60 - sampling_error_ms([60])


def test_typed_samples(result):
    sent = read_stacks(result.path, "--type", "sent")
    assert sent.total == sent.leaf("send_reply") == sent.under("main", "send_reply") == 1234
    misses = read_stacks(result.path, "--type", "misses")
    assert misses.total == misses.leaf("miss_cache") == 300
    assert read_stacks(result.path, "--type", "sent", "--label", "tenant=bleu café").total == 1000
    assert read_stacks(result.path, "--type", "sent", "--label", "slow=yes").total == 234
    top = pprof("-top", "-sample_index=sent", "-unit=B", result.path)
    assert "of 1234B total" in top and "send_reply" in top
    assert f"Type: {result.mode}" in pprof("-top", result.path)


# Events of one type come early, and of another late. With an argument, it spools there itself.
IN_PHASES = """
#include "burn.h"
#include <stackbeat/always_on.h>
FRAME static int early(void) { return stackbeat_sample_now("sent", "bytes", 500); }
FRAME static int late(void) { return stackbeat_sample_now("cache_misses", "count", 3); }
int main(int argc, char **argv)
{
    struct stackbeat_always_on_options options = { .size = sizeof options, .window_ns = 1000000000 };
    if (argc > 1 && stackbeat_always_on_start(argv[1], &options))
        return 1;
    if (early() || early())
        return 2;
    burn_ms(100);
    nanosleep(&(struct timespec){ 1, 100000000 }, 0);
    burn_ms(100);
    return late() ? 3 : 0;
}
"""


@pytest.mark.parametrize("interface", ["record", "library"])
def test_typed_samples_through_a_spool_and_a_push(work, interface):
    program = compile_text(IN_PHASES, *LIBRARY_FLAGS)
    recorder = [stackbeat(), "record", "--spool", work, "--every", "1s", "--"]
    run([*recorder, program] if interface == "record" else [program, work])
    assert len({tuple(window.types) for window in read_spool(work)}) > 1
    assert read_stacks(work, "--type", "sent").under("main", "early") == 1000
    assert read_stacks(work, "--type", "cache_misses").under("main", "late") == 3
    with Receiver() as receiver:
        run([stackbeat(), "upload", work, "--url", receiver.start().url, "--service", "shop"])

    def pushed(name, function):
        pushes = [push for push in receiver.pushes if push.labels["__name__"] == name]
        return sum(push.profile.weight_ns(function) for push in pushes)

    assert (pushed("sent", "early"), pushed("cache_misses", "late")) == (1000, 3)
    assert pushed("process_cpu", "main") / 1e6 == pytest.approx(200, abs=50)


ONE_CALL = """
#include "burn.h"
#include <stackbeat/metadata.h>
#include <unistd.h>
FRAME static void parse(void) { burn_ms(0.5); }
FRAME static void rehash(void) { burn_ms(60); }
FRAME static void sync_log(void) { usleep(60000); }
int main(void)
{
    const struct stackbeat_item slow = { .name = "slow", .text = "yes" };
    for (int i = 0; i < 300; i++) {
        uint64_t start_ns = stackbeat_now_ns();
        parse();
        if (i % 150 == 20) rehash();
        if (i % 150 == 90) sync_log();
        uint64_t end_ns = stackbeat_now_ns();
        if (end_ns - start_ns > 50000000) {
            int error = stackbeat_item_apply_to_period(&slow, STACKBEAT_SCOPE_THREAD, start_ns, end_ns);
            if (error)
                return -error;
        }
    }
}
"""


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.CONTAINER], ids=str)
def test_keeping_only_the_slow_requests_takes_one_call(setting):
    command = [compile_text(ONE_CALL, *LIBRARY_FLAGS)]
    _, path = profile_command(command, {"setting": setting}, "record", "wall")
    everything, slow = read_stacks(path), read_stacks(path, "--label", "slow=yes")
    for function in "rehash", "sync_log":
        assert slow.under(function) >= everything.under(function) - 2 * TICK_MS
        assert slow.under(function) >= 120 - sampling_error_ms([60, 60])
    assert slow.under("parse") < everything.under("parse") / 4
