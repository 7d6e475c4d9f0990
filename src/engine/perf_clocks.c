#include "engine/perf_clocks.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fork_guard.h"
#include "base/mapping.h"
#include "base/perf_attributes.h"
#include "base/probe.h"
#include "base/procfs.h"
#include "capture/cpu.h"
#include "capture/safety.h"
#include "capture/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SPARE_DESCRIPTORS = 256, /* left for module files and outputs */
    /* The kernel reprograms a hardware timer whenever a thread with a clock gets or leaves a CPU,
     * which costs about as much as a sample. */
    MAX_TURNS_PER_MS = 4,
    FREE_TURNS = 32,
    CHECKS_PER_SWEEP = 32,
    FREE_PROCESSES = 16,
    NO_PID = -1,
};

#define PROCESS_INTERVAL_NS (200 * SB_NS_PER_MS)
#define MIN_BIRTH_PERIOD_NS (100 * SB_NS_PER_US)
#define SILENT_THREAD_MIN_NS (SB_NS_PER_MS / 2)

static int open_clock(uint32_t tid, uint64_t period_ns, bool sends_trap)
{
    union sb_perf_attributes attributes = sb_perf_attributes_from((struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = period_ns,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    });

    attributes.remove_on_exec = 1;
    attributes.sigtrap = sends_trap;
    attributes.sig_data = SB_PERF_SIGNAL_DATA;
    return (int)SB_SYSCALL(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* The kernel checks permission before it looks for the thread. Opening a real clock would show the
 * same, but the machine's first takes tens of milliseconds. */
static int try_clock(void)
{
    int result = open_clock(INT32_MAX, SB_NS_PER_S, false);

    return result == -ESRCH ? 0 : result;
}

int sb_perf_clocks_check(uint64_t period_ns)
{
    uint8_t signals = sb_kernel_perf_signals();

    if (!signals)
        return sb_fail(ENOTSUP,
                       "the perf clock needs Linux 5.13 or later, and no real-time kernel; "
                       "use --clock timer");
    int result = sb_probe(try_clock);
    /* At a low rate SIGTRAP saves too little to be worth taking from the program. */
    if (result == 0)
        return period_ns < sb_tick_ns() ? signals : signals & SB_PERF_BY_RESERVED;
    return sb_fail(-result,
                   "perf_event_open is refused (%s): it needs kernel.perf_event_paranoid at 2 or "
                   "less and no seccomp filter against it; use --clock timer",
                   strerror(-result));
}

/* A debugger stops at every signal, and a thread that blocks the reserved one fills the user's
 * queue. One thread answers for its process until the next sweep. */
static bool is_fit(struct sb_perf_clocks *clocks, int pid, uint32_t tid)
{
    unsigned long queued = 0, room = 0;
    char status[4096];

    if (pid == clocks->fit_pid || sb_procfs_read(pid, tid, "status", status, sizeof status) < 0)
        return true;
    const char *queue = strstr(status, "\nSigQ:");
    if (!strstr(status, "\nTracerPid:\t0\n") ||
        (queue && sscanf(queue, " SigQ: %lu/%lu", &queued, &room) == 2 && queued > room / 2))
        return false;
    clocks->fit_pid = pid;
    return true;
}

static bool has_descriptors_left(int descriptor)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)descriptor + SB_MIN(SPARE_DESCRIPTORS, limit.rlim_cur / 2) < limit.rlim_cur;
}

static void close_clock(struct sb_perf_clock *clock)
{
    if (clock->mapping)
        munmap(clock->mapping, (size_t)getpagesize());
    if (clock->descriptor >= 0) {
        /* A forked helper may hold a copy of the descriptor. */
        ioctl(clock->descriptor, PERF_EVENT_IOC_DISABLE, 0);
        close(clock->descriptor);
    }
    clock->mapping = NULL;
    clock->descriptor = -1;
}

/* A clock that only a mapping holds cannot be told to stop, so it rests for good. */
static void set_running(const struct sb_perf_clocks *clocks, struct sb_perf_clock *clock)
{
    bool running = !clocks->paused && !clock->resting;

    if (clock->descriptor >= 0)
        ioctl(clock->descriptor, running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    else if (!running)
        close_clock(clock);
}

bool sb_read_turns(int pid, uint32_t tid, uint64_t *running_ns, uint64_t *turns)
{
    char text[80];

    return sb_procfs_read(pid, tid, "schedstat", text, sizeof text) == 0 &&
           sscanf(text, "%" SCNu64 " %*u %" SCNu64, running_ns, turns) == 2;
}

/* Returns whether `resting` has changed. */
static bool check_turns(const struct sb_perf_clocks *clocks, struct sb_perf_clock *clock)
{
    uint64_t running_ns, turns;
    bool was_resting = clock->resting;

    if (clocks->insisted_on || clock->is_needed ||
        !sb_read_turns(clock->pid, clock->tid, &running_ns, &turns) ||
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
        clocks->crowded_until_ns =
            SB_MIN(SB_MAX(clocks->crowded_until_ns, now_ns) + PROCESS_INTERVAL_NS,
                   now_ns + 2 * FREE_PROCESSES * PROCESS_INTERVAL_NS);
    clocks->latest_pid = pid;
}

bool sb_perf_clocks_are_rationed(const struct sb_perf_clocks *clocks, uint64_t now_ns)
{
    return !clocks->insisted_on &&
           clocks->crowded_until_ns > now_ns + FREE_PROCESSES * PROCESS_INTERVAL_NS;
}

int sb_perf_clocks_signal_of(const struct sb_perf_clocks *clocks, const struct sb_image *image)
{
    return image->reserved_signal ?: clocks->reserved_signal;
}

static bool send_signal(const struct sb_perf_clock *clock, int number)
{
    const struct f_owner_ex owner = { F_OWNER_TID, (pid_t)clock->tid };

    return fcntl(clock->descriptor, F_SETOWN_EX, &owner) == 0 &&
           fcntl(clock->descriptor, F_SETSIG, number) == 0 &&
           fcntl(clock->descriptor, F_SETFL, O_ASYNC) == 0;
}

static void hold_by_mapping(struct sb_perf_clock *clock)
{
    void *mapping = sb_map_apart((size_t)getpagesize(), PROT_READ, MAP_SHARED, clock->descriptor);

    if (mapping != MAP_FAILED && !clock->resting) {
        close(clock->descriptor);
        clock->descriptor = -1;
    }
    clock->mapping = mapping == MAP_FAILED ? NULL : mapping;
    if (clock->descriptor >= 0)
        close_clock(clock);
}

/* An exec after the opening removes the clock. One before it would have put the clock on a program
 * with no handler, so it starts only if the image is still there. */
static void start_clock(struct sb_perf_clocks *clocks, const struct sb_image *image,
                        struct sb_perf_clock *clock)
{
    bool is_own = image->process->is_own;

    close_clock(clock);
    /* A child that kept the descriptor would keep the clock running. */
    sb_fork_guard_enter();
    clock->descriptor =
        open_clock(clock->tid, clock->birth_period_ns ?: sb_detuned_period_ns(clocks->period_ns),
                   clock->signal == SB_PERF_BY_TRAP);
    if (clock->descriptor >= 0 &&
        (clock->signal == SB_PERF_BY_TRAP ||
         send_signal(clock, sb_perf_clocks_signal_of(clocks, image))) &&
        (is_own || (has_descriptors_left(clock->descriptor) &&
                    sb_image_is_running_in(image, clock->pid, clock->tid))))
        set_running(clocks, clock);
    else
        close_clock(clock);
    if (is_own && clock->descriptor >= 0)
        hold_by_mapping(clock);
    sb_fork_guard_leave();
}

static struct sb_perf_clock *find(const struct sb_perf_clocks *clocks, uint32_t tid)
{
    for (size_t i = clocks->list.count; i-- > 0;)
        if (clocks->list.items[i].tid == tid)
            return &clocks->list.items[i];
    return NULL;
}

static void add(struct sb_perf_clocks *clocks, const struct sb_image *image, uint32_t tid,
                enum sb_perf_signal signal, bool is_needed, uint64_t birth_period_ns)
{
    struct sb_perf_clock *clock = find(clocks, tid);
    int pid = sb_process_proc_id(image->process);

    if (!clocks->signals || tid == 0 || image->process->pid == 0 || image->in_other_pid_namespace ||
        image->takes_no_perf || !is_fit(clocks, pid, tid) || SB_ARRAY_RESERVE(&clocks->list, 1) < 0)
        return;
    if (clock)
        close_clock(clock);
    else
        clock = &clocks->list.items[clocks->list.count++];
    *clock = (struct sb_perf_clock){ pid,
                                     tid,
                                     image->takes_no_trap ? SB_PERF_BY_RESERVED : signal,
                                     .descriptor = -1,
                                     .is_needed = is_needed,
                                     .birth_period_ns = birth_period_ns };
    count_process(clocks, pid);
    clocks->added_count++;
    check_turns(clocks, clock);
    start_clock(clocks, image, clock);
}

void sb_perf_clocks_add(struct sb_perf_clocks *clocks, const struct sb_image *image, uint32_t tid,
                        enum sb_perf_signal signal)
{
    const struct sb_perf_clock *earlier = find(clocks, tid);
    bool is_needed = earlier && earlier->is_needed;

    if ((is_needed || !clocks->only_if_needed) && !(is_needed && earlier->resting))
        add(clocks, image, tid, signal, is_needed, 0);
}

void sb_perf_clocks_add_at_birth(struct sb_perf_clocks *clocks, const struct sb_image *image,
                                 uint32_t tid, uint64_t period_ns)
{
    add(clocks, image, tid, SB_PERF_BY_RESERVED, clocks->only_if_needed,
        SB_MAX(period_ns, SB_MIN(clocks->period_ns / 2, MIN_BIRTH_PERIOD_NS)));
}

bool sb_perf_clocks_insist(struct sb_perf_clocks *clocks, const struct sb_image *image,
                           uint32_t tid)
{
    const struct sb_perf_clock *earlier = find(clocks, tid);

    add(clocks, image, tid, earlier ? earlier->signal : SB_PERF_BY_RESERVED, true, 0);
    return sb_perf_clocks_serve(clocks, tid);
}

void sb_perf_clocks_withhold(struct sb_perf_clocks *clocks, uint32_t tid)
{
    struct sb_perf_clock *clock = find(clocks, tid);

    if (clock) {
        clock->is_needed = clock->resting = true;
        set_running(clocks, clock);
    }
}

bool sb_perf_clocks_serve(const struct sb_perf_clocks *clocks, uint32_t tid)
{
    const struct sb_perf_clock *clock = find(clocks, tid);

    return clock && !clock->resting && (clock->descriptor >= 0 || clock->mapping);
}

void sb_list_timed_threads(int pid, int signal, sb_id_list *out)
{
    int descriptor = sb_procfs_open(pid, 0, "timers"), sent = 0;
    FILE *timers = descriptor < 0 ? NULL : fdopen(descriptor, "r");

    for (char line[128]; timers && fgets(line, sizeof line, timers);) {
        uint32_t tid;

        if (sscanf(line, "signal: %d", &sent) != 1 && sent == signal &&
            sscanf(line, "notify: signal/tid.%" SCNu32, &tid) == 1)
            SB_ARRAY_PUSH(out, tid);
    }
    if (timers)
        fclose(timers);
    else if (descriptor >= 0)
        close(descriptor);
}

static bool many_want_a_cpu(void)
{
    FILE *load = fopen("/proc/loadavg", "re");
    int count = 0;
    bool are_many =
        load && fscanf(load, "%*s %*s %*s %d", &count) == 1 && count >= SB_CROWD_THREADS;

    if (load)
        fclose(load);
    return are_many;
}

/* One of a crowd has few turns on a CPU, and would spend the first on asking. */
static bool needs_clock(int pid, uint32_t tid, bool is_of_crowd)
{
    struct sb_procfs_stat stat;
    uint64_t running_ns, turns;

    return (sb_read_turns(pid, tid, &running_ns, &turns) && running_ns >= SILENT_THREAD_MIN_NS) ||
           (is_of_crowd && sb_procfs_read_stat(pid, tid, &stat) == 0 && stat.state == 'R');
}

/* Only a thread that has a timer of ours has a place for the signal's frame, and a use for it. */
bool sb_perf_clocks_add_to_silent(struct sb_perf_clocks *clocks, const struct sb_image *image)
{
    int pid = sb_process_proc_id(image->process);
    sb_id_list tids = { 0 };
    size_t added_count = clocks->added_count;

    sb_list_timed_threads(pid, sb_perf_clocks_signal_of(clocks, image), &tids);
    bool is_crowd = tids.count >= SB_CROWD_THREADS && many_want_a_cpu();

    for (size_t i = 0; i < tids.count; i++)
        if (!find(clocks, tids.items[i]) && needs_clock(pid, tids.items[i], is_crowd))
            sb_perf_clocks_add(clocks, image, tids.items[i], SB_PERF_BY_RESERVED);
    free(tids.items);
    return clocks->added_count != added_count;
}

void sb_perf_clocks_leave_trap(struct sb_perf_clocks *clocks, const struct sb_image *image,
                               uint32_t tid)
{
    for (size_t i = 0; i < clocks->list.count; i++) {
        struct sb_perf_clock *clock = &clocks->list.items[i];

        if (clock->pid != sb_process_proc_id(image->process) || (tid && clock->tid != tid) ||
            clock->signal != SB_PERF_BY_TRAP)
            continue;
        clock->signal = SB_PERF_BY_RESERVED;
        start_clock(clocks, image, clock);
    }
}

static void remove_at(struct sb_perf_clocks *clocks, size_t index)
{
    close_clock(&clocks->list.items[index]);
    clocks->list.items[index] = clocks->list.items[--clocks->list.count];
}

void sb_perf_clocks_keep_needed(struct sb_perf_clocks *clocks)
{
    clocks->only_if_needed = true;
    for (size_t i = clocks->list.count; i-- > 0;)
        if (!clocks->list.items[i].is_needed)
            remove_at(clocks, i);
}

void sb_perf_clocks_remove(struct sb_perf_clocks *clocks, const struct sb_process *process)
{
    /* A debugger's child becomes traced just before its exec, which ends up here. */
    clocks->fit_pid = NO_PID;
    for (size_t i = clocks->list.count; i-- > 0;)
        if (clocks->list.items[i].pid == sb_process_proc_id(process))
            remove_at(clocks, i);
}

static bool has_ended(const struct sb_perf_clock *clock)
{
    /* Signal 0 only asks whether the thread exists. */
    return SB_SYSCALL(SYS_tgkill, clock->pid ?: getpid(), clock->tid, 0) == -ESRCH;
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
    clocks->fit_pid = NO_PID;
    for (size_t i = clocks->list.count; i-- > 0;)
        if (!is_fit(clocks, clocks->list.items[i].pid, clocks->list.items[i].tid))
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
    clocks->list.items = NULL;
    clocks->list.capacity = 0;
}
