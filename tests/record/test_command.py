"""`stackbeat record` as its user sees it: outputs, streams, exit status and the summary."""

import gzip
import os
import pty
import re
import signal
import sys

import pytest

from support import Process, pprof, read_folded, read_pprof, record, run, stackbeat


@pytest.fixture(scope="module")
def recording(two_functions):
    return record([two_functions])


def test_help_opens_with_examples():
    lines = run([stackbeat(), "record", "--help"]).stdout.splitlines()
    assert lines[0].startswith("Example") and "stackbeat record" in lines[1]


def test_defaults(work, two_functions):
    run([stackbeat(), "record", "--", two_functions, 40], cwd=work)
    assert sorted(os.listdir(work)) == ["stackbeat.html", "stackbeat.pb.gz"]
    assert "Period: 1000000\n" in pprof("-raw", work / "stackbeat.pb.gz")


def test_extension_picks_the_format(work, two_functions):
    outputs = ["-o", "a.pb.gz", "-o", "b.pprof", "-o", "é c.folded"]
    run([stackbeat(), "record", *outputs, "--", two_functions, 80], cwd=work)
    assert sorted(os.listdir(work)) == ["a.pb.gz", "b.pprof", "é c.folded"]
    weight = read_folded(work / "é c.folded").under("major_work")
    assert weight > 0
    for name in "a.pb.gz", "b.pprof":
        assert gzip.decompress((work / name).read_bytes())
        assert read_pprof(work / name).under("major_work") == pytest.approx(weight, abs=4)


def test_folded_has_each_stack_once_root_first(recording):
    lines = recording.pprof_path.with_name("profile.folded").read_text().splitlines()
    assert all(re.fullmatch(r"\S.* [1-9]\d*", line) for line in lines)
    assert len(lines) == len(recording.folded.stacks)
    hottest, _ = recording.folded.stacks.most_common(1)[0]
    assert hottest[0] == "_start" and hottest[-2:] == ("main", "major_work")


def test_pprof_has_mappings_with_build_ids(recording, two_functions):
    build_id = re.search(r"Build ID: (\w+)", run(["readelf", "-n", two_functions]).stdout)[1]
    mappings = pprof("-raw", recording.pprof_path).split("\nMappings\n")[1]
    assert f"{two_functions} {build_id}" in mappings.splitlines()[0]
    assert re.search(r"libc\.so\.6 [0-9a-f]{40}", mappings)


def test_pprof_labels_thread_process_and_time(recording):
    tags = pprof("-tags", recording.pprof_path)
    for label in "thread", "process|pid", "time":
        assert re.search(rf"^ *\S*({label})\S*: Total", tags, re.MULTILINE), tags[:2000]
    helper = pprof("-top", "-tagfocus=helper", recording.pprof_path)
    assert "minor_work" in helper and "major_work" not in helper


def test_streams_and_arguments_pass_through():
    script = 'cat; printf "[%s]" "$@"; echo complaint >&2'
    result = record(["sh", "-c", script, "sh", "-o", "", "a b", "--"], "-q", stdin="input\n")
    assert (result.stdout, result.stderr) == ("input\n[-o][][a b][--]", "complaint\n")


def program_signals(status_lines):
    """The sets in lines of /proc/PID/status, without the two signals that libc reserves."""
    return [int(line.split()[1], 16) & ~(3 << 31) for line in status_lines.splitlines()]


def test_signal_state_passes_through(work):
    show = ["grep", "^Sig[BI]", "/proc/self/status"]
    ignoring = ["sh", "-c", 'trap "" HUP USR1; exec "$@"', "sh"]
    profiled = run([*ignoring, stackbeat(), "record", "--", *show], cwd=work)
    assert program_signals(profiled.stdout) == program_signals(run([*ignoring, *show]).stdout)


@pytest.mark.parametrize(
    "script, status",
    [("exit 0", 0), ("exit 3", 3), ("exit 255", 255), ("kill -TERM $$", 143), ("kill -9 $$", 137)],
)
def test_exit_status_passes_through(script, status):
    pprof("-raw", record(["sh", "-c", script], status=status).pprof_path)


BUSY_UNTIL_SIGNAL = """
import signal, sys, time
signal.signal(signal.SIGINT, lambda *_: sys.exit(42))
while time.process_time() < 0.15: pass
print("ready", flush=True)
time.sleep(60)
"""


@pytest.mark.parametrize(
    "send, number, status",
    [
        (os.killpg, signal.SIGINT, 42),
        (os.kill, signal.SIGTERM, 143),
        (os.killpg, signal.SIGHUP, 129),
    ],
    ids=["ctrl_c", "terminate_recorder", "hang_up"],
)
def test_signal_reaches_the_program_and_the_profile_is_written(work, send, number, status):
    command = [
        stackbeat(),
        "record",
        "-o",
        "p.folded",
        "--",
        sys.executable,
        "-c",
        BUSY_UNTIL_SIGNAL,
    ]
    with Process(command, cwd=work) as process:
        process.wait_for_output("ready")
        send(process.pid, number)
        assert process.wait().status == status
    assert read_folded(work / "p.folded").under("<module> (<string>)") > 120


def test_output_lands_where_asked_after_the_program_moves(work):
    run([stackbeat(), "record", "-o", "p.folded", "--", "sh", "-c", "cd /; exec true"], cwd=work)
    assert os.listdir(work) == ["p.folded"]


def test_summary(recording):
    summary = recording.stderr
    assert len(summary.splitlines()) <= 30
    assert summary.index("major_work") < summary.index("minor_work")
    self_share, total_share = re.findall(r"([\d.]+)%", re.search(r".*major_work", summary)[0])
    assert float(total_share) == pytest.approx(75, abs=5) and float(self_share) <= float(
        total_share
    )
    for fact in r"\d+ samples", r"100(\.0+)?% .*complete", r"\b0 lost", r"perf|timer", r"\d+ Hz":
        assert re.search(fact, summary), summary
    assert "profile.folded" in summary and "profile.pb.gz" in summary


def on_terminal(command, work):
    """What the command writes to stderr when that is a terminal."""
    controller, terminal = pty.openpty()
    run(["sh", "-c", 'exec "$@" 2>"$0"', os.ttyname(terminal), *command], cwd=work)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(controller, 65536)
    os.close(terminal)
    os.close(controller)
    return shown.decode().removesuffix("end").replace("\r\n", "\n")


def test_status_line_is_for_terminals_only(work):
    slow = ["--", "sleep", 1.3]
    assert "\r" in on_terminal([stackbeat(), "record", *slow], work)
    assert not re.search("[\r\x1b]", run([stackbeat(), "record", *slow], cwd=work).stderr)
    assert on_terminal([stackbeat(), "record", "-q", *slow], work) == ""
