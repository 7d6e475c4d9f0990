/* The agent is preloaded into every program under `stackbeat record`. It samples the process into
 * the recorder's ring, and follows it through fork, exec and changes of user. It has no thread and
 * keeps no descriptor. */
#ifndef SB_AGENT_AGENT_H
#define SB_AGENT_AGENT_H

#include "agent/protocol/environment.h"
#include "capture/messages.h"
#include "wrappers/wrappers.h"

struct sb_agent {
    struct sb_capture capture;
    atomic_bool is_sampling; /* false once it has left this process to the recorder */
    int recorder_pid, ring_id;
    uint64_t proof;
    struct sb_preload preload; /* its entry for the ring is NULL until that is attached */
};

extern struct sb_agent sb_agent;

static inline struct sb_ring_settings *sb_agent_settings(void)
{
    return sb_ring_settings(&sb_agent.capture.ring);
}

/* process.c */

/* Attaches to the recorder and starts sampling, if that is safe. */
void sb_agent_begin(char *const environment[]);

/* Call in a child that has its own copy of the memory. */
void sb_agent_follow_child(void);

/* Call before the process exits or execs. */
void sb_agent_settle(bool execs);

/* Stops sampling for good, and has the recorder sample the process from outside if it can. */
void sb_agent_retire(enum sb_obstacle obstacle);

/* Makes room under a limit on the address space that is, or is about to be, in force. */
void sb_agent_fit_address_limit(uint64_t limit_bytes);

/* exec.c and users.c */

void sb_agent_prepare_exec(void);
void sb_agent_prepare_users(void);

/* setuid(), setreuid() or setresuid(), through syscall(). */
long sb_agent_set_user(long number, long a, long b, long c);

#endif
