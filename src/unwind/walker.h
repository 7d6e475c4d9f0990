/* Turns a snapshot into frames, through a priority chain of unwinders. */
#ifndef SB_UNWIND_WALKER_H
#define SB_UNWIND_WALKER_H

#include "capture/snapshot.h"
#include "modules/module.h"
#include "unwind/walk_end.h"

struct sb_frame {
    /* The interrupted instruction, or for a caller the last byte of its call. A file address if
     * there is a module, otherwise a runtime address. */
    uint64_t address;
    struct sb_module *module; /* NULL if unknown */
    const char *name;         /* set by an auxiliary unwinder that knows it, otherwise NULL */
};

struct sb_walk {
    const struct sb_frame *frames; /* leaf first; valid until the walker's next walk */
    size_t frame_count;            /* at least 1 */
    enum sb_walk_end end;
};

/* Holds the rule cache, which serves every address space of one module cache. */
struct sb_walker;

int sb_walker_create(struct sb_walker **out);
void sb_walker_destroy(struct sb_walker *walker);

struct sb_unwinder_chain; /* see unwinder.h */

/* The auxiliary unwinders of `chain`, which may be NULL, go ahead of the native one. That reads
 * only the snapshot and module files. Failure: -ENOMEM alone; bad data ends the walk. */
int sb_walker_walk_chain(struct sb_walker *walker, struct sb_address_space *space,
                         const struct sb_unwinder_chain *chain, const struct sb_snapshot *snapshot,
                         struct sb_walk *out);

#endif
