/* A feed tells what some processes do, in time order, with no code inside them. The kernel's perf
 * ring is one and a ptrace helper is the other; attach_source.c turns either into samples. */
#ifndef SB_RECORD_ATTACH_FEED_H
#define SB_RECORD_ATTACH_FEED_H

#include "base/procfs.h"
#include "capture/snapshot.h"
#include "engine/gap.h"

enum sb_feed_event_kind {
    SB_FEED_SAMPLE,  /* `snapshot`, which may lack the thread's name */
    SB_FEED_MAPPING, /* executable memory was mapped */
    SB_FEED_RENAME,  /* the thread has a new `name` */
    SB_FEED_EXEC,    /* the process is a new program, called `name`, with no mappings yet */
    SB_FEED_BIRTH,   /* of a thread, and of a process too if `parent.pid` is another */
    SB_FEED_EXIT,    /* of a thread; only a feed that starts at birth tells */
    SB_FEED_LOSS,    /* `lost_count` events found no room */
    SB_FEED_REFUSAL, /* the process cannot be sampled, for the errno `refusal` */
};

/* Ids are those of the recorder's PID namespace. Pointers are valid during the visit. */
struct sb_feed_event {
    enum sb_feed_event_kind kind;
    int pid;
    uint32_t tid;
    uint64_t time_ns;
    union {
        struct sb_snapshot snapshot;
        struct sb_procfs_mapping mapping;
        char name[SB_THREAD_NAME_BYTES];
        struct {
            int pid;
            uint32_t tid;
        } parent;
        uint64_t lost_count;
        int refusal;
    };
};

typedef void sb_feed_visitor(void *context, struct sb_feed_event *event);

/* The first member of each feed's own struct. */
struct sb_feed {
    const char *description;   /* for the summary; a literal */
    bool starts_at_birth;      /* it samples every new thread at the same ages */
    enum sb_gap gap;           /* the likely cause of what its samples lack */
    int descriptor;            /* readable when a drain is urgent; -1 for none */
    int helper_pid;            /* a child of the recorder that serves the feed, or 0 */
    bool gives_kernel_callers; /* for its user to set before it follows anything */

    /* Follows a thread, and the threads and processes that it starts from now on.
     * Failure: a negative errno, without a sentence. Unless it is -ESRCH, the process's other
     * threads are no longer followed either. */
    int (*follow)(struct sb_feed *feed, int pid, uint32_t tid);

    /* Visits the events that came before the call. */
    void (*drain)(struct sb_feed *feed, sb_feed_visitor *visit, void *context);

    /* Optional: the samples of this process are no longer wanted. */
    void (*drop)(struct sb_feed *feed, int pid);

    /* Optional: the walk of this sample needed more of the stack. */
    void (*widen)(struct sb_feed *feed, const struct sb_feed_event *sample);

    void (*pause)(struct sb_feed *feed, bool paused);
    void (*destroy)(struct sb_feed *feed);
};

#endif
