"""What stands around the command sees no difference either, and a stranger stays out of the ring."""

import signal
import subprocess

import pytest

from harm.trials import PROGRAMS, TIMEOUT_S, build
from support import Setting, compile_program, record, stackbeat


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGSEGV, signal.SIGKILL], ids=str)
def test_record_dies_as_the_command_did(work, number):
    script = f"ulimit -c 0; exec env --default-signal sh -c 'kill -{number:d} $$'"
    command = [stackbeat(), "record", "-q", "-o", "profile.pb.gz", "--", "sh", "-c", script]
    with_cores = ["sh", "-c", 'ulimit -c "$(ulimit -Hc)"; exec "$@"', "sh"]
    assert subprocess.run(with_cores + command, cwd=work, timeout=TIMEOUT_S).returncode == -number
    assert [path.name for path in work.iterdir()] == ["profile.pb.gz"]


@pytest.mark.parametrize(
    "version, is_sampled", [("${STACKBEAT_RING%/*}/", True), ("999/", False), ("", False)]
)
def test_agent_joins_only_a_ring_of_its_own_version(version, is_sampled):
    script = f'STACKBEAT_RING={version}${{STACKBEAT_RING#*/}} exec "$0" in_main'
    recording = record(["sh", "-c", script, build("hungry_handlers.c")], setting=Setting.DENIED)
    assert recording.stdout == "done\n"
    assert (recording.folded.under("hot") > 0) == is_sampled


@pytest.mark.parametrize("through_shell", [False, True])
def test_filter_of_a_static_sandbox_kills_no_dynamic_child(through_shell):
    sandbox = compile_program(PROGRAMS / "forbidden_calls.c", "-static")
    command = ["sh", "-c", 'exec "$@"', "sh"] * through_shell + [sandbox, "launch_under_filter"]
    recording = record(command, env={"INMATE": build("forbidden_calls.c")})
    assert recording.stdout == "done\n"
    assert recording.folded.under("hot") > 0


def test_no_sleep_fails_under_a_tracer():
    """With its filter, strace stops a call twice before it begins, and so widens the risk."""
    strace = "strace", "-f", "--seccomp-bpf", "-e", "trace=clock_nanosleep", "-o", "/dev/null"
    recording = record([*strace, build("interrupted_waits.c"), "brief_sleeps"])
    assert recording.folded.under("hot") > 0
    assert "strace:" not in recording.stderr
    assert recording.folded.under("[system time]") > 0
