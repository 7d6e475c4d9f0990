/* Gives threads of the target a perf clock that sends SIGTRAP, for rates above the kernel's tick.
 * The recorder holds the descriptors, so the program cannot close them and they die with us.
 *
 * The clock counts user time only. Its signal is then always handled before the thread's next
 * instruction, so it can neither interrupt a system call nor outlive an exec. */
#ifndef SB_RECORD_AGENT_PERF_CLOCK_H
#define SB_RECORD_AGENT_PERF_CLOCK_H

#include "record/images.h"

struct sb_perf_clock {
    int descriptor, pid;
    uint32_t tid;
    bool resting;               /* the thread is switched too often, and has only its timer */
    uint64_t running_ns, turns; /* on a CPU, when last checked */
};

struct sb_perf_clocks {
    uint64_t period_ns;
    bool insisted_on; /* no clock rests */
    bool paused;
    SB_ARRAY(struct sb_perf_clock) list;
    size_t next_to_check, next_to_prune;
    size_t added_count; /* since the last sweep */
    int latest_pid, untraced_pid;
    uint64_t
        paid_off_ns; /* when the processes that got clocks lately stop counting against others */
};

/* Says whether this machine permits such clocks; if not, the failure names the cause and cure. */
int sb_perf_clock_check(void);

/* Does nothing unless it is safe: a thread that goes without keeps its timer. */
void sb_perf_clocks_add(struct sb_perf_clocks *clocks, const struct sb_image *image, uint32_t tid);

/* Whether so many processes come and go that short ones should make do with their timers. Together
 * they give enough samples, and a clock for each would slow a build down. */
bool sb_perf_clocks_are_rationed(const struct sb_perf_clocks *clocks, uint64_t now_ns);

void sb_perf_clocks_remove(struct sb_perf_clocks *clocks, int pid);

/* Closes the clocks of threads that have ended or that a debugger has attached to, and decides
 * which of the others rest. */
void sb_perf_clocks_sweep(struct sb_perf_clocks *clocks);

void sb_perf_clocks_pause(struct sb_perf_clocks *clocks, bool paused);
void sb_perf_clocks_deinit(struct sb_perf_clocks *clocks);

#endif
