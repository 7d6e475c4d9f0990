/* A capture samples threads of this process into one ring: the agent has one, and the library one
 * for each running profile. A target is one thread of a capture.
 *
 * A target's timer is checked at the kernel's tick and signals on the way back to user mode, so it
 * interrupts no system call, and system time lands on the stack that made the call. A perf clock
 * may take over the user time. */
#ifndef SB_CAPTURE_TARGET_H
#define SB_CAPTURE_TARGET_H

#include "capture/hooks.h"
#include "capture/protocol.h"
#include "capture/signal_stack.h"

/* Takes a sample in the capture's stead, and returns true; or declines. Context: the handler. */
typedef bool sb_sample_diverter(const void *context, uint32_t tid, uint64_t weight_ns,
                                enum sb_cpu_mode mode);

struct sb_capture {
    /* What every sample reads comes first, as the handler finds the caches cold. */
    _Alignas(64) struct sb_ring ring;
    uint64_t period_ns, tick_ns;
    _Atomic uint32_t epoch_sent;
    uint8_t perf_signals; /* the sb_perf_signal bits that its threads may ask for */
    bool measures_pauses;
    bool sends_modules; /* otherwise its reader asks the loader */
    atomic_bool takes_new_threads;
    sb_sample_diverter *_Atomic divert;
    struct sb_hooks hooks;
    struct sb_image_info image;
    const char
        *arguments; /* the program's own, if the reader wants them; it may set a title there */
    size_t arguments_bytes;
    _Atomic uint64_t refused_threads;
    struct sb_capture *next;
};

struct sb_target {
    /* The thread's id, or 0 if the target is free, plus SB_TARGET_USER for each handler in it. */
    _Alignas(64) _Atomic uint32_t state;
    _Atomic int timer; /* or -1 */
    struct sb_capture *_Atomic capture;
    struct sb_target *next; /* in its bucket, where it stays for good */
    uint32_t tid;
    uintptr_t thread_pointer; /* libc's; 0 until it is known */
    /* For a thread whose bounds nobody gave: what is known to be its stack, and not to be. */
    struct sb_stack_bounds stack;
    uintptr_t foreign_below;

    /* Times count from the start of sampling. */
    uint64_t start_cpu_ns;
    uint64_t timer_clock_ns; /* CPU time up to the last timer signal */
    uint64_t charged_ns;     /* CPU time that samples stand for */
    int64_t owed_ns;         /* by later samples, to bring the ticks' count to the CPU time */
    struct sb_lapse lapse;   /* before the last timer signal */
    uint64_t tick_count;
    long sleeps;                                                           /* as last read */
    long faults;                                                           /* the same */
    enum { SB_TICKS_IN_USER, SB_TICKS_IN_BOTH, SB_TICKS_IN_KERNEL } ticks; /* of the last lapse */
    uint64_t user_ns, system_ns; /* as the kernel had counted them when last read */

    /* The perf clock sees only user time. */
    _Atomic uint8_t perf_signal; /* the one that the thread has asked for, or 0 */
    bool on_perf_clock;
    int64_t perf_silence_ns;    /* user time since its latest signal */
    int64_t unsampled_ticks_ns; /* that found the thread in the kernel */
    uint32_t perf_samples_to_skip;
    /* A birth clock is faster than asked, and only some of its signals become samples. */
    uint64_t birth_period_ns, birth_credit_ns;
    uint64_t perf_signal_ns; /* when the latest one came */
    int64_t calm_ns;         /* since it last missed a beat */
    /* For how long the timer has been held back, and when it is due, by that count. */
    int64_t held_ns, held_until_ns;
    uint64_t next_hold_ns;

    /* Weight that waits for a later sample: of deep stacks, while the ring is filling up, and after
     * a costly sample. */
    uint64_t deep_weight_ns, thinned_ns, rested_ns;
    uint64_t copy_ns_per_mib, sample_cost_ns, rest_until_ns;

    struct sb_signal_stack *_Atomic offered_stack; /* its next signal installs it, if it has none */
    char name[SB_THREAD_NAME_BYTES];
};

enum {
    SB_TARGET_USER = 1 << 24,
    /* A timer's interval so short that every tick finds it expired. */
    SB_EVERY_TICK_NS = 10000,
};

/* The length of the kernel's tick. */
uint64_t sb_tick_ns(void);

/* A clock runs slightly faster than asked, so that it cannot stay in step with periodic work. */
static inline uint64_t sb_detuned_period_ns(uint64_t period_ns)
{
    return period_ns - period_ns / 139;
}

/* Whether its timers skip ticks. They then run on the kernel's count of ticks, so that every tick
 * is as likely as any other to be the one that signals. */
static inline bool sb_capture_is_slow(const struct sb_capture *capture)
{
    return capture->period_ns > capture->tick_ns;
}

/* The CPU time between two timer samples of a busy thread. */
static inline uint64_t sb_capture_stride_ns(const struct sb_capture *capture)
{
    return sb_capture_is_slow(capture) ? sb_detuned_period_ns(capture->period_ns)
                                       : capture->tick_ns;
}

/* ---- target_table.c: async-signal-safe ---- */

/* The first target that may be the thread's; `next` leads to the others. */
struct sb_target *sb_targets_near(uint32_t tid);

/* Returns false unless the target is the thread's. Otherwise it stays so until it is left. */
bool sb_target_enter(struct sb_target *target, uint32_t tid);
void sb_target_leave(struct sb_target *target);

/* Calls `visit` for every target, free ones too. */
void sb_targets_visit(void (*visit)(struct sb_target *target, void *context), void *context);

/* Returns a free target of the thread's bucket, or NULL. One caller at a time. */
struct sb_target *sb_target_find_free(uint32_t tid);

/* In a forked child, which has no timers. */
void sb_targets_forget(void);

/* ---- weights.c: async-signal-safe, on the target's thread ---- */

/* Returns the period of the perf clock that the new thread is to ask for, or 0 for none. */
uint32_t sb_target_choose_birth_clock(struct sb_target *target);

/* Hands the thread's time that no sample covers to the first samples of later threads. Returns the
 * thread's CPU time. */
uint64_t sb_target_settle(struct sb_target *target);

/* Each returns the weight of the sample to take for one signal; 0 means take none. `ends_call`
 * matters while the timer is held back. */
uint64_t sb_target_weigh_timer(struct sb_target *target, const siginfo_t *info, bool ends_call);
uint64_t sb_target_weigh_perf(struct sb_target *target);

/* Where the tick that led to the last timer signal found the thread. Requires: `ticks` is not
 * SB_TICKS_IN_USER. */
enum sb_cpu_mode sb_target_mode(struct sb_target *target, enum sb_cpu_mode entry);

#endif
