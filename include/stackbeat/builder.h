/* Builders turn samples into a profile. The standard one writes pprof; your own can do anything. */
#ifndef STACKBEAT_BUILDER_H
#define STACKBEAT_BUILDER_H

#include <stackbeat/metadata.h>
#include <stackbeat/modules.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A Python frame has the module "[python]", the name "FUNCTION (PATH)", and its line in the low 24
 * bits of `file_address`. */
struct stackbeat_frame {
    /* The interrupted instruction, or the last byte of a call. 0 in an inserted frame. */
    uint64_t address;
    uint64_t file_address; /* the same address as the module's file states it */
    uint64_t stack_pointer;
    const struct stackbeat_module *module; /* NULL if unknown; valid until the profile completes */
    const char *name;                      /* from an auxiliary unwinder, otherwise NULL */
};

/* Valid during the call that receives it. */
struct stackbeat_sample {
    uint64_t time_ns;
    uint64_t weight_ns; /* the time that it stands for: one interval or several */
    int32_t thread;
    bool blocked;
    bool truncated;      /* the frames do not reach the thread's first function */
    bool continued_work; /* the thread's previous sample was in the same task */
    const char *thread_name;
    const struct stackbeat_frame *frames; /* innermost first */
    size_t frame_count;                   /* 0 if the capture failed */
    const struct stackbeat_item *items;   /* as they stood at the capture */
    size_t item_count;
    const void *recorded; /* what record_metadata wrote */
    size_t recorded_bytes;
    /* What stackbeat_sample_now() was given; its samples weigh no time. Otherwise NULL and 0. */
    const char *type, *unit;
    uint64_t value;
};

struct stackbeat_profile_info {
    enum stackbeat_clock clock;
    uint64_t interval_ns;
    uint64_t start_ns;
    uint64_t duration_ns; /* 0 until the profile completes */
};

/* Any function may be NULL. All but record_metadata run on the sampling thread or the executor, one
 * at a time and in order, and other profiles wait meanwhile. They may stop a profiler, but must not
 * wait for one or destroy one. `thread` is 0 where every thread, or no known thread, is meant. */
struct stackbeat_builder {
    size_t size;
    void *context;

    /* Runs during the capture, mostly in a signal handler, so it must be async-signal-safe and use
     * little stack. Returns how many bytes it wrote; they come back in the sample. */
    size_t (*record_metadata)(void *context, int32_t thread, void *buffer, size_t room);

    void (*profile_started)(void *context, const struct stackbeat_profile_info *info);
    void (*sample_completed)(void *context, const struct stackbeat_sample *sample);

    /* Time that no sample covers, such as that of threads too brief to be found. */
    void (*add_unsampled)(void *context, int32_t thread, uint64_t weight_ns);

    /* Follows the samples of [start_ns, end_ns), and comes only if the profile covers it all. */
    void (*apply_to_period)(void *context, const struct stackbeat_item *item, int32_t thread,
                            uint64_t start_ns, uint64_t end_ns);
    void (*apply_to_profile)(void *context, const struct stackbeat_item *item, int32_t thread);

    /* Comes once for each started profiler. stackbeat_profiler_wait() returns its result. */
    int (*profile_completed)(void *context, const struct stackbeat_profile_info *info);

    /* Comes last, also if the profiler never started. */
    void (*destroy)(void *context);
};

/* ---- The standard builder ---- */

/* A finished profile; valid during the call that receives it. */
struct stackbeat_pprof {
    const void *bytes; /* a whole .pb.gz file */
    size_t size_bytes;
    const struct stackbeat_profile_info *info;
    const struct stackbeat_item *items; /* those of the builder's options */
    size_t item_count;
};

/* Set `path`, `receive` or both. */
struct stackbeat_pprof_options {
    size_t size;
    const char *path; /* written atomically; a relative one counts from the current directory */
    void (*receive)(void *context, const struct stackbeat_pprof *profile);
    void *context;
    const struct stackbeat_item *items; /* labels for the whole profile */
    size_t item_count;
};

/* Makes a builder for one profile. Give it to a profiler, or call it from a builder of your own.
 * If neither comes to pass, release it with `builder->destroy(builder->context)`. */
STACKBEAT_API int stackbeat_pprof_builder_create(const struct stackbeat_pprof_options *options,
                                                 const struct stackbeat_builder **out);

#ifdef __cplusplus
}
#endif
#endif
