/* What a recording serves as time passes. */
#ifndef SB_ENGINE_TASK_H
#define SB_ENGINE_TASK_H

#include <stdbool.h>
#include <stdint.h>

struct sb_process;
struct sb_recording;

#define SB_NEVER UINT64_MAX

/* Embed it as the first member of the task's own struct. Either function may be NULL. A task whose
 * `serve` fails is not served again; the recording goes on, and reports the failure at its end. */
struct sb_task {
    int descriptor;   /* `serve` is called when it is readable; -1 for none */
    uint64_t next_ns; /* and at this time */
    /* It may be this much later. Waking up costs more than most serving, so wake-ups are shared. */
    uint64_t slack_ns;
    int (*serve)(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns);
    void (*destroy)(struct sb_task *task);
    bool is_spent; /* set it to be destroyed; a source must own no process */
};

/* A task that supplies snapshots or processes. Every function may be NULL. */
struct sb_source {
    struct sb_task task;

    /* Adds what is waiting in its buffers, news of processes and modules included. */
    int (*catch_up)(struct sb_source *source, struct sb_recording *recording);

    /* Adds all that it holds, because a window closes. Sources are flushed in the order added. */
    int (*flush)(struct sb_source *source, struct sb_recording *recording);

    /* The recording's `paused` has changed. */
    void (*pause)(struct sb_source *source, struct sb_recording *recording);

    /* The process has ended or become another program, and is about to be freed. */
    void (*forget)(struct sb_source *source, struct sb_recording *recording,
                   struct sb_process *process);

    /* It samples programs that have no agent, and has `catch_up`. */
    bool is_outside;
};

#endif
