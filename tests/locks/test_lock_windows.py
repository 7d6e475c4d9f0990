"""Lock contention over time: windows, the spool, push and pull."""

import urllib.request
from collections import Counter

import pytest

from fleet.receiver import Receiver, address_of
from locks import Locks, record_locks, scene
from support import Process, run, stackbeat


def test_a_long_wait_is_spread_over_its_windows(work):
    outcome, _ = record_locks(scene("many", 700_000), "--every", "100ms", "--spool", work / "spool")
    windows = [Locks(path) for path in (work / "spool").glob("*.pb.gz")]
    assert sum(window.total("delay") > 0 for window in windows) >= 3
    run([stackbeat(), "report", work / "spool", "-o", work / "sum.pb.gz"])
    total = Locks(work / "sum.pb.gz")
    assert total.check(outcome.stdout, "one_of_many", "hold_up_many") == total.total("contentions")
    assert "Still waiting" not in run([stackbeat(), "report", "--summary", work / "spool"]).stdout


def test_push_uses_gos_types():
    with Receiver(with_pprof=False).start() as receiver:
        _, locks = record_locks(scene("mutex", 10_000, 300), "--every", "200ms", "--push", receiver.url)
    totals = Counter()
    for push in receiver.pushes:
        if (name := push.labels["__name__"]) != "process_cpu":
            totals[name, *push.profile.types, push.profile.period_type] += push.profile.weight_ns()
    assert totals == {
        ("block", "contentions", "contentions"): locks.total("contentions"),
        ("block", "delay", "contentions"): locks.total("delay"),
        ("mutex", "delay", "contentions"): locks.total("caused_delay"),
    }


def test_pull_as_from_go(work):
    command = [stackbeat(), "record", "--locks", "--listen", "0", "--", *scene("deadlock", 10_000, 200)]
    with Process(command, cwd=work) as recorder:
        waited_ns = int(recorder.wait_for_output("pid").split()[1])
        block, mutex, next_second = (
            Locks(opener.open(f"{address_of(recorder)}/{path}", timeout=30).read())
            for opener in [urllib.request.build_opener(urllib.request.ProxyHandler({}))]
            for path in ("block", "mutex", "block?seconds=1")
        )
    assert (block.types, mutex.types, mutex.period_type) == (["contentions", "delay"], ["delay"], "contentions")
    assert block.total("delay", "victim", lock="the_mutex") == pytest.approx(waited_ns, rel=0.1)
    assert mutex.total("delay", "guilty", lock="the_mutex") == pytest.approx(waited_ns, rel=0.1)
    assert next_second.total("delay", "victim") == 0
    assert next_second.total("delay", "sideways") == pytest.approx(next_second.duration_ns, rel=0.2)
