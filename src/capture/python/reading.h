/* What the files that read one sample share. */
#ifndef SB_CAPTURE_PYTHON_READING_H
#define SB_CAPTURE_PYTHON_READING_H

#include "capture/python/frames.h"

/* One thread has a state in each interpreter that it has entered. */
enum { SB_PYTHON_MAX_STATES = 4 };

struct sb_python_reading {
    const struct sb_python_request *request;
    const struct sb_python_layout *layout;
    unsigned minor;
    uint64_t salt; /* of the cache's keys */
    uint32_t depth, depth_to_check;
    uint32_t flags;
    uint64_t *next, *end; /* of the output */
    struct sb_python_memory memory;
};

struct sb_python_frame {
    uint64_t code;
    uint64_t instruction; /* an address; before 3.11, f_lasti */
    uint32_t copy_index;  /* which thread's copy of the instructions it runs */
    bool is_generator;
};

struct sb_python_top {
    uint64_t frame;
    uint64_t call; /* in 3.11 and 3.12, the record on the C stack that leads to it */
};

static inline uint64_t sb_python_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static inline _Atomic uint64_t *sb_python_open_record(struct sb_python_cache *cache,
                                                      uint64_t stamp_ns)
{
    return &cache->open_records[sb_python_mix(0, stamp_ns) % SB_PYTHON_OPEN_RECORDS];
}

/* threads.c: finds the thread's innermost frame in each interpreter, the newest first. */
size_t sb_python_find_tops(struct sb_python_reading *reading,
                           struct sb_python_top out[SB_PYTHON_MAX_STATES]);

/* sites.c: the part of a code object that tells it from others. */
static inline size_t sb_python_identity_offset(const struct sb_python_layout *layout)
{
    return layout->code_first_line & ~7U;
}

static inline size_t sb_python_identity_bytes(const struct sb_python_layout *layout)
{
    return layout->code_lines + sizeof(uint64_t) - sb_python_identity_offset(layout);
}

uint64_t sb_python_site_key(const struct sb_python_reading *reading,
                            const struct sb_python_frame *frame, const unsigned char *identity);

/* Writes the frame's site, and its definition if need be. On failure it sets a flag. */
bool sb_python_write_site(struct sb_python_reading *reading, const struct sb_python_frame *frame,
                          uint64_t key);

/* lines.c: the line of the instruction at `offset_bytes`, 0 if it has none, or -1 for a bad table.
 */
int64_t sb_python_find_line(struct sb_python_reading *reading, struct sb_python_span table,
                            int64_t first_line, int64_t offset_bytes);

#endif
