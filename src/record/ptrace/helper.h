/* The ptrace helper's side of ptrace_feed.h: commands come on a socket, events go to a ring. */
#ifndef SB_RECORD_PTRACE_HELPER_H
#define SB_RECORD_PTRACE_HELPER_H

#include "capture/ring.h"
#include "record/attach/feed.h"

struct sb_helper_command {
    enum {
        SB_HELPER_FOLLOW,
        SB_HELPER_DROP,
        SB_HELPER_WIDEN,
        SB_HELPER_PAUSE,
        SB_HELPER_RESUME
    } what;
    int pid;
    uint32_t tid;
    uint32_t cut_bytes; /* WIDEN: the size of the copy that was too small */
};

/* FOLLOW alone is answered, with an int: 0 or a negative errno. */

struct sb_helper_record {
    struct sb_record header;
    struct sb_feed_event
        event; /* its pointers stand for `tail`: a path, or extra bytes and a stack */
    unsigned char tail[];
};

/* With none, it only reads /proc. */
enum sb_helper_samples { SB_SAMPLES_NONE, SB_SAMPLES_ALL, SB_SAMPLES_NAMED_THREADS };

struct sb_helper_setup {
    struct sb_ring ring;
    uint64_t period_ns;
    enum sb_helper_samples takes_samples;
};

/* Serves until the socket closes, and then until no thread needs it.
 * Requires: the process has one thread, with signals blocked. */
void sb_ptrace_helper_run(int socket, const struct sb_helper_setup *setup);

#endif
