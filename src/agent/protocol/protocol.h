/* What the agent and the recorder tell each other, beside samples. */
#ifndef SB_AGENT_PROTOCOL_PROTOCOL_H
#define SB_AGENT_PROTOCOL_PROTOCOL_H

#include "capture/loaded_module.h"
#include "capture/sample_record.h"

#define SB_AGENT_FILE "libstackbeat-agent.so"

/* Holds the ring's id and its cookie, in decimal, with a colon between. */
#define SB_RING_VARIABLE "STACKBEAT_RING"

/* The sig_data of the recorder's perf clocks. */
#define SB_PERF_SIGNAL_DATA UINT64_C(0x737461636b626561)

/* In the ring's `settings`. */
struct sb_agent_settings {
    uint64_t cookie; /* tells the ring from another segment with the same id */
    uint64_t period_ns, tick_ns;
    _Atomic uint64_t thinned_ns; /* weight of samples skipped while the ring is filling up */
    _Atomic uint32_t image_count;
    _Atomic uint32_t requests_made, requests_served; /* the second is a futex */
    _Atomic uint8_t kernel_copy_tested;
    _Atomic uint8_t recorder_is_slow; /* a request timed out: wait for none until it is back */
    _Atomic uint8_t was_sandboxed;    /* some process had to stop sampling */
    _Atomic uint8_t perf_is_rationed; /* only threads that have run for long may ask for it */
    _Atomic uint8_t may_not_move;     /* some filter forbids the calls that lead to another ring */
    uint8_t perf_clock;
    uint8_t eager_modules; /* threads are also read from outside, so send changes at once */
};

_Static_assert(sizeof(struct sb_agent_settings) <= SB_RING_SETTINGS_BYTES, "the settings fit");

static inline struct sb_agent_settings *sb_agent_settings(const struct sb_ring *ring)
{
    return (struct sb_agent_settings *)ring->shared->settings;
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
};

/* Sent when a program starts, and before a sample whose epoch the recorder has not seen. Module
 * entries fill the rest of the record. */
struct sb_image_record {
    struct sb_record header;
    uint32_t image, epoch;
    int32_t pid;
    uint32_t in_other_pid_namespace;
    /* Where the process keeps the ring's cookie plus `image`, which proves that it is this image.
     */
    uint64_t proof_address;
    uint64_t start_up_ns; /* CPU time in exec and the loader, before the agent could sample */
    char name[SB_THREAD_NAME_BYTES];
};

/* Its NUL-terminated path follows. */
struct sb_module_entry {
    struct sb_loaded_module module;
    uint64_t device, inode; /* only if there is no build id */
    uint64_t size_bytes;    /* with the path, a multiple of 8 */
};

enum sb_request {
    SB_REQUEST_HAND_OVER,    /* the process runs, or is about to run, without the agent */
    SB_REQUEST_COUNT_SETUID, /* the same, for a program that nothing can sample */
    SB_REQUEST_DROP_PERF,    /* the process can no longer take SIGTRAP */
    SB_REQUEST_JOIN_RING,    /* the sender is about to move to this ring, which it has made */
};

/* The agent waits, briefly, until `requests_served` has caught up with `requests_made`. */
struct sb_request_record {
    struct sb_record header;
    uint32_t request;
    int32_t subject; /* a ring's id, or a pid, which is 0 from another PID namespace */
    uint32_t image;  /* if the pid is the sender's own */
};

#endif
