#include "capture/event_outlet.h"

#include "base/array.h"
#include "base/clock.h"
#include "capture/cpu.h"
#include "capture/host.h"
#include "capture/messages.h"
#include "capture/snapshot_write.h"
#include "capture/vdso_clock.h"

#include <sys/prctl.h>

/* Asking for a thread's name costs as much as a small sample. It changes mostly at the start. */
#define FIRST_NAME_LIFE_NS (100 * SB_NS_PER_US)
#define LONGEST_NAME_LIFE_NS (4 * SB_NS_PER_MS)
#define PAUSE_NS (100 * SB_NS_PER_US)
#define STALL_NS (2 * SB_NS_PER_S)

static struct sb_capture *_Atomic open_captures[SB_EVENT_FAMILIES];
static _Atomic int users;

static void leave(void)
{
    atomic_fetch_sub_explicit(&users, 1, memory_order_release);
}

static struct sb_capture *enter(enum sb_event_family family)
{
    users++;
    struct sb_capture *capture = sb_host.is_retired ? NULL : open_captures[family];

    if (!capture)
        leave();
    return capture;
}

static void pause_briefly(void)
{
    SB_SYSCALL(SYS_nanosleep, &((struct timespec){ 0, PAUSE_NS }));
}

/* Deep stacks go to the wide lanes, of which a single one can take half. */
static unsigned crowding_of_wide_lanes(const struct sb_ring *ring)
{
    const uint64_t quarter_bytes = SB_RING_WIDE_LANES * SB_RING_WIDE_LANE_BYTES / 4;
    uint64_t used_bytes = 0;

    for (uint32_t lane = ring->lane_count - SB_RING_WIDE_LANES; lane < ring->usable_lanes; lane++) {
        uint64_t offsets =
            atomic_load_explicit(&ring->shared->lanes[lane].offsets, memory_order_relaxed);

        used_bytes += (uint32_t)offsets == offsets >> 32 ? 0 : (uint32_t)offsets;
    }
    if (used_bytes < quarter_bytes)
        return 0;
    return 1 +
           (unsigned)((used_bytes - quarter_bytes) * (SB_MAX_CROWDING - 2) / (3 * quarter_bytes));
}

static unsigned crowding_of(const struct sb_ring *ring)
{
    uint32_t filled = atomic_load_explicit(&ring->shared->first_lane, memory_order_relaxed);
    uint32_t half = sb_ring_open_lanes(ring) / 2;
    /* The last lane never counts as filled. */
    unsigned narrow = filled < half ? 0 : SB_MIN(filled + 1 - half, half) * SB_MAX_CROWDING / half ?: 1;
    unsigned wide = crowding_of_wide_lanes(ring);

    return SB_MIN(SB_MAX(narrow, wide), (unsigned)SB_MAX_CROWDING);
}

static struct sb_event_pace read_pace(enum sb_event_family family)
{
    const struct sb_capture *capture = enter(family);
    struct sb_event_pace pace = { 0 };

    if (!capture)
        return pace;
    const struct sb_event_settings *settings = &sb_ring_settings(&capture->ring)->events[family];

    pace.interval = settings->interval;
    pace.is_default = settings->is_default;
    pace.count = atomic_load_explicit(&settings->count, memory_order_relaxed);
    pace.crowding = crowding_of(&capture->ring);
    pace.now_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC);
    leave();
    return pace;
}

static void recall_thread(struct sb_event_thread *thread, uint32_t image)
{
    uint64_t now_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC);

    if (thread->image != image || thread->pid != sb_host.pid) {
        thread->image = image;
        thread->pid = sb_host.pid;
        thread->tid = (uint32_t)SB_SYSCALL(SYS_gettid);
        thread->name_life_ns = FIRST_NAME_LIFE_NS;
    } else if (now_ns - thread->read_ns < thread->name_life_ns) {
        return;
    }
    thread->read_ns = now_ns;
    thread->name_life_ns = SB_MIN(thread->name_life_ns * 9 / 8, LONGEST_NAME_LIFE_NS);
    SB_SYSCALL(SYS_prctl, PR_GET_NAME, thread->name);
}

/* For a struct of this size, an initialiser calls memset() on aarch64. */
static void clear_target(struct sb_target *target)
{
    typedef uint64_t __attribute__((may_alias)) word;

    for (size_t i = 0; i < sizeof *target / sizeof(word); i++)
        ((word *)target)[i] = 0;
}

static bool write_event(enum sb_event_family family, struct sb_event_thread *thread,
                        const uint64_t registers[SB_REG_COUNT],
                        const struct sb_event_subject *subject, uint64_t value)
{
    static const struct sb_event_type types[] = { [SB_FAMILY_HEAP] = { "alloc_space", "bytes" },
                                                  [SB_FAMILY_LOCKS] = { "contentions", "count" } };
    struct sb_capture *capture = enter(family);

    if (!capture)
        return false;
    if (sb_ring_settings(&capture->ring)->events[family].interval == 0) {
        leave();
        return false;
    }
    recall_thread(thread, capture->image.id);

    /* Threads allocate before they get a target, and after it has gone. */
    struct sb_target target;

    clear_target(&target);
    target.capture = capture;
    target.tid = thread->tid;
    target.thread_pointer = sb_cpu_thread_pointer();
    target.stack = thread->stack;
    target.foreign_below = thread->foreign_below;
    __builtin_memcpy(target.name, thread->name, sizeof target.name);
    bool is_taken = sb_target_write_event(&target, registers, &types[family], subject, value);

    thread->stack = target.stack;
    thread->foreign_below = target.foreign_below;
    atomic_fetch_add_explicit(&sb_ring_settings(&capture->ring)->events[family].count, 1,
                              memory_order_relaxed);
    leave();
    return is_taken;
}

static bool has_reader(const struct sb_capture *capture)
{
    for (int i = 0; i < SB_EVENT_FAMILIES; i++)
        if (sb_ring_settings(&capture->ring)->events[i].interval)
            return true;
    return false;
}

static bool release(const struct sb_release *releases, size_t count)
{
    const struct sb_capture *capture = enter(SB_FAMILY_HEAP);
    const size_t size_bytes = sizeof(struct sb_release_record) + count * sizeof *releases;
    struct sb_ring_slot slot;

    if (!capture)
        return true;
    if (!has_reader(capture)) {
        leave();
        return true;
    }
    /* A release sorts after its sample even on a coarse clock. The wide lanes are its last resort,
     * as only deep stacks compete for them. */
    uint64_t time_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC) + 1;
    bool has_room = sb_ring_reserve(&capture->ring, size_bytes, time_ns, &slot) ||
                    sb_ring_reserve(&capture->ring, SB_RING_LARGE_RECORD_BYTES + 1, time_ns, &slot);

    if (has_room) {
        struct sb_release_record *record = (struct sb_release_record *)slot.record;

        record->image = capture->image.id;
        for (size_t i = 0; i < count; i++)
            ((volatile struct sb_release *)(record + 1))[i] = releases[i];
        sb_ring_commit(&capture->ring, &slot, SB_RECORD_RELEASE, size_bytes);
    }
    leave();
    return has_room;
}

/* It leaves between looks, so that the outlet can be closed meanwhile. */
static bool wait_for_reader(void)
{
    for (uint64_t start_ns = 0;; pause_briefly()) {
        const struct sb_capture *capture = enter(SB_FAMILY_HEAP);

        if (!capture)
            return false;
        struct sb_ring_settings *settings = sb_ring_settings(&capture->ring);
        uint64_t now_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC);
        bool has_room = crowding_of(&capture->ring) == 0;

        start_ns = start_ns ?: now_ns;
        if (now_ns - start_ns > STALL_NS)
            settings->events_have_stalled = true;
        bool is_over = has_room || settings->events_have_stalled;
        if (!is_over)
            sb_ring_wake(capture->ring.wakeups);
        leave();
        if (is_over)
            return has_room;
    }
}

static bool send_message(enum sb_event_family family, enum sb_message message, const void *bytes,
                         size_t size_bytes)
{
    struct sb_capture *capture = enter(family);

    if (!capture)
        return false;
    bool is_sent = sb_ring_settings(&capture->ring)->events[family].interval &&
                   sb_capture_send(capture, message, bytes, size_bytes);

    leave();
    return is_sent;
}

static uint64_t read_clock(enum sb_event_family family)
{
    return open_captures[family] && !sb_host.is_retired ? sb_vdso_clock_ns(CLOCK_MONOTONIC) : 0;
}

static bool is_in_ring(enum sb_event_family family, const void *address)
{
    const struct sb_capture *capture = enter(family);

    if (!capture)
        return false;
    bool is_within =
        (uintptr_t)address - (uintptr_t)capture->ring.shared < capture->ring.size_bytes;

    leave();
    return is_within;
}

const struct sb_event_outlet *sb_event_outlet_open(enum sb_event_family family,
                                                   struct sb_capture *capture)
{
    static const struct sb_event_outlet outlet = { read_pace,       write_event,  release,
                                                   wait_for_reader, send_message, read_clock,
                                                   is_in_ring };

    open_captures[family] = capture;
    return &outlet;
}

void sb_event_outlet_close(enum sb_event_family family)
{
    open_captures[family] = NULL;
    while (users > 0)
        pause_briefly();
}

void sb_event_outlet_forget(void)
{
    for (int i = 0; i < SB_EVENT_FAMILIES; i++)
        open_captures[i] = NULL;
    users = 0;
}

/* The caller may be a signal handler that has interrupted one of them. */
void sb_event_outlet_wait_for_users(void)
{
    for (uint64_t waited_ns = 0; users > 0 && waited_ns < STALL_NS; waited_ns += PAUSE_NS)
        pause_briefly();
}
