#include "record/attach/attach.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "record/attach/refusal.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The target's CPU time cannot be read once its parent has reaped it, so it is read often enough
 * that at most a twenty-fifth of the recording goes without. */
enum { ACCOUNTS_PER_RECORDING = 50 };
#define MIN_ACCOUNT_INTERVAL_NS (10 * SB_NS_PER_MS)
#define MAX_ACCOUNT_INTERVAL_NS (200 * SB_NS_PER_MS)

struct target {
    struct sb_source source;
    struct sb_family *family;
    int pid;
    uint64_t start_ns, end_ns, next_proc_ns;
    uint64_t cpu_ns; /* as last read */
    uint64_t children_cpu_ns;
    sb_id_list earlier_children; /* those that it had before, which are not recorded */
};

static int fail_to_attach(int error, int pid)
{
    return sb_fail(error, "cannot attach to process %d: %s", pid, sb_last_error());
}

/* Reading blocked threads takes more rights than the perf ring does. */
static int check_readable(int pid)
{
    int descriptor = sb_procfs_open(pid, 0, "mem");

    if (descriptor >= 0)
        close(descriptor);
    /* The first thread may have ended before the others. */
    if (descriptor >= 0 || descriptor == -ESRCH)
        return 0;
    return fail_to_attach(-sb_fail_reading(-descriptor, pid), pid);
}

static int check_target(int pid, enum sb_profile_kind kind)
{
    struct sb_procfs_stat stat;
    uint64_t leader = (uint64_t)pid;

    if (pid == getpid())
        return sb_fail(EINVAL, "process %d is stackbeat itself", pid);
    if (sb_procfs_read_stat(pid, 0, &stat) < 0)
        return getpgid(pid) >= 0
                   ? sb_fail(EACCES,
                             "process %d is hidden: /proc is not mounted, or has hidepid "
                             "set and the process is another user's",
                             pid)
                   : sb_fail(ESRCH, "there is no process %d", pid);
    sb_procfs_read_number(pid, 0, "status", "Tgid", 10, &leader);
    if ((int)leader != pid)
        return sb_fail(EINVAL, "%d is a thread, not a process; use --pid %d", pid, (int)leader);
    if (stat.is_kernel_thread)
        return sb_fail(EINVAL, "process %d is a kernel thread, which has no user stack", pid);
    if (stat.state == 'Z' && sb_procfs_count_threads(pid) <= 1)
        return sb_fail(ESRCH, "process %d has ended, and its parent has not waited for it", pid);
    if (stat.state == 'T' && kind == SB_PROFILE_CPU)
        return sb_fail(EINVAL,
                       "process %d is stopped, so it uses no CPU; resume it with `kill -CONT %d`, "
                       "or see where it stands with --mode wall",
                       pid, pid);
    if (stat.stack_start != 0 && stat.stack_start <= UINT32_MAX)
        return sb_fail(ENOEXEC, "process %d is a 32-bit program, whose stacks cannot be read", pid);
    return kind == SB_PROFILE_WALL ? check_readable(pid) : 0;
}

static void list_earlier_children(struct target *target)
{
    sb_id_list tids = { 0 }, children = { 0 };

    sb_procfs_list_threads(target->pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        sb_procfs_list_children(target->pid, tids.items[i], &children);
        for (size_t j = 0; j < children.count; j++)
            SB_ARRAY_PUSH(&target->earlier_children, children.items[j]);
    }
    free(tids.items);
    free(children.items);
}

static bool has_reaped_earlier_child(struct target *target)
{
    sb_id_list *children = &target->earlier_children;
    size_t count = children->count;

    for (size_t i = count; i-- > 0;)
        if (!sb_process_exists((int)children->items[i]))
            children->items[i] = children->items[--children->count];
    return children->count < count;
}

/* Returns whether the target is running. */
static bool update_account(struct target *target, struct sb_process *process, bool reads_proc)
{
    struct sb_procfs_stat stat = { .children_cpu_ns = target->children_cpu_ns };
    uint64_t own_cpu_ns;

    if ((reads_proc && sb_procfs_read_stat(target->pid, 0, &stat) < 0) ||
        !sb_process_cpu_ns(target->pid, &own_cpu_ns))
        return sb_process_is_running(process->pid);
    /* The kernel adds the whole life of a reaped child to its parent's account. */
    if (stat.children_cpu_ns > target->children_cpu_ns && has_reaped_earlier_child(target))
        process->cpu_before_ns += stat.children_cpu_ns - target->children_cpu_ns;
    target->children_cpu_ns = stat.children_cpu_ns;
    target->cpu_ns = own_cpu_ns + stat.children_cpu_ns;
    return stat.state != 'Z' || sb_process_is_running(process->pid);
}

/* /proc costs far more than the clock, and tells only of children and of the end. */
static bool needs_proc(struct target *target, uint64_t now_ns)
{
    bool is_signalled = now_ns < target->source.task.next_ns;

    if (!is_signalled && target->children_cpu_ns == 0 && now_ns < target->next_proc_ns &&
        now_ns - target->start_ns > MAX_ACCOUNT_INTERVAL_NS)
        return false;
    target->next_proc_ns = now_ns + MAX_ACCOUNT_INTERVAL_NS;
    return true;
}

/* Moves the account of an ended target to where it no longer depends on /proc. */
static void close_account(struct target *target, struct sb_recording *recording)
{
    sb_recording_catch_up(recording);
    struct sb_process *process = sb_process_find(recording, target->pid);
    if (process)
        sb_process_remove(recording, process);
}

static int serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct target *target = (struct target *)task;
    struct sb_process *process = sb_process_find(recording, target->pid);

    bool has_ended = !process || !update_account(target, process, needs_proc(target, now_ns));
    if (has_ended)
        close_account(target, recording);
    if (has_ended || now_ns >= target->end_ns)
        sb_recording_end(recording);

    uint64_t interval_ns = (now_ns - target->start_ns) / ACCOUNTS_PER_RECORDING;
    interval_ns = SB_MIN(SB_MAX(interval_ns, MIN_ACCOUNT_INTERVAL_NS), MAX_ACCOUNT_INTERVAL_NS);
    task->next_ns = SB_MIN(now_ns + interval_ns, target->end_ns);
    task->slack_ns = SB_MIN(interval_ns, target->end_ns - task->next_ns);
    return 0;
}

static void forget(struct sb_source *source, struct sb_recording *recording,
                   struct sb_process *process)
{
    struct target *target = (struct target *)source;

    (void)recording;
    if (process->pid == target->pid && !sb_process_is_running(process->pid) &&
        target->cpu_ns > process->cpu_before_ns) {
        sb_family_count_ended(target->family, target->cpu_ns - process->cpu_before_ns);
        target->cpu_ns = 0;
    }
}

static void destroy(struct sb_task *task)
{
    if (task->descriptor >= 0)
        close(task->descriptor);
    free(((struct target *)task)->earlier_children.items);
    free(task);
}

static int watch_target(struct sb_recorder *recorder, struct sb_process *process, uint64_t end_ns)
{
    struct target *target = malloc(sizeof *target);

    if (!target)
        return sb_fail_no_memory();
    *target = (struct target){
        /* Where there is no pidfd, the end is noticed at the next account. */
        .source = { { (int)syscall(SYS_pidfd_open, process->pid, 0), .serve = serve,
                      .destroy = destroy },
                    .forget = forget },
        .family = &recorder->family,
        .pid = process->pid,
        .start_ns = sb_now_ns(),
        .end_ns = end_ns,
    };
    update_account(target, process, true);
    process->cpu_before_ns = target->cpu_ns;
    process->covered_ns = target->cpu_ns - target->children_cpu_ns;
    list_earlier_children(target);
    return sb_recording_add_source(recorder->recording, &target->source);
}

int sb_attach(struct sb_recorder *recorder, struct sb_attach_source *outside, int pid,
              uint64_t duration_ns)
{
    struct sb_recording *recording = recorder->recording;
    int result = check_target(pid, recording->options.kind);

    if (result != 0)
        return result;
    if (sb_attach_source_take(outside, pid, SB_OBSTACLE_NONE) < 0)
        return fail_to_attach(EPERM, pid);
    uint64_t now_ns = sb_now_ns();
    struct sb_process *process = sb_process_find(recording, pid);
    if (!process)
        return sb_fail(ESRCH, "process %d has just ended", pid);
    return watch_target(recorder, process,
                        duration_ns && duration_ns < SB_NEVER - now_ns ? now_ns + duration_ns
                                                                       : SB_NEVER);
}
