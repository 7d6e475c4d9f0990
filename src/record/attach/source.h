/* The source for processes that the agent is not in: static programs, and those of --pid. */
#ifndef SB_RECORD_ATTACH_SOURCE_H
#define SB_RECORD_ATTACH_SOURCE_H

#include "record/recorder.h"

enum sb_attach_way { SB_ATTACH_AUTO, SB_ATTACH_PERF, SB_ATTACH_PTRACE };

struct sb_attach_options {
    enum sb_attach_way way;
    bool beside_agent; /* leave to the agent the descendants that load it */
    bool quiet;
    bool kernel; /* put the kernel's frames above the user's; needs SB_ATTACH_PERF */
};

struct sb_attach_source;

/* The recording owns it. It costs nothing until it is given a process. */
int sb_attach_source_add(struct sb_recorder *recorder, const struct sb_attach_options *options,
                         struct sb_attach_source **out);

/* Samples a process through the perf ring or else through ptrace. If neither can, it fails with the
 * reasons; beside the agent, the process's time then goes under [unsampled] and the obstacle. */
int sb_attach_source_take(struct sb_attach_source *source, int pid, enum sb_obstacle obstacle);

/* How many processes it could not take. */
uint64_t sb_attach_source_count_refused(const struct sb_attach_source *source);

/* Whether the options and the CPU let it use ptrace. */
bool sb_attach_source_may_trace(const struct sb_attach_source *source);

/* Whether SB_ATTACH_AUTO may use ptrace on this CPU. If not, the failure says why. */
int sb_attach_check_ptrace_is_harmless(void);

#endif
