"""The library's always-on client."""

import random
import time

import pytest

from fleet.pprof_files import read_spool
from fleet.receiver import Receiver, wait_until
from fleet.services import HERE, cpu_ns, faults, files_in, total_ns, unwritten, wait_for_more
from support import LIBRARY_FLAGS, Process, Setting, compile_program, run, stackbeat


def service(*arguments):
    return [compile_program(HERE / "embedding_service.c", *LIBRARY_FLAGS), *arguments]


def values(profiles, label):
    return set().union(*(profile.label_values(label) for profile in profiles))


def adds_up(windows, function, expected_ns):
    """Each edge of a window may cost a sample, and a busy machine makes for many windows."""
    assert total_ns(windows) == pytest.approx(expected_ns, abs=len(windows) * 4e6 + 0.05e9)
    assert total_ns(windows, function) > 0.3 * expected_ns


def test_one_call_spools_all_of_the_time_and_the_spool_uploads(work):
    outcome = run(service("spool", "busy"), cwd=work, setting=Setting.CONTAINER)
    windows = read_spool(work / "spool")
    assert len(windows) >= 8 and outcome.stderr == ""
    adds_up(windows, "in_master", cpu_ns(outcome))
    assert values(windows[:1], "trigger") == {"startup"}
    assert values(windows[1:], "trigger") == {"periodic"}

    with Receiver(with_pprof=False) as receiver:
        url = receiver.start().url
        run([stackbeat(), "upload", work / "spool", "--url", url, "--service", "s"])
    expected = dict(env="prod", trigger="periodic", process_type="master", thread_type="all")
    assert expected.items() <= receiver.pushes[2].labels.items()


def test_the_host_links_no_http_or_tls():
    libraries = run(["ldd", *service()]).stdout
    assert "libstackbeat" in libraries
    assert not any(name in libraries for name in ("curl", "http", "ssl", "tls", "crypto"))


def test_forked_workers_spool_their_own(work):
    run(service(work, "forks"))
    windows = read_spool(work)
    workers = [window for window in windows if window.label_values("process_type") == {"worker"}]
    assert len(values(workers, "pid") - {None}) == 2 and values(workers, "env") == {"prod"}
    adds_up(workers, "in_worker", 400e6)
    assert total_ns(workers, "in_master") == 0
    adds_up([window for window in windows if window not in workers], "in_master", 200e6)


def test_forks_can_be_ignored(work):
    run(service(work, "ignored-forks"))
    assert values(read_spool(work), "process_type") == {"master"}


def test_misuse_is_refused_and_the_defaults_work(work):
    run(service(work, "misuse"))
    last = read_spool(work)[-1]
    assert last.label_values("process_type") == {"embedding_service"}
    assert last.period == 10**7 and last.weight_ns("in_master") > 0


def test_a_killed_host_leaves_only_whole_profiles(work):
    draw = random.Random(2)
    for _ in range(4):
        with Process(service(work, "light", work / "never")):
            wait_for_more(work, 1)
            time.sleep(draw.uniform(0.08, 0.11))
    assert len(read_spool(work)) >= 4


def test_the_host_never_notices_a_full_disk(work):
    spool = work / "spool"
    with Process(service(spool, "light", work / "stop"), env=faults(work)) as host:
        wait_for_more(spool)
        (work / "full").touch()
        before = files_in(spool)
        wait_until(lambda: unwritten(spool) >= 2)
        (work / "full").unlink()
        wait_for_more(spool)
        (work / "stop").touch()
        outcome = host.wait()
    assert (outcome.status, outcome.stderr) == (0, "")
    assert files_in(spool)[:len(before)] == before and len(read_spool(spool)) > len(before)


def test_a_hung_disk_does_not_keep_the_host_from_ending(work):
    (work / "stalled").touch()
    assert "cpu" in run(service(work / "spool", "light"), env=faults(work), timeout=15).stdout
