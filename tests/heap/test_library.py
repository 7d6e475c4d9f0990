"""Heap profiles through the library."""

import pytest

from fleet.receiver import wait_until
from heaps import ALLOCATORS, EVERY, HERE, Heap, record_heap
from support import BUILD, LIBRARY_FLAGS, ROOT, Process, Setting, built, compile_program, run, stackbeat

HEAP_FLAGS = ("-Wl,--no-as-needed", "-lstackbeat-heap")
STATIC_FLAGS = (f"-I{ROOT}/include", BUILD / "libstackbeat.a", "-lelf", "-lz", "-ldl")


def embedding(*flags):
    return compile_program(HERE / "embedding.c", "-fno-optimize-sibling-calls", *flags)


def check_work(heap, stdout):
    heap.check_claims(stdout)
    assert heap.total("alloc_space", tenant="blue", user_memory="mine", memory="heap") == 5_000_300
    assert heap.total("peak_space", "for_a_tenant") == 5_000_300
    assert heap.total("inuse_space", memory="arena") == 600
    assert {s.stack[0] for s in heap.samples if s.labels.get("memory") == "arena"} <= {"from_an_arena", "[exit]"}


@pytest.mark.parametrize("way", ["linked", "preloaded", "static"])
def test_each_profile_of_all_threads_has_the_heap(way, work):
    flags = {"linked": (*LIBRARY_FLAGS, *HEAP_FLAGS), "preloaded": LIBRARY_FLAGS, "static": STATIC_FLAGS}[way]
    preload = "" if way == "linked" else f"{built()}/libstackbeat-heap.so.0 {ALLOCATORS['jemalloc']}"
    outcome = run(["env", f"LD_PRELOAD={preload}", embedding(*flags), "profile"], cwd=work, setting=Setting.CONTAINER)
    for name, kind in ("own", "cpu"), ("second", "wall"):
        heap = Heap(work / f"{name}.pb.gz")
        assert heap.types[1] == kind
        check_work(heap, outcome.stdout)
        assert heap.go_values("before_the_profile")[2:] == [1, 2000]
        assert heap.total("alloc_space", memory="mapping") < 1 << 20
        assert heap.total("alloc_space", thread="stackbeat") == 0


def test_record_and_the_library_sample_at_once(work):
    outcome, heap = record_heap([embedding(*LIBRARY_FLAGS), "profile"], *EVERY, cwd=work)
    check_work(heap, outcome.stdout)
    check_work(Heap(work / "own.pb.gz"), outcome.stdout)


def test_reported_blocks_reach_record():
    outcome, heap = record_heap([embedding(*LIBRARY_FLAGS), "work"], *EVERY)
    check_work(heap, outcome.stdout)


@pytest.mark.parametrize("way", ["record", "library"])
def test_labels_after_the_fact(way, work):
    if way == "record":
        heap = record_heap([embedding(*LIBRARY_FLAGS), "requests"], *EVERY)[1]
    else:
        run([embedding(*LIBRARY_FLAGS, *HEAP_FLAGS), "profile-requests"], cwd=work)
        heap = Heap(work / "own.pb.gz")
    assert heap.go_values(None, slow="yes") == [16_000, 8000 * 111, 8000, 8000 * 11]
    assert heap.total("freed_space", "in_a_request", slow="yes") == 8000 * 100
    assert heap.total("alloc_objects", "in_a_request", release="7") == 60_000


def test_without_the_wrappers():
    run([embedding(*LIBRARY_FLAGS), "work"])
    assert run([embedding(*LIBRARY_FLAGS), "start"]).stdout.startswith("1 allocations are not wrapped")
    behind = {"LD_PRELOAD": ALLOCATORS["jemalloc"]}
    outcome = run([embedding(*LIBRARY_FLAGS, *HEAP_FLAGS), "start"], env=behind)
    assert outcome.stdout.startswith("1 the allocator comes before")


def test_always_on(work):
    def count_windows():
        return len(list((work / "spool").glob("*.pb.gz")))

    with Process([embedding(*LIBRARY_FLAGS, *HEAP_FLAGS), "always-on"], cwd=work) as program:
        program.wait_for_output("forked")
        before = count_windows()
        wait_until(lambda: count_windows() > before + 12)
        (work / "child may go on").touch()
        assert program.wait().status == 0
    windows = [Heap(path) for path in sorted((work / "spool").glob("*.pb.gz"))]
    leaked = [window.go_values("leaking") for window in windows if window.total("inuse_space", "leaking")]
    assert len(leaked) >= 4
    assert [values[3] for values in leaked] == [sum(v[1] for v in leaked[:i + 1]) for i in range(len(leaked))]

    run([stackbeat(), "report", "spool", "-o", "sum.pb.gz"], cwd=work)
    whole = Heap(work / "sum.pb.gz")
    assert whole.go_values("leaking") == [100, 100_000, 100, 100_000]
    assert whole.go_values("leaking_in_child") == [1, 4000, 1, 4000]
