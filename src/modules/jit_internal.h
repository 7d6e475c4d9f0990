/* What the files of generated code share with the unwinder that walks through it. */
#ifndef SB_MODULES_JIT_INTERNAL_H
#define SB_MODULES_JIT_INTERNAL_H

#include "modules/jit.h"
#include "modules/jit_process.h"

#include <limits.h>

struct sb_jit {
    uint64_t created_ns;
    bool is_outside; /* the snapshots are of other processes */
    uint32_t selected_pid;
    struct sb_module *module; /* declared when first needed */
    SB_ARRAY(struct sb_jit_process) processes;
    struct sb_hash_index by_pid;
    struct sb_jit_match accepted; /* what can_unwind() found, for try_unwind() */
    char warning[PATH_MAX + 128];
};

/* Makes sure that the files of the selected process, and of those that it was forked from, have
 * been read since `time_ns`. Samples come in batches, so that is once for each batch. */
void sb_jit_catch_up(struct sb_jit *jit, uint64_t time_ns);

#endif
