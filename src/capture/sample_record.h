/* How a snapshot lies in the ring. */
#ifndef SB_CAPTURE_SAMPLE_RECORD_H
#define SB_CAPTURE_SAMPLE_RECORD_H

#include "capture/ring.h"
#include "capture/snapshot.h"

enum { SB_RECORD_SAMPLE = 1 };

enum sb_sample_flag {
    SB_SAMPLE_FOREIGN_STACK = 1, /* a stack of unknown extent was copied up to the limit */
    SB_SAMPLE_PERF_CLOCK = 2,    /* the thread is on the perf clock */
    SB_SAMPLE_WANTS_PERF = 4,    /* the thread asks the recorder for a perf clock */
};

struct sb_sample_info {
    uint64_t tag; /* from the target's owner */
    uint32_t flags;
    uint32_t pause_ns; /* time in the handler, if the owner asked for it */
};

/* The stacks follow, each padded to the ring's alignment, and then the extra bytes. */
struct sb_sample_record {
    _Alignas(SB_RING_ALIGNMENT) struct sb_record header;
    struct sb_sample_info info;
    uint64_t weight_ns;
    uint32_t tid;
    uint32_t extra_bytes;
    char thread_name[SB_THREAD_NAME_BYTES];
    uint64_t stack_address[SB_SNAPSHOT_STACKS];
    uint32_t stack_bytes[SB_SNAPSHOT_STACKS];
    uint64_t registers[SB_REG_COUNT];
};

/* Checks a record and points a snapshot into it. Returns false if it is no valid sample. */
bool sb_sample_record_read(const struct sb_record *header, const void *bytes,
                           struct sb_sample_info *info, struct sb_snapshot *out);

/* Makes later samples copy more of a stack of unknown extent. Call it when a walk of a sample with
 * SB_SAMPLE_FOREIGN_STACK ran out of stack. */
void sb_sample_record_copy_more(const struct sb_ring *ring, const struct sb_snapshot *cut);

#endif
