/* An uploader's hold on one file of a spool. Other uploaders pass over a claimed file, and the
 * claim ends with its process. */
#ifndef SB_FLEET_CLAIM_H
#define SB_FLEET_CLAIM_H

#include "model/profile.h"
#include "spool/spool_listing.h"

struct sb_claim {
    const struct sb_spool_entry *entry;
    int fd;
    size_t parts_sent; /* by this and earlier claims */
};

/* Failure: -ENOENT if the file is gone or another uploader has it. */
int sb_claim_take(struct sb_claim *claim, const struct sb_spool_entry *entry);
void sb_claim_release(struct sb_claim *claim);

/* Dates the profile by the wall clock as it is now. Failure: -EINVAL or -EFBIG for bad contents. */
int sb_claim_read(const struct sb_claim *claim, struct sb_profile **out);

/* Notes `parts_sent` beside the file, so that no later attempt sends those parts again. */
void sb_claim_save_progress(const struct sb_claim *claim);

/* Deletes a file that has been sent. One that no spool wrote is somebody's own, and is only moved.
 */
int sb_claim_retire(const struct sb_claim *claim);

/* Moves the file to the spool's folder of refused profiles, with the reason beside it. */
int sb_claim_set_aside(const struct sb_claim *claim, const char *reason);

#endif
