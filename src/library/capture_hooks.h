/* What a profiler adds to each snapshot: live items, and what its builder and unwinders record. */
#ifndef SB_LIBRARY_CAPTURE_HOOKS_H
#define SB_LIBRARY_CAPTURE_HOOKS_H

#include <stackbeat/profiler.h>
#include <stdatomic.h>

/* Handlers read it, so an unwinder is filled in before it is counted, and never changes. */
struct sb_capture_hooks {
    struct stackbeat_builder builder;
    _Atomic uint32_t unwinder_count;
    struct stackbeat_unwinder unwinders[STACKBEAT_MAX_UNWINDERS];
};

enum {
    SB_PART_METADATA,
    SB_PART_BUILDER,
    SB_PART_FIRST_UNWINDER,
    SB_PART_COUNT = SB_PART_FIRST_UNWINDER + STACKBEAT_MAX_UNWINDERS,
};

/* A snapshot's extra bytes open with this. Each part is aligned to 8 bytes. */
struct sb_captured {
    _Alignas(8) uint16_t unwinder_count;
    struct {
        uint16_t offset, size_bytes;
    } parts[SB_PART_COUNT];
};

enum { SB_CAPTURED_MAX_BYTES = 56 << 10 };

/* An sb_capture_hook, whose context is a struct sb_capture_hooks. */
size_t sb_capture_hooks_run_in_handler(void *hooks, void *buffer, size_t room);

size_t sb_capture_hooks_run_for_blocked(const struct sb_capture_hooks *hooks, uint32_t tid,
                                        void *buffer, size_t room);

/* Points *out to one part and returns its size. */
static inline size_t sb_captured_part(const struct sb_captured *captured, size_t part,
                                      const void **out)
{
    *out = (const unsigned char *)captured + captured->parts[part].offset;
    return captured->parts[part].size_bytes;
}

#endif
