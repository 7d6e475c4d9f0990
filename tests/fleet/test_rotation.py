"""`stackbeat record` with --spool, --duty, --label and --push, and the faults it must survive."""

import os
import random
import signal
import threading
import time
from itertools import pairwise
from pathlib import Path

import pytest

from fleet.pprof_files import Profile, read_spool
from fleet.receiver import Answer, Receiver, wait_until
from fleet.services import (
    RunningService, cpu_ns, faults, files_in, record_service, total_ns, unwritten, wait_for_more
)
from support import Setting, pprof, read_folded, run, stackbeat

SECRET = "s3cr3t-t0ken"


def about(expected_ns):
    """Within 2%, and the few periods by which the last samples may run ahead of the kernel."""
    return pytest.approx(expected_ns, abs=0.02 * expected_ns + 35e6)


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.CONTAINER], ids=str)
def test_windows_meet_and_add_up_to_the_cpu_time(work, setting):
    spool = work / "spool"
    outcome = record_service(["--every", "100ms", "--spool", spool, "--label", "env=prod é"],
                             ["first=600", "sleep=250", "second=400"], setting=setting, cwd=work)
    windows = read_spool(spool)
    assert len(windows) >= 10 and f"wrote {len(windows)} profiles" in outcome.stderr
    assert all(a.start_ns + a.duration_ns == b.start_ns for a, b in pairwise(windows))
    assert total_ns(windows) == about(cpu_ns(outcome))
    assert total_ns(windows, "first") == pytest.approx(600e6, rel=0.1)
    assert total_ns(windows, "second") == pytest.approx(400e6, rel=0.1)
    assert {window.period for window in windows} == {10**7}
    assert set().union(*(window.label_values("env") for window in windows)) == {"prod é"}
    assert "first" in pprof("-top", *files_in(spool))
    assert [path.name for path in work.iterdir()] == ["spool"]


def test_an_output_file_and_the_report_of_the_spool_hold_every_window(work):
    record_service(["--every", "50ms", "--spool", work / "spool", "-o", work / "all.pb.gz"],
                   ["first=300"])
    expected_ns = total_ns(read_spool(work / "spool"))
    assert Profile(work / "all.pb.gz").weight_ns() == expected_ns
    (work / "spool/cut.pb.gz").write_bytes(files_in(work / "spool")[0].read_bytes()[:30])
    outcome = run([stackbeat(), "report", work / "spool", "--since", "15m", "-o", work / "r.pb.gz"])
    assert Profile(work / "r.pb.gz").weight_ns() == expected_ns
    assert "cut.pb.gz" in outcome.stderr


def test_a_label_needs_no_spool(work):
    record_service(["--label", "build=42", "-o", work / "p.pb.gz"], ["first=50"])
    assert Profile(work / "p.pb.gz").label_values("build") == {"42"}


def test_a_duty_cycle_has_a_start_up_window_and_then_one_in_each_period(work):
    with RunningService(work, ["--spool", work / "s", "--every", "100ms", "--duty", "25%",
                               "-F", "250"]) as running:
        wait_for_more(work / "s", 5)
        outcome = running.finish()
    windows = read_spool(work / "s")
    assert windows[0].label_values("trigger") == {"startup"}
    assert set().union(*(w.label_values("trigger") for w in windows[1:])) == {"periodic"}
    for period, window in enumerate(windows[1:5]):
        offset_s = (window.start_ns - windows[0].start_ns) / 1e9 - 0.1 - 0.4 * period
        assert -0.01 <= offset_s <= 0.3 + 0.2
    assert 0 < total_ns(windows) < 0.6 * cpu_ns(outcome)


def test_push_sends_every_window_and_leaves_nothing(work):
    with Receiver() as receiver:
        outcome = record_service(
            ["--every", "200ms", "--push", receiver.start().url, "--label", "env=prod"],
            ["first=500"], env={"TMPDIR": work}, cwd=work)
    assert receiver.weight_ns() == about(cpu_ns(outcome))
    assert {push.labels["service_name"] for push in receiver.pushes} == {"service"}
    assert {dict(series)["env"] for push in receiver.pushes for series in push.series()} == {"prod"}
    assert len(set().union(*(push.series() for push in receiver.pushes))) == 1
    assert list(work.iterdir()) == []


@pytest.mark.parametrize("trouble", ["down", "slow", 429, 500])
def test_a_backend_in_trouble_costs_no_sample(work, trouble):
    spool, release = work / "spool", threading.Event()
    with Receiver(with_pprof=False) as receiver:
        receiver.interfere = lambda _: (
            release.wait(60) and Answer(503) if trouble == "slow" else Answer(trouble))
        if trouble != "down":
            receiver.start()
        outcome = record_service(["--every", "50ms", "--spool", spool, "--push", receiver.url],
                                 ["first=300"], timeout=20)
        release.set()
    assert "`stackbeat upload` sends them" in outcome.stderr
    with Receiver(with_pprof=False) as receiver:
        run([stackbeat(), "upload", spool, "--url", receiver.start().url, "--service", "s"])
    assert receiver.weight_ns() == about(cpu_ns(outcome))
    assert receiver.weight_ns("first") == pytest.approx(300e6, rel=0.15)


def test_credentials_reach_the_backend_and_nothing_else(work):
    with Receiver() as receiver:
        options = ["--push", receiver.start().url]
        with RunningService(work, options, env={"STACKBEAT_PUSH_TOKEN": SECRET}) as running:
            children = Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text().split()
            for pid in [running.pid, *children]:
                assert SECRET.encode() not in Path(f"/proc/{pid}/environ").read_bytes()
            outcome = running.finish()
    assert receiver.requests[0][1]["Authorization"] == f"Bearer {SECRET}"
    assert SECRET not in outcome.stderr + repr(vars(receiver.pushes[0].profile))


def test_the_program_inherits_no_descriptor_and_no_http_library_is_loaded_unasked(work):
    script = ["sh", "-c", "ls /proc/$$/fd; grep -c -e libcurl -e libmicrohttpd /proc/$PPID/maps; :"]
    with Receiver() as receiver:
        used, unused = (
            run([stackbeat(), "record", *options, "--", *script]).stdout.split()
            for options in (["--push", receiver.start().url, "--listen", "0"], ["--spool", work])
        )
    assert used[:-1] == unused[:-1] == run(script).stdout.split()[:-1]
    assert used[-1] != "0" and unused[-1] == "0"


def test_killing_the_recorder_harms_neither_the_service_nor_the_spool(work):
    spool, draw, kept = work / "spool", random.Random(5), {}
    for _ in range(6):
        with RunningService(work, ["--every", "10ms", "--spool", spool]) as running:
            wait_for_more(spool)
            time.sleep(draw.random() * 0.02)
            os.kill(running.pid, signal.SIGKILL)
            time.sleep(0.05)
            assert "zombie" not in Path(f"/proc/{running.service_pid}/status").read_text()
        now = {path: path.read_bytes() for path in files_in(spool)}
        assert kept.items() <= now.items()
        kept = now
    record_service(["--spool", spool], [])
    assert len(read_spool(spool)) == len(kept) + 1
    assert [path.name for path in spool.glob(".*")] == [".ledger"]


def test_killing_the_service_keeps_its_last_window(work):
    with RunningService(work, ["--every", "1h", "--spool", work / "spool"]) as running:
        time.sleep(0.7)
        os.kill(running.service_pid, signal.SIGKILL)
        assert running.wait().status == 128 + signal.SIGKILL
    (window,) = read_spool(work / "spool")
    assert window.weight_ns("second") > 0


def test_a_full_disk_is_counted_and_outlived(work):
    spool = work / "spool"
    with RunningService(work, ["--every", "20ms", "--spool", spool], env=faults(work)) as running:
        wait_for_more(spool)
        (work / "full").touch()
        before = files_in(spool)
        wait_until(lambda: unwritten(spool) >= 3)
        (work / "full").unlink()
        wait_for_more(spool)
        outcome = running.finish()
    assert outcome.stderr.count("No space left") == 1 and "failed to store" in outcome.stderr
    assert files_in(spool)[:len(before)] == before and len(read_spool(spool)) > len(before)
    assert list(spool.glob(".incoming-*")) == []


def test_a_stalled_disk_costs_no_sample(work):
    (work / "stalled").touch()
    with RunningService(work, ["--every", "50ms", "--spool", work / "s"],
                        env=faults(work)) as running:
        time.sleep(1)
        assert files_in(work / "s") == []
        (work / "stalled").unlink()
        outcome = running.finish()
    windows = read_spool(work / "s")
    assert len(windows) >= 10 and total_ns(windows) == about(cpu_ns(outcome))


def test_the_cap_holds_and_is_reported(work):
    outcome = record_service(["--every", "10ms", "--spool", work, "--spool-cap", "64K"],
                             ["sleep=600"])
    written = int(outcome.stderr.split("wrote ")[1].split()[0])
    assert len(files_in(work)) <= 16
    assert f"dropped {written - len(files_in(work))} profiles" in outcome.stderr


def test_a_clock_that_steps_disturbs_neither_windows_nor_reports_nor_uploads(work):
    spool = work / "spool"
    with RunningService(work, ["--every", "50ms", "--spool", spool], env=faults(work)) as running:
        for step_s in (-86400, 86400, 0):
            wait_for_more(spool, 3)
            (work / "next").write_text(str(step_s))
            (work / "next").rename(work / "step")
        wait_for_more(spool, 3)
        outcome = running.finish()
    windows = read_spool(spool)
    assert {round((w.start_ns / 1e9 - time.time()) / 86400) for w in windows} == {-1, 0, 1}
    assert sum(w.duration_ns for w in windows) / 1e9 == pytest.approx(outcome.wall_s, abs=0.5)

    run([stackbeat(), "report", spool, "--since", "5m", "-o", work / "recent.pb.gz"])
    recent = Profile(work / "recent.pb.gz")
    assert recent.weight_ns() == total_ns(windows) and recent.duration_ns < 300e9
    with Receiver(with_pprof=False) as receiver:
        run([stackbeat(), "upload", spool, "--url", receiver.start().url, "--service", "s"])
    assert receiver.weight_ns() == total_ns(windows)


def test_a_duty_cycle_needs_no_spool(work):
    record_service(["--duty", "1%", "--every", "200ms", "-o", work / "p.folded"],
                   ["first=50", "sleep=100"])
    assert read_folded(work / "p.folded").under("first") > 0


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--every", "10s"], "--spool"),
        (["--every", "0", "--spool", "s"], "10ms"),
        (["--duty", "2"], "2%"),
        (["--spool", "s", "--spool-cap", "10X"], "500M"),
        (["--spool", "/dev/null/s"], "Not a directory"),
        (["--label", "env"], "NAME=VALUE"),
        (["--label", "git-sha=1"], "letters"),
        (["--label", "thread=1"], "itself"),
        (["--service", "a"], "--push"),
        (["--push", "nowhere"], "https://HOST"),
        (["--listen", "65536"], "HOST:PORT"),
    ],
)
def test_bad_options_are_refused_before_the_program_starts(work, options, cause):
    outcome = record_service(options, [], status=None, cwd=work, env={"TMPDIR": work})
    assert outcome.status in (1, 2) and cause in outcome.stderr
    assert outcome.stdout == "" and list(work.iterdir()) == []
