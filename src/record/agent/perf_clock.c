#include "record/agent/perf_clock.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/kernel.h"
#include "base/probe.h"
#include "base/procfs.h"
#include "capture/target.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    SPARE_DESCRIPTORS = 256, /* left for module files and outputs */
    /* The kernel reprograms a hardware timer whenever a thread with a clock gets or leaves a CPU,
     * which costs about as much as a sample. */
    MAX_TURNS_PER_MS = 4,
    FREE_TURNS = 32,
    CHECKS_PER_SWEEP = 32,
    FREE_PROCESSES = 16,
};

#define PROCESS_INTERVAL_NS (200 * SB_NS_PER_MS)

static int open_clock(uint32_t tid, uint64_t period_ns)
{
    union sb_perf_attributes attributes = sb_perf_attributes_from((struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = sb_detuned_period_ns(period_ns),
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    });

    attributes.remove_on_exec = attributes.sigtrap = 1;
    attributes.sig_data = SB_PERF_SIGNAL_DATA;
    long descriptor = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    return descriptor < 0 ? -errno : (int)descriptor;
}

/* The kernel checks permission before it looks for the thread. Opening a real clock would show the
 * same, but the machine's first takes tens of milliseconds. */
static int try_clock(void)
{
    int result = open_clock(INT32_MAX, SB_NS_PER_S);

    return result == -ESRCH ? 0 : result;
}

/* Before Linux 5.19 a perf signal that was blocked, if only for an instant, killed the process. */
static bool kernel_is_safe(void)
{
    struct utsname system;
    unsigned major = 0, minor = 0;

    if (uname(&system) == 0)
        sscanf(system.release, "%u.%u", &major, &minor);
    return major > 5 || (major == 5 && minor >= 19);
}

int sb_perf_clock_check(void)
{
    if (!kernel_is_safe())
        return sb_fail(ENOTSUP, "the perf clock needs Linux 5.19 or later; use --clock timer");
    int result = sb_probe(try_clock);
    if (result == 0)
        return 0;
    return sb_fail(-result,
                   "perf_event_open is refused (%s): it needs kernel.perf_event_paranoid at 2 or "
                   "less and no seccomp filter against it; use --clock timer",
                   strerror(-result));
}

/* A debugger stops at every SIGTRAP. It takes all threads, so one answers for its process until
 * the next sweep. */
static bool is_traced(struct sb_perf_clocks *clocks, int pid, uint32_t tid)
{
    char status[512];

    if (pid == clocks->untraced_pid ||
        sb_procfs_read(pid, tid, "status", status, sizeof status) < 0)
        return false;
    if (!strstr(status, "\nTracerPid:\t0\n"))
        return true;
    clocks->untraced_pid = pid;
    return false;
}

static bool has_descriptors_left(int descriptor)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)descriptor + SB_MIN(SPARE_DESCRIPTORS, limit.rlim_cur / 2) < limit.rlim_cur;
}

static void set_running(const struct sb_perf_clocks *clocks, const struct sb_perf_clock *clock)
{
    bool running = !clocks->paused && !clock->resting;

    ioctl(clock->descriptor, running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* Returns whether `resting` has changed. */
static bool check_turns(const struct sb_perf_clocks *clocks, struct sb_perf_clock *clock)
{
    uint64_t running_ns, turns;
    bool was_resting = clock->resting;
    char text[80];

    if (clocks->insisted_on ||
        sb_procfs_read(clock->pid, clock->tid, "schedstat", text, sizeof text) < 0 ||
        sscanf(text, "%" SCNu64 " %*u %" SCNu64, &running_ns, &turns) != 2 ||
        running_ns == clock->running_ns)
        return false;
    clock->resting = turns - clock->turns > FREE_TURNS + (running_ns - clock->running_ns) *
                                                             MAX_TURNS_PER_MS / SB_NS_PER_MS;
    clock->running_ns = running_ns;
    clock->turns = turns;
    return clock->resting != was_resting;
}

static void count_process(struct sb_perf_clocks *clocks, int pid)
{
    uint64_t now_ns = sb_now_ns();

    if (pid != clocks->latest_pid)
        clocks->paid_off_ns = SB_MIN(SB_MAX(clocks->paid_off_ns, now_ns) + PROCESS_INTERVAL_NS,
                                     now_ns + 2 * FREE_PROCESSES * PROCESS_INTERVAL_NS);
    clocks->latest_pid = pid;
}

bool sb_perf_clocks_are_rationed(const struct sb_perf_clocks *clocks, uint64_t now_ns)
{
    return !clocks->insisted_on &&
           clocks->paid_off_ns > now_ns + FREE_PROCESSES * PROCESS_INTERVAL_NS;
}

void sb_perf_clocks_add(struct sb_perf_clocks *clocks, const struct sb_image *image, uint32_t tid)
{
    int pid = image->process->pid;

    if (tid == 0 || pid == 0 || image->in_other_pid_namespace || is_traced(clocks, pid, tid))
        return;
    struct sb_perf_clock clock = { open_clock(tid, clocks->period_ns), pid, .tid = tid };
    if (clock.descriptor < 0)
        return;
    count_process(clocks, pid);
    clocks->added_count++;
    check_turns(clocks, &clock);
    /* An exec from now on removes the clock. One before now would have put it on a program with no
     * handler, so it starts only if the image is still there. */
    if (has_descriptors_left(clock.descriptor) && sb_image_is_running_in(image, pid, tid) &&
        SB_ARRAY_PUSH(&clocks->list, clock) == 0)
        set_running(clocks, &clock);
    else
        close(clock.descriptor);
}

static void remove_at(struct sb_perf_clocks *clocks, size_t index)
{
    /* A forked helper may hold a copy of the descriptor. */
    ioctl(clocks->list.items[index].descriptor, PERF_EVENT_IOC_DISABLE, 0);
    close(clocks->list.items[index].descriptor);
    clocks->list.items[index] = clocks->list.items[--clocks->list.count];
}

void sb_perf_clocks_remove(struct sb_perf_clocks *clocks, int pid)
{
    /* A debugger's child becomes traced just before its exec, which ends up here. */
    clocks->untraced_pid = 0;
    for (size_t i = clocks->list.count; i-- > 0;)
        if (clocks->list.items[i].pid == pid)
            remove_at(clocks, i);
}

static bool has_ended(const struct sb_perf_clock *clock)
{
    /* Signal 0 only asks whether the thread exists. */
    return syscall(SYS_tgkill, clock->pid, clock->tid, 0) != 0 && errno == ESRCH;
}

/* The clocks take turns, faster than new ones come, so that many threads cost no more than few. */
static void remove_some_ended(struct sb_perf_clocks *clocks)
{
    size_t turns = SB_MIN(clocks->list.count, CHECKS_PER_SWEEP + 2 * clocks->added_count);

    for (; turns > 0; turns--) {
        size_t index = clocks->next_to_prune % clocks->list.count;

        if (has_ended(&clocks->list.items[index]))
            remove_at(clocks, index);
        else
            clocks->next_to_prune = index + 1;
    }
    clocks->added_count = 0;
}

void sb_perf_clocks_sweep(struct sb_perf_clocks *clocks)
{
    remove_some_ended(clocks);
    clocks->untraced_pid = 0;
    for (size_t i = clocks->list.count; i-- > 0;)
        if (is_traced(clocks, clocks->list.items[i].pid, clocks->list.items[i].tid))
            remove_at(clocks, i);
    for (size_t i = 0; i < SB_MIN(clocks->list.count, CHECKS_PER_SWEEP); i++) {
        struct sb_perf_clock *clock =
            &clocks->list.items[clocks->next_to_check++ % clocks->list.count];

        if (check_turns(clocks, clock))
            set_running(clocks, clock);
    }
}

void sb_perf_clocks_pause(struct sb_perf_clocks *clocks, bool paused)
{
    clocks->paused = paused;
    for (size_t i = 0; i < clocks->list.count; i++)
        set_running(clocks, &clocks->list.items[i]);
}

void sb_perf_clocks_deinit(struct sb_perf_clocks *clocks)
{
    while (clocks->list.count > 0)
        remove_at(clocks, clocks->list.count - 1);
    free(clocks->list.items);
}
