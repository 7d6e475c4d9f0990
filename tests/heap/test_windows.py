"""Heap profiles over time: windows, the spool, push, pull and diff."""

import json
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet import parca
from fleet.receiver import Receiver, address_of
from heaps import EVERY, GO_TYPES, MIB, Heap, record_heap, scene
from support import Process, pprof, run, stackbeat


def check_server(heap):
    """What the whole run of the scene "server" holds."""
    assert heap.go_values("large") == [20, 20 * MIB, 20, 20 * MIB]
    assert heap.go_values("small") == [20, 20 * MIB, 20, 20 * MIB]
    assert heap.go_values("medium") == [60, 60 * MIB, 0, 0]


def test_a_spool_adds_up_to_the_whole_run(work):
    _, total = record_heap(scene("server"), *EVERY, "--every", "200ms", "--spool", work / "spool")
    windows = [Heap(path) for path in sorted((work / "spool").glob("*.pb.gz"))]
    held = [window.total("inuse_space", "small") for window in windows]
    assert len(set(held)) >= 3 and held == sorted(held) and held[-1] == 20 * MIB
    assert [window.total("peak_space", "huge") for window in windows].count(100 * MIB) == 1

    run([stackbeat(), "report", work / "spool", "-o", work / "sum.pb.gz"])
    for heap in total, Heap(work / "sum.pb.gz"):
        check_server(heap)
        assert [heap.total("peak_space", name) // MIB for name in ("large", "small", "huge")] == [20, 6, 100]
        # Each block has its own time again.
        times = {s.labels["time"] for s in heap.samples if "small" in s.stack and s.values[5]}
        assert len(times) >= 15


def test_a_range_shows_what_was_allocated_in_it_and_is_still_held(work):
    _, heap = record_heap(scene("server"), *EVERY)
    times = sorted(s.labels["time"] for s in heap.samples if "small" in s.stack and s.values[3])
    span = ["--from", f"{times[3] - 1000}us", "--to", f"{times[10] - 1000}us"]
    run([stackbeat(), "report", heap.path, "--type", "inuse_space", *span, "-o", work / "range.pb.gz"])
    assert Heap(work / "range.pb.gz").total("inuse_space") == 7 * MIB


def test_blocks_from_before_a_delay_are_in_use(work):
    _, heap = record_heap(scene("server"), *EVERY, "--delay", "600ms")
    assert heap.go_values("large") == [0, 0, 20, 20 * MIB]
    assert heap.total("alloc_space", "small") < heap.total("inuse_space", "small") == 20 * MIB
    assert all("allocated_at" in s.labels and "time" not in s.labels for s in heap.samples if "large" in s.stack)


def test_a_process_that_has_ended_leaves_later_windows(work):
    script = f"{scene()[0]} peak; sleep 0.7"
    record_heap(["sh", "-c", script], *EVERY, "--every", "200ms", "--spool", work)
    windows = [Heap(path) for path in sorted(work.glob("*.pb.gz"))]
    assert max(window.total("peak_space", "large") for window in windows) == 100 * MIB
    assert windows[-1].total("inuse_space", process="scenes") == 0


def test_push_uses_pyroscopes_memory_types():
    with Receiver(with_pprof=False).start() as receiver:
        run([stackbeat(), "record", *EVERY, "--every", "300ms", "--push", receiver.url, "--", *scene("server")])
    pushes = [push for push in receiver.pushes if push.labels["__name__"] != "process_cpu"]
    assert receiver.hidden_as_replicas == 0
    assert {(push.labels["__name__"], push.labels["__delta__"]) for push in pushes} == {("memory", "false")}
    series = {kind: [p.profile.weight_ns("small") for p in pushes if p.profile.types == [kind]] for kind in GO_TYPES}
    assert sum(map(len, series.values())) == len(pushes)
    assert sum(series["alloc_space"]) == series["inuse_space"][-1] == 20 * MIB
    assert sum(series["alloc_objects"]) == series["inuse_objects"][-1] == 20


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as reply:
        body = reply.read()
    assert parca.broken_rules(body) == []
    return Heap(body)


def test_pull_as_from_go(work):
    command = [stackbeat(), "record", *EVERY, "--listen", "0", "--every", "200ms", "--", *scene("server", "done", "begin")]
    with Process(command, cwd=work) as recorder, ThreadPoolExecutor() as pool:
        recorder.wait_for_output("begin")
        address = address_of(recorder)
        assert fetch(f"{address}/heap").go_values("large") == [20, 20 * MIB, 20, 20 * MIB]
        (work / "begin").touch()
        change = pool.submit(fetch, f"{address}/allocs?seconds=1")
        recorder.wait_for_output("done")
        for path, shown in ("heap", "inuse_space"), ("allocs", "alloc_space"):
            heap = fetch(f"{address}/{path}")
            assert (heap.types, heap.period_type) == (GO_TYPES, "space")
            check_server(heap)
            assert f"Type: {shown}" in pprof("-top", f"{address}/{path}")
        assert change.result().total("alloc_space", "large") == 0 < change.result().total("inuse_space", "small")
        (work / "done").touch()
        assert recorder.wait().status == 0


def test_pull_says_when_the_heap_is_not_recorded(work):
    with Process([stackbeat(), "record", "--listen", "0", "--", *scene("server", "done", "begin")], cwd=work) as recorder:
        recorder.wait_for_output("begin")
        with pytest.raises(urllib.error.HTTPError) as refusal:
            fetch(f"{address_of(recorder)}/heap")
        assert refusal.value.code == 404 and b"--heap" in refusal.value.read()


@pytest.mark.parametrize("kind", [*GO_TYPES, "peak_space"])
def test_diff_tells_growth_from_noise(kind, profiles_of_growth):
    before, again, after = profiles_of_growth

    def changed(*paths):
        rows = json.loads(run([stackbeat(), "diff", "--json", "--type", kind, *paths]).stdout)["functions"]
        return {row["name"] for row in rows if row["self"]["verdict"] != "noise"}

    assert changed(before, again) == set()
    assert changed(before, after) == {"medium"}


@pytest.fixture(scope="module")
def profiles_of_growth():
    return [record_heap(scene("growth", count), "--heap-interval", "64K")[1].path for count in (20000, 20000, 40000)]
