/* Reads an interpreter's memory at addresses that may be wrong. Async-signal-safe. */
#ifndef SB_CAPTURE_PYTHON_MEMORY_H
#define SB_CAPTURE_PYTHON_MEMORY_H

#include "capture/signal_stack.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

enum {
    SB_PYTHON_VIEW_MAX_BYTES = 256,
    SB_PYTHON_BATCH = 64,
    SB_PYTHON_PIECE_MAX_BYTES = 96,
    SB_PYTHON_PAGE_BYTES = 4096, /* the smallest */
};

enum sb_python_access {
    SB_PYTHON_TESTED,  /* in place, after a test of each page: no other thread changes the maps */
    SB_PYTHON_KERNEL,  /* process_vm_writev() copies within this process */
    SB_PYTHON_GUARDED, /* copied inside sb_fault_guard_run(), on the stack `guard` */
    SB_PYTHON_FILE,    /* from `descriptor`, which is /proc/PID/mem */
    SB_PYTHON_TRUSTED, /* in place: the loader's own tables, under its lock */
};

/* Where copies go. It is too large for a signal stack. */
struct sb_python_scratch {
    _Alignas(8) unsigned char object[SB_PYTHON_VIEW_MAX_BYTES];
    unsigned char pages[2][SB_PYTHON_PAGE_BYTES + SB_PYTHON_VIEW_MAX_BYTES];
    struct iovec pieces[SB_PYTHON_BATCH];
    unsigned char fetched[SB_PYTHON_BATCH * SB_PYTHON_PIECE_MAX_BYTES];
};

struct sb_python_span {
    uint64_t start, end;
};

/* It serves one sample, as what can be read may change afterwards. */
struct sb_python_memory {
    enum sb_python_access access;
    int descriptor;
    const volatile struct sb_signal_stack *guard;
    struct sb_python_scratch *scratch;

    /* Private. */
    int own_tid;
    struct sb_python_span object, pages[2];
    unsigned older_page;
    uint64_t tested[32];
};

void sb_python_memory_init(struct sb_python_memory *memory, enum sb_python_access access,
                           int descriptor, struct sb_python_scratch *scratch);

/* Returns the bytes at `address`, valid until the next view, or NULL. */
const unsigned char *sb_python_view(struct sb_python_memory *memory, uint64_t address,
                                    size_t size_bytes);

/* The same, where the next views are likely to be a little lower, as those of callers are. */
const unsigned char *sb_python_view_downwards(struct sb_python_memory *memory, uint64_t address,
                                              size_t size_bytes);

/* Copies up to SB_PYTHON_BATCH pieces, one after another, to the scratch's `fetched`. Returns false
 * if one cannot be read, or if a view of each costs less. */
bool sb_python_fetch(struct sb_python_memory *memory, const uint64_t *addresses, size_t count,
                     size_t size_bytes);

static inline uint64_t sb_python_u64(const unsigned char *view, size_t offset)
{
    uint64_t value;

    __builtin_memcpy(&value, view + offset, sizeof value);
    return value;
}

static inline uint32_t sb_python_u32(const unsigned char *view, size_t offset)
{
    uint32_t value;

    __builtin_memcpy(&value, view + offset, sizeof value);
    return value;
}

/* Returns 0 if the word cannot be read. */
static inline uint64_t sb_python_load(struct sb_python_memory *memory, uint64_t address)
{
    const unsigned char *view = sb_python_view(memory, address, sizeof(uint64_t));

    return view ? sb_python_u64(view, 0) : 0;
}

/* Whether there is this NUL-terminated text at `address`. */
bool sb_python_has_text(struct sb_python_memory *memory, uint64_t address, const char *text);

#endif
