/* The auxiliary unwinder that puts a snapshot's Python frames among its native ones. */
#ifndef SB_PYTHON_UNWINDER_H
#define SB_PYTHON_UNWINDER_H

#include "python/sites.h"
#include "unwind/unwinder.h"

/* A Python frame, and the index of the native frame that calls it. */
struct sb_python_insertion {
    struct sb_frame frame;
    size_t index;
};

/* A zeroed one is ready. */
struct sb_python_unwinder {
    struct sb_python_sites sites;

    /* Private. */
    struct sb_module *module;
    SB_ARRAY(struct sb_python_insertion) insertions;
    struct {
        uint32_t module_index;
        uint64_t evaluator;    /* the file address that it is for; 0 for none */
        uint64_t start, limit; /* file addresses */
    } cold_part;
};

void sb_python_unwinder_deinit(struct sb_python_unwinder *python);

struct sb_unwinder sb_python_unwinder(struct sb_python_unwinder *python);

#endif
