/* Reads blocked threads without waking them: no signal, no ptrace, no perf event.
 *
 *     if (sb_blocked_thread_is_due(&thread, now)) {
 *         do {
 *             state = sb_blocked_thread_look(&thread, &reader, now, &snapshot);
 *             if (state == SB_THREAD_READ)
 *                 walk the snapshot;
 *         } while (state == SB_THREAD_READ && the walk ended with SB_WALK_STACK_CUT &&
 *                  sb_blocked_thread_widen(&thread, &reader));
 *     }
 *
 * base/procfs.h lists and counts a process's threads. A reader made for pid 0 looks at this
 * process and keeps no descriptor between calls.
 * Context: one thread at a time for each reader, never a signal handler. */
#ifndef SB_CAPTURE_BLOCKED_H
#define SB_CAPTURE_BLOCKED_H

#include "capture/blocked_memory.h"

/* The scheduler's account of a thread since its birth. It leaves out the wait that is under way
 * and, in another process, the turn. */
struct sb_thread_times {
    uint64_t running_ns;
    uint64_t queued_ns; /* runnable, but waiting for a CPU */
    uint64_t turns;     /* on a CPU */
};

static inline bool sb_thread_has_run(const struct sb_thread_times *before,
                                     const struct sb_thread_times *after)
{
    return before->running_ns != after->running_ns || before->turns != after->turns;
}

struct sb_blocked_thread {
    uint32_t tid;
    struct sb_thread_times times; /* at the latest look */

    /* The rest is private. */
    int times_descriptor; /* or -1 */
    bool stack_is_known;  /* it was read, and `times` have not changed since */
    uint64_t read_ns, looked_ns, looked_before_ns;
    struct sb_stack_window window;
};

enum sb_thread_state {
    SB_THREAD_RUNNING,   /* on a CPU or waiting for one */
    SB_THREAD_READ,      /* blocked, and the snapshot is filled in */
    SB_THREAD_UNCHANGED, /* has not run since SB_THREAD_READ: repeat that stack */
};

/* The weight of the first look counts from `start_ns`. */
void sb_blocked_thread_init(struct sb_blocked_thread *thread, uint32_t tid, uint64_t start_ns);
void sb_blocked_thread_deinit(struct sb_blocked_thread *thread);

/* Whether a look is worth its cost. A sleeper is left alone for a thirty-second of its sleep so
 * far, and at most half a second. Look once more at the end of a profile, due or not. */
bool sb_blocked_thread_is_due(const struct sb_blocked_thread *thread, uint64_t now_ns);

/* Returns an sb_thread_state. Whatever the result, sets the tid, time and weight of *out: the
 * weight is the time since the previous look, so skipped looks lose nothing. The stack is valid
 * until the reader's next use. Of the registers, PC, SP and system call arguments are known.
 * Failure: -ESRCH, the thread has ended; -EACCES or -EPERM, the process is another user's or not
 * dumpable (even this one, after it changes user); -ENOMEM; -EMFILE. */
int sb_blocked_thread_look(struct sb_blocked_thread *thread, struct sb_stack_reader *reader,
                           uint64_t now_ns, struct sb_snapshot *out);

/* Call after a walk ran off the end of the copy. If it returns true, the latest look is taken
 * back, its weight too: drop that walk and look again. */
bool sb_blocked_thread_widen(struct sb_blocked_thread *thread, struct sb_stack_reader *reader);

/* Makes the next look read the stack even if it is unchanged, as when the walk was not kept. */
void sb_blocked_thread_forget_stack(struct sb_blocked_thread *thread);

/* Reads the thread's times alone, and leaves `thread->times` as it is. Failure: as for a look. */
int sb_blocked_thread_read_times(struct sb_blocked_thread *thread, int pid,
                                 struct sb_thread_times *out);

/* Returns false unless `tid` is a living thread of this process. Context: any thread. */
bool sb_own_thread_cpu_ns(uint32_t tid, uint64_t *out);

#endif
