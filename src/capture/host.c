#include "capture/host.h"

#include "capture/signal_action.h"
#include "capture/signal_stack.h"

#include <sys/auxv.h>
#include <unistd.h>

struct sb_host sb_host = { .signal = SB_LIBRARY_SIGNAL, .has_threads = true };

/* glibc only: the address of argc, above which there are no frames. */
extern void *__libc_stack_end __attribute__((weak)); // NOLINT(*-reserved-identifier)

char **sb_host_environment(void)
{
    uintptr_t *argc = &__libc_stack_end ? __libc_stack_end : NULL;

    /* The stack begins with argc, then the arguments, then the environment. */
    return environ || !argc ? environ : (char **)(argc + 1 + *argc + 1);
}

void sb_host_identify(void)
{
    struct sb_signal_stack *stack = sb_host.pid ? sb_signal_stack_current() : NULL;

    sb_host.pid = (int)SB_SYSCALL(SYS_getpid);
    sb_host.main_stack_top =
        &__libc_stack_end ? (uintptr_t)__libc_stack_end + 2 * sizeof(void *) : getauxval(AT_RANDOM);
    if (stack)
        stack->tid = (uint32_t)sb_host.pid;
}
