/* The feed of the kernel's perf ring. The kernel samples each followed thread on its CPU clock and
 * copies the registers and up to 64 KB of stack; the thread gets no signal and no stop. */
#ifndef SB_RECORD_PERF_RING_H
#define SB_RECORD_PERF_RING_H

#include "record/attach/feed.h"

/* What to tell the user of a feed that has `misses_kernel_time`. */
extern const char sb_perf_ring_kernel_time_advice[];

/* Failure: a negative errno, without a sentence; -ENOBUFS if too little memory may be locked. */
int sb_perf_ring_create(uint64_t period_ns, struct sb_feed **out);

/* Whether it may sample the kernel. Failure: as above. */
int sb_perf_ring_check_kernel(void);

#endif
