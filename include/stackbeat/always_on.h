/* Always on, in one call: a profile of every thread for each window of time, written to a spool.
 * `stackbeat report DIR` reads the spool and `stackbeat upload DIR` sends it, so the host itself
 * needs no network code. */
#ifndef STACKBEAT_ALWAYS_ON_H
#define STACKBEAT_ALWAYS_ON_H

#include <stackbeat/builder.h>

#ifdef __cplusplus
extern "C" {
#endif

struct stackbeat_always_on_options {
    uint32_t size;
    uint32_t clock;       /* an enum stackbeat_clock */
    uint64_t interval_ns; /* default: 10 ms */
    uint64_t window_ns;   /* of one profile; default: 10 s */
    double duty;          /* the share of time profiled; default: 1, which leaves no gap */
    uint64_t cap_bytes;   /* the oldest profiles are dropped beyond it; default: 256 MiB */

    const char *process_type;        /* default: the program's name */
    const char *forked_process_type; /* of forked children; default: `process_type` */
    const char *const *labels;       /* each "NAME=VALUE", for every sample; at most 20 */
    size_t label_count;

    /* 0: a forked child spools its own profiles, and so has threads of ours from the start.
     * 1: it does not. Choose this if children call unshare() or setns(), which need one thread. */
    uint64_t ignore_forks;
};

/* Makes the directory if need be. A relative path counts from the current directory at this call.
 * `options` may be NULL. A profile that cannot be written later is counted in the spool.
 * Failure: -EALREADY if this process has made the call already; the system's error if the
 * directory is not writable. In a forked child the call replaces the parent's settings. */
STACKBEAT_API int stackbeat_always_on_start(const char *spool_directory,
                                            const struct stackbeat_always_on_options *options);

/* Writes the unfinished window and stops. exit() does the same; _exit() loses that window.
 * Failure: -EINVAL if it is not running. */
STACKBEAT_API int stackbeat_always_on_stop(void);

#ifdef __cplusplus
}
#endif
#endif
