#include "record/ptrace/helper.h"

#include "base/clock.h"
#include "base/schedule.h"
#include "capture/protocol.h"
#include "record/ptrace/setuid.h"
#include "record/ptrace/target.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILDREN_INTERVAL_NS (4 * SB_NS_PER_MS)
#define DROPPED_INTERVAL_NS (100 * SB_NS_PER_MS)
/* A second exec must be over before the process is traced again, or it would need a third. */
#define REST_FOR_EXEC_NS (200 * SB_NS_PER_MS)

/* A static, because the handler of SIGCHLD needs it. The process does nothing else. */
static struct {
    const struct sb_helper_setup *setup;
    SB_ARRAY(struct sb_ptrace_target *) targets;
    sb_id_list children;
    uint64_t next_sweep_ns;
    bool paused;
} helper;

static struct sb_ptrace_target *find_target(int pid)
{
    for (size_t i = 0; i < helper.targets.count; i++)
        if (helper.targets.items[i]->roster.pid == pid)
            return helper.targets.items[i];
    return NULL;
}

static void serve_exec(int pid)
{
    struct sb_ptrace_target *target = find_target(pid);

    if (sb_setuid_arrange_second_exec(pid) && target)
        target->resting_until_ns = sb_now_ns() + REST_FOR_EXEC_NS;
}

/* SIGCHLD is unblocked only around single system calls, so its handler may do anything. */
static void serve_reports(int signal_number)
{
    int saved_errno = errno;

    (void)signal_number;
    for (;;) {
        siginfo_t report = { 0 };
        bool is_served = false;

        if (waitid(P_ALL, 0, &report, WEXITED | WNOHANG | __WALL) < 0 || report.si_pid == 0)
            break;
        if (sb_report_is_exec(&report))
            serve_exec(report.si_pid);
        for (size_t i = 0; !is_served && i < helper.targets.count; i++)
            is_served = sb_ptrace_target_serve(helper.targets.items[i], &report);
        if (!is_served)
            sb_hold_release_stray(&report);
    }
    errno = saved_errno;
}

static struct sb_ptrace_target *add_target(int pid)
{
    if (SB_ARRAY_RESERVE(&helper.targets, 1) < 0)
        return NULL;
    struct sb_ptrace_target *target = sb_ptrace_target_create(pid, helper.setup);
    if (target)
        helper.targets.items[helper.targets.count++] = target;
    return target;
}

/* A new target's first look tells the recorder of its program, as if it had just called exec. */
static void add_children(struct sb_ptrace_target *parent, uint32_t tid, bool as_dropped)
{
    sb_procfs_list_children(parent->roster.pid, tid, &helper.children);
    parent->escorts.has_had_children |= helper.children.count > 0;
    if (helper.setup->takes_samples == SB_SAMPLES_NAMED_THREADS)
        return;
    for (size_t i = 0; i < helper.children.count; i++) {
        int child_pid = (int)helper.children.items[i];
        struct sb_ptrace_target *child = find_target(child_pid) ? NULL : add_target(child_pid);

        if (child)
            child->is_dropped = as_dropped;
    }
}

static void add_new_children(struct sb_ptrace_target *target, uint64_t now_ns)
{
    if (now_ns < target->next_children_ns)
        return;
    target->next_children_ns = now_ns + CHILDREN_INTERVAL_NS;
    for (size_t i = 0; i < target->roster.threads.count; i++) {
        struct sb_target_thread *thread = sb_ptrace_target_thread(target, i);

        if (thread->may_have_children)
            add_children(target, thread->watched.tid, false);
        thread->may_have_children = false;
    }
}

static void tick(uint64_t now_ns, uint64_t late_ns)
{
    bool sweeps_dropped = now_ns >= helper.next_sweep_ns;

    if (sweeps_dropped)
        helper.next_sweep_ns = now_ns + DROPPED_INTERVAL_NS;
    for (size_t i = 0; i < helper.targets.count;) {
        struct sb_ptrace_target *target = helper.targets.items[i];
        bool is_gone;

        if (target->is_dropped) {
            is_gone = sweeps_dropped && sb_procfs_count_threads(target->roster.pid) <= 0;
        } else {
            sb_ptrace_target_tick(target, now_ns, late_ns);
            add_new_children(target, now_ns);
            is_gone = target->roster.threads.count == 0;
        }
        if (is_gone) {
            helper.targets.items[i] = helper.targets.items[--helper.targets.count];
            sb_ptrace_target_destroy(target);
        } else {
            i++;
        }
    }
}

/* Reading a process's memory takes the same rights as tracing it, and cannot disturb it. */
static int check_rights(int pid, uint32_t tid)
{
    uint64_t tracer = 0;
    int descriptor = sb_procfs_open(pid, tid, "mem");

    if (descriptor < 0)
        return descriptor;
    close(descriptor);
    sb_procfs_read_number(pid, tid, "status", "TracerPid", 10, &tracer);
    return tracer && (int)tracer != getpid() ? -EBUSY : 0;
}

static int follow(int pid, uint32_t tid)
{
    struct sb_ptrace_target *target = find_target(pid);
    struct sb_procfs_stat stat;
    sb_id_list tids = { 0 };
    int result = helper.setup->takes_samples ? check_rights(pid, tid) : 0;

    if (result == 0)
        result = sb_procfs_read_stat(pid, tid, &stat);
    if (result < 0)
        return result;
    if ((!target && !(target = add_target(pid))) || SB_ARRAY_PUSH(&target->named_tids, tid) < 0)
        return -ENOMEM;
    target->is_dropped = false;
    target->counts_from_now = true;
    sb_ptrace_target_forget_old_program(target, &stat);
    sb_told_program_update(&target->program, NULL, pid, tid, &stat);
    /* As with the perf ring, its earlier children are sampled only if they are followed too. */
    sb_procfs_list_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        add_children(target, tids.items[i], true);
    free(tids.items);
    return 0;
}

static void obey(int socket, const struct sb_helper_command *command)
{
    struct sb_ptrace_target *target = find_target(command->pid);

    if (command->what == SB_HELPER_FOLLOW) {
        int result = follow(command->pid, command->tid);

        send(socket, &result, sizeof result, MSG_NOSIGNAL);
    } else if (command->what == SB_HELPER_DROP && target) {
        target->is_dropped = true;
        target->named_tids.count = 0;
    } else if (command->what == SB_HELPER_WIDEN && target) {
        sb_ptrace_target_widen(target, command->tid, command->cut_bytes);
    } else if (command->what == SB_HELPER_PAUSE || command->what == SB_HELPER_RESUME) {
        helper.paused = command->what == SB_HELPER_PAUSE;
        for (size_t i = 0; i < helper.targets.count; i++)
            helper.targets.items[i]->counts_from_now = true;
    }
}

/* Serves reports meanwhile. Returns whether the socket is readable; -1 stands for none. */
static bool wait_for(int socket, uint64_t until_ns)
{
    struct pollfd input = { .fd = socket, .events = POLLIN };
    uint64_t now_ns = sb_now_ns();
    sigset_t all_but_reports;

    for (size_t i = 0; i < helper.targets.count; i++) {
        uint64_t deadline_ns = sb_ptrace_target_keep_deadlines(helper.targets.items[i], now_ns);

        until_ns = SB_MIN(until_ns, deadline_ns);
    }
    struct timespec timeout = sb_timespec_from_ns(until_ns - SB_MIN(until_ns, now_ns));
    sigfillset(&all_but_reports);
    sigdelset(&all_but_reports, SIGCHLD);
    return ppoll(&input, 1, &timeout, &all_but_reports) > 0;
}

/* It takes as long as the calls that are being mended do. The helper's end frees the threads that
 * are left, without waking them. */
static void let_all_go(void)
{
    for (;;) {
        bool is_needed = false;

        for (size_t i = 0; i < helper.targets.count; i++)
            is_needed |= sb_ptrace_target_wind_down(helper.targets.items[i]);
        if (!is_needed)
            return;
        wait_for(-1, sb_now_ns() + SB_NS_PER_S);
    }
}

/* Since Linux 6.12, a thread that asks for short turns gets the CPU as soon as it wakes. */
static void ask_to_be_punctual(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = { sizeof attributes, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
                     .runtime_ns = 100 * SB_NS_PER_US };

    prctl(PR_SET_TIMERSLACK, 1);
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void sb_ptrace_helper_run(int socket, const struct sb_helper_setup *setup)
{
    uint64_t next_tick_ns = 0;

    helper.setup = setup;
    ask_to_be_punctual();
    sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = serve_reports }, NULL);
    for (;;) {
        bool is_idle = helper.paused || helper.targets.count == 0;
        uint64_t now_ns = sb_now_ns();
        struct sb_helper_command command;

        if (!is_idle && now_ns >= next_tick_ns) {
            uint64_t late_ns = now_ns - next_tick_ns;

            /* Uneven steps cannot fall into time with the program. */
            next_tick_ns =
                now_ns + (uint64_t)((0.5 + sb_schedule_draw()) * (double)setup->period_ns);
            tick(now_ns, late_ns);
        }
        if (!wait_for(socket, is_idle ? now_ns + SB_NS_PER_S : next_tick_ns))
            continue;
        if (recv(socket, &command, sizeof command, 0) != sizeof command)
            break;
        obey(socket, &command);
    }
    let_all_go();
}
