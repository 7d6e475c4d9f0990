/* The environment of a program that is about to run, with the agent put in or taken out.
 * Everything here is async-signal-safe and fit for a vfork() child. */
#ifndef SB_AGENT_PROTOCOL_ENVIRONMENT_H
#define SB_AGENT_PROTOCOL_ENVIRONMENT_H

#include "agent/protocol/filters.h"
#include "agent/protocol/program_file.h"

#include <stddef.h>

#define SB_AGENT_FILE "libstackbeat-agent.so"

struct sb_preload {
    const char *agent_path;
    const char *ring_entry; /* the whole "NAME=VALUE" */
    /* Objects of wrappers that must come before the program's own preloads; NULL for none. */
    const char *leading_paths[SB_EVENT_FAMILIES];
    char filters_entry[SB_FILTERS_ENTRY_BYTES];
    bool uses_twins; /* the program gets the twins of these objects: see twin.h */
};

/* The address of the ring; empty if there is none. */
const char *sb_environment_ring(char *const environment[]);

/* Whether a static program on the way here has set a seccomp filter. Not async-signal-safe. */
bool sb_environment_hides_filter(char *const environment[]);

/* The size of the buffer that sb_environment_build() needs. `environment` may be NULL. */
size_t sb_environment_size_bytes(char *const environment[], const struct sb_preload *preload);

/* Returns the new environment, built in the pointer-aligned `buffer`. A static program keeps the
 * agent for its dynamic children; one whose loader would complain of it loses it. A ring that the
 * environment already names stays, so that one recording can run inside another. */
char **sb_environment_build(char *const environment[], const struct sb_preload *preload,
                            enum sb_program_kind kind, void *buffer);

/* Takes the agent out of an environment's LD_PRELOAD, in place. */
void sb_environment_remove_agent(char *const environment[], const struct sb_preload *preload);

#endif
