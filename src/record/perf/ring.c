/* There is one buffer for each CPU. A followed thread has one event for each CPU, which writes to
 * that CPU's buffer, and which the kernel copies into every task that the thread starts. */
#include "record/perf/ring.h"

#include "base/clock.h"
#include "base/prefetch.h"
#include "base/probe.h"
#include "record/perf/ring_record.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A sample takes 64 KB of a buffer, however little stack there is. Any user may lock 512 KB for
 * each CPU, and RLIMIT_MEMLOCK besides. */
enum {
    MAX_BUFFER_BYTES = 8 << 20,
    MIN_BUFFER_BYTES = 256 << 10,
    MAX_TOTAL_BYTES = 64 << 20,
    FEW_CPUS = 4,
};

const char sb_perf_ring_kernel_time_advice[] =
    "the perf ring may see only user time, so system time is unsampled; to see it, use --via "
    "ptrace or run `sudo sysctl kernel.perf_event_paranoid=1`";

struct buffer {
    int cpu;
    int anchor; /* an idle event of the recorder's own, so that the buffer outlives any target */
    struct perf_event_mmap_page *control;
    uint64_t tail, head;
    uint64_t next_time_ns; /* of the record at `tail` */
};

struct perf_ring {
    struct sb_feed feed;
    uint64_t period_ns;
    bool sees_kernel, paused;
    size_t buffer_bytes;
    SB_ARRAY(struct buffer) buffers;
    SB_ARRAY(struct pollfd) events;
    size_t events_at_next_sweep;
    int latest_pid;
    size_t events_before_latest_pid;
    uint64_t unwrapped[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

static struct perf_event_attr software_event(uint64_t which, bool sees_kernel)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = which,
        .exclude_kernel = !sees_kernel,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

static int open_event(struct perf_event_attr *attributes, uint32_t tid, int cpu)
{
    long descriptor = syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    return descriptor < 0 ? -errno : (int)descriptor;
}

static int try_event(bool sees_kernel)
{
    struct perf_event_attr attributes = software_event(PERF_COUNT_SW_DUMMY, sees_kernel);
    int descriptor = open_event(&attributes, 0, -1);

    return descriptor < 0 ? descriptor : close(descriptor);
}

static int try_user_time(void)
{
    return try_event(false);
}

static int try_kernel_time(void)
{
    return try_event(true);
}

int sb_perf_ring_check_kernel(void)
{
    return sb_probe(try_kernel_time);
}

static int add_buffers(struct perf_ring *ring, int first_cpu, int last_cpu)
{
    int result = 0;

    for (int cpu = first_cpu; result == 0 && cpu <= last_cpu; cpu++)
        result = SB_ARRAY_PUSH(&ring->buffers, (struct buffer){ .cpu = cpu, .anchor = -1 });
    return result;
}

/* The list reads like "0-3,6". */
static int add_buffer_for_each_cpu(struct perf_ring *ring)
{
    FILE *list = fopen("/sys/devices/system/cpu/online", "re");
    int result = 0, first, last, matched;

    if (!list)
        return add_buffers(ring, 0, (int)sysconf(_SC_NPROCESSORS_CONF) - 1);
    while (result == 0 && (matched = fscanf(list, "%d-%d", &first, &last)) > 0) {
        result = add_buffers(ring, first, matched == 2 ? last : first);
        fgetc(list);
    }
    fclose(list);
    return result;
}

static size_t mapped_bytes(const struct perf_ring *ring)
{
    return (size_t)getpagesize() + ring->buffer_bytes;
}

static void unmap_buffers(struct perf_ring *ring)
{
    for (size_t i = 0; i < ring->buffers.count; i++) {
        struct buffer *buffer = &ring->buffers.items[i];

        if (buffer->control)
            munmap(buffer->control, mapped_bytes(ring));
        if (buffer->anchor >= 0)
            close(buffer->anchor);
        *buffer = (struct buffer){ .cpu = buffer->cpu, .anchor = -1 };
    }
}

static int map_buffer(struct perf_ring *ring, struct buffer *buffer)
{
    struct perf_event_attr attributes = software_event(PERF_COUNT_SW_DUMMY, false);

    attributes.disabled = 1;
    attributes.watermark = 1;
    /* Wake-ups are dear, but what is left must last until the recorder gets a CPU. */
    attributes.wakeup_watermark =
        (uint32_t)ring->buffer_bytes / (ring->buffer_bytes == MAX_BUFFER_BYTES ? 2 : 4);
    buffer->anchor = open_event(&attributes, 0, buffer->cpu);
    if (buffer->anchor < 0)
        return buffer->anchor;
    void *memory =
        mmap(NULL, mapped_bytes(ring), PROT_READ | PROT_WRITE, MAP_SHARED, buffer->anchor, 0);
    if (memory == MAP_FAILED)
        return errno == EPERM || errno == ENOMEM ? -ENOBUFS : -errno;
    buffer->control = memory;

    struct epoll_event readable = { .events = EPOLLIN };
    return epoll_ctl(ring->feed.descriptor, EPOLL_CTL_ADD, buffer->anchor, &readable) ? -errno : 0;
}

static int map_largest_buffers(struct perf_ring *ring)
{
    /* Clearing the buffers delays the first sample. */
    ring->buffer_bytes = ring->buffers.count <= FEW_CPUS ? MAX_BUFFER_BYTES : MAX_BUFFER_BYTES / 2;
    while (ring->buffer_bytes > 2 * MIN_BUFFER_BYTES &&
           ring->buffer_bytes * ring->buffers.count > MAX_TOTAL_BYTES)
        ring->buffer_bytes /= 2;
    for (;; ring->buffer_bytes /= 2) {
        int result = 0;

        for (size_t i = 0; result == 0 && i < ring->buffers.count; i++)
            result = map_buffer(ring, &ring->buffers.items[i]);
        if (result != -ENOBUFS || ring->buffer_bytes == MIN_BUFFER_BYTES)
            return result;
        unmap_buffers(ring);
    }
}

/* An event hangs up once its thread and all that the thread started have ended. */
static void close_ended_events(struct perf_ring *ring)
{
    size_t kept = 0;

    if (poll(ring->events.items, ring->events.count, 0) < 0)
        return;
    for (size_t i = 0; i < ring->events.count; i++) {
        if (ring->events.items[i].revents & POLLHUP)
            close(ring->events.items[i].fd);
        else
            ring->events.items[kept++] = ring->events.items[i];
    }
    ring->events.count = kept;
    ring->events_at_next_sweep = 2 * kept + 32;
}

static int follow_on_cpu(struct perf_ring *ring, uint32_t tid, const struct buffer *buffer)
{
    struct perf_event_attr attributes = software_event(PERF_COUNT_SW_TASK_CLOCK, ring->sees_kernel);

    sb_perf_record_request(&attributes, ring->feed.gives_kernel_callers);
    attributes.sample_period = ring->period_ns;
    attributes.inherit = 1;
    attributes.disabled = ring->paused;
    if (SB_ARRAY_RESERVE(&ring->events, 1) < 0)
        return -ENOMEM;
    int descriptor = open_event(&attributes, tid, buffer->cpu);
    if (descriptor < 0)
        return descriptor;
    ring->events.items[ring->events.count++] = (struct pollfd){ .fd = descriptor };
    return ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, buffer->anchor) < 0 ? -errno : 0;
}

/* Modules and outputs need descriptors too. */
static bool leaves_descriptors_to_spare(const struct perf_ring *ring)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
           ring->events.count + ring->buffers.count < limit.rlim_cur / 4 * 3;
}

static int follow(struct sb_feed *feed, int pid, uint32_t tid)
{
    struct perf_ring *ring = (struct perf_ring *)feed;

    if (pid != ring->latest_pid) {
        if (ring->events.count >= ring->events_at_next_sweep)
            close_ended_events(ring);
        ring->latest_pid = pid;
        ring->events_before_latest_pid = ring->events.count;
    }
    size_t count_before = ring->events.count;
    int result = leaves_descriptors_to_spare(ring) ? 0 : -EMFILE;
    for (size_t i = 0; result == 0 && i < ring->buffers.count; i++)
        result = follow_on_cpu(ring, tid, &ring->buffers.items[i]);
    size_t kept = result == -ESRCH ? count_before : ring->events_before_latest_pid;
    while (result < 0 && ring->events.count > kept)
        close(ring->events.items[--ring->events.count].fd);
    return result;
}

/* Records are aligned to 8 bytes, so no header or timestamp wraps around. */
static const void *address_of(const struct perf_ring *ring, const struct buffer *buffer,
                              uint64_t position)
{
    return (const char *)buffer->control + buffer->control->data_offset +
           (position & (ring->buffer_bytes - 1));
}

static void peek_time(const struct perf_ring *ring, struct buffer *buffer)
{
    buffer->next_time_ns = UINT64_MAX;
    if (buffer->tail == buffer->head)
        return;
    size_t offset = sb_perf_record_time_offset(address_of(ring, buffer, buffer->tail));
    buffer->next_time_ns = *(const uint64_t *)address_of(ring, buffer, buffer->tail + offset);
}

static const struct perf_event_header *unwrap(struct perf_ring *ring, const struct buffer *buffer)
{
    const struct perf_event_header *header = address_of(ring, buffer, buffer->tail);
    size_t first_bytes = ring->buffer_bytes - (buffer->tail & (ring->buffer_bytes - 1));

    if (header->size <= first_bytes)
        return header;
    memcpy(ring->unwrapped, header, first_bytes);
    memcpy((char *)ring->unwrapped + first_bytes, address_of(ring, buffer, 0),
           header->size - first_bytes);
    return (const void *)ring->unwrapped;
}

/* The next sample's stack is probably as deep as this one's. Its size is the record's last word. */
static void prefetch_following(const struct perf_ring *ring, const struct buffer *buffer,
                               const struct perf_event_header *sample, size_t stack_bytes)
{
    enum { REGISTERS_AND_SPARE_BYTES = 768 };
    uint64_t next = buffer->tail + sample->size;

    if (next == buffer->head)
        return;
    __builtin_prefetch(address_of(ring, buffer, next + sample->size - sizeof(uint64_t)));
    sb_prefetch(address_of(ring, buffer, next), REGISTERS_AND_SPARE_BYTES + stack_bytes);
}

static void visit_next(struct perf_ring *ring, struct buffer *buffer, sb_feed_visitor *visit,
                       void *context)
{
    const struct perf_event_header *header = unwrap(ring, buffer);
    struct sb_feed_event event;

    if (sb_perf_record_decode(header, &event)) {
        event.time_ns = buffer->next_time_ns;
        if (event.kind == SB_FEED_SAMPLE) {
            event.snapshot.time_ns = event.time_ns;
            event.snapshot.value = ring->period_ns;
            prefetch_following(ring, buffer, header, event.snapshot.stacks[0].size_bytes);
        }
        visit(context, &event);
    }
    buffer->tail += header->size;
    __atomic_store_n(&buffer->control->data_tail, buffer->tail, __ATOMIC_RELEASE);
    peek_time(ring, buffer);
}

static void drain(struct sb_feed *feed, sb_feed_visitor *visit, void *context)
{
    struct perf_ring *ring = (struct perf_ring *)feed;
    /* A later record might depend on one that another CPU writes after its head is read. */
    uint64_t until_ns = sb_now_ns();

    for (size_t i = 0; i < ring->buffers.count; i++) {
        struct buffer *buffer = &ring->buffers.items[i];

        buffer->head = __atomic_load_n(&buffer->control->data_head, __ATOMIC_ACQUIRE);
        peek_time(ring, buffer);
    }
    for (;;) {
        struct buffer *oldest = ring->buffers.items;

        for (size_t i = 1; i < ring->buffers.count; i++)
            if (ring->buffers.items[i].next_time_ns < oldest->next_time_ns)
                oldest = &ring->buffers.items[i];
        if (oldest->next_time_ns > until_ns)
            return;
        visit_next(ring, oldest, visit, context);
    }
}

static void set_paused(struct sb_feed *feed, bool paused)
{
    struct perf_ring *ring = (struct perf_ring *)feed;

    ring->paused = paused;
    for (size_t i = 0; i < ring->events.count; i++)
        ioctl(ring->events.items[i].fd, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

static void destroy(struct sb_feed *feed)
{
    struct perf_ring *ring = (struct perf_ring *)feed;

    for (size_t i = 0; i < ring->events.count; i++)
        close(ring->events.items[i].fd);
    unmap_buffers(ring);
    if (feed->descriptor >= 0)
        close(feed->descriptor);
    free(ring->events.items);
    free(ring->buffers.items);
    free(ring);
}

int sb_perf_ring_create(uint64_t period_ns, struct sb_feed **out)
{
    int result = sb_probe(try_user_time);

    if (result < 0)
        return result;
    bool sees_kernel = try_event(true) == 0;
    struct perf_ring *ring = calloc(1, sizeof *ring);
    if (!ring)
        return -ENOMEM;
    ring->feed = (struct sb_feed){
        .description = sees_kernel ? "perf ring" : "user-only perf ring",
        .gap = sees_kernel ? SB_GAP_ENDS : SB_GAP_SYSTEM_TIME,
        .descriptor = epoll_create1(EPOLL_CLOEXEC),
        .starts_at_birth = true,
        .follow = follow,
        .drain = drain,
        .pause = set_paused,
        .destroy = destroy,
    };
    /* Every thread's clock starts at its birth, so even a brief one must drift off round periods.
     */
    ring->period_ns = period_ns - period_ns / 19;
    ring->sees_kernel = sees_kernel;

    result = ring->feed.descriptor < 0 ? -errno : add_buffer_for_each_cpu(ring);
    if (result == 0)
        result = map_largest_buffers(ring);
    if (result < 0) {
        destroy(&ring->feed);
        return result;
    }
    *out = &ring->feed;
    return 0;
}
