/* Generated code: what runtimes say of it in their perf maps and jitdump files.
 * One thread at a time.
 *
 * Runtimes may write about code long after it ran, so a walk leaves its frames unnamed and
 * sb_name_generated_code() names them when the profile is finished. A process that never runs
 * code outside its modules costs nothing. */
#ifndef SB_MODULES_JIT_H
#define SB_MODULES_JIT_H

#include "modules/jit_table.h"

/* The non-native module that walks put generated code in. Its file addresses are runtime ones. */
#define SB_JIT_MODULE_NAME "[jit]"

struct sb_jit;

/* Call this before the processes start, unless they are already running. */
int sb_jit_create(struct sb_jit **out);
void sb_jit_destroy(struct sb_jit *jit);

/* Says whose snapshots are walked from now on; 0 if that is not known. Until the first call they
 * are those of this process, in which no descriptor is kept open. */
void sb_jit_select_process(struct sb_jit *jit, uint32_t pid);

/* Reads what has been added to the files. */
void sb_jit_refresh(struct sb_jit *jit);

/* The code that a process had at an address at a CLOCK_MONOTONIC time. */
struct sb_jit_match sb_jit_find(const struct sb_jit *jit, uint32_t pid, uint64_t address,
                                uint64_t time_ns);

/* Frees what no sample after `time_ns` can need. */
void sb_jit_forget_before(struct sb_jit *jit, uint64_t time_ns);

/* Takes one sentence about a damaged file, valid until `jit` is next used; NULL if none is left. */
const char *sb_jit_take_warning(struct sb_jit *jit);

#endif
