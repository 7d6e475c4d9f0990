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

/* Starts a CPU profile of every thread, later ones too, at 100 Hz. A relative path counts from the
 * current directory at this call. A forked child is not profiled until it starts its own profile.
 * Failure: -EALREADY if this profile is running; the system's error if the path is not writable. */
STACKBEAT_API int stackbeat_start(const char *output_path);

/* Ends that profile and writes it as pprof, with function names. exit() does the same.
 * Failure: -EINVAL if it is not running, or the error that kept the file from being written. */
STACKBEAT_API int stackbeat_stop(void);

/* Labels this thread's samples from now on; a NULL value removes the label. Both strings are
 * copied. metadata.h has the limits, numbers and other scopes. */
STACKBEAT_API int stackbeat_label_set(const char *name, const char *value);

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
