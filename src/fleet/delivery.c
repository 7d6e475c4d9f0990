#include "fleet/delivery.h"

#include "base/complain.h"
#include "base/error.h"
#include "base/worker.h"
#include "fleet/outbox.h"
#include "fleet/pull_server.h"
#include "fleet/sum.h"
#include "model/merge.h"

#include <inttypes.h>
#include <stdlib.h>

struct sb_delivery {
    const struct sb_fleet_options *options;
    bool keep_total, quiet;
    struct sb_outbox outbox;
    struct sb_history *history;
    struct sb_pull_server *server;
    struct sb_slice_queue queue;
    uint64_t overflowed; /* slices for which the queue had no room */
    pthread_t thread;
    bool started;

    /* The thread's own. */
    int64_t clock_offset_ns;
    struct sb_sum window, total;
    uint64_t window_number; /* of `window` */
    uint64_t lost_samples;
    bool failing;
};

static bool has_outbox(const struct sb_delivery *delivery)
{
    return delivery->outbox.spool.directory != NULL;
}

/* Follows steps of the wall clock and nothing less, so that windows meet to the nanosecond. */
static int64_t unix_ns_of(struct sb_delivery *delivery, uint64_t monotonic_ns)
{
    int64_t offset_ns = (int64_t)sb_clock_ns(CLOCK_REALTIME) - (int64_t)sb_now_ns();

    if (llabs(offset_ns - delivery->clock_offset_ns) > (int64_t)(100 * SB_NS_PER_MS))
        delivery->clock_offset_ns = offset_ns;
    return (int64_t)monotonic_ns + delivery->clock_offset_ns;
}

/* Spools the window that was gathered from several slices, if there is one. */
static int flush_window(struct sb_delivery *delivery)
{
    struct sb_bytes pprof;

    if (!delivery->window.profile)
        return 0;
    int result = sb_pprof_encode(delivery->window.profile, &pprof, NULL);
    if (result == 0) {
        sb_outbox_put(&delivery->outbox, &pprof);
        free(pprof.items);
    }
    sb_profile_destroy(delivery->window.profile);
    delivery->window.profile = NULL;
    return result;
}

static int spool_slice(struct sb_delivery *delivery, const struct sb_slice *slice,
                       const struct sb_bytes *pprof)
{
    /* The slice that ended the previous window may have been lost. */
    int result = slice->window == delivery->window_number ? 0 : flush_window(delivery);

    delivery->window_number = slice->window;
    if (slice->ends_window && !delivery->window.profile) {
        sb_outbox_put(&delivery->outbox, pprof);
        return result;
    }
    if (result == 0)
        result = sb_sum_add(&delivery->window, sb_builder_profile(slice->builder), slice->start_ns);
    return result == 0 && slice->ends_window ? flush_window(delivery) : result;
}

static int deliver(struct sb_delivery *delivery, const struct sb_slice *slice)
{
    struct sb_profile *profile = sb_builder_profile(slice->builder);
    struct sb_bytes pprof = { 0 };
    int result = sb_tags_apply(&delivery->options->tags, profile);

    profile->start_unix_ns = unix_ns_of(delivery, slice->start_ns);
    delivery->lost_samples += profile->lost_samples;
    if (result == 0 && delivery->options->duty > 0 && slice->window)
        result =
            sb_profile_label_all(profile, "trigger", slice->window == 1 ? "startup" : "periodic");
    if (result == 0 && sb_fleet_delivers(delivery->options))
        result = sb_pprof_encode(profile, &pprof, NULL);
    if (result == 0 && delivery->history)
        result = sb_history_add_to_totals(delivery->history, profile);
    if (result == 0 && delivery->history)
        sb_history_add(delivery->history, slice->start_ns, slice->end_ns, &pprof);
    if (result == 0 && slice->window && has_outbox(delivery))
        result = spool_slice(delivery, slice, &pprof);
    if (result == 0 && slice->window && delivery->keep_total)
        result = sb_sum_add(&delivery->total, profile, slice->start_ns);
    free(pprof.items);
    return result;
}

static void report_failure(struct sb_delivery *delivery, int result)
{
    if (result < 0 && !delivery->failing)
        sb_complain("part of the recording is lost: %s", sb_last_error());
    delivery->failing = result < 0;
}

static void *deliver_all(void *context)
{
    struct sb_delivery *delivery = context;

    for (struct sb_slice slice; sb_slice_queue_take(&delivery->queue, &slice);) {
        report_failure(delivery, deliver(delivery, &slice));
        sb_builder_destroy(slice.builder);
    }
    report_failure(delivery, flush_window(delivery));
    return NULL;
}

static int open_server(struct sb_delivery *delivery, const char *title)
{
    int result = sb_history_create(&delivery->history);
    const struct sb_pull_options options = {
        .address = delivery->options->listen_address,
        .host_names = delivery->options->allowed_hosts.items,
        .host_name_count = delivery->options->allowed_hosts.count,
        .title = title,
        .history = delivery->history,
    };

    if (result == 0)
        result = sb_pull_server_create(&options, &delivery->server);
    if (result == 0 && !delivery->quiet)
        sb_complain("listening on %s", sb_pull_server_url(delivery->server));
    return result;
}

int sb_delivery_create(const struct sb_fleet_options *options, const char *title, bool keep_total,
                       bool quiet, struct sb_delivery **out)
{
    struct sb_delivery *delivery = malloc(sizeof *delivery);
    int result = 0;

    if (!delivery)
        return sb_fail_no_memory();
    *delivery =
        (struct sb_delivery){ .options = options, .keep_total = keep_total, .quiet = quiet };
    sb_slice_queue_init(&delivery->queue);
    if (options->spool || options->push_url)
        result = sb_outbox_init(&delivery->outbox, options);
    if (result == 0 && options->listen_address)
        result = open_server(delivery, title);
    if (result < 0)
        sb_delivery_destroy(delivery);
    else
        *out = delivery;
    return result;
}

void sb_delivery_destroy(struct sb_delivery *delivery)
{
    if (!delivery)
        return;
    sb_pull_server_destroy(delivery->server);
    sb_history_destroy(delivery->history);
    sb_outbox_deinit(&delivery->outbox);
    sb_slice_queue_deinit(&delivery->queue);
    sb_profile_destroy(delivery->total.profile);
    free(delivery);
}

int sb_delivery_start(struct sb_delivery *delivery)
{
    int result = sb_worker_start(&delivery->thread, deliver_all, delivery);

    delivery->started = result == 0;
    if (result == 0)
        result = sb_outbox_start(&delivery->outbox);
    if (result == 0 && delivery->server)
        result = sb_pull_server_start(delivery->server);
    return result;
}

struct sb_history *sb_delivery_history(const struct sb_delivery *delivery)
{
    return delivery->history;
}

void sb_delivery_put(struct sb_delivery *delivery, struct sb_slice slice)
{
    if (sb_slice_queue_put(&delivery->queue, slice))
        return;
    sb_builder_destroy(slice.builder);
    if (delivery->overflowed++ == 0)
        sb_complain("profiles come faster than they can be stored; some are lost");
}

struct sb_profile *sb_delivery_finish(struct sb_delivery *delivery)
{
    sb_slice_queue_close(&delivery->queue);
    if (delivery->started)
        pthread_join(delivery->thread, NULL);
    else
        deliver_all(delivery);
    if (delivery->history)
        sb_history_close(delivery->history);
    if (has_outbox(delivery) && delivery->overflowed > 0)
        sb_spool_count_unwritten(&delivery->outbox.spool, delivery->overflowed);
    if (has_outbox(delivery))
        sb_outbox_finish(&delivery->outbox, delivery->quiet);
    if (delivery->overflowed > 0)
        sb_complain("%" PRIu64 " profiles were lost while they waited to be stored",
                    delivery->overflowed);
    if (delivery->lost_samples > 0 && !delivery->quiet && !delivery->keep_total)
        sb_complain("%" PRIu64 " samples were lost", delivery->lost_samples);
    return delivery->total.profile;
}
