/* Under `record`, one profiler that has auxiliary unwinders takes the agent's samples of its
 * threads, and sends them on once they are walked; see engine/relay.h. */
#ifndef SB_LIBRARY_RELAY_H
#define SB_LIBRARY_RELAY_H
#include "capture/agent_link.h"

/* Does nothing if another capture has the task, or `link` is NULL. */
void sb_relay_offer(struct sb_capture *capture, const struct sb_agent_link *link);

/* Call before the capture stops; with NULL in a forked child. */
void sb_relay_withdraw(struct sb_capture *capture);

#endif
