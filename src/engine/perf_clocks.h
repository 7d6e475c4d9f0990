/* Gives threads a perf clock, for rates above the kernel's tick and for work that the tick misses.
 *
 * A clock counts user time only. Its signal is then always handled before the thread's next
 * instruction, so it can neither interrupt a system call nor outlive an exec. The recorder holds a
 * clock by its descriptor and the library by a mapping, so the program can close neither. */
#ifndef SB_ENGINE_PERF_CLOCKS_H
#define SB_ENGINE_PERF_CLOCKS_H

#include "base/procfs.h"
#include "engine/images.h"

enum { SB_CROWD_THREADS = 64 };

struct sb_perf_clock {
    int pid; /* as base/procfs.h has it */
    uint32_t tid;
    enum sb_perf_signal signal;
    int descriptor;             /* or -1 */
    void *mapping;              /* or NULL */
    bool resting;               /* the thread is switched too often, and has only its timer */
    bool is_needed;             /* the thread is in step with the tick, so the clock never rests */
    uint64_t birth_period_ns;   /* or 0; see sb_target_choose_birth_clock() */
    uint64_t running_ns, turns; /* on a CPU, when last checked */
};

struct sb_perf_clocks {
    uint64_t period_ns;
    int reserved_signal;
    uint8_t signals;  /* the sb_perf_signal bits that it grants */
    bool insisted_on; /* no clock rests */
    bool only_if_needed;
    bool paused;
    SB_ARRAY(struct sb_perf_clock) list;
    size_t next_to_check, next_to_prune;
    size_t added_count; /* since the last sweep */
    int latest_pid, fit_pid;
    uint64_t crowded_until_ns; /* each process that gets a clock moves it later */
};

/* Returns the sb_perf_signal bits that this machine permits, or a failure that names the cause and
 * the cure. */
int sb_perf_clocks_check(uint64_t period_ns);

/* Replaces any clock that the thread has. Does nothing unless it is safe: a thread that goes
 * without keeps its timer. */
void sb_perf_clocks_add(struct sb_perf_clocks *clocks, const struct sb_image *image, uint32_t tid,
                        enum sb_perf_signal signal);

void sb_perf_clocks_add_at_birth(struct sb_perf_clocks *clocks, const struct sb_image *image,
                                 uint32_t tid, uint64_t period_ns);

/* Gives the thread a clock that never rests. Returns false if it can have none. */
bool sb_perf_clocks_insist(struct sb_perf_clocks *clocks, const struct sb_image *image,
                           uint32_t tid);

/* Stops the thread's clock for good, if it has one. */
void sb_perf_clocks_withhold(struct sb_perf_clocks *clocks, uint32_t tid);

/* Whether the thread has a clock that runs. */
bool sb_perf_clocks_serve(const struct sb_perf_clocks *clocks, uint32_t tid);

/* From now on only the threads that were insisted on have clocks. */
void sb_perf_clocks_keep_needed(struct sb_perf_clocks *clocks);

/* Gives a clock to each thread of the image that has a timer of ours and has run, but has not
 * asked. Returns whether there was any. */
bool sb_perf_clocks_add_to_silent(struct sb_perf_clocks *clocks, const struct sb_image *image);

/* Moves the clock of thread `tid`, or of every thread if it is 0, to the reserved signal. */
void sb_perf_clocks_leave_trap(struct sb_perf_clocks *clocks, const struct sb_image *image,
                               uint32_t tid);

/* Whether so many processes come and go that short ones should make do with their timers. Together
 * they give enough samples, and a clock for each would slow a build down. */
bool sb_perf_clocks_are_rationed(const struct sb_perf_clocks *clocks, uint64_t now_ns);

void sb_perf_clocks_remove(struct sb_perf_clocks *clocks, const struct sb_process *process);

/* Closes the clocks of threads that have ended or are no longer fit for one, and decides which of
 * the others rest. */
void sb_perf_clocks_sweep(struct sb_perf_clocks *clocks);

void sb_perf_clocks_pause(struct sb_perf_clocks *clocks, bool paused);
void sb_perf_clocks_deinit(struct sb_perf_clocks *clocks);

/* The reserved signal that the image takes. */
int sb_perf_clocks_signal_of(const struct sb_perf_clocks *clocks, const struct sb_image *image);

/* How long a thread has run, and how often it has got a CPU. */
bool sb_read_turns(int pid, uint32_t tid, uint64_t *running_ns, uint64_t *turns);

/* Adds the threads that have a timer which sends this signal. */
void sb_list_timed_threads(int pid, int signal, sb_id_list *out);

#endif
