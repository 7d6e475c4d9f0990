/* How a program's library reaches the agent of `stackbeat record`, if that is in the process. The
 * two may come from different builds, so the symbols carry versions. */
#ifndef SB_CAPTURE_AGENT_LINK_H
#define SB_CAPTURE_AGENT_LINK_H

#include "capture/target.h"

#define SB_CARRY_LABELS_SYMBOL "stackbeat_agent_carry_labels_v1"
#define SB_AGENT_LINK_SYMBOL "stackbeat_agent_link_v" SB_PROTOCOL

/* Holds PROTOCOL/ID:COOKIE, in decimal. */
#define SB_RING_VARIABLE "STACKBEAT_RING"

/* Writes the calling thread's labels and returns their size. Async-signal-safe. */
typedef size_t sb_labels_writer(void *buffer, size_t room);
typedef void sb_carry_labels_function(sb_labels_writer *write);

/* Those that return int give 0, -ENOBUFS, or -ENOTCONN if the process is no longer recorded. */
struct sb_agent_link {
    void (*publish_labels)(const void *tables); /* for threads that are read from outside */
    int (*send)(enum sb_message message, const void *bytes, size_t size_bytes);
    int (*write_event)(const uint64_t registers[SB_REG_COUNT], const struct sb_event_type *event,
                       uint64_t value);
    void (*divert)(sb_sample_diverter *divert);
};

/* Starts the agent if need be. Returns NULL if it does not sample this process. */
typedef const struct sb_agent_link *sb_agent_link_function(void);

/* These take the loader's lock the first time. */
const struct sb_agent_link *sb_agent_link(void);
void sb_agent_link_carry_labels(sb_labels_writer *write, const void *tables);

/* Whether `record` started this process, with or without an agent that can be reached. */
bool sb_is_under_record(void);

#endif
