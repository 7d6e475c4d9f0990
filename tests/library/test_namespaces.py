"""The library's threads do not keep a program out of a new namespace."""

import pytest

from support import LIBRARY_FLAGS, Setting, compile_text, read_folded, run, stackbeat

PROGRAM = """
#include "burn.h"
#include <errno.h>
#include <sched.h>
#include <stackbeat/always_on.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
FRAME static void before(void) { burn_ms(150); }
FRAME static void after(void) { burn_ms(150); }
static void say(long result) { dprintf(1, "%d\\n", result ? errno : 0); }
int main(int argc, char **argv)
{
    int kinds = CLONE_NEWUSER | (strcmp(argv[1], "pid") ? 0 : CLONE_NEWPID), status;
    int is_easy = argc > 2 && strstr(argv[2], ".pb.gz"), is_always_on = argc > 2 && !is_easy;

    if ((is_easy && stackbeat_start(argv[2])) || (is_always_on && stackbeat_always_on_start(argv[2], 0)))
        return 1;
    if (fork() == 0) {
        say(syscall(SYS_unshare, kinds));
        return 0;
    }
    wait(&status);
    before();
    say(unshare(-1));
    say(unshare(kinds));
    after();
    return status || (is_easy && stackbeat_stop()) || (is_always_on && stackbeat_always_on_stop());
}
"""


@pytest.mark.parametrize("output", ["profile.pb.gz", "spool"])
@pytest.mark.parametrize("kind", ["user", "pid"])
def test_unshare_works_as_without_a_profile(work, kind, output):
    command = [compile_text(PROGRAM, *LIBRARY_FLAGS), kind]
    alone = run(command, setting=Setting.USER).stdout
    assert run([*command, work / output], setting=Setting.USER).stdout == alone

    stacks = read_folded(run([stackbeat(), "report", work / output, "-o", "folded:-"]).stdout)
    has_ended = kind == "pid" and alone.endswith("\n0\n")
    assert stacks.under("before") == pytest.approx(15, abs=4)
    assert stacks.under("after") == pytest.approx(0 if has_ended else 15, abs=4)
