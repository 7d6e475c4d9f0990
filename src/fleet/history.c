#include "fleet/history.h"

#include "base/error.h"
#include "base/worker.h"
#include "fleet/heap_total.h"
#include "fleet/sum.h"
#include "model/merge.h"
#include "model/read.h"
#include "report/formats/html.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SPAN_NS (SB_HISTORY_SPAN_S * SB_NS_PER_S)
/* How long a reader waits for the slice that ends its period. */
#define CUT_PATIENCE_NS (10 * SB_NS_PER_S)

enum { MAX_KEPT_BYTES = 16 << 20 };

struct slice {
    uint64_t start_ns, end_ns;
    size_t size;
    unsigned char *pprof;
};

struct sb_history {
    int cut_event, close_event;
    _Atomic unsigned captures;

    pthread_mutex_t mutex; /* guards what follows */
    pthread_cond_t added;
    SB_ARRAY(struct slice) slices;
    size_t kept_bytes;
    uint64_t covered_until_ns;
    uint64_t last_lost_ns; /* the start of the newest slice that is missing */
    bool closed;
    struct sb_profile *heap; /* NULL unless it is recorded */
    struct sb_profile *locks[SB_LOCK_SIDES];
};

int sb_history_create(struct sb_history **out)
{
    struct sb_history *history = calloc(1, sizeof *history);

    if (!history)
        return sb_fail_no_memory();
    pthread_mutex_init(&history->mutex, NULL);
    sb_condition_init(&history->added);
    history->cut_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    history->close_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (history->cut_event < 0 || history->close_event < 0) {
        int result = sb_fail(errno, "cannot make an eventfd: %m");
        sb_history_destroy(history);
        return result;
    }
    *out = history;
    return 0;
}

void sb_history_destroy(struct sb_history *history)
{
    if (!history)
        return;
    for (size_t i = 0; i < history->slices.count; i++)
        free(history->slices.items[i].pprof);
    free(history->slices.items);
    sb_profile_destroy(history->heap);
    for (int side = 0; side < SB_LOCK_SIDES; side++)
        sb_profile_destroy(history->locks[side]);
    close(history->cut_event);
    close(history->close_event);
    pthread_cond_destroy(&history->added);
    pthread_mutex_destroy(&history->mutex);
    free(history);
}

int sb_history_descriptor(const struct sb_history *history)
{
    return history->cut_event;
}

bool sb_history_take_cut_request(struct sb_history *history)
{
    eventfd_t requests;

    return eventfd_read(history->cut_event, &requests) == 0;
}

bool sb_history_is_capturing(const struct sb_history *history)
{
    return history->captures > 0;
}

static void forget_old(struct sb_history *history)
{
    size_t old = 0;

    for (; old + 1 < history->slices.count; old++) {
        const struct slice *slice = &history->slices.items[old];

        if (history->kept_bytes <= MAX_KEPT_BYTES &&
            slice->end_ns + SPAN_NS + CUT_PATIENCE_NS > history->covered_until_ns)
            break;
        history->last_lost_ns = SB_MAX(history->last_lost_ns, slice->start_ns);
        history->kept_bytes -= slice->size;
        free(slice->pprof);
    }
    history->slices.count -= old;
    memmove(history->slices.items, history->slices.items + old,
            history->slices.count * sizeof *history->slices.items);
}

void sb_history_add(struct sb_history *history, uint64_t start_ns, uint64_t end_ns,
                    const struct sb_bytes *pprof)
{
    struct slice slice = { start_ns, end_ns, pprof->count, malloc(pprof->count) };

    if (!slice.pprof)
        return;
    memcpy(slice.pprof, pprof->items, slice.size);
    pthread_mutex_lock(&history->mutex);
    if (SB_ARRAY_PUSH(&history->slices, slice) == 0) {
        if (history->covered_until_ns && history->covered_until_ns != start_ns)
            history->last_lost_ns = start_ns - 1;
        history->covered_until_ns = end_ns;
        history->kept_bytes += slice.size;
        forget_old(history);
        pthread_cond_broadcast(&history->added);
    } else {
        free(slice.pprof);
    }
    pthread_mutex_unlock(&history->mutex);
}

int sb_history_add_to_totals(struct sb_history *history, const struct sb_profile *slice)
{
    pthread_mutex_lock(&history->mutex);
    int result = sb_heap_total_add(&history->heap, slice) ?: sb_lock_side_add(&history->locks[SB_WAITERS], slice, SB_WAITERS) ?: sb_lock_side_add(&history->locks[SB_HOLDERS], slice, SB_HOLDERS);
    pthread_mutex_unlock(&history->mutex);
    return result;
}

void sb_history_close(struct sb_history *history)
{
    pthread_mutex_lock(&history->mutex);
    history->closed = true;
    pthread_cond_broadcast(&history->added);
    pthread_mutex_unlock(&history->mutex);
    eventfd_write(history->close_event, 1);
}

/* Has the current slice cut, and waits until it is here. */
static int catch_up(struct sb_history *history, uint64_t until_ns)
{
    bool in_time = true;

    eventfd_write(history->cut_event, 1);
    pthread_mutex_lock(&history->mutex);
    while (in_time && !history->closed && history->covered_until_ns < until_ns)
        in_time =
            sb_condition_wait_until(&history->added, &history->mutex, until_ns + CUT_PATIENCE_NS);
    pthread_mutex_unlock(&history->mutex);
    return in_time ? 0 : sb_fail(ETIMEDOUT, "the recorder is behind; its disk may be stalled");
}

/* Copies the first slice that starts in [from_ns, to_ns), so that it is decoded without the lock.
 * Returns 1, or 0 if there is none. */
static int copy_first(struct sb_history *history, uint64_t from_ns, uint64_t to_ns,
                      struct slice *out)
{
    int result = 0;

    pthread_mutex_lock(&history->mutex);
    for (size_t i = 0; i < history->slices.count && result == 0; i++) {
        const struct slice *slice = &history->slices.items[i];

        if (slice->start_ns < from_ns || slice->start_ns >= to_ns)
            continue;
        *out = *slice;
        out->pprof = malloc(slice->size);
        result = out->pprof ? 1 : -ENOMEM;
        if (out->pprof)
            memcpy(out->pprof, slice->pprof, slice->size);
    }
    pthread_mutex_unlock(&history->mutex);
    return result < 0 ? sb_fail_no_memory() : result;
}

static int add_slice(struct sb_sum *sum, const struct slice *slice, bool with_times)
{
    struct sb_profile *profile;
    int result = sb_profile_read_bytes(slice->pprof, slice->size, &profile);

    if (result < 0)
        return result;
    if (!with_times)
        result = sb_profile_coarsen(profile, profile->samples.count, SB_NO_TIME);
    if (result == 0)
        result = sb_sum_add(sum, profile, slice->start_ns);
    sb_profile_destroy(profile);
    return result;
}

/* Merges the slices that start in [from_ns, to_ns). */
static int merge_period(struct sb_history *history, uint64_t from_ns, uint64_t to_ns,
                        bool with_times, struct sb_profile **out)
{
    struct sb_sum sum = { 0 };
    struct slice slice;
    int result = 0;

    while (result == 0 && (result = copy_first(history, from_ns, to_ns, &slice)) == 1) {
        result = add_slice(&sum, &slice, with_times);
        from_ns = slice.start_ns + 1;
        free(slice.pprof);
    }
    if (!sum.profile)
        return result < 0 ? result : sb_fail(ENODATA, "nothing was recorded in that time");
    if (result == 0 && !with_times)
        result = sb_profile_coarsen(sum.profile, sum.profile->samples.count, SB_NO_TIME);
    if (result < 0)
        sb_profile_destroy(sum.profile);
    else
        *out = sum.profile;
    return result;
}

/* Returns false if the client left first. The end of the recording cuts the wait short. */
static bool wait_with_client(const struct sb_history *history, uint64_t end_ns, int socket)
{
    struct pollfd events[] = { { socket, POLLRDHUP, 0 }, { history->close_event, POLLIN, 0 } };

    for (uint64_t now_ns; (now_ns = sb_now_ns()) < end_ns;) {
        const struct timespec timeout = sb_timespec_from_ns(end_ns - now_ns);

        if (ppoll(events, SB_COUNT_OF(events), &timeout, NULL) > 0)
            return events[0].revents == 0;
    }
    return true;
}

static bool has_lost_since(struct sb_history *history, uint64_t start_ns)
{
    pthread_mutex_lock(&history->mutex);
    bool lost = history->last_lost_ns >= start_ns;
    pthread_mutex_unlock(&history->mutex);
    return lost;
}

int sb_history_capture(struct sb_history *history, uint64_t duration_ns, int socket,
                       struct sb_profile **out)
{
    history->captures++;
    uint64_t start_ns = sb_now_ns(), end_ns = start_ns + duration_ns;
    eventfd_write(history->cut_event, 1);
    bool client_waits = wait_with_client(history, end_ns, socket);
    history->captures--;

    /* The cut also lets a paused recorder pause again, so it is due even if the client left. */
    int result = catch_up(history, SB_MIN(end_ns, sb_now_ns()));
    if (!client_waits)
        return sb_fail(ECONNRESET, "the client closed the connection");
    if (result < 0 || (result = merge_period(history, start_ns, end_ns, false, out)) < 0)
        return result;
    if (has_lost_since(history, start_ns)) {
        sb_profile_destroy(*out);
        *out = NULL;
        return sb_fail(ENODATA, "the recorder could not keep all of that time; ask for less");
    }
    return 0;
}

int sb_history_recent(struct sb_history *history, struct sb_profile **out)
{
    uint64_t now_ns = sb_now_ns();
    int result = catch_up(history, now_ns);

    if (result == 0)
        result = merge_period(history, now_ns - SB_MIN(now_ns, SPAN_NS), now_ns, true, out);
    if (result == 0 && (result = sb_profile_add_comment(*out, SB_COMMENT_LIVE)) < 0) {
        sb_profile_destroy(*out);
        *out = NULL;
    }
    return result;
}

static int copy_heap(struct sb_history *history, enum sb_heap_type shown, struct sb_profile **out)
{
    int result = catch_up(history, sb_now_ns());

    pthread_mutex_lock(&history->mutex);
    if (result == 0)
        result = history->heap
                     ? sb_heap_total_export(history->heap, shown, out)
                     : sb_fail(ENOENT, "the heap is not recorded; give stackbeat record --heap");
    pthread_mutex_unlock(&history->mutex);
    return result;
}

int sb_history_heap(struct sb_history *history, enum sb_heap_type shown, uint64_t duration_ns,
                    int socket, struct sb_profile **out)
{
    struct sb_profile *earlier = NULL, *heap = NULL;
    int result = duration_ns ? copy_heap(history, shown, &earlier) : 0;

    if (result == 0 && duration_ns && !wait_with_client(history, sb_now_ns() + duration_ns, socket))
        result = sb_fail(ECONNRESET, "the client closed the connection");
    result = result ?: copy_heap(history, shown, &heap);
    if (result == 0 && earlier)
        result = sb_heap_total_subtract(heap, earlier);
    sb_profile_destroy(earlier);
    if (result < 0)
        sb_profile_destroy(heap);
    else
        *out = heap;
    return result;
}

int sb_history_locks(struct sb_history *history, enum sb_lock_side side, uint64_t duration_ns,
                     int socket, struct sb_profile **out)
{
    struct sb_profile *captured = NULL, *locks = NULL;
    int result = catch_up(history, sb_now_ns());

    pthread_mutex_lock(&history->mutex);
    if (result == 0 && !history->locks[side])
        result = sb_fail(ENOENT, "locks are not recorded; give stackbeat record --locks");
    if (result == 0 && !duration_ns)
        result = sb_profile_create(&locks) ?: sb_profile_merge(locks, history->locks[side], NULL);
    pthread_mutex_unlock(&history->mutex);
    if (result == 0 && duration_ns)
        result = sb_history_capture(history, duration_ns, socket, &captured)
                     ?: sb_lock_side_add(&locks, captured, side)
                     ?: (locks ? 0 : sb_fail(ENODATA, "the recording has ended"));
    sb_profile_destroy(captured);
    if (result < 0)
        sb_profile_destroy(locks);
    else
        *out = locks;
    return result;
}
