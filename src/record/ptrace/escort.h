/* Protects a process's other threads while one of them is stopped.
 *
 * The kernel drops a signal that a process ignores only if the thread that it is addressed to is
 * not traced: the first thread, or for SIGCHLD the child's parent. While that thread is stopped,
 * the kernel wakes another for the signal, and so cuts its call. So before an addressee is stopped,
 * the threads that make fragile calls are escorted: traced at each call, where it can be mended. */
#ifndef SB_RECORD_PTRACE_ESCORT_H
#define SB_RECORD_PTRACE_ESCORT_H

#include "record/ptrace/waits.h"

struct sb_ptrace_target;
struct sb_target_thread;

/* Zeroed, both know nothing. */
struct sb_escorted_thread {
    uint64_t looked_ns;
    uint64_t slept_after_ns, slept_by_ns; /* bounds of the start of its sleep; 0 if unknown */
    struct sb_waiting_call wait;          /* that sleep, if `wait_is_read` */
    bool wait_is_read;
    bool makes_fragile_calls;
    bool has_old_timeout; /* it was seized in a wait whose timeout must not start over */
    bool is_exposed;      /* it is an addressee, and has been asked to stop */
    unsigned stops_left;  /* until its escort ends */
};

struct sb_escorts {
    uint64_t ignored_signals;
    bool has_had_children;
    bool has_seen_signal; /* an ignored one, pending at a stop */
    bool has_escorted;
    size_t exposed_count;
};

/* Call it at each look at a thread. */
void sb_escort_note_look(struct sb_escorted_thread *thread, bool has_run, uint64_t now_ns);

/* Call it before the threads that are `due` are asked to stop. It takes that mark from any that
 * cannot be stopped safely now. */
void sb_escort_prepare(struct sb_ptrace_target *target, uint64_t now_ns);

/* Call it at each stop, just before the thread goes on. Returns whether it is to stay traced. */
bool sb_escort_note_stop(struct sb_ptrace_target *target, struct sb_target_thread *thread);

#endif
