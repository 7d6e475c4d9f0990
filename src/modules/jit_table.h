/* The generated code of one process through time. A zeroed table is empty. */
#ifndef SB_MODULES_JIT_TABLE_H
#define SB_MODULES_JIT_TABLE_H

#include "base/array.h"
#include "base/hash_index.h"

#define SB_JIT_MAX_CODE_BYTES (UINT64_C(1) << 32)

/* Stands for code at an address that was reused at about the time of the sample. */
#define SB_JIT_AMBIGUOUS_NAME "[replaced code]"

struct sb_jit_code {
    uint64_t start, size_bytes;
    /* The code appeared between these times. They differ if its record has no timestamp. */
    uint64_t earliest_ns, latest_ns;
    char *name;
};

struct sb_jit_match {
    const char *name; /* NULL if the code is unknown; valid until the table is pruned */
    uint64_t start;
    uint64_t from_ns, until_ns; /* the span of time that has the same answer */
};

struct sb_jit_table {
    SB_ARRAY(struct sb_jit_code) code; /* oldest first */
    SB_ARRAY(struct sb_jit_cell) cells;
    SB_ARRAY(struct sb_jit_link) links;
    struct sb_hash_index cell_index;
    uint32_t levels_used;
    size_t count_after_pruning;
};

/* Stores `code` with a copy of `name`. Failure: -ENOMEM, or -EINVAL for an impossible range. */
int sb_jit_table_add(struct sb_jit_table *table, struct sb_jit_code code, const char *name,
                     size_t name_length);

/* Code is taken to have been there before its record if nothing else is known to have been. */
struct sb_jit_match sb_jit_table_find(const struct sb_jit_table *table, uint64_t address,
                                      uint64_t time_ns);

/* Drops code that had been overwritten by `time_ns`, once the table has doubled. */
void sb_jit_table_prune(struct sb_jit_table *table, uint64_t time_ns);

void sb_jit_table_deinit(struct sb_jit_table *table);

#endif
