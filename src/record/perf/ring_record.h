/* What the perf ring is asked to write, and how to read it. */
#ifndef SB_RECORD_PERF_RING_RECORD_H
#define SB_RECORD_PERF_RING_RECORD_H

#include "record/attach/feed.h"

#include <linux/perf_event.h>

/* Asks for the records and fields that sb_perf_record_decode() reads. */
void sb_perf_record_request(struct perf_event_attr *attributes, bool with_kernel_callers);

/* Where a record's timestamp is, in bytes from its start. */
size_t sb_perf_record_time_offset(const struct perf_event_header *header);

/* Fills in all but the time and a sample's weight. Returns false for a record of no use. */
bool sb_perf_record_decode(const struct perf_event_header *header, struct sb_feed_event *out);

#endif
