/* Makes one profile of files and spool folders. */
#ifndef SB_REPORT_LOAD_H
#define SB_REPORT_LOAD_H

#include "model/profile.h"

struct sb_load_options {
    const char *type;  /* the sample type to show; NULL for each profile's default */
    uint64_t since_ns; /* keep only what is this recent; 0 keeps all */
    bool exact_times;  /* do not coarsen the times of a large spool to save memory */
    /* Told of what a spool has lost, and of its files that are skipped. */
    void (*warn)(const char *format, ...) __attribute__((format(printf, 1, 2)));
};

/* A bad file is a failure if it is named, and a warning if it is in a folder. Of the CPU and wall
 * profiles in a folder, the CPU ones are taken unless `type` says otherwise. */
int sb_load_profiles(char *const *paths, size_t count, const struct sb_load_options *options,
                     struct sb_profile **out);

#endif
