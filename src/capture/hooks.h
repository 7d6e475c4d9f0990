/* Capture hooks add to a snapshot what must belong to the same instant: labels, and the state that
 * auxiliary unwinders need. Each writes one part of the snapshot's extra bytes. */
#ifndef SB_CAPTURE_HOOKS_H
#define SB_CAPTURE_HOOKS_H

#include "capture/snapshot.h"

#include <stdatomic.h>

enum {
    SB_PART_LABELS,
    SB_PART_BUILDER,
    SB_PART_FIRST_UNWINDER,
    SB_PART_COUNT = SB_PART_FIRST_UNWINDER + 8,
    SB_EXTRA_MAX_BYTES = 62 << 10,
};

struct sb_hook {
    /* Returns the bytes written. Context: a signal handler, or any thread for a blocked one. */
    size_t (*write)(void *context, int32_t tid, void *buffer, size_t room);
    void *context;
    bool is_programs; /* it may use errno, and so needs libc's thread pointer */
};

/* Handlers read it, so a hook is filled in before it is counted, and never changes. */
struct sb_hooks {
    _Atomic uint32_t count;
    struct sb_hook items[SB_PART_COUNT]; /* by part; `write` may be NULL */
    _Atomic uint64_t python_reader;      /* see capture/python/frames.h */
};

/* Extra bytes open with this. Each part is aligned to 8 bytes. */
struct sb_parts {
    _Alignas(8) uint16_t count;
    uint16_t python_offset; /* 0, or where the frames of a Python program fill the rest */
    struct {
        uint16_t offset, size_bytes;
    } items[SB_PART_COUNT];
};

/* Fills at most SB_EXTRA_MAX_BYTES, and returns how many. The program's hooks run only if the
 * caller's thread pointer is `thread_pointer`, or that is 0. Async-signal-safe. */
size_t sb_hooks_run(const struct sb_hooks *hooks, uint32_t tid, uintptr_t thread_pointer,
                    void *buffer);

/* How many hooks there were at the capture. */
static inline size_t sb_snapshot_part_count(const struct sb_snapshot *snapshot)
{
    const struct sb_parts *parts = snapshot->extra;

    return snapshot->extra_bytes < sizeof *parts ? 0 : parts->count;
}

/* Points *out to one part and returns its size. The extra bytes may be corrupt. */
static inline size_t sb_snapshot_part(const struct sb_snapshot *snapshot, size_t part,
                                      const void **out)
{
    const volatile struct sb_parts *parts = snapshot->extra;

    *out = NULL;
    if (part >= sb_snapshot_part_count(snapshot))
        return 0;
    size_t offset = parts->items[part].offset, size_bytes = parts->items[part].size_bytes;
    if (offset + size_bytes > snapshot->extra_bytes)
        return 0;
    *out = (const char *)snapshot->extra + offset;
    return size_bytes;
}

static inline size_t sb_snapshot_python_part(const struct sb_snapshot *snapshot, const void **out)
{
    const volatile struct sb_parts *parts = snapshot->extra;
    size_t offset = snapshot->extra_bytes < sizeof *parts ? 0 : parts->python_offset;

    if (offset == 0 || offset > snapshot->extra_bytes)
        return 0;
    *out = (const char *)snapshot->extra + offset;
    return snapshot->extra_bytes - offset;
}

#endif
