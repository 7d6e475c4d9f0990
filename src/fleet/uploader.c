#include "fleet/uploader.h"

#include "base/complain.h"
#include "base/error.h"
#include "base/schedule.h"
#include "base/text.h"
#include "base/worker.h"
#include "fleet/backend.h"
#include "fleet/claim.h"
#include "fleet/pyroscope.h"
#include "spool/spool.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIRST_BACKOFF_NS (500 * SB_NS_PER_MS)
#define LONGEST_BACKOFF_NS (300 * SB_NS_PER_S)
#define WATCH_INTERVAL_NS SB_NS_PER_S
#define LAST_ATTEMPT_NS (3 * SB_NS_PER_S)

/* After this many faults on one file, the files behind it get their turn. */
enum { FAULTS_PER_TURN = 3 };

struct sb_uploader {
    const char *directory;
    char hostname[HOST_NAME_MAX + 1];
    struct sb_backend *backend;
    struct sb_pyroscope pyroscope;
    struct sb_upload_totals totals;

    struct sb_claim claim; /* of the file being sent, as are the next two */
    enum sb_backend_verdict verdict;
    uint64_t retry_after_ns;

    bool watching;
    uint64_t patience_ns;
    uint64_t backoff_ns; /* the longest that the next pause may be; 0 after progress */
    uint64_t failing_since_ns;
    enum sb_backend_verdict
        reported; /* an outage is reported once, and again if its kind changes */

    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool woken;
    _Atomic uint64_t deadline_ns; /* 0 until the last attempt */
};

static void note_progress(struct sb_uploader *uploader)
{
    if (uploader->backoff_ns && uploader->watching)
        sb_complain("uploading again");
    uploader->backoff_ns = 0;
}

static int send_part(void *context, const void *body, size_t size)
{
    struct sb_uploader *uploader = context;

    if (uploader->claim.parts_sent > 0)
        sb_claim_save_progress(&uploader->claim);
    uploader->verdict = sb_backend_post(uploader->backend, body, size, &uploader->deadline_ns,
                                        &uploader->retry_after_ns);
    if (uploader->verdict != SB_VERDICT_ACCEPTED)
        return -EIO;
    uploader->claim.parts_sent++;
    note_progress(uploader);
    return 0;
}

static enum sb_backend_verdict send_claimed(struct sb_uploader *uploader)
{
    struct sb_profile *profile = NULL;
    int result = sb_claim_read(&uploader->claim, &profile);

    uploader->verdict = SB_VERDICT_ACCEPTED;
    if (result == 0)
        result = sb_pyroscope_send(&uploader->pyroscope, profile, uploader->claim.parts_sent);
    sb_profile_destroy(profile);
    if (result == 0 || uploader->verdict != SB_VERDICT_ACCEPTED)
        return uploader->verdict;
    return result == -EINVAL || result == -EFBIG ? SB_VERDICT_REFUSED : SB_VERDICT_FAULT;
}

static int set_aside(struct sb_uploader *uploader)
{
    char reason[1024];

    snprintf(reason, sizeof reason, "%s\n", sb_last_error());
    int result = sb_claim_set_aside(&uploader->claim, reason);
    if (result == 0) {
        uploader->totals.refused++;
        sb_complain("moved %s to %s/" SB_SPOOL_REFUSED ": %.*s", uploader->claim.entry->name,
                    uploader->directory, (int)strlen(reason) - 1, reason);
    }
    return result;
}

/* Gives SB_VERDICT_ACCEPTED whenever nothing is left to do about the file. */
static enum sb_backend_verdict try_file(struct sb_uploader *uploader,
                                        const struct sb_spool_entry *entry)
{
    int result = sb_claim_take(&uploader->claim, entry);

    uploader->retry_after_ns = 0;
    /* Another user's file is left to an uploader of that user. */
    if (result == -EACCES && !uploader->totals.some_unreadable) {
        uploader->totals.some_unreadable = true;
        sb_complain("%s; run the uploader as the owner of the profiles", sb_last_error());
    }
    if (result < 0)
        return result == -ENOENT || result == -EACCES ? SB_VERDICT_ACCEPTED : SB_VERDICT_FAULT;
    enum sb_backend_verdict verdict = send_claimed(uploader);
    if (verdict == SB_VERDICT_ACCEPTED) {
        uploader->totals.sent++;
        if (sb_claim_retire(&uploader->claim) < 0)
            verdict = SB_VERDICT_MISCONFIGURED;
    } else if (verdict == SB_VERDICT_REFUSED) {
        verdict = set_aside(uploader) == 0 ? SB_VERDICT_ACCEPTED : SB_VERDICT_FAULT;
    }
    sb_claim_release(&uploader->claim);
    return verdict;
}

/* Ends early for the last attempt and, if `wakeable`, for a new file. */
static void pause_for(struct sb_uploader *uploader, uint64_t duration_ns, bool wakeable)
{
    uint64_t end_ns = sb_now_ns() + duration_ns;

    pthread_mutex_lock(&uploader->mutex);
    while (!uploader->deadline_ns && !(wakeable && uploader->woken) &&
           sb_condition_wait_until(&uploader->changed, &uploader->mutex, end_ns))
        continue;
    uploader->woken = false;
    pthread_mutex_unlock(&uploader->mutex);
}

/* Waits before the next attempt, or returns false if there will be none. */
static bool back_off(struct sb_uploader *uploader, enum sb_backend_verdict verdict)
{
    uint64_t now_ns = sb_now_ns();

    if (uploader->deadline_ns || (!uploader->watching && verdict == SB_VERDICT_MISCONFIGURED))
        return false;
    if (uploader->backoff_ns == 0)
        uploader->failing_since_ns = now_ns;
    if (uploader->backoff_ns == 0 || verdict != uploader->reported)
        sb_complain("%s; retrying", sb_last_error());
    uploader->reported = verdict;
    uploader->backoff_ns =
        SB_MIN(SB_MAX(uploader->backoff_ns * 2, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS);
    /* The jitter keeps a fleet from coming back all at once. */
    uint64_t pause_ns = (uint64_t)((double)uploader->backoff_ns * (0.5 + sb_schedule_draw() / 2));
    pause_ns = SB_MAX(pause_ns, SB_MIN(uploader->retry_after_ns, LONGEST_BACKOFF_NS));
    if (!uploader->watching) {
        uint64_t failing_ns = now_ns - uploader->failing_since_ns;

        if (failing_ns >= uploader->patience_ns)
            return false;
        pause_ns = SB_MIN(pause_ns, uploader->patience_ns - failing_ns);
    }
    pause_for(uploader, pause_ns, false);
    return true;
}

static bool is_out_of_time(const struct sb_uploader *uploader)
{
    return uploader->deadline_ns && sb_now_ns() >= uploader->deadline_ns;
}

/* Goes through the listing once. Returns false if it gave up; otherwise *passed_over says whether
 * some file is still to be sent. */
static bool send_listed(struct sb_uploader *uploader, const sb_spool_listing *listing,
                        bool *passed_over)
{
    unsigned faults = 0;

    *passed_over = false;
    for (size_t i = 0; i < listing->count && !is_out_of_time(uploader);) {
        enum sb_backend_verdict verdict = try_file(uploader, &listing->items[i]);

        if (verdict != SB_VERDICT_ACCEPTED && !back_off(uploader, verdict))
            return false;
        faults += verdict == SB_VERDICT_FAULT;
        if (verdict == SB_VERDICT_ACCEPTED || faults == FAULTS_PER_TURN) {
            *passed_over |= verdict != SB_VERDICT_ACCEPTED;
            faults = 0;
            i++;
        }
    }
    return true;
}

static int list_spool(const struct sb_uploader *uploader, sb_spool_listing *listing)
{
    int result = sb_spool_list(uploader->directory, listing);

    /* Files that cannot be removed would be sent again and again. */
    if (result == 0 && access(uploader->directory, W_OK) != 0)
        return sb_fail(errno, "cannot remove files from the spool %s: %m", uploader->directory);
    return result;
}

static int send_all(struct sb_uploader *uploader)
{
    int result = 0;

    for (bool again = true; again && result == 0;) {
        sb_spool_listing listing = { 0 };

        result = list_spool(uploader, &listing);
        if (result == 0 && !send_listed(uploader, &listing, &again))
            result = -ECANCELED;
        sb_spool_listing_deinit(&listing);
    }
    return result;
}

static struct sb_upload_totals final_totals(struct sb_uploader *uploader)
{
    sb_spool_listing listing = { 0 };

    sb_spool_list(uploader->directory, &listing);
    uploader->totals.waiting = listing.count;
    sb_spool_listing_deinit(&listing);
    return uploader->totals;
}

int sb_uploader_drain(struct sb_uploader *uploader, uint64_t patience_ns,
                      struct sb_upload_totals *out)
{
    uploader->patience_ns = patience_ns;
    int result = send_all(uploader);
    *out = final_totals(uploader);
    return result;
}

static void *watch(void *context)
{
    struct sb_uploader *uploader = context;
    int previous = 0;

    for (bool last = false; !last;) {
        last = uploader->deadline_ns != 0;
        int result = send_all(uploader);
        /* A sidecar may start before the service that makes the spool. */
        if (result < 0 && result != previous)
            sb_complain("%s", sb_last_error());
        previous = result;
        pause_for(uploader, WATCH_INTERVAL_NS, true);
    }
    return NULL;
}

int sb_uploader_start(struct sb_uploader *uploader)
{
    int result;

    uploader->watching = true;
    if ((result = sb_worker_start(&uploader->thread, watch, uploader)) < 0)
        uploader->watching = false;
    return result;
}

void sb_uploader_wake(struct sb_uploader *uploader)
{
    pthread_mutex_lock(&uploader->mutex);
    uploader->woken = true;
    pthread_cond_signal(&uploader->changed);
    pthread_mutex_unlock(&uploader->mutex);
}

struct sb_upload_totals sb_uploader_finish(struct sb_uploader *uploader)
{
    if (uploader->watching) {
        uploader->deadline_ns = sb_now_ns() + LAST_ATTEMPT_NS;
        sb_uploader_wake(uploader);
        pthread_join(uploader->thread, NULL);
        uploader->watching = false;
    }
    return final_totals(uploader);
}

int sb_uploader_create(const struct sb_upload_options *options, struct sb_uploader **out)
{
    size_t service_bytes = strlen(options->policy.service);

    if (service_bytes == 0 || service_bytes > SB_TAG_MAX_VALUE_BYTES ||
        sb_text_valid_prefix(options->policy.service, service_bytes) != service_bytes)
        return sb_fail(EINVAL, "the name of the service must be 1 to %d bytes of UTF-8",
                       SB_TAG_MAX_VALUE_BYTES);
    struct sb_uploader *uploader = calloc(1, sizeof *uploader);
    if (!uploader)
        return sb_fail_no_memory();
    int result = sb_backend_create(options->url, options->credentials, options->timeout_ns,
                                   &uploader->backend);
    if (result < 0) {
        free(uploader);
        return result;
    }
    gethostname(uploader->hostname, HOST_NAME_MAX);
    uploader->hostname[sb_text_valid_prefix(uploader->hostname, strlen(uploader->hostname))] = '\0';
    uploader->directory = options->directory;
    uploader->pyroscope.policy = options->policy;
    uploader->pyroscope.policy.hostname = uploader->hostname;
    uploader->pyroscope.send = send_part;
    uploader->pyroscope.context = uploader;
    pthread_mutex_init(&uploader->mutex, NULL);
    sb_condition_init(&uploader->changed);
    *out = uploader;
    return 0;
}

void sb_uploader_destroy(struct sb_uploader *uploader)
{
    if (!uploader)
        return;
    sb_backend_destroy(uploader->backend);
    pthread_cond_destroy(&uploader->changed);
    pthread_mutex_destroy(&uploader->mutex);
    free(uploader);
}

void sb_upload_totals_print(const struct sb_upload_totals *totals)
{
    sb_complain("profiles: %zu sent, %zu set aside, %zu still in the spool", totals->sent,
                totals->refused, totals->waiting);
}

void sb_warn_of_spool_losses(const char *directory)
{
    struct sb_spool_losses losses = sb_spool_losses(directory);

    if (losses.dropped || losses.unwritten)
        sb_complain("since it was made, the spool has dropped %" PRIu64
                    " profiles at its cap and failed to store %" PRIu64,
                    losses.dropped, losses.unwritten);
}
