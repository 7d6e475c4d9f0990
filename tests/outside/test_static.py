"""Programs that the agent cannot enter, under plain `record -- COMMAND`."""

import functools
import os
import re
import shutil
import subprocess

import pytest
from pytest import approx

from outside_support import HERE, MENDS_CALLS, need, needs_mending, reported, target, without_perf
from support import Recording, Setting, compile_text, open_directory, read_folded, record, run
from support import stackbeat

WAYS = pytest.mark.parametrize("way", ["perf", "ptrace"])


@functools.cache
def go_program():
    if not shutil.which("go"):
        pytest.skip("go is not installed")
    directory = open_directory()
    environment = os.environ | {"CGO_ENABLED": "0", "GOCACHE": str(directory / "cache")}
    subprocess.run(["go", "build", "-o", directory, HERE / "spin.go"], env=environment, check=True)
    return directory / "spin"


def record_by(way, command, *options):
    """Leaves the choice to the recorder, on a machine where `way` is the one that works."""
    need(way, Setting.USER)
    path = open_directory() / "profile.folded"
    prefix = [without_perf()] if way == "ptrace" else []
    if way == "ptrace" and not MENDS_CALLS:
        options += ("--via", "ptrace")
    words = [*prefix, stackbeat(), "record", "-o", path, *options, "--", *command]
    outcome = run(words, setting=Setting.USER)
    clock = "perf ring( and ptrace)? clock" if way == "perf" else "ptrace clock"
    assert re.search(clock, outcome.stderr)
    return Recording(**vars(outcome), folded=read_folded(path), pprof_path=path)


@WAYS
def test_a_static_program(way):
    profile = record_by(way, [target("-static"), "split"])
    assert profile.folded.under("_start", "main", "heavy") == approx(240, abs=40), profile.folded
    assert profile.folded.under("later_thread") == approx(160, abs=40), profile.folded
    assert profile.folded.total == approx(reported(profile.stdout)["cpu"], rel=0.03)


@needs_mending
def test_a_user_gets_the_stacks_of_page_faults():
    need("perf", Setting.USER)
    need("ptrace", Setting.USER)
    source = """
        #include "burn.h"
        #include <stdio.h>
        #include <sys/mman.h>
        FRAME static void touch(void) {
            volatile char *pages = mmap(0, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
            for (int i = 0; i < 1 << 20; i += 4096) pages[i] = 1;
            munmap((void *)pages, 1 << 20); }
        int main(void) { printf("touch %f\\n", repeat_for(400, touch)); burn_ms(200); }
    """
    profile = record([compile_text(source, "-static")], setting=Setting.USER)
    assert profile.folded.under("touch") == approx(reported(profile.stdout)["touch"], rel=0.2)


@WAYS
def test_static_and_dynamic_programs_in_turn_are_each_counted_once(way):
    static, dynamic = target("-static-pie"), target()
    chain = [dynamic, "fork_then_exec", static, "fork_then_exec", dynamic, "exec_at_once", static]
    folded = record_by(way, [*chain, "split"]).folded
    assert folded.under("fork_then_exec", "heavy") == approx(480, abs=70), folded
    assert folded.under("split", "heavy") == approx(240, abs=50), folded
    assert folded.total == approx(2 * 320 + 480, rel=0.05), folded


@WAYS
@pytest.mark.parametrize("forks", [0, 1])
def test_nothing_is_lost_where_a_static_program_and_the_agent_change_places(way, forks):
    source = """#include "burn.h"
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        FRAME static double stage(double ms) { return burn_ms(ms); }
        int main(int count, char **words) {
            if (FORKS && fork() > 0) return wait(NULL) < 0;
            dprintf(1, "%f\\n", atoi(words[1]) ? stage(atoi(words[1])) : 0);
            return count > 2 && execv(words[2], words + 2); }
    """
    static = compile_text(source, "-static", f"-DFORKS={forks}")
    dynamic = compile_text(source, "-DFORKS=0")
    profile = record_by(way, [static, "50", *[dynamic, "0", static, "50"] * 20])
    folded, spent_ms = profile.folded, sum(map(float, profile.stdout.split()))
    assert folded.under("_start", "main", "stage") == approx(spent_ms, rel=0.15), folded
    assert folded.under("launch_program") == 0, folded


@WAYS
def test_a_go_program_and_its_dynamic_child(way):
    profile = record_by(way, [go_program(), target(), "split"])
    folded = profile.folded
    assert "equal true" in profile.stdout
    assert folded.under("main.worker", "main.crunch") > 0.7 * (folded.total - 480), folded
    assert folded.under("split", "heavy") == approx(240, abs=50), folded
    assert folded.share("[truncated]") < 0.02, folded


def test_ptrace_keeps_up_with_large_copies_at_a_high_rate():
    """Nothing shows where a goroutine's stack ends, so each copy is the whole window."""
    messages = record_by("ptrace", [go_program()], "-F", "4000").stderr
    lost, samples = (int(re.search(rf"(\d+) {word}", messages)[1]) for word in ("lost", "samples"))
    assert lost < 0.2 * samples, messages


def test_a_spawned_static_child():
    script = "import os, sys; os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)"
    command = ["/usr/bin/python3", "-c", script, target("-static"), "split"]
    folded = record_by("perf", command).folded
    assert folded.under("heavy") == approx(240, abs=70), folded


@WAYS
def test_the_exit_status_passes_through(way):
    need(way)
    record([target("-static"), "no_such_scenario"], "--via", way, status=2)


def test_with_both_ways_refused_the_time_is_unsampled_and_the_reason_given():
    profile = record([target("-static"), "split"], setting=Setting.CONTAINER)
    assert profile.folded.under("[unsampled]") == approx(480, rel=0.05)
    assert "statically linked" in profile.stderr
    assert "seccomp filter forbids perf_event_open" in profile.stderr


IDLE_POOL = """
#include "burn.h"
#include <pthread.h>
#include <unistd.h>
FRAME static void *idle(void *unused) { pause(); return unused; }
FRAME static void *busy(void *unused) { burn_ms(10); return unused; }
int main(void) {
    pthread_t thread;
    for (int i = 0; i < 100; i++)
        pthread_create(&thread, NULL, idle, NULL);
    for (int i = 0; i < 20; i++)
        pthread_create(&thread, NULL, busy, NULL), pthread_join(thread, NULL);
}
"""


def test_threads_that_live_on_do_not_count_as_brief():
    need("perf", Setting.USER)
    profile = record([compile_text(IDLE_POOL, "-static", "-pthread")], "--via", "perf", setting=Setting.USER).folded
    assert profile.under("[brief threads]") == 0 and profile.under("busy") > 120, profile
