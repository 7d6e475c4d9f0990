/* What is known of the process that this code runs in, whether as the agent or as the library. */
#ifndef SB_CAPTURE_HOST_H
#define SB_CAPTURE_HOST_H

#include "capture/cpu.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Whether process_vm_readv() and process_vm_writev() may be used. A filter could kill for them. */
enum sb_kernel_copy {
    SB_KERNEL_COPY_IF_UNFILTERED,
    SB_KERNEL_COPY_ALLOWED, /* it passes the filters so far, and the wrappers see new ones */
    SB_KERNEL_COPY_FORBIDDEN,
};

struct sb_host {
    _Alignas(64) int signal; /* of timers; see signal_action.h */
    int pid;                 /* a child of vfork() or of a raw clone() has another */
    uintptr_t main_stack_top;
    _Atomic uint8_t kernel_copy;
    /* The wrappers stand between the program and libc, and no other copy of them does the work. */
    bool is_wrapped;
    bool sees_loader;                  /* they also keep the module table up to date */
    atomic_bool forbids_perf;          /* a filter has come that does */
    atomic_bool has_asked_for_tracing; /* with PTRACE_TRACEME */
    atomic_bool times_user_only;       /* see sb_captures_time_user_only() */
    /* New threads get our signal stacks, and SA_ONSTACK handlers are kept off them. */
    atomic_bool has_signal_stacks;
    atomic_bool has_threads; /* or may have: memory can change while a handler runs */
    /* That of the library's threads, which libc counts too, but which change no stack. */
    void *(*_Atomic own_thread_routine)(void *);
    /* A filter or a dispatcher might kill the process for our system calls, so we make none. */
    atomic_bool is_retired;
};

extern struct sb_host sb_host;

/* False where our state is another process's, or may not be touched. Async-signal-safe. */
static inline bool sb_host_is_own_process(void)
{
    return !sb_host.is_retired && SB_SYSCALL(SYS_getpid) == sb_host.pid;
}

/* Our start can come before libc has set `environ`. */
char **sb_host_environment(void);

/* Call before anything else, and again in a forked child. */
void sb_host_identify(void);

#endif
