#include "record/attach/attach.h"

#include "base/error.h"
#include "record/attach/refusal.h"
#include "record/attach/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_32_bit(const struct sb_procfs_stat *stat)
{
    return stat->stack_start != 0 && stat->stack_start <= UINT32_MAX;
}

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
    if (is_32_bit(&stat))
        return sb_fail(ENOEXEC, "process %d is a 32-bit program, whose stacks cannot be read", pid);
    return kind == SB_PROFILE_WALL ? check_readable(pid) : 0;
}

int sb_attach_check(const sb_id_list *pids, enum sb_profile_kind kind)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < pids->count; i++)
        result = check_target((int)pids->items[i], kind);
    return result;
}

static bool lists(const sb_id_list *pids, int pid)
{
    return bsearch(&pid, pids->items, pids->count, sizeof *pids->items, sb_compare_ids);
}

static bool has_listed_ancestor(const sb_id_list *pids, int pid)
{
    struct sb_procfs_stat stat = { .parent_pid = pid };

    while (stat.parent_pid > 0 && sb_procfs_read_stat(stat.parent_pid, 0, &stat) == 0)
        if (lists(pids, stat.parent_pid))
            return true;
    return false;
}

/* One that cannot be sampled still joins the recording, so that its time shows. */
static int take(struct sb_recording *recording, struct sb_attach_source *outside,
                const struct sb_tree_member *member)
{
    struct sb_procfs_stat stat = { 0 };
    struct sb_process *process;
    int pid = member->pid;

    sb_procfs_read_stat(pid, 0, &stat);
    enum sb_obstacle obstacle = is_32_bit(&stat) ? SB_OBSTACLE_32_BIT : SB_OBSTACLE_NONE;
    int result = sb_attach_source_take(outside, pid, obstacle);

    if (result < 0 && member->is_named)
        return fail_to_attach(-result, pid);
    if (!(process = sb_process_find(recording, pid))) {
        if ((result = sb_process_add(recording, pid, stat.name, NULL, &process)) != 0)
            return result;
        process->gap = SB_GAP_OBSTACLES + obstacle;
        sb_process_read_command(recording, process);
    }
    sb_process_cpu_ns(pid, &process->covered_ns);
    return 0;
}

static int add_member(sb_tree_members *members, const sb_id_list *pids, int pid)
{
    /* The recorder may itself descend from the target, as from a shell. */
    if (pid == getpid() || sb_tree_find(members, pid))
        return 0;
    return SB_ARRAY_PUSH(members,
                         (struct sb_tree_member){ .pid = pid, .is_named = lists(pids, pid) });
}

/* A process is followed before its children are listed, so that none is missed. Those born in
 * between are in the recording already. */
static int take_members(struct sb_recording *recording, struct sb_attach_source *outside,
                        const sb_id_list *pids, sb_tree_members *members)
{
    sb_id_list children = { 0 };
    int result = 0;

    for (size_t i = 0; result == 0 && i < members->count; i++) {
        result = take(recording, outside, &members->items[i]);
        children.count = 0;
        sb_procfs_append_children(members->items[i].pid, &children);
        sb_recording_catch_up(recording);
        for (size_t k = 0; result == 0 && k < children.count; k++)
            if (!sb_process_find(recording, (int)children.items[k]))
                result = add_member(members, pids, (int)children.items[k]);
    }
    free(children.items);
    return result;
}

int sb_attach(struct sb_recorder *recorder, struct sb_attach_source *outside,
              const sb_id_list *pids)
{
    sb_tree_members members = { 0 };
    int result = sb_attach_check(pids, recorder->recording->options.kind);

    for (size_t i = 0; result == 0 && i < pids->count; i++)
        if (!has_listed_ancestor(pids, (int)pids->items[i]))
            result = add_member(&members, pids, (int)pids->items[i]);
    result = result ?: take_members(recorder->recording, outside, pids, &members);
    if (result == 0)
        return sb_tree_watch(recorder, members);
    free(members.items);
    return result;
}
