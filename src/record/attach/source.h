/* The source for processes that the agent is not in: static programs, and those of --pid. */
#ifndef SB_RECORD_ATTACH_SOURCE_H
#define SB_RECORD_ATTACH_SOURCE_H

#include "record/recording.h"

enum sb_attach_way { SB_ATTACH_AUTO, SB_ATTACH_PERF, SB_ATTACH_PTRACE };

struct sb_attach_options {
    enum sb_attach_way way;
    bool beside_agent; /* leave to the agent the descendants that load it */
    bool quiet;
};

/* Adds a source that takes what sb_recording_hand_over() offers, through the perf ring or else
 * through ptrace. It costs nothing until then. If both refuse, `adopt` fails with the reasons. */
int sb_attach_source_add(struct sb_recording *recording, const struct sb_attach_options *options);

/* Whether SB_ATTACH_AUTO may use ptrace on this CPU. If not, the failure says why. */
int sb_attach_check_ptrace_is_harmless(void);

#endif
