"""Lock contention through the library."""

from locks import HERE, MS, SCENE_FLAGS, Locks, record_locks
from support import LIBRARY_FLAGS, Setting, built, compile_program, run, stackbeat


def embedding(*libraries):
    flags = (*SCENE_FLAGS, *LIBRARY_FLAGS, "-Wl,--no-as-needed", *libraries)
    return compile_program(HERE / "embedding.c", *flags)


def test_beside_the_heap(work):
    program = embedding("-lstackbeat-heap", "-lstackbeat-locks")
    outcome = run([program, "profile", "mutex", 10_000, 200], cwd=work, setting=Setting.CONTAINER)
    locks = Locks(work / "own.pb.gz")
    locks.check(outcome.stdout, lock="the_mutex")
    assert "alloc_space" in locks.types


def test_record_and_the_library_measure_at_once(work):
    outcome, locks = record_locks([embedding(), "profile", "many", 200_000], cwd=work)
    for profile in locks, Locks(work / "own.pb.gz"):
        profile.check(outcome.stdout, "one_of_many", "hold_up_many", lock="the_mutex")


def test_a_deadlock_is_in_every_window(work):
    preload = {"LD_PRELOAD": f"{built()}/libstackbeat-locks.so.0"}
    run([embedding(), "windows", "deadlock-exit", 0, 900], cwd=work, env=preload)
    windows = [Locks(path) for path in sorted((work / "spool").glob("*.pb.gz"))]
    delays = [window.total("delay", "sideways", lock_wait="deadlock") for window in windows]
    assert sum(delay > 0 for delay in delays) >= 3
    assert 600 * MS < sum(delays) < sum(window.duration_ns for window in windows) + 300 * MS
    summary = run([stackbeat(), "report", "--summary", work / "spool"]).stdout
    assert summary.partition("Deadlock:")[2].partition("Still")[0].count("has waited") == 3


def test_without_the_wrappers():
    assert run([embedding(), "refused"]).stdout.startswith("locks are not wrapped")
