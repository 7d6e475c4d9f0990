/* Auxiliary unwinders: frames of interpreters and generated code.
 *
 * A walk records the interrupted frame, then repeats: the unwinder of the highest priority that
 * accepts the last frame is called to leave it. The native unwinder is asked last. A walk reads a
 * copy of the stack, after the thread has resumed. */
#ifndef STACKBEAT_UNWINDER_H
#define STACKBEAT_UNWINDER_H

#include <stackbeat/builder.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A walk in progress; valid during the call that receives it. */
struct stackbeat_walk;

enum stackbeat_unwind_result {
    STACKBEAT_UNWIND_COMPLETED,    /* the last frame is the root */
    STACKBEAT_UNWIND_UNRECOGNISED, /* the last frame is for another unwinder */
    STACKBEAT_UNWIND_ABORTED       /* nobody can go on */
};

/* Any function may be NULL, but can_unwind and try_unwind go together. All but `capture` run where
 * a builder's functions do, under the same rules. */
struct stackbeat_unwinder {
    uint32_t size;
    int32_t priority; /* the higher goes first; among equals, the newer */
    void *context;

    /* Comes once, before the unwinder's first walk: the place to add lasting modules. */
    void (*initialize)(void *context, struct stackbeat_module_cache *modules);

    /* Saves what the walk will need, and returns how many bytes it wrote. It runs in a signal
     * handler on a running thread, and on the sampling thread for a blocked one. So it must be
     * async-signal-safe, use little stack, and not rely on thread-local variables. */
    size_t (*capture)(void *context, int32_t thread, void *buffer, size_t room);

    /* Comes before the first frame: the place to add and retire modules. */
    void (*begin_walk)(void *context, struct stackbeat_walk *walk);

    bool (*can_unwind)(void *context, struct stackbeat_walk *walk,
                       const struct stackbeat_frame *last);

    /* Steps to one caller or several. The walk ends if it takes no step. */
    enum stackbeat_unwind_result (*try_unwind)(void *context, struct stackbeat_walk *walk);

    /* Comes when all frames are known: the place to insert script frames among them. */
    void (*end_walk)(void *context, struct stackbeat_walk *walk);

    void (*destroy)(void *context);
};

/* ---- Reading ---- */

/* Points *out to what this unwinder's `capture` wrote, aligned to 8 bytes, and returns its size. */
STACKBEAT_API size_t stackbeat_walk_captured(const struct stackbeat_walk *walk, const void **out);

STACKBEAT_API struct stackbeat_module_cache *stackbeat_walk_modules(struct stackbeat_walk *walk);

enum { STACKBEAT_REGISTER_PC = -1, STACKBEAT_REGISTER_SP = -2, STACKBEAT_REGISTER_FP = -3 };

/* Gives a register of the last frame: one of the above, or a DWARF number. False if unknown. */
STACKBEAT_API bool stackbeat_walk_register(const struct stackbeat_walk *walk, int number,
                                           uint64_t *out);

/* Reads the stack as it was, by its original addresses. False unless the copy holds all of it. */
STACKBEAT_API bool stackbeat_walk_read(const struct stackbeat_walk *walk, uint64_t address,
                                       size_t size_bytes, void *out);

/* Frame 0 is the innermost. False past the last. */
STACKBEAT_API bool stackbeat_walk_frame(struct stackbeat_walk *walk, size_t index,
                                        struct stackbeat_frame *out);
STACKBEAT_API size_t stackbeat_walk_frame_count(const struct stackbeat_walk *walk);

/* The address of the native function that a frame is in, or 0 if it is unknown. */
STACKBEAT_API uint64_t stackbeat_walk_function(struct stackbeat_walk *walk, size_t index);

/* ---- Writing. Each returns false, changing nothing, if it cannot. Names are copied ---- */

/* Appends the caller that has these registers. `sp` must be above the last frame's. */
STACKBEAT_API bool stackbeat_walk_step(struct stackbeat_walk *walk, uint64_t return_address,
                                       uint64_t sp, uint64_t fp);

/* Appends the caller that the frame pointer leads to. */
STACKBEAT_API bool stackbeat_walk_step_frame_pointer(struct stackbeat_walk *walk);

STACKBEAT_API bool stackbeat_walk_name_frame(struct stackbeat_walk *walk, size_t index,
                                             const char *name);

/* Inserts a frame at `index`, so that it appears called by the frame that was there. */
STACKBEAT_API bool stackbeat_walk_insert_frame(struct stackbeat_walk *walk, size_t index,
                                               const char *name);

#ifdef __cplusplus
}
#endif
#endif
