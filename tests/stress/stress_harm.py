"""Harm that only another CPU or another kernel can show. It takes `make stress`'s packages."""

import json

import pytest

from harm.trials import PROGRAMS, RECORD, TIMER, WALL, build
from support import compile_program, compile_text, read_folded, record, run, stackbeat


def in_gvisor(folder, command, pending_signals):
    """A limit of this kind cannot be changed from inside, so it takes a container's description."""
    limit = {"type": "RLIMIT_SIGPENDING", "soft": pending_signals, "hard": pending_signals}
    process = {"args": list(map(str, command)), "cwd": str(folder), "rlimits": [limit]}
    process["env"] = ["PATH=/usr/bin:/bin"]
    container = {"ociVersion": "1.0.0", "process": process, "root": {"path": "/"}}
    container["mounts"] = [{"type": "bind", "source": "/tmp", "destination": "/tmp"}]
    (folder / "config.json").write_text(json.dumps(container))
    options = "--rootless", "--network=none", "--ignore-cgroups", f"--root={folder}/state"
    return run(["runsc", *options, "run", "harm"], cwd=folder, timeout=300)


@pytest.mark.parametrize("way", [RECORD, TIMER, WALL], ids=str)
def test_guest_of_another_cpu_hears_nothing_of_the_agent(way):
    guest = compile_program(PROGRAMS / "hungry_handlers.c", compiler="aarch64-linux-gnu-gcc")
    command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", guest, "in_new_thread"]
    recording = record(command, *way.options)
    assert recording.stdout == run(command).stdout
    assert "ld.so" not in recording.stderr and "emulator" in recording.stderr


@pytest.mark.parametrize("pending_signals", [0, 1000])
def test_gvisor_fails_no_sleep_and_kills_no_exec(work, pending_signals):
    """Its timers fire at any moment. By default its limit on pending signals allows none."""
    chains = f"for i in $(seq 10); do {build('libc_signals.c')} sleeps_and_execs || exit; done"
    command = [stackbeat(), "record", "-o", "profile.folded", "--", "sh", "-c", chains]
    outcome = in_gvisor(work, command, pending_signals)
    assert outcome.stdout == "done\n" * 10
    assert "kernel's timers are unsafe" in outcome.stderr


def test_gvisor_has_heap_profiles_without_timers(work):
    leaker = compile_text(
        """
        #include <stdlib.h>
        void *volatile block;
        __attribute__((noinline)) void leak(void) { block = malloc(1 << 20); }
        int main(void) { for (int i = 0; i < 100; i++) leak(); return 0; }
        """
    )
    in_gvisor(work, [stackbeat(), "record", "--heap", "-o", "heap.pb.gz", "--", leaker], 0)
    report = [stackbeat(), "report", "--type", "inuse_space", "-o", "folded:-", work / "heap.pb.gz"]
    assert 95 << 20 < read_folded(run(report).stdout).under("main", "leak") < 105 << 20
