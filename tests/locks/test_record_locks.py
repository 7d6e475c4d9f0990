"""`record --locks`."""

import json
import os
import re
import shutil
import signal

import pytest

from locks import HERE, MS, SCENE_FLAGS, Locks, record_locks, scene
from support import Process, Setting, compile_program, open_directory, pprof, run, stackbeat

MUTEXES = ["checking", "adaptive", "robust", "inheriting", "shared", "timed", "clock", "child"]
RWLOCKS = [f"rwlock-{form}{side}" for form in ("", "timed-", "clock-") for side in ("read", "write")]


@pytest.mark.parametrize("kind", MUTEXES + RWLOCKS + ["recursive-robust", "condition"])
def test_each_kind_of_lock(kind):
    outcome, locks = record_locks(scene(kind, 10_000, 100))
    waits = locks.check(outcome.stdout, lock="the_rwlock" if "rwlock" in kind else "the_mutex")
    assert waits / 2 <= locks.total("contentions", "victim") <= waits
    assert locks.total("caused_delay", "inner") == 0


@pytest.mark.parametrize("kind, hold_us", [("mutex", 10), ("rwlock-read", 10), ("mutex", 300)])
def test_brief_waits(kind, hold_us):
    outcome, locks = record_locks(scene(kind, hold_us, 700), setting=Setting.CONTAINER)
    waits = locks.check(outcome.stdout)
    assert locks.total("contentions") == pytest.approx(waits, rel=0.1)


@pytest.mark.parametrize("kind, hold_us", [("many", 2_300_000), ("many-rwlock", 300_000)])
def test_blame_is_summed_over_the_waiters(kind, hold_us):
    outcome, locks = record_locks(scene(kind, hold_us))
    assert locks.check(outcome.stdout, "one_of_many", "hold_up_many") == locks.total("contentions")
    assert locks.total("caused_delay", "passing_reader") == 0


def test_a_wait_that_times_out():
    outcome, locks = record_locks(scene("timeout", 200_000))
    locks.check(outcome.stdout, "gives_up", "outlasts")


def test_a_condition_is_no_contention():
    outcome, locks = record_locks(scene("idle"))
    assert locks.types == ["samples", "cpu", "contentions", "delay", "caused_delay"]
    assert not locks.names()
    assert "No thread waited for a lock." in outcome.stderr


def test_names():
    command = scene("names", 100_000)
    _, locks = record_locks(command)
    member, *others = sorted(locks.names(), reverse=True)
    assert re.fullmatch(r"the_struct(\.\d+)?\+0x28", member)
    assert others == ["mutex 2 in one_of_many", "mutex 1 in one_of_many"]

    stripped = open_directory() / "stripped"
    run(["strip", "-o", stripped, command[0]])
    first, second = (record_locks([stripped, *command[1:]])[1].names() for _ in range(2))
    assert first == second and len(first) == 3
    assert all(re.fullmatch(r"(mutex \d in )?stripped\+0x[0-9a-f]{4}", name) for name in first)


def test_the_summary_and_the_report():
    outcome, locks = record_locks(scene("mutex", 10_000, 100), "--heap")
    pattern = r"%  the_mutex \(\d+ waits?\)\n +held by .*%  release\b.*\n(.*\n)? +wanted by .*%  victim"
    assert re.search(pattern, outcome.stderr), outcome.stderr
    assert re.search(pattern, run([stackbeat(), "report", "--summary", locks.path]).stdout)
    assert re.search(r"100.0%.* the_mutex", run([stackbeat(), "report", "--by", "lock", locks.path]).stdout)
    summary = json.loads(run([stackbeat(), "report", "--summary", "--json", locks.path]).stdout)
    (lock,) = summary["summary"]["contention"]["locks"]
    assert (lock["name"], lock["delay"]) == ("the_mutex", locks.total("delay"))
    assert (lock["holders"][0]["name"], lock["waiters"][0]["name"]) == ("release", "victim")
    assert "guilty" in pprof("-top", "-sample_index=caused_delay", locks.path)


@pytest.mark.parametrize("hold_us", [0, 10], ids=["at once", "after many waits"])
def test_a_deadlock_ended_by_ctrl_c(hold_us):
    path = open_directory() / "locks.pb.gz"
    command = scene("deadlock", hold_us, 400)
    with Process([stackbeat(), "record", "--locks", "-o", path, "--", *command]) as process:
        process.wait_for_output("pid")
        os.killpg(process.pid, signal.SIGINT)
        outcome = process.wait()
    waits = {
        sample.stack[0]: sample.labels
        for sample in Locks(path).samples
        if "lock_wait" in sample.labels
    }
    for waiter, lock, holder, verdict in [
        ("forwards", "the_rwlock", "backwards", "deadlock"),
        ("backwards", "other_mutex", "sideways", "deadlock"),
        ("sideways", "the_mutex", "forwards", "deadlock"),
        ("bystander", "the_mutex", "forwards", "unfinished"),
    ]:
        labels, holders_tid = waits[waiter], waits[holder]["tid"]
        assert (labels["lock"], labels["lock_holder"], labels["lock_wait"]) == (lock, holders_tid, verdict)
        assert Locks(path).total("caused_delay", holder, lock=lock) > 200 * MS
        line = rf"thread {labels['tid']} .* for {lock}, which thread {holders_tid} holds\n +{waiter}\b"
        before, _, after = outcome.stderr.partition("Still waiting at the end:")
        assert re.search(line, before.partition("Deadlock:")[2] if verdict == "deadlock" else after)


def test_a_lock_that_is_never_released():
    outcome, locks = record_locks(scene("kept", 0, 400))
    pid = int(outcome.stdout.split()[1])
    delay = locks.total("delay", "bystander", lock_wait="unfinished", lock_holder=pid)
    assert delay > 200 * MS and locks.total("contentions") == 1
    assert locks.total("caused_delay", "[lock still held]", tid=pid) == delay
    assert "Deadlock" not in outcome.stderr


def test_only_the_recorded_span_counts():
    _, locks = record_locks(scene("many", 900_000), "--delay", "500ms")
    assert 8 * 100 * MS < locks.total("delay", "one_of_many") <= 8 * (locks.duration_ns + MS)
    assert locks.total("caused_delay", "hold_up_many") <= 8 * (locks.duration_ns + MS)


@pytest.mark.parametrize("preload", ["", "libjemalloc.so.2"])
def test_locks_behave_as_before(preload):
    command = ["env", f"LD_PRELOAD={preload}", compile_program(HERE / "behaviour.c")]
    outcome, locks = record_locks(command, setting=Setting.USER)
    assert outcome.stdout == run(command).stdout
    assert locks.total("contentions", "main") > 0
    # Waits that were cancelled, or left by a jump, are over.
    assert not [sample for sample in locks.samples if "lock_wait" in sample.labels]


@pytest.mark.parametrize("kind", ["std", "shared", "absl"])
def test_cpp(kind):
    libraries = run(["pkg-config", "--libs", "absl_synchronization"]).stdout.split()
    program = compile_program(HERE / "classes.cc", "-std=c++17", *SCENE_FLAGS, *libraries)
    outcome, locks = record_locks([program, kind, 20_000, 300])
    name = {"std": "the_lock<std::mutex>", "shared": "the_lock<std::shared_timed_mutex>"}
    locks.check(outcome.stdout, lock=name.get(kind, "lock in victim<Abseil>"))


@pytest.fixture(scope="module", name="rust_program")
def build_rust_program():
    folder = shutil.copytree(HERE / "crate", open_directory() / "crate")
    (folder / ".cargo").mkdir()
    (folder / ".cargo/config.toml").write_text(
        'source.crates-io.replace-with = "debian"\n'
        'source.debian.directory = "/usr/share/cargo/registry"\n'
    )
    run(["cargo", "build", "--offline", "--quiet"], cwd=folder, env={"CARGO_HOME": folder / "home"}, timeout=300)
    return folder / "target/debug/locks"


@pytest.mark.parametrize("kind", ["mutex", "rwlock", "parking_lot"])
def test_rust(rust_program, kind):
    outcome, locks = record_locks([rust_program, kind])
    locks.check(outcome.stdout)
    name = "lock in locks::with_lock" if kind == "parking_lot" else f"locks::THE_{kind.upper()}"
    assert any(found.startswith(name) for found in locks.names())


def test_nothing_is_wrapped_without_the_option():
    command = [stackbeat(), "record", "-q", "-o", open_directory() / "p.pb.gz"]
    maps = ["--", "cat", "/proc/self/maps"]
    assert "stackbeat-locks" not in run(command + maps).stdout
    assert "stackbeat-locks" in run(command + ["--locks"] + maps).stdout


def test_processes_that_cannot_be_seen():
    program = compile_program(HERE / "scenes.c", *SCENE_FLAGS, "-static")
    outcome, _ = record_locks([program, "mutex", 10_000, 100])
    assert re.search(r"locks: those of \S+ are not seen, as the agent cannot work", outcome.stderr)
    refusal = run([stackbeat(), "record", "--locks", "--pid", os.getpid()], status=None)
    assert refusal.status != 0 and "--locks goes with a command" in refusal.stderr
