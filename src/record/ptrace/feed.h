/* The feed of a helper process that stops running threads with ptrace, one moment at a time.
 *
 * It is a process, in a session of its own, so that it still lets every thread go in good order
 * when the recorder is killed or stopped. */
#ifndef SB_RECORD_PTRACE_FEED_H
#define SB_RECORD_PTRACE_FEED_H

#include "record/attach/feed.h"

/* Returns 0 if the ptrace call is allowed here at all, otherwise a negative errno. */
int sb_ptrace_feed_probe(void);

/* Failure: a negative errno, without a sentence. */
int sb_ptrace_feed_create(uint64_t period_ns, struct sb_feed **out);

/* The same, but it samples only the threads that it is told to follow, and no children. */
int sb_ptrace_feed_create_for_threads(uint64_t period_ns, struct sb_feed **out);

/* The same helper without ptrace: it tells of children, programs and mappings, but takes no sample.
 * That is enough for the blocked half of wall mode. */
int sb_ptrace_feed_create_watcher(uint64_t period_ns, struct sb_feed **out);

#endif
