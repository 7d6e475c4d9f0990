/* A step is a call that goes on where a call that was cut short left off. It always has that call's
 * number, so a seccomp filter that let the one pass lets the other pass too. */
#ifndef SB_RECORD_PTRACE_STEP_H
#define SB_RECORD_PTRACE_STEP_H

#include "record/ptrace/tracee.h"

#include <sys/socket.h>
#include <sys/uio.h>

/* What a step's arguments point to. The program's own vectors and headers cannot be edited, as
 * other threads may be using them. */
struct sb_step_scratch {
    struct mmsghdr message;
    struct iovec buffer;
};

enum sb_step_purpose {
    SB_STEP_ADDS,            /* its result adds to the call's */
    SB_STEP_REPLACES,        /* its result becomes the call's */
    SB_STEP_EXTENDS_MESSAGE, /* of a batch: its bytes add to the length at `length_address` */
    SB_STEP_PEEKS,           /* it looks whether the next bytes come with control data */
    SB_STEP_ONLY_WAITS,      /* the call's result stays as it is */
};

struct sb_call_step {
    struct sb_ptrace_call call;
    enum sb_step_purpose purpose;
    uint64_t wanted;   /* the bytes, messages or events that it asks for */
    uint64_t limit_ns; /* a timeout that the call itself lacks, or 0 */
    uint64_t length_address;
    uint64_t peeked_bytes; /* found free of control data by the step before */
    uint64_t scratch_address;
    struct sb_step_scratch scratch;
    bool uses_scratch;
};

/* In all of these, `whole` is the program's call, with what is done so far as its result, and the
 * step starts as a copy of it. They return false if it would have done no more undisturbed. */

/* For the calls that count bytes. */
bool sb_step_plan_transfer(struct sb_tracee tracee, const struct sb_ptrace_call *whole,
                           struct sb_call_step *step);

/* For the calls that count messages or events. */
bool sb_step_plan_batch(struct sb_tracee tracee, const struct sb_ptrace_call *whole,
                        struct sb_call_step *step);

/* For the rest of one message on a stream. Leaves its header in the scratch space. */
bool sb_step_plan_message(const struct sb_tracee_file *socket, const struct msghdr *message,
                          uint64_t done_bytes, bool is_input, uint64_t *flags,
                          struct sb_call_step *step);

/* Whether a socket call with these flags waits until all of a stream's bytes are moved. */
bool sb_step_moves_whole_stream(const struct sb_tracee_file *socket, bool is_input, uint64_t flags);

#endif
