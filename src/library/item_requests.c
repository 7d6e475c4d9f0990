/* Items for a period or a whole profile, on their way to the profilers that are running, and
 * to `record`. */
#include "base/clock.h"
#include "base/error.h"
#include "capture/agent_link.h"
#include "capture/heap_link.h"
#include "labels/labels.h"
#include "library/families.h"
#include "library/profilers.h"

#include <errno.h>
#include <unistd.h>

enum { REQUESTS_THAT_WAKE = 1 << 10, MAX_REQUESTS = 1 << 15 };

static bool concerns(const struct sb_item_request *request,
                     const struct stackbeat_profiler *profiler)
{
    int32_t thread = profiler->options.thread;

    if (profiler->stop_requested)
        return false;
    if (!request->whole_profile && request->start_ns < profiler->start_ns)
        return false;
    return request->thread == 0 || thread < 0 || thread == request->thread;
}

static int make_room(struct stackbeat_profiler *profiler)
{
    if (profiler->item_requests.count == REQUESTS_THAT_WAKE)
        sb_sampling_thread_wake();
    if (profiler->item_requests.count >= MAX_REQUESTS)
        return sb_fail(ENOBUFS, "%d items are waiting for a profile to take them", MAX_REQUESTS);
    sb_heap_ignore_thread(true);
    int result = SB_ARRAY_RESERVE(&profiler->item_requests, 1);
    sb_heap_ignore_thread(sb_is_in_callback());
    return result < 0 ? sb_fail_no_memory() : 0;
}

static int send_to_family(const struct sb_family_hooks *family,
                          const struct sb_item_request *request)
{
    if (request->whole_profile || !family->send_item || family->send_item(request))
        return 0;
    return sb_check_reach(-ENOBUFS, true);
}

/* The sampling thread finds the request at its next turn, so this does not wake it. */
static int give_to_profilers(const struct sb_item_request *request)
{
    int result = 0;

    sb_lock();
    struct stackbeat_profiler *first = sb_profilers_running(), *profiler;
    for (profiler = first; profiler && result == 0; profiler = profiler->next)
        if (concerns(request, profiler) && !profiler->family)
            result = make_room(profiler);
    for (profiler = first; profiler && result == 0; profiler = profiler->next)
        if (concerns(request, profiler) && profiler->family)
            result = send_to_family(profiler->family, request);
    for (profiler = first; profiler && result == 0; profiler = profiler->next)
        if (concerns(request, profiler) && !profiler->family)
            profiler->item_requests.items[profiler->item_requests.count++] = *request;
    sb_unlock();
    return result;
}

int sb_check_reach(int result, bool has_profilers)
{
    if (result == -ENOBUFS)
        return sb_fail(ENOBUFS, "the profile has no room for more until its reader catches up");
    if (!has_profilers && (result < 0 || (!sb_agent_link() && sb_is_under_record())))
        return sb_fail(ENOTCONN, "`stackbeat record` has no agent in this thread to take it");
    return 0;
}

static int submit(const struct stackbeat_item *item, enum stackbeat_scope scope,
                  struct sb_item_request *request)
{
    const struct sb_agent_link *link = sb_agent_link();
    bool has_profilers = sb_profilers_running() != NULL;
    int result = sb_metadata_check_scope(scope) ?: sb_item_store(item, &request->item);

    if (result < 0)
        return result;
    request->thread = scope == STACKBEAT_SCOPE_THREAD && (link || has_profilers) ? gettid() : 0;
    return (has_profilers ? give_to_profilers(request) : 0)
               ?: sb_check_reach(link ? link->send(SB_MESSAGE_ITEM, request, sizeof *request) : 0,
                                 has_profilers);
}

int stackbeat_item_apply_to_period(const struct stackbeat_item *item, enum stackbeat_scope scope,
                                   uint64_t start_ns, uint64_t end_ns)
{
    if (start_ns > end_ns)
        return sb_fail(EINVAL, "the period ends before it starts");
    if (end_ns > sb_now_ns())
        return sb_fail(EINVAL, "the period ends in the future; take times from stackbeat_now_ns()");
    return submit(item, scope, &(struct sb_item_request){ .start_ns = start_ns, .end_ns = end_ns });
}

int stackbeat_item_apply_to_profiles(const struct stackbeat_item *item, enum stackbeat_scope scope)
{
    return submit(item, scope, &(struct sb_item_request){ .whole_profile = true });
}
