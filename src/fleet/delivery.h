/* Takes the slices of a recording to the spool, the backend, the server's clients and the final
 * outputs. It works on threads of its own, so that no disk or peer can hold up the recorder. */
#ifndef SB_FLEET_DELIVERY_H
#define SB_FLEET_DELIVERY_H

#include "fleet/history.h"
#include "fleet/options.h"
#include "fleet/slice_queue.h"

struct sb_delivery;

/* Opens the spool and the socket, so that a mistake is found before the program starts. `options`
 * and `title` must outlive the delivery. */
int sb_delivery_create(const struct sb_fleet_options *options, const char *title, bool keep_total,
                       bool quiet, struct sb_delivery **out);
void sb_delivery_destroy(struct sb_delivery *delivery);

/* Starts the threads; call it after the last fork(), and sb_delivery_finish() whatever it returns.
 */
int sb_delivery_start(struct sb_delivery *delivery);

/* NULL unless there is a server. */
struct sb_history *sb_delivery_history(const struct sb_delivery *delivery);

/* Takes over the slice, and never waits. */
void sb_delivery_put(struct sb_delivery *delivery, struct sb_slice slice);

/* Delivers what is left and ends the threads. Returns all windows merged, which the delivery owns,
 * or NULL without `keep_total`. */
struct sb_profile *sb_delivery_finish(struct sb_delivery *delivery);

#endif
