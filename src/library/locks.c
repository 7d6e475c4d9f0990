/* The samples of locks go straight to the profiles that are running. */
#include "model/locks.h"
#include "base/error.h"
#include "capture/host.h"
#include "capture/lock_link.h"
#include "library/families.h"
#include "library/heap.h"
#include "library/profiler.h"

#include <errno.h>
#include <stackbeat/locks.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A thread may still be waiting when the ring has gone, so the board is not part of that. */
static struct sb_wait_board board;

static void begin(struct sb_collection *own)
{
    static int board_pid;

    if (board_pid && board_pid != getpid())
        memset(&board, 0, sizeof board);
    board_pid = getpid();
    own->reader.locks.board = &board;
}

static bool connect_wrappers(struct sb_event_settings *settings, uint64_t interval,
                             const struct sb_event_outlet *outlet, uint32_t image)
{
    settings->interval = interval;
    return sb_lock_link()->connect(SB_OUTLET_LIBRARY, outlet, &board, image);
}

static void add_types(void *unused)
{
    (void)unused;
    for (struct sb_heap_subscriber *each = sb_heap_subscribers(); each; each = each->next)
        each->failure =
            each->failure ?: sb_profile_add_lock_types(sb_builder_profile(each->builder));
}

static void catch_up(struct sb_collection *own, bool is_last)
{
    sb_recording_catch_up(own->recording);
    sb_ring_source_look_at_waits(&own->reader, is_last ? SB_AT_END : SB_AT_CUT);
    sb_collection_post(own, &(struct sb_job){ SB_JOB_CALL, .call = { add_types, NULL } });
}

static int add_sample(const struct sb_walked_sample *sample)
{
    struct sb_walked_sample named = *sample;
    char process_name[SB_THREAD_NAME_BYTES + 1];

    if (!sample->snapshot->event)
        return 0;
    snprintf(process_name, sizeof process_name, "%s", program_invocation_short_name);
    named.process_name = process_name;
    add_types(NULL);
    for (struct sb_heap_subscriber *each = sb_heap_subscribers(); each; each = each->next)
        each->failure = each->failure ?: sb_builder_add(each->builder, &named);
    return 0;
}

static int complete(void *unused, const struct stackbeat_profile_info *info)
{
    (void)info;
    add_types(unused);
    return 0;
}

static struct stackbeat_builder make_builder(void)
{
    return (struct stackbeat_builder){ .size = sizeof(struct stackbeat_builder),
                                       .profile_completed = complete };
}

static const struct sb_family_hooks family = { SB_FAMILY_LOCKS,         "locks", make_builder,
                                               connect_wrappers,        begin,   catch_up,
                                               .add_sample = add_sample };

int stackbeat_locks_start(void)
{
    if (!sb_lock_link() || !sb_lock_link()->is_reached())
        return sb_fail(ENOTSUP, "locks are not wrapped; link -lstackbeat-locks ahead of the C "
                                "library, or put " SB_LOCKS_FILE " in LD_PRELOAD");
    return sb_family_start(&family, 1);
}

int stackbeat_locks_stop(void)
{
    return sb_family_stop(&family);
}
