/* How a snapshot lies in the ring. */
#ifndef SB_CAPTURE_SAMPLE_RECORD_H
#define SB_CAPTURE_SAMPLE_RECORD_H

#include "capture/ring.h"
#include "capture/snapshot.h"

enum { SB_RECORD_SAMPLE = 1 };

/* How a perf clock reaches its thread. The first costs less, but is the program's to use. */
enum sb_perf_signal { SB_PERF_BY_TRAP = 1, SB_PERF_BY_RESERVED = 2 };

enum sb_sample_flag {
    /* A thread asks for a perf clock with its sb_perf_signal. */
    SB_SAMPLE_WANTS_PERF = SB_PERF_BY_TRAP | SB_PERF_BY_RESERVED,
    SB_SAMPLE_PERF_CLOCK = 4,    /* the thread is on the perf clock */
    SB_SAMPLE_FOREIGN_STACK = 8, /* a stack of unknown extent was copied up to the limit */
    SB_SAMPLE_EVENT = 16,        /* a call took it; its type and its subject end the record */
    SB_SAMPLE_RELAYED = 32,      /* it is `record`'s, and goes there once it has been walked */
    /* Only the reader sets these. */
    SB_SAMPLE_IN_STEP = 256, /* its stack would mislead */
    SB_SAMPLE_REVOKES = 512, /* a gap that takes in its thread's running samples since its time */
};

/* The flags also hold an sb_cpu_mode. */
enum { SB_SAMPLE_MODE_SHIFT = 24 };

/* A thread with fewer is too brief to be judged alone; see engine/rhythm.h. */
enum { SB_BRIEF_SAMPLES = 32 };

/* A thread's CPU time between two timer signals: exactly, and as the kernel counts it in ticks. */
struct sb_lapse {
    uint32_t exact_us, counted_us;
};

struct sb_sample_info {
    uint64_t tag; /* sb_image_tag() */
    uint32_t flags;
    uint32_t pause_ns; /* time in the handler, if the owner asked for it */
    struct sb_lapse lapse;
};

/* The stacks follow, each padded to the ring's alignment, and then the extra bytes. */
struct sb_sample_record {
    _Alignas(SB_RING_ALIGNMENT) struct sb_record header;
    struct sb_sample_info info;
    uint64_t value;
    uint32_t tid;
    uint32_t extra_bytes;
    char thread_name[SB_THREAD_NAME_BYTES];
    uint64_t stack_address[SB_SNAPSHOT_STACKS];
    uint32_t stack_bytes[SB_SNAPSHOT_STACKS];
    uint64_t registers[SB_REG_COUNT];
    struct sb_go_switch go;
};

/* What a record holds. The snapshot points into the record, and to `event`. */
struct sb_ring_sample {
    struct sb_snapshot snapshot;
    struct sb_sample_info info;
    struct sb_event_type event;
};

/* Returns false if the record is no valid sample. */
bool sb_sample_record_read(const struct sb_record *header, const void *bytes,
                           struct sb_ring_sample *out);

#endif
