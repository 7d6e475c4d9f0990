/* The sites that snapshots have defined lately. A zeroed table is empty. */
#ifndef SB_PYTHON_SITES_H
#define SB_PYTHON_SITES_H

#include "base/hash_index.h"
#include "capture/snapshot.h"

struct sb_python_site {
    uint64_t id, defined_ns;
    uint64_t address; /* as frame.h says, */
    char *name;       /* and so is this */
};

struct sb_python_sites {
    SB_ARRAY(struct sb_python_site) list;
    struct sb_hash_index index;
    uint64_t next_sweep_ns;
};

void sb_python_sites_deinit(struct sb_python_sites *sites);

/* Adds the snapshot's definitions, and frees those that nothing can refer to any more. */
int sb_python_sites_learn(struct sb_python_sites *sites, const struct sb_snapshot *snapshot);

/* The result is NULL, or valid until the table next learns. */
struct sb_python_site *sb_python_sites_find(const struct sb_python_sites *sites, uint64_t id);

#endif
