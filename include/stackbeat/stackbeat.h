/* stackbeat: a sampling profiler that a program embeds. This header is the easy way in.
 *
 * These rules hold in every header, unless a function says otherwise:
 * - A function that returns int gives 0 or a negative errno. On failure it changes nothing, and
 *   stackbeat_last_error() explains.
 * - Any thread may call it, but no signal handler.
 * - A struct that opens with `size` is copied, with its strings. Set `size` to its sizeof; any
 *   other field left zero selects its default. Later versions only append fields.
 * - Times are nanoseconds on CLOCK_MONOTONIC, and threads are named by their kernel ids. */
#ifndef STACKBEAT_STACKBEAT_H
#define STACKBEAT_STACKBEAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STACKBEAT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

enum stackbeat_clock {
    STACKBEAT_CLOCK_CPU, /* where threads run */
    STACKBEAT_CLOCK_WALL /* where they run and where they wait */
};

/* Starts a CPU profile of every thread, later ones too, at 100 Hz. A relative path counts from the
 * current directory at this call. A forked child is not profiled until it starts its own profile.
 * Failure: -EALREADY if this profile is running; the system's error if the path is not writable. */
STACKBEAT_API int stackbeat_start(const char *output_path);

/* The same on either clock, at up to 10,000 Hz; 0 selects 100. Rates above the kernel's tick need
 * permission for perf events; without it, fewer samples weigh more. */
STACKBEAT_API int stackbeat_start_with(const char *output_path, enum stackbeat_clock clock,
                                       unsigned frequency_hz);

/* Ends that profile and writes it as pprof, with function names. exit() does the same.
 * Failure: -EINVAL if it is not running, or the error that kept the file from being written. */
STACKBEAT_API int stackbeat_stop(void);

/* Labels this thread's samples from now on; a NULL value removes the label. Both strings are
 * copied. metadata.h has the limits, numbers and other scopes. */
STACKBEAT_API int stackbeat_label_set(const char *name, const char *value);

/* Adds `value`, at most 2^40, to the caller's stack in each profile that samples this thread, and
 * under `stackbeat record`. Each `type`, such as "alloc_space", has one `unit`, such as "bytes";
 * they are words of up to 47 and 15 letters, digits and underscores. Failure: -ENOSPC past 32
 * types; -ENOBUFS if samples come faster than they are read; -ENOTCONN if `record` samples this
 * thread from outside. */
STACKBEAT_API int stackbeat_sample_now(const char *type, const char *unit, uint64_t value);

/* One sentence on this thread's latest failure, valid until its next one. Never NULL. */
STACKBEAT_API const char *stackbeat_last_error(void);

/* The present on the clock of all timestamps. */
STACKBEAT_API uint64_t stackbeat_now_ns(void);

/* The kernel's id of the calling thread. */
STACKBEAT_API int32_t stackbeat_thread_id(void);

/* The library's version, such as "1.2.3". */
STACKBEAT_API const char *stackbeat_version(void);

#ifdef __cplusplus
}
#endif
#endif
