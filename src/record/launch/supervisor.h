/* Decides when a recording ends: passes signals on to the program, and waits for its processes. */
#ifndef SB_RECORD_LAUNCH_SUPERVISOR_H
#define SB_RECORD_LAUNCH_SUPERVISOR_H

#include "record/launch/group_listener.h"
#include "record/launch/program.h"
#include "record/recorder.h"

/* The recording does not free it, as the program may run on after the recording's end. */
struct sb_supervisor {
    struct sb_task task;
    struct sb_family *family;
    struct sb_program *program;
    bool wait_for_all;
    bool is_done; /* there is nothing more to wait for */
    struct sb_group_listener listener;
};

/* Blocks the signals that would kill the recorder, in this thread and those it creates, and makes
 * it the parent of the program's orphans. Call it first. */
void sb_supervisor_prepare(void);

/* The recording ends with the program or, if `wait_for_all`, with its last descendant. Once there
 * is no program to pass it to, or if `program` is NULL, a signal such as SIGINT ends it. */
int sb_supervisor_add(struct sb_supervisor *supervisor, struct sb_recorder *recorder,
                      struct sb_program *program, bool wait_for_all);

/* Goes on with the program alone, after a recording that has ended sooner. */
void sb_supervisor_wait(struct sb_supervisor *supervisor);

/* Accepts a zeroed one. */
void sb_supervisor_deinit(struct sb_supervisor *supervisor);

/* The program's orphans that still run: how many, and the oldest. */
struct sb_left_behind {
    size_t count;
    int pid;
    char name[SB_THREAD_NAME_BYTES];
};

void sb_supervisor_find_left_behind(const struct sb_family *family, struct sb_left_behind *out);

#endif
