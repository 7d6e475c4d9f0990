#include "fleet/outbox.h"

#include "base/complain.h"
#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static int open_spool(struct sb_outbox *outbox, const struct sb_fleet_options *options)
{
    const char *parent = getenv("TMPDIR");
    char temporary[PATH_MAX];

    if (options->spool)
        return sb_spool_init(&outbox->spool, options->spool, options->spool_cap_bytes);
    if (!parent || !*parent)
        parent = "/tmp";
    snprintf(temporary, sizeof temporary, "%s/stackbeat-spool-XXXXXX", parent);
    if (!mkdtemp(temporary))
        return sb_fail(errno, "cannot make a spool in %s: %m; name one with --spool", parent);
    outbox->temporary = true;
    return sb_spool_init(&outbox->spool, temporary, options->spool_cap_bytes);
}

int sb_outbox_init(struct sb_outbox *outbox, const struct sb_fleet_options *options)
{
    *outbox = (struct sb_outbox){ 0 };
    int result = open_spool(outbox, options);
    if (result < 0 || !options->push_url)
        return result;

    const struct sb_upload_options upload = {
        .directory = outbox->spool.directory,
        .url = options->push_url,
        .credentials = &options->credentials,
        .policy.service = options->service,
        .timeout_ns = SB_UPLOAD_DEFAULT_TIMEOUT_NS,
    };
    return sb_uploader_create(&upload, &outbox->uploader);
}

void sb_outbox_deinit(struct sb_outbox *outbox)
{
    sb_uploader_destroy(outbox->uploader);
    if (outbox->temporary && outbox->spool.directory &&
        outbox->uploaded.waiting + outbox->uploaded.refused == 0)
        sb_spool_remove_empty(&outbox->spool);
    sb_spool_deinit(&outbox->spool);
}

int sb_outbox_start(struct sb_outbox *outbox)
{
    return outbox->uploader ? sb_uploader_start(outbox->uploader) : 0;
}

void sb_outbox_put(struct sb_outbox *outbox, const struct sb_bytes *pprof)
{
    bool failed = sb_spool_write(&outbox->spool, pprof->items, pprof->count) < 0;

    if (failed && !outbox->failing)
        sb_complain("%s; windows are lost until that is mended", sb_last_error());
    else if (!failed && outbox->failing)
        sb_complain("writing to the spool again");
    outbox->failing = failed;
    outbox->written += !failed;
    if (outbox->uploader)
        sb_uploader_wake(outbox->uploader);
}

void sb_outbox_finish(struct sb_outbox *outbox, bool quiet)
{
    const char *directory = outbox->spool.directory;

    if (!quiet && !outbox->temporary)
        sb_complain("wrote %" PRIu64 " profile%s to %s", outbox->written,
                    outbox->written == 1 ? "" : "s", directory);
    if (outbox->uploader)
        outbox->uploaded = sb_uploader_finish(outbox->uploader);
    if (outbox->uploader && !quiet)
        sb_upload_totals_print(&outbox->uploaded);
    if (outbox->uploaded.waiting > 0)
        sb_complain("the profiles that were not sent are in %s; `stackbeat upload` sends them",
                    directory);
    if (!quiet)
        sb_warn_of_spool_losses(directory);
}
