/* The last minutes of a recording, as compressed slices that follow each other without a gap. The
 * recorder adds them, and the threads of the server read them. All times are monotonic.
 *
 * A reader gets exactly its own period by having the recorder cut a slice at each end. */
#ifndef SB_FLEET_HISTORY_H
#define SB_FLEET_HISTORY_H

#include "base/clock.h"
#include "fleet/lock_sides.h"
#include "model/heap.h"
#include "model/pprof.h"

enum { SB_HISTORY_SPAN_S = 300 };

struct sb_history;

int sb_history_create(struct sb_history **out);
void sb_history_destroy(struct sb_history *history);

/* ---- For the recorder ---- */

/* Becomes readable when a reader wants a cut. */
int sb_history_descriptor(const struct sb_history *history);

/* Whether a cut has been asked for since the last call. */
bool sb_history_take_cut_request(struct sb_history *history);

/* Whether a reader is waiting for samples that are yet to be taken. */
bool sb_history_is_capturing(const struct sb_history *history);

/* Keeps a copy of the next slice. Any time between it and the one before counts as lost. */
void sb_history_add(struct sb_history *history, uint64_t start_ns, uint64_t end_ns,
                    const struct sb_bytes *pprof);

/* Takes the samples of the heap and of locks from the slice that is about to be added. */
int sb_history_add_to_totals(struct sb_history *history, const struct sb_profile *slice);

/* No more slices come; readers get what there is. */
void sb_history_close(struct sb_history *history);

/* ---- For readers ---- */

/* Waits for the next `duration_ns` and returns their profile, without the times of its samples.
 * Failure: -ECONNRESET if `socket` is closed meanwhile, -ENODATA if part of the period was lost. */
int sb_history_capture(struct sb_history *history, uint64_t duration_ns, int socket,
                       struct sb_profile **out);

/* What is kept of the last SB_HISTORY_SPAN_S, up to now, with SB_COMMENT_LIVE. */
int sb_history_recent(struct sb_history *history, struct sb_profile **out);

/* The heap as of now or, given a duration, its change over the next so long; see heap_total.h.
 * Failure: -ENOENT if the heap is not recorded, or as for sb_history_capture(). */
int sb_history_heap(struct sb_history *history, enum sb_heap_type shown, uint64_t duration_ns,
                    int socket, struct sb_profile **out);

/* One side of the locks' contention: all so far or, given a duration, that of the next so long.
 * Failure: -ENOENT if locks are not recorded, or as for sb_history_capture(). */
int sb_history_locks(struct sb_history *history, enum sb_lock_side side, uint64_t duration_ns,
                     int socket, struct sb_profile **out);

#endif
