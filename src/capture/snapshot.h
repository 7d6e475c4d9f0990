/* A snapshot: one thread at one moment. Every source produces these and the walker reads them. */
#ifndef SB_CAPTURE_SNAPSHOT_H
#define SB_CAPTURE_SNAPSHOT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Registers are indexed by their DWARF numbers; the PC comes last. */
#if defined(__x86_64__)
enum { SB_REG_FP = 6, SB_REG_SP = 7, SB_REG_PC = 16, SB_REG_COUNT = 17, SB_RED_ZONE_BYTES = 128 };
#elif defined(__aarch64__)
enum {
    SB_REG_FP = 29,
    SB_REG_LR = 30,
    SB_REG_SP = 31,
    SB_REG_PC = 32,
    SB_REG_COUNT = 33,
    SB_RED_ZONE_BYTES = 0
};
#endif

#define SB_REG_BIT(number) (UINT64_C(1) << (number))
#define SB_REG_ALL (SB_REG_BIT(SB_REG_COUNT) - 1)

struct sb_registers {
    uint64_t value[SB_REG_COUNT];
    uint64_t known; /* SB_REG_BIT of each valid value: a blocked thread gives few */
};

/* A copy of the thread's memory at [address, address + size_bytes). Pointers in it are not
 * rewritten. It may sit in memory that an untrusted process still writes. */
struct sb_stack_copy {
    uint64_t address;
    size_t size_bytes;
    const unsigned char *bytes;
};

enum { SB_THREAD_NAME_BYTES = 16, SB_SNAPSHOT_STACKS = 3 };

/* What a snapshot's value counts. */
struct sb_event_type {
    char name[48], unit[16]; /* such as "alloc_space" and "bytes" */
};

enum sb_subject_kind {
    SB_SUBJECT_NONE,
    SB_SUBJECT_BLOCK,
    SB_SUBJECT_MAPPING,
    SB_SUBJECT_ARENA_BLOCK, /* one that the program reports itself */
    SB_SUBJECT_LOCK_STACK,  /* see lock_link.h */
};

/* What an event happened to. For memory, the snapshot's value is the mean interval in bytes at
 * which it was picked. */
struct sb_event_subject {
    uint64_t id; /* unique in its image; no address, which would be a secret */
    union {
        uint64_t size_bytes;
        uint64_t lock; /* of a waiter's stack: see lock_link.h */
    };
    uint64_t kind; /* an enum sb_subject_kind */
};

/* So many bytes of a subject are gone. */
struct sb_release {
    uint64_t id, size_bytes;
};

#define SB_RELEASE_ALL UINT64_MAX

/* Sums of millions of them still fit a profile. */
#define SB_EVENT_MAX_VALUE (UINT64_C(1) << 40)

/* Where a thread of Go's runtime left each of its two stacks. */
struct sb_go_switch {
    enum { SB_GO_UNKNOWN, SB_GO_ON_GOROUTINE, SB_GO_ON_SYSTEM_STACK } place;
    uint64_t system_sp;
    uint64_t goroutine_sp, goroutine_pc, goroutine_link; /* or zeros */
};

/* What the CPU was running when a clock found the thread. */
enum sb_cpu_mode {
    SB_MODE_UNKNOWN,
    SB_MODE_USER,
    SB_MODE_KERNEL, /* for an interrupt, or a reason that is not known */
    SB_MODE_SYSTEM_CALL,
    SB_MODE_PAGE_FAULT,
    SB_MODES,
};

struct sb_snapshot {
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    /* The amount of `event` that it stands for or, with no event, the nanoseconds. */
    uint64_t value;
    const struct sb_event_type *event;
    uint32_t tid;
    bool blocked;
    char thread_name[SB_THREAD_NAME_BYTES]; /* NUL-terminated */
    struct sb_registers registers;
    /* The stack that SP is on; Go's other stack; and, inside a handler on an alternate stack, the
     * stack that the handler interrupted. An unused one has size 0. */
    struct sb_stack_copy stacks[SB_SNAPSHOT_STACKS];
    struct sb_go_switch go;
    /* From the perf ring: the PC, and the return addresses along the frame pointers. */
    const uint64_t *callers;
    size_t caller_count;
    const uint64_t *kernel_callers; /* the same in the kernel, if they were asked for */
    size_t kernel_caller_count;
    /* What the capture hooks wrote, as hooks.h lays it out; it may be empty. */
    const void *extra;
    size_t extra_bytes;
    struct sb_event_subject subject; /* zero if there is none */
    enum sb_cpu_mode mode;
    uint64_t queued_ns; /* the part of its nanoseconds in which the thread waited for a CPU */
};

static inline size_t sb_snapshot_stack_bytes(const struct sb_snapshot *snapshot)
{
    return snapshot->stacks[0].size_bytes + snapshot->stacks[1].size_bytes +
           snapshot->stacks[2].size_bytes;
}

#endif
