/* What a sampled process and the reader of its ring tell each other, beside samples. */
#ifndef SB_CAPTURE_PROTOCOL_H
#define SB_CAPTURE_PROTOCOL_H

#include "capture/loaded_module.h"
#include "capture/sample_record.h"

/* Raise it when anything in the ring changes its layout or meaning. After an upgrade, a recorder
 * that is still running meets newer agents, which must then stay out. */
#define SB_PROTOCOL "4"

/* The sig_data of our perf clocks. */
#define SB_PERF_SIGNAL_DATA UINT64_C(0x737461636b626561)

enum { SB_KNOWN_PROGRAMS = 64, SB_RECENT_EXECS = 128, SB_ARGUMENTS_MAX_BYTES = 16 << 10 };

/* Each is sampled by an optional object of wrappers; see event_outlet.h. */
enum sb_event_family { SB_FAMILY_HEAP, SB_FAMILY_LOCKS, SB_EVENT_FAMILIES };

struct sb_event_settings {
    _Atomic uint64_t interval; /* the mean, in the family's unit; 0 if no events are wanted */
    _Atomic uint64_t count;
    uint8_t is_default;
};

/* Sums over threads that ended too soon to be judged alone. The miscount is by how much the
 * kernel's count of ticks exceeded a thread's CPU time. */
struct sb_brief_threads {
    _Atomic int64_t count, exact_us, miscount_us, miscount_squares;
};

/* Which threads may ask for a perf clock. */
enum sb_perf_offer { SB_PERF_FOR_ALL, SB_PERF_FOR_OLD_THREADS, SB_PERF_FOR_NONE };

/* In the ring's `settings`. */
struct sb_ring_settings {
    uint64_t cookie; /* tells the ring from another segment with the same id */
    uint64_t period_ns, tick_ns;
    _Atomic uint64_t lost_samples;
    /* Time of ended threads that none of their samples covered; see docs/weights.md. */
    _Atomic int64_t carried_ns;
    struct sb_brief_threads brief;
    /* Between these times, a new thread asks for a perf clock at once. Each moves the first on. */
    _Atomic uint64_t next_birth_clock_ns, last_birth_clock_ns;
    /* How much to copy of a stack whose end is unknown; the reader raises it if walks run out. */
    _Atomic uint32_t foreign_stack_bytes;
    _Atomic uint32_t image_count;
    _Atomic uint32_t requests_made, requests_served; /* the second is a futex */
    _Atomic uint8_t paused;                          /* handlers take no samples */
    _Atomic uint8_t reader_is_slow; /* a request timed out: wait for none until it is back */
    _Atomic uint8_t perf_offer;     /* an enum sb_perf_offer */
    /* These two are kept here because a seccomp filter outlasts an exec. */
    _Atomic uint8_t kernel_copy;  /* an enum sb_kernel_copy */
    _Atomic uint8_t may_not_move; /* a filter forbids the calls that lead to another ring */
    uint8_t perf_signals;         /* the sb_perf_signal bits that threads may ask for */
    uint8_t eager_modules;        /* threads are also read from outside, so send changes at once */
    uint8_t wants_arguments;
    uint8_t has_no_timers;       /* they are not safe on this kernel, so only events are sampled */
    _Atomic uint8_t has_tracers; /* so that a new program must see whether it is traced */
    uint32_t filter_count;       /* of the recorder's own seccomp filters */
    _Atomic uint8_t events_have_stalled; /* a wait for room timed out since the last drain */
    _Alignas(64) struct sb_event_settings events[SB_EVENT_FAMILIES];
    /* Hashes of the executables that were searched, and set no signal action by themselves. */
    _Alignas(64) _Atomic uint64_t known_programs[SB_KNOWN_PROGRAMS];
    /* By pid: the CPU time at which a process began its exec, with the pid in the low bits. */
    _Atomic uint64_t exec_times[SB_RECENT_EXECS];
};

_Static_assert(sizeof(struct sb_ring_settings) <= SB_RING_SETTINGS_BYTES, "the settings fit");

static inline struct sb_ring_settings *sb_ring_settings(const struct sb_ring *ring)
{
    return (struct sb_ring_settings *)ring->shared->settings;
}

/* An image is one program in one process: fork and exec each start a new one. Its epoch counts the
 * changes to its modules. A sample's tag names both. */
static inline uint64_t sb_image_tag(uint32_t image, uint32_t epoch)
{
    return (uint64_t)image << 32 | epoch;
}

enum {
    SB_RECORD_IMAGE = SB_RECORD_SAMPLE + 1,
    SB_RECORD_REQUEST,
    SB_RECORD_MESSAGE,
    SB_RECORD_RELEASE,
};

struct sb_image_info {
    uint32_t id;
    int32_t pid;
    uint32_t in_other_pid_namespace;
    uint32_t reserved_signal; /* an agent's, which depends on its C library; otherwise 0 */
    uint32_t times_user_only; /* no clock of its sees system time */
    /* Where the process keeps the ring's cookie plus `id`, which proves that it is this image. */
    uint64_t proof_address;
    uint64_t start_up_ns;    /* CPU time in exec and the loader, before it could be sampled */
    uint64_t labels_address; /* of the program's struct sb_metadata_tables, or 0 */
    char name[SB_THREAD_NAME_BYTES];
};

/* Sent when a program starts, and before a sample whose epoch the reader has not seen. The
 * arguments follow, padded to 8 bytes, and module entries fill the rest of the record. */
struct sb_image_record {
    struct sb_record header;
    struct sb_image_info image;
    uint32_t epoch;
    uint32_t arguments_bytes; /* as in /proc/PID/cmdline; only an image's first record has them */
};

/* Its NUL-terminated path follows. */
struct sb_module_entry {
    struct sb_loaded_module module;
    uint64_t device, inode; /* only if there is no build id */
    uint64_t size_bytes;    /* with the path, a multiple of 8 */
};

/* Why a process runs without the agent. */
enum sb_obstacle {
    SB_OBSTACLE_NONE,
    SB_OBSTACLE_STATIC,
    SB_OBSTACLE_SETUID,
    SB_OBSTACLE_FOREIGN, /* another C library or CPU */
    SB_OBSTACLE_32_BIT,
    SB_OBSTACLE_EMULATOR,
    SB_OBSTACLE_OUT_OF_REACH, /* another user, root folder or namespace */
    SB_OBSTACLE_OWN_SIGNAL_CALLS,
    SB_OBSTACLE_SANDBOX,
    SB_OBSTACLE_ADDRESS_LIMIT,
    SB_OBSTACLE_KERNEL,
    SB_OBSTACLE_UNKNOWN,
};

enum sb_request {
    SB_REQUEST_NONE,
    SB_REQUEST_HAND_OVER,   /* process `subject` runs, or is about to run, without the agent */
    SB_REQUEST_NO_TRAP,     /* thread `subject`, or every one if it is 0, cannot take SIGTRAP */
    SB_REQUEST_NO_PERF,     /* no thread can take a perf clock's signal */
    SB_REQUEST_BIRTH_CLOCK, /* for the new thread `subject`, which does not wait */
    SB_REQUEST_JOIN_RING,   /* the sender is about to move to ring `subject`, which it has made */
};

/* The sender waits, briefly, until `requests_served` has caught up with `requests_made`. */
struct sb_request_record {
    struct sb_record header;
    uint32_t request;
    uint32_t image;  /* the sender's; 0 if it speaks for another process */
    int32_t subject; /* a pid or tid is 0 from another PID namespace */
    union {
        uint32_t obstacle;  /* for a hand-over */
        uint32_t period_ns; /* of a birth clock */
    };
};

enum sb_message {
    SB_MESSAGE_ITEM,         /* a struct sb_item_request */
    SB_MESSAGE_WALKED,       /* a sample that the process has walked itself; see engine/relay.h */
    SB_MESSAGE_LOCK_CHARGES, /* see lock_link.h */
};

enum { SB_RELEASES_PER_RECORD = 1024 };

/* An sb_release or more follow. */
struct sb_release_record {
    struct sb_record header;
    uint32_t image;
};

/* The message's bytes follow. */
struct sb_message_record {
    struct sb_record header;
    uint32_t message;
    uint32_t image;
};

#endif
