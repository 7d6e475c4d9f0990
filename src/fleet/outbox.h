/* The recorder's spool, and the uploader that empties it if there is a URL to push to. */
#ifndef SB_FLEET_OUTBOX_H
#define SB_FLEET_OUTBOX_H

#include "fleet/options.h"
#include "fleet/uploader.h"
#include "model/pprof.h"
#include "spool/spool.h"

/* A zeroed one is closed. */
struct sb_outbox {
    struct sb_spool spool;
    bool temporary; /* the user named no spool */
    struct sb_uploader *uploader;
    struct sb_upload_totals uploaded;
    uint64_t written;
    bool failing;
};

/* Starts no thread. Call sb_outbox_deinit() even after a failure. */
int sb_outbox_init(struct sb_outbox *outbox, const struct sb_fleet_options *options);
void sb_outbox_deinit(struct sb_outbox *outbox);

int sb_outbox_start(struct sb_outbox *outbox);

/* A failure is counted in the spool, and reported once until writing works again. */
void sb_outbox_put(struct sb_outbox *outbox, const struct sb_bytes *pprof);

/* Gives the uploader its last attempt, and says on stderr what became of the profiles. */
void sb_outbox_finish(struct sb_outbox *outbox, bool quiet);

#endif
