/* A target is one thread being sampled on its own CPU time.
 *
 * Its timer is checked at the kernel's tick and its signal is sent on the way back to user mode, so
 * it interrupts no system call, and system time lands on the stack that made the call. Above the
 * tick's rate, a perf clock may take over the user time. */
#ifndef SB_CAPTURE_TARGET_H
#define SB_CAPTURE_TARGET_H

#include "capture/sample_record.h"
#include "capture/stack_copy.h"

#include <signal.h>
#include <ucontext.h>

/* Writes a snapshot's extra bytes and returns their count.
 * Context: the signal handler, on the sampled thread, with little stack. */
typedef size_t sb_capture_hook(void *context, void *buffer, size_t room);

/* What the targets of one profile share. It must outlive them. */
struct sb_capture {
    struct sb_ring ring;
    uint64_t period_ns;
    uint64_t tick_ns;      /* sb_tick_ns() */
    sb_capture_hook *hook; /* may be NULL */
    void *hook_context;
    uint32_t hook_max_bytes;
    bool kernel_copy_tested; /* see struct sb_foreign_stack_rules */
    bool measure_pauses;
    /* Unless the owner keeps these two counts, every sample tests its stack's pages again. */
    bool watches_protections;
    _Atomic uint32_t protection_changes, protections_changing;
    bool perf_clock; /* threads may be given one */
};

struct sb_target {
    const struct sb_capture *capture;
    uint32_t tid;
    int timer; /* -1 if not started */
    struct sb_thread_stack stack;
    struct sb_handler_stack handler_stack;
    uint32_t protection_changes; /* as `stack` has seen them */

    /* Times count from the start of sampling. */
    uint64_t start_cpu_ns;
    uint64_t timer_interval_ns;
    uint64_t timer_clock_ns; /* CPU time up to the last timer signal */
    uint64_t charged_ns;     /* CPU time that samples stand for */
    int64_t deferred_ns;     /* CPU time that later samples may come to stand for */
    uint64_t tick_count;
    uint64_t user_ns, system_ns; /* as the kernel had counted them when last read */

    /* The perf clock sees only user time. */
    bool on_perf_clock;
    uint32_t ticks_since_perf;
    uint32_t perf_samples_to_skip;

    /* A deep stack is copied less often, with more weight. */
    uint64_t deep_weight_ns;
    uint64_t copy_ns_per_mib;

    char name[SB_THREAD_NAME_BYTES];
};

/* The length of the kernel's tick. */
uint64_t sb_tick_ns(void);

/* A clock runs slightly faster than asked, so that it cannot stay in step with periodic work. */
static inline uint64_t sb_detuned_period_ns(uint64_t period_ns)
{
    return period_ns - period_ns / 139;
}

/* The CPU time between two timer signals of a busy thread. */
static inline uint64_t sb_capture_stride_ns(const struct sb_capture *capture)
{
    return capture->perf_clock || capture->period_ns < capture->tick_ns ? capture->tick_ns
                                                                        : capture->period_ns;
}

/* Sets `stack` to that of the process's first thread. */
void sb_main_stack_init(struct sb_thread_stack *stack);

/* Starts sampling thread `tid` of this process, whose stack is `stack`. The timer sends `signal`
 * with `value`. Returns 0 or a negative errno; -EAGAIN leaves timers for the program's own use. */
int sb_target_start(struct sb_target *target, const struct sb_capture *capture, uint32_t tid,
                    const struct sb_thread_stack *stack, int signal, union sigval value);

/* Stops the timer, whose last signal may still arrive. */
void sb_target_stop(struct sb_target *target);

/* In a forked child, which has no timers. */
void sb_targets_forget(void);

/* The rest is async-signal-safe and runs on the target's thread. */

/* Hands the thread's time that no sample covers to the first samples of later threads. */
void sb_target_settle(struct sb_target *target);

/* Each returns the weight of the sample to take for one signal; 0 means take none. */
uint64_t sb_target_weigh_timer(struct sb_target *target, const siginfo_t *info);
uint64_t sb_target_weigh_perf(struct sb_target *target);

/* Writes a snapshot of the interrupted thread to the ring. Returns false if it did not. */
bool sb_target_capture(struct sb_target *target, const ucontext_t *context, uint64_t weight_ns,
                       struct sb_sample_info info);

#endif
