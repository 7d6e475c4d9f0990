/* Adds to decoded instructions what debug information and samples say of them. */
#ifndef SB_REPORT_ASSEMBLY_ANNOTATE_H
#define SB_REPORT_ASSEMBLY_ANNOTATE_H

#include "report/assembly/assembly.h"
#include "report/frames.h"

struct sb_symbolizer;

/* What is known of an instruction only while it is being annotated. */
struct sb_branch {
    uint64_t target; /* 0 if it is not a call or jump, or goes through a pointer */
    bool is_call;
};

/* The index of the last instruction that starts at or before an address, or -1. */
int32_t sb_assembly_find(const struct sb_assembly *assembly, uint64_t address);

/* Sets jumps, callees and source lines. `branches` are by instruction, and `mapping` is the
 * binary's in assembly->scratch. */
int sb_assembly_add_source(struct sb_assembly *assembly, const struct sb_branch *branches,
                           uint32_t mapping, struct sb_symbolizer *symbolizer);

/* Sets weights from assembly->sampled, and fills gaps in callees and lines from the profile. */
int sb_assembly_add_samples(struct sb_assembly *assembly, const struct sb_branch *branches,
                            const struct sb_profile *profile, const struct sb_frames *frames,
                            const int64_t *by_stack);

#endif
