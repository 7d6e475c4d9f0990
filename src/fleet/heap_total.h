/* The heap as Go serves it: all that has been allocated so far, and what is in use now. */
#ifndef SB_FLEET_HEAP_TOTAL_H
#define SB_FLEET_HEAP_TOTAL_H

#include "model/heap.h"

/* Adds the next slice of the recording, unless that has no heap types. *total starts as NULL. */
int sb_heap_total_add(struct sb_profile **total, const struct sb_profile *slice);

/* A copy with Go's four types, of which `shown` is the default. */
int sb_heap_total_export(const struct sb_profile *total, enum sb_heap_type shown,
                         struct sb_profile **out);

/* Makes one such copy the change since an earlier one, which it spoils. */
int sb_heap_total_subtract(struct sb_profile *later, struct sb_profile *earlier);

#endif
