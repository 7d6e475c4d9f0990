/* What the loader has loaded, found by asking it now and then.
 *
 * Between two looks a library can go and another take its place, and the first even come back. So
 * the view tells which modules were certainly at their addresses all that time. A sample in any
 * other stays unknown. One thread at a time for each view. */
#ifndef SB_LIBRARY_LOADER_VIEW_H
#define SB_LIBRARY_LOADER_VIEW_H

#include "base/array.h"
#include "capture/loaded_module.h"

struct sb_loader_entry {
    struct sb_loaded_module module;
    const ElfW(Dyn) * dynamic; /* safe to read only if the module cannot be unloaded */
    size_t path_offset;
};

/* Holds no pointer into itself, so its two arrays can be copied. */
struct sb_loader_list {
    SB_ARRAY(struct sb_loader_entry) entries;
    SB_ARRAY(char) paths;
};

/* Starts zeroed. */
struct sb_loader_view {
    struct sb_loader_list loaded;  /* at the latest look, in the order of loading */
    struct sb_loader_list certain; /* from the look before it to the latest */
    uint64_t version;              /* changes when `certain` does; 0 before the first look */
    uint64_t looked_ns;
    unsigned long long loads, unloads;
    bool settled; /* `certain` equals `loaded` */
};

/* Failure: -ENOMEM, with `certain` empty until a later look succeeds. */
int sb_loader_view_look(struct sb_loader_view *view);
void sb_loader_view_deinit(struct sb_loader_view *view);

/* A child forked during a look would inherit the loader's lock, held for good. Give these to
 * pthread_atfork(). */
void sb_loader_before_fork(void);
void sb_loader_after_fork_in_parent(void);
void sb_loader_after_fork_in_child(void);

#endif
