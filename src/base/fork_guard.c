#include "base/fork_guard.h"

#include <stdatomic.h>
#include <unistd.h>

enum { WAIT_STEP_US = 50, WAIT_STEPS = 2000 };

static atomic_int guarded, forking;

void sb_fork_guard_enter(void)
{
    guarded++;
    for (int step = 0; forking > 0 && step < WAIT_STEPS; step++) {
        guarded--;
        usleep(WAIT_STEP_US);
        guarded++;
    }
}

void sb_fork_guard_leave(void)
{
    guarded--;
}

void sb_fork_guard_before_fork(void)
{
    forking++;
    for (int step = 0; guarded > 0 && step < WAIT_STEPS; step++)
        usleep(WAIT_STEP_US);
}

void sb_fork_guard_after_fork_in_parent(void)
{
    forking--;
}

void sb_fork_guard_after_fork_in_child(void)
{
    guarded = forking = 0;
}
