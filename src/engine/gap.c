#include "engine/gap.h"

#define FROM_OUTSIDE "sampling it takes the perf ring or ptrace; see `stackbeat doctor`"

struct sb_gap_cause sb_gap_cause(enum sb_gap gap)
{
    static const struct sb_gap_cause causes[SB_GAP_COUNT] = {
        [SB_GAP_ENDS] = { "[ends of threads and processes]",
                          "the kernel does that work after the last sample that can be taken" },
        [SB_GAP_START_UP] = { "[exec and dynamic linking]",
                              "it comes before a program can be entered" },
        [SB_GAP_NO_SIGNAL] = { "[no clock signal]",
                               "the thread ran between ticks, blocked every signal, had no timer "
                               "or "
                               "was started by libc itself; the perf clock helps with the first" },
        [SB_GAP_IN_STEP] = { "[in step with the tick]",
                             "the timer would give such work wrong shares; permit perf, or use "
                             "`stackbeat record` with ptrace" },
        [SB_GAP_LOST] = { "[lost samples]", "the profiler fell behind; lower the rate" },
        [SB_GAP_SYSTEM_TIME] = { "[system time]", "the perf ring may not sample the kernel (use "
                                                  "--via ptrace), or the process is traced or uses "
                                                  "io_uring, where a signal could end a wait" },
        [SB_GAP_PTRACE] = { "[missed by ptrace]", "its helper had to wait for a CPU, or the work "
                                                  "was too brief to stop; permit perf" },
        [SB_GAP_BRIEF_THREADS] = { "[brief threads]", "the perf ring would see them all at the "
                                                      "same few points; raise the rate" },
        [SB_GAP_PROFILER] = { "[profiler's thread]", "a lower rate costs less" },
        [SB_GAP_BRIEF_WAITS] = { "[waits too brief to read]", "a higher rate finds more of them, "
                                                              "unless a hypervisor took the CPU" },
        [SB_GAP_UNREADABLE] = { "[blocked thread not readable]",
                                "the process is another user's, or is not dumpable" },
        [SB_GAP_WAITER_UNSEEN] = { "[waiter not seen]", "the profiler fell behind" },
        [SB_GAP_HOLDER_UNSEEN] = { "[holder not seen]", "the lock was released by another process, "
                                                        "or as the wait began" },
        [SB_GAP_STILL_HELD] = { "[lock still held]", "wall mode shows what its holder does" },
        [SB_GAP_OBSTACLES + SB_OBSTACLE_NONE] = { "[not sampled]", FROM_OUTSIDE },
        [SB_GAP_OBSTACLES + SB_OBSTACLE_STATIC] = { "[static program]", FROM_OUTSIDE },
        [SB_GAP_OBSTACLES +
            SB_OBSTACLE_SETUID] = { "[setuid program]", "run it as the user that it would become" },
        [SB_GAP_OBSTACLES + SB_OBSTACLE_FOREIGN] = { "[another C library or CPU]", FROM_OUTSIDE },
        [SB_GAP_OBSTACLES +
            SB_OBSTACLE_32_BIT] = { "[32-bit program]", "only 64-bit stacks can be walked" },
        [SB_GAP_OBSTACLES + SB_OBSTACLE_EMULATOR] = { "[emulator]", FROM_OUTSIDE },
        [SB_GAP_OBSTACLES +
            SB_OBSTACLE_OUT_OF_REACH] = { "[another user, root folder or namespace]",
                                          FROM_OUTSIDE },
        [SB_GAP_OBSTACLES +
            SB_OBSTACLE_OWN_SIGNAL_CALLS] = { "[sets signal actions without libc]", FROM_OUTSIDE },
        [SB_GAP_OBSTACLES + SB_OBSTACLE_SANDBOX] = { "[seccomp filter]", FROM_OUTSIDE },
        [SB_GAP_OBSTACLES + SB_OBSTACLE_ADDRESS_LIMIT] = { "[tight address limit]", FROM_OUTSIDE },
        [SB_GAP_OBSTACLES +
            SB_OBSTACLE_KERNEL] = { "[kernel's timers are unsafe]",
                                    "they can fail a system call with EINTR; if the "
                                    "program copes with that, use --clock timer" },
        [SB_GAP_OBSTACLES + SB_OBSTACLE_UNKNOWN] = { "[agent did not start]", FROM_OUTSIDE },
    };

    return causes[gap];
}
