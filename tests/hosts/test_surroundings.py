"""What goes on around the host: debuggers, daemons, a recorder in trouble, other users."""

import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from claims import Claims, check_times
from host import FULL, build
from support import Process, Setting, built, compile_text, read_folded, record, run, stackbeat

SETTINGS = [Setting.PLAIN, Setting.USER, Setting.DENIED]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")

# Prints its pid, waits for the file "go", works, and leaves the file "finished".
WAITER = """
#include "burn.h"
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
FRAME static void hot(double ms) { char deep[200000]; __asm__("" : : "r"(deep)); burn_ms(ms); }
int main(void) {
    hot(50);
    printf("%d ready\\n", getpid());
    fflush(stdout);
    for (int i = 0; i < 6000 && access("go", F_OK) != 0; i++)
        usleep(10000);
    hot(400);
    return creat("finished", 0600) < 0;
}
"""

DAEMON = """
#include "burn.h"
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>
FRAME static void serve(void) { burn_ms(200); }
int main(void) {
    if (fork())
        return wait(NULL) < 0;
    if (setsid() < 0 || fork())
        return 0;
    closefrom(0);
    usleep(500000);
    serve();
    return creat("finished", 0600) < 0;
}
"""


def await_file(path):
    deadline = time.monotonic() + 30
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} never appeared"
        time.sleep(0.02)


def check_plain_host(stdout, profile):
    check_times(Claims(stdout), profile)


def start_waiter(work, setting=Setting.PLAIN):
    command = [stackbeat(), "record", "-o", "profile.folded", "--", compile_text(WAITER)]
    return Process(command, cwd=work, setting=setting)


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_program_outlives_a_killed_recorder(work, setting):
    with start_waiter(work, setting) as recorder:
        recorder.wait_for_output("ready")
        os.kill(recorder.pid, signal.SIGKILL)
        (work / "go").touch()
        await_file(work / "finished")


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_program_outruns_a_stalled_recorder(work, setting):
    with start_waiter(work, setting) as recorder:
        recorder.wait_for_output("ready")
        os.kill(recorder.pid, signal.SIGSTOP)
        (work / "go").touch()
        await_file(work / "finished")
        os.kill(recorder.pid, signal.SIGCONT)
        assert recorder.wait().status == 0
    assert read_folded(work / "profile.folded").total == pytest.approx(450, rel=0.08)


def test_time_spent_stopped_is_not_counted(work):
    with start_waiter(work) as recorder:
        pid = int(recorder.wait_for_output("ready").split()[0])
        (work / "go").touch()
        time.sleep(0.1)
        os.kill(pid, signal.SIGSTOP)
        time.sleep(0.3)
        os.kill(pid, signal.SIGCONT)
        assert recorder.wait().status == 0
    assert read_folded(work / "profile.folded").under("hot") == pytest.approx(450, rel=0.08)


def test_daemon_left_behind_is_mentioned_and_unharmed(work):
    recording = record([compile_text(DAEMON)], cwd=work)
    await_file(work / "finished")
    assert "--wait" in recording.stderr


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_daemon_can_be_waited_for(work, setting):
    recording = record([compile_text(DAEMON)], "--wait", cwd=work, setting=setting)
    assert (work / "finished").exists()
    assert recording.folded.under("main", "serve") == pytest.approx(200, rel=0.1)


@pytest.mark.parametrize("seed", range(200 if FULL else 12))
def test_scribbling_on_the_ring_stops_neither_side(seed):
    recording = record([build("scribbler.c"), seed], setting=SETTINGS[seed % 3], timeout=30)
    assert recording.pprof_path.stat().st_size > 0


@needs_root
def test_ring_is_closed_to_other_users(work):
    intruder = compile_text(
        """
        #include <errno.h>
        #include <stdlib.h>
        #include <sys/shm.h>
        int main(int argc, char **argv) {
            return shmat(atoi(argv[1]), 0, SHM_RDONLY) != (void *)-1 || errno != EACCES;
        }
        """
    )
    with start_waiter(work) as recorder:
        pid = int(recorder.wait_for_output("ready").split()[0])
        maps = Path(f"/proc/{pid}/maps").read_text()
        # For System V memory, the inode column holds the segment's id.
        shared = re.findall(r" r.-s \S+ \S+ (\d+) +(.*)", maps)
        assert shared and all(name.startswith("/SYSV") for _, name in shared), maps
        for segment, _ in shared:
            run([intruder, segment], setting=Setting.USER)


# Root works on in `privileged`. Each child gives up root, works, and looks for root's secret.
SERVER = """
#include "burn.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
static int sees_secret(void) {
    char line[512], *start, *end;
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        if (strstr(line, "/SYSV") && sscanf(line, "%%p-%%p", &start, &end) == 2 &&
            memmem(start, 4 << 20, "root's secret", 13))
            return 1;
    return 0;
}
FRAME static void privileged(void) {
    char secret[] = "root's secret";
    __asm__("" : : "r"(secret) : "memory");
    burn_ms(200);
}
FRAME static void confined(void) { burn_ms(100); }
int main(void) {
    int status, failed = 0;
    for (int i = 0; i < 2; i++)
        if (fork() == 0) {
            if (%s) _exit(2);
            confined();
            _exit(sees_secret());
        }
    privileged();
    while (wait(&status) > 0) failed |= status;
    return failed != 0;
}
"""


@needs_root
@pytest.mark.parametrize(
    "change, is_sampled",
    [
        ("setuid(65534)", True),
        ("setreuid(65534, 65534)", True),
        ("setresuid(65534, 65534, 65534)", True),
        ("syscall(SYS_setuid, 65534)", True),
        ("seteuid(65534) || setresuid(65534, 65534, 65534)", False),
    ],
)
def test_process_that_gives_up_root_loses_sight_of_roots_stacks(change, is_sampled):
    recording = record([compile_text(SERVER % change)], setting=Setting.DENIED)
    assert recording.folded.under("privileged") > 130
    assert recording.folded.total == pytest.approx(400, rel=0.15)
    assert (recording.folded.under("confined") > 130) == is_sampled


# Forbids shmget on pain of death, and execs itself to give up root.
FILTERED_SERVER = """
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_shmget, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (argc > 1)
        return setuid(65534) != 0;
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, steps }) == 0)
        execl(argv[0], argv[0], "filtered", NULL);
    return 2;
}
"""


@needs_root
def test_giving_up_root_under_a_filter_from_before_the_exec_is_safe():
    assert record([compile_text(FILTERED_SERVER)], status=None).status == 0


def test_program_holds_no_extra_descriptor():
    listing = ["sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; ls /proc/$$/fd"]
    assert record(listing).stdout == run(listing).stdout


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.USER], ids=str)
def test_debugger_inside_record(setting):
    gdb = ["gdb", "-nx", "-batch", "-ex", "run", build("plain.c")]
    recording = record(gdb, setting=setting, env={"SHELL": "/bin/sh"})
    assert "exited normally" in recording.stdout and "received signal" not in recording.stdout
    check_plain_host(recording.stdout, recording.folded)


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.USER], ids=str)
def test_strace_inside_record(setting):
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=openat", "-o", "/dev/null"]
    recording = record([*strace, build("plain.c")], setting=setting)
    check_plain_host(recording.stdout, recording.folded)


def test_record_inside_strace(work):
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=openat", "-o", "/dev/null"]
    command = [stackbeat(), "record", "-o", "profile.folded", "--", build("plain.c")]
    outcome = run([*strace, *command], cwd=work)
    check_plain_host(outcome.stdout, read_folded(work / "profile.folded"))


def test_record_inside_record(work):
    inner = [stackbeat(), "record", "-o", "inner.folded", "--", build("plain.c")]
    check_plain_host(record(inner, cwd=work).stdout, read_folded(work / "inner.folded"))


def test_child_of_a_recorder_inside_record_survives_a_sample_before_its_exec(work):
    """A long search of PATH keeps the child busy for several ticks."""
    (work / "loop").symlink_to(".")
    path = ":".join(["loop/" * 30 + "none"] * 800) + ":" + os.environ["PATH"]
    inner = [stackbeat(), "record", "-o", "inner.folded", "--", "true"]
    for _ in range(3):
        record(["env", f"PATH={path}", *inner], cwd=work)


@pytest.mark.parametrize("folder", ["my tools", "a:b"])
def test_installed_in_a_folder_that_ld_preload_cannot_name(work, folder):
    shutil.copytree(built(), work / folder, symlinks=True)
    command = [work / folder / "stackbeat", "record", "-o", "profile.folded", "--", "env"]
    outcome = run([*command, build("plain.c")], cwd=work)
    check_plain_host(outcome.stdout, read_folded(work / "profile.folded"))


def test_filter_that_kills_on_profiling_calls():
    recording = record([build("plain.c")], setting=Setting.KILLED)
    check_plain_host(recording.stdout, recording.folded)


def test_mask_inherited_from_the_caller(work):
    block_all = (
        "import os, signal, sys;"
        "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals());"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    command = [stackbeat(), "record", "-o", "profile.folded", "--", build("plain.c")]
    outcome = run([sys.executable, "-c", block_all, *command], cwd=work)
    check_plain_host(outcome.stdout, read_folded(work / "profile.folded"))


def test_standard_descriptors_closed(work):
    script = 'exec "$0" record -o profile.folded -- "$1" <&- >&- 2>&-'
    (work / "go").touch()
    run(["sh", "-c", script, stackbeat(), compile_text(WAITER)], cwd=work)
    assert read_folded(work / "profile.folded").under("hot") == pytest.approx(450, rel=0.08)


def in_own_mounts(script, *arguments):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if run([*unshare, "true"], status=None).status != 0:
        pytest.skip("user namespaces are not permitted")
    return [*unshare, "sh", "-ec", script, *arguments]


def test_no_writable_temporary_folder(work):
    script = """
        mount --bind . .; cd "$PWD"
        mount --rbind /tmp /tmp; mount -o remount,bind,ro /tmp
        mount -t tmpfs -o ro none /dev/shm
        exec "$0" record -o profile.folded -- "$1"
    """
    outcome = run(in_own_mounts(script, stackbeat(), build("plain.c")), cwd=work)
    check_plain_host(outcome.stdout, read_folded(work / "profile.folded"))


def test_program_without_proc():
    recording = record(in_own_mounts('mount -t tmpfs none /proc; exec "$0"', build("plain.c")))
    check_plain_host(recording.stdout, recording.folded)


def test_program_in_namespaces_of_its_own():
    script = 'exec unshare --pid --fork --ipc --net --mount-proc "$0"'
    recording = record(in_own_mounts(script, build("plain.c")))
    claimed_ms = sum(map(sum, Claims(recording.stdout).pieces_ms.values()))
    assert recording.folded.under("hot") + recording.folded.under("[unsampled]") > 0.9 * claimed_ms
