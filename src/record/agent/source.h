/* The recorder's end of the agent: creates the ring, and serves the requests that are the
 * command's. */
#ifndef SB_RECORD_AGENT_SOURCE_H
#define SB_RECORD_AGENT_SOURCE_H
#include "agent/protocol/environment.h"
#include "record/attach/source.h"

enum sb_clock_choice { SB_CLOCK_AUTO, SB_CLOCK_PERF, SB_CLOCK_TIMER, SB_CLOCK_NONE };

struct sb_agent_source;

/* Adds the source to the recording, which owns it. Processes that the agent cannot sample go to
 * `outside`, which may be NULL. */
int sb_agent_source_add(struct sb_recorder *recorder, struct sb_attach_source *outside,
                        enum sb_clock_choice clock, struct sb_agent_source **out);

/* Call before the command starts. An interval of 0 is the default. */
int sb_agent_source_sample_heap(struct sb_agent_source *agent, uint64_t interval_bytes);
int sb_agent_source_sample_locks(struct sb_agent_source *agent);

/* What a program's environment needs, to be sampled by this source. */
const struct sb_preload *sb_agent_source_preload(const struct sb_agent_source *agent);

/* Whether the agent has started in any process. */
bool sb_agent_source_is_used(const struct sb_agent_source *agent);

#endif
