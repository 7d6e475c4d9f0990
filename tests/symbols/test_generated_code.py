"""Generated code is walked through, and named as it was when it ran."""

import shutil

import pytest

from support import Setting, compile_program, record, run
from symbols.builds import PROGRAMS

FIB_JS = """
    function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    function outer() { while (process.cpuUsage().user < 300e3) fib(25); }
    outer();
    console.log(`/tmp/perf-${process.pid}.map`);
"""


def record_and_tidy(command, work, **how):
    """The command prints the paths of its perf maps."""
    recording = record(command, cwd=work, **how)
    for path in recording.stdout.split():
        (work / path).unlink(missing_ok=True)
    return recording


def generate(work, *arguments, prefix=(), **how):
    program = compile_program(PROGRAMS / "generator.c")
    return record_and_tidy([*prefix, program, *arguments], work, **how)


def check_both_names(profile):
    assert abs(profile.under("main", "run", "enter", "first") - 200) < 30, profile
    assert abs(profile.under("main", "run", "enter", "second code") - 100) < 30, profile
    assert profile.under("enter", "first", "callback") > 10 and profile.leaf("first") > 10


@pytest.mark.parametrize("how", ["map", "dump", "late-dump"])
def test_reused_address_has_each_name_in_its_time(work, how):
    recording = generate(work, how, setting=Setting.CONTAINER)
    check_both_names(recording.folded)
    assert "stackbeat:" not in recording.stderr and "No names" not in recording.stderr


@pytest.mark.parametrize("how, ending", [("map", "7f00 1"), ("map", "junk\n"), ("dump", "cut")])
def test_damaged_end_gives_one_warning(work, how, ending):
    recording = generate(work, how, ending)
    assert recording.folded.under("main", "first") > 150
    assert recording.stderr.count("stackbeat:") == 1
    assert recording.stdout.strip() in recording.stderr


def test_unlisted_code_keeps_its_callers_and_gets_advice(work):
    recording = generate(work, "none")
    assert recording.folded.under("main", "run", "enter", "[unknown]") > 250
    assert "in generated code" in recording.stderr and "perf map" in recording.stderr


def test_map_left_by_an_earlier_process_is_ignored(work):
    # Its lines cover wherever mmap() may put the code.
    lines = (f"{start << 32:x} {1 << 32:x} stale\n" for start in range(0x7000, 0x10000))
    (work / "stale.map").write_text("".join(lines))
    for age, expected in ("now", "stale"), ("1 hour ago", "[unknown]"):
        script = f'f=/tmp/perf-$$.map; cp stale.map $f; touch -d "{age}" $f; exec "$@"'
        recording = generate(work, "none", prefix=["sh", "-c", script, "sh"])
        assert recording.folded.under("enter", expected) > 250


def test_container_with_its_own_pids_and_tmp(work):
    isolated = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
    if run([*isolated, "true"], status=None).status != 0:
        pytest.skip("namespaces are not permitted")
    # The tests' programs, which may be under /tmp, must stay in sight.
    scratch, new_tmp = work.parent, work / "root/tmp"
    (work / f"root{scratch}").mkdir(parents=True)
    new_tmp.mkdir(exist_ok=True)
    script = f"""mount --bind {scratch} {work}/root{scratch} && mount --rbind {new_tmp} /tmp &&
                 exec "$@" >/dev/null"""
    check_both_names(generate(work, "map", prefix=[*isolated, "sh", "-c", script, "sh"]).folded)
    assert (new_tmp / "perf-1.map").exists()


def names_under(profile, root, part):
    return sum(
        weight
        for stack, weight in profile.stacks.items()
        if root in stack and any(part in name for name in stack[stack.index(root) :])
    )


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(work, flag):
    command = ["node", flag, "--interpreted-frames-native-stack", "-e", FIB_JS]
    profile = record_and_tidy(command, work).folded
    assert names_under(profile, "node::Start", "fib [eval]") > 100, profile
    assert names_under(profile, "node::Start", "outer [eval]") > 100, profile
    assert profile.share("[truncated]") < 0.03


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_node_without_its_flag(work):
    assert "--perf-basic-prof" in record(["node", "-e", FIB_JS], cwd=work).stderr
