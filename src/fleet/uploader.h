/* Sends the profiles of a spool to Pyroscope, oldest first. A file leaves the spool when it has
 * been accepted, and is set aside if it never can be. Problems are reported on stderr. */
#ifndef SB_FLEET_UPLOADER_H
#define SB_FLEET_UPLOADER_H

#include "base/clock.h"
#include "fleet/credentials.h"
#include "fleet/series.h"

#define SB_UPLOAD_DEFAULT_TIMEOUT_NS (10 * SB_NS_PER_S)

struct sb_uploader;

/* Whatever these point to must outlive the uploader. */
struct sb_upload_options {
    const char *directory, *url;
    const struct sb_credentials *credentials;
    struct sb_series_policy policy; /* the uploader supplies the hostname */
    uint64_t timeout_ns;            /* of one request */
};

struct sb_upload_totals {
    size_t sent, refused;
    size_t waiting; /* still in the spool */
    bool some_unreadable;
};

/* Checks the options. Sends nothing and starts no thread. */
int sb_uploader_create(const struct sb_upload_options *options, struct sb_uploader **out);
/* Not between sb_uploader_start() and sb_uploader_finish(). Accepts NULL. */
void sb_uploader_destroy(struct sb_uploader *uploader);

/* Sends what the spool holds now. Gives up after `patience_ns` without progress, or at once if
 * retrying cannot help; the result then explains. The caller ignores SIGPIPE. */
int sb_uploader_drain(struct sb_uploader *uploader, uint64_t patience_ns,
                      struct sb_upload_totals *out);

/* Watches the spool on a thread of its own, and never gives up. */
int sb_uploader_start(struct sb_uploader *uploader);

/* Says that a file has arrived, which the thread otherwise notices within a second. */
void sb_uploader_wake(struct sb_uploader *uploader);

/* Gives the thread a few seconds for a last attempt at what is left, and ends it. */
struct sb_upload_totals sb_uploader_finish(struct sb_uploader *uploader);

/* One line on stderr. */
void sb_upload_totals_print(const struct sb_upload_totals *totals);

/* One line on stderr, if the spool has lost any profile. */
void sb_warn_of_spool_losses(const char *directory);

#endif
