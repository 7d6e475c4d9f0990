"""Time in the kernel, and in the run queue."""

import json
import math
import re
from pathlib import Path

import pytest

from locks import HERE, MS, SCENE_FLAGS, Locks
from support import LIBRARY_FLAGS, Setting, compile_program, open_directory, pprof, run, stackbeat
from support.processes import perf_is_permitted

PARANOIA = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def modes(*words, flags=()):
    return [compile_program(HERE / "modes.c", *SCENE_FLAGS, *flags), *words]


def profile_of(words, *options, flags=(), **how):
    """Returns the outcome and the profile, which is the library's if there are no options."""
    folder = open_directory()
    path = folder / "modes.pb.gz"
    if options:
        outcome = run([stackbeat(), "record", "-o", path, *options, "--", *modes(*words, flags=flags)], **how)
    else:
        outcome = run(modes(*words, flags=("-DEMBEDS", *LIBRARY_FLAGS)), cwd=folder, **how)
        (path,) = (folder / "spool").glob("*.pb.gz")
    profile = Locks(path)
    profile.path = path
    return outcome, profile


def check_modes(outcome, profile):
    def share(function, **labels):
        return profile.total("cpu", function, **labels) / profile.total("cpu", function)

    user_ms, system_ms = map(int, outcome.stdout.split())
    # The kernel's own figure is sampled too, at ticks of up to 10 ms.
    samples = min(profile.total("samples", "main"), (user_ms + system_ms) / 10)
    assert share("main", cpu_mode="kernel") == pytest.approx(system_ms / (user_ms + system_ms), abs=2 / math.sqrt(samples))
    assert share("main", cpu_mode="kernel") + share("main", cpu_mode="user") == pytest.approx(1)
    assert profile.total("cpu", "computes", cpu_mode="kernel") < 0.04 * profile.total("cpu")
    assert profile.total("cpu", "touches", kernel_entry="syscall") == 0
    assert profile.total("cpu", "reads", kernel_entry="page_fault") < 0.02 * profile.total("cpu")
    assert share("touches", kernel_entry="page_fault") > 0.3
    assert share("reads", kernel_entry="syscall") > 0.8


@pytest.mark.parametrize(
    "options, flags, setting",
    [
        (["-F", 1000], [], Setting.CONTAINER),
        (["-F", 120], [], Setting.CONTAINER),
        (["--via", "ptrace"], ["-static"], Setting.PLAIN),
        ([], [], Setting.USER),
    ],
    ids=["timer", "slow timer", "ptrace", "library"],
)
def test_the_kernels_share(options, flags, setting):
    check_modes(*profile_of(["kernel", 2000 if 120 in options else 1000], *options, flags=flags, setting=setting))


def test_tables_give_the_share():
    outcome, profile = profile_of(["kernel", 1000], "-F", 1000, setting=Setting.USER)
    check_modes(outcome, profile)
    assert re.search(r"  touches  \(\S+\)  \[\d+% kernel: page faults\]\n", outcome.stderr)
    assert re.search(r"read  \(libc\S+\)  \[\d+% kernel: system calls\]\n", outcome.stderr)
    rows = json.loads(run([stackbeat(), "report", "--json", profile.path]).stdout)["functions"]
    (row,) = (row for row in rows if row["name"] == "touches")
    assert row["kernel"] == profile.total("cpu", "touches", cpu_mode="kernel") >= row["page_faults"] > 0


def may_see_the_kernel(setting):
    status = run(["cat", "/proc/self/status"], setting=setting).stdout
    capabilities = int(re.search(r"CapEff:\s*(\w+)", status)[1], 16)
    has_addresses = int(run(["head", "-c", 16, "/proc/kallsyms"], setting=setting).stdout, 16) or any(
        not line.startswith("0000") for line in run(["tail", "/proc/kallsyms"], setting=setting).stdout.splitlines()
    )
    return perf_is_permitted(setting) and has_addresses and (PARANOIA < 2 or capabilities >> 21 & 1 or capabilities >> 38 & 1)


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.USER, Setting.DENIED])
def test_the_kernels_functions(setting):
    if not may_see_the_kernel(setting):
        refusal = run([stackbeat(), "record", "--kernel", "--", "echo", "ran"], setting=setting, status=None, cwd=open_directory())
        assert refusal.status != 0 and refusal.stdout == ""
        assert re.search("perf_event_paranoid|kptr_restrict|seccomp", refusal.stderr)
        return
    outcome, profile = profile_of(["kernel", 1000], "--kernel", setting=setting)
    check_modes(outcome, profile)
    for caller, callee in ("touches", "handle_mm_fault"), ("reads", "vfs_read"):
        stacks = [sample.stack for sample in profile.samples if callee in sample.stack and caller in sample.stack]
        assert stacks and all(stack.index(callee) < stack.index(caller) < stack.index("main") for stack in stacks)
    assert not re.search("0xffff[0-9a-f]{12}", pprof("-raw", profile.path))


@pytest.mark.parametrize("options", [["--mode", "wall"], []], ids=["record", "library"])
def test_the_run_queue(options):
    outcome, profile = profile_of(["crowd", 400], *options, setting=Setting.CONTAINER)
    ran_ms, queued_ms = map(int, outcome.stdout.split())
    main = next(sample.labels["pid"] for sample in profile.samples if "pid" in sample.labels)
    running, runnable = (
        profile.total("wall", state=state) - profile.total("wall", state=state, tid=main)
        for state in ("running", "runnable")
    )
    assert runnable / (running + runnable) == pytest.approx(queued_ms / (ran_ms + queued_ms), abs=0.05)
    assert profile.total("wall", "compete", state="runnable") > 0.8 * queued_ms * MS
    summary = run([stackbeat(), "report", "--summary", "--by", "tid", profile.path]).stdout
    assert re.search(r"Threads waited .* for a CPU, \d+% of the time", summary)
    assert "Running   Runnable    Blocked" in summary


LIMITS = {
    "v2": "echo 50000 100000 > cpu.max; stat() { printf 'a 1\\nthrottled_usec %s\\n' $1 > cpu.stat; }",
    "v1": """mkdir cpu; cd cpu; echo 50000 > cpu.cfs_quota_us; echo 100000 > cpu.cfs_period_us
             stat() { printf 'a 1\\nthrottled_time %s000\\n' $1 > cpu.stat; }""",
}


@pytest.mark.parametrize("grows", [True, False])
def test_throttling_is_named(grows, work):
    """The cgroup's files are imitated, in a mount namespace of the test's own."""
    version = "v1" if re.search(r":(\w+,)*cpu[,:]", Path("/proc/self/cgroup").read_text()) else "v2"
    if run(["unshare", "-rm", "true"], status=None).status != 0:
        pytest.skip("needs user namespaces")
    script = f"""mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; {LIMITS[version]}
        stat 7000000; (until [ -e {work}/half ]; do sleep 0.05; done; stat {9000000 if grows else 7000000}; touch {work}/done) &
        "$@" sh -c '$0 crowd 200; touch {work}/half; until [ -e {work}/done ]; do sleep 0.05; done' {modes()[0]}"""
    record = [stackbeat(), "record", "--mode", "wall", "-o", work / "p.pb.gz", "--"]
    summary = run(["unshare", "-rm", "sh", "-ec", script, "sh", *record]).stderr
    assert "for a CPU" in summary
    assert ("throttled: the cgroup / reached its limit of 0.5 CPUs" in summary) == grows
