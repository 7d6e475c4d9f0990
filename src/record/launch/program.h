/* Starts the command under `record`, with the signals, limits and descriptors that it would have
 * had without us. */
#ifndef SB_RECORD_LAUNCH_PROGRAM_H
#define SB_RECORD_LAUNCH_PROGRAM_H

#include "agent/protocol/environment.h"

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>

enum { SB_EXIT_NOT_EXECUTABLE = 126, SB_EXIT_NOT_FOUND = 127 };

struct sb_program {
    char *const *arguments;
    char path[PATH_MAX];
    enum sb_program_kind kind;
    bool gets_twins;
    int pid;          /* 0 before it starts and after it ends */
    int gate;         /* a socket to the child, until it has exec'd */
    int exit_status;  /* as a shell would report it */
    int fatal_signal; /* or 0 */

    /* As the recorder inherited them. */
    sigset_t signal_mask;
    uint64_t ignored_signals;
    struct rlimit descriptor_limit;
};

/* Finds the command. Call it before the recorder changes its own signals or limits.
 * Failure: `exit_status` is set. */
int sb_program_init(struct sb_program *program, char *const arguments[]);

/* Forks a child that waits, so that sources can attach to it before it runs anything. With no
 * `preload`, it runs without the agent. */
int sb_program_fork(struct sb_program *program, const struct sb_preload *preload);

/* Lets the child exec, and waits until it has. Failure: `exit_status` is set, and the child gone.
 */
int sb_program_release(struct sb_program *program);

/* If the command died of a signal, so does this process, without a core file. A shell breaks off a
 * loop after Ctrl-C only then. Returns in the first process of a PID namespace too. */
void sb_program_share_fate(const struct sb_program *program);

/* sb_twin_choose(), for the agent of this installation. */
bool sb_program_gets_twins(enum sb_program_kind *kind);

#endif
