/* The snapshot that a thread leaves in the ring. Each function returns false if it left none.
 * Context: async-signal-safe, on the target's thread, which has entered the target. */
#ifndef SB_CAPTURE_SNAPSHOT_WRITE_H
#define SB_CAPTURE_SNAPSHOT_WRITE_H

#include "capture/target.h"

#include <ucontext.h>

/* Of the code that a signal interrupted. */
bool sb_target_write_interrupted(struct sb_target *target, const ucontext_t *context,
                                 uint64_t weight_ns, uint32_t flags);

/* Of a call, whose registers sb_cpu_save_caller() gave and whose frame is still there.
 * `subject` may be NULL. */
bool sb_target_write_event(struct sb_target *target, const uint64_t registers[SB_REG_COUNT],
                           const struct sb_event_type *event,
                           const struct sb_event_subject *subject, uint64_t value);

#endif
