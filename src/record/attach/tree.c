#include "record/attach/tree.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* A process's CPU time cannot be read once it has been reaped, so it is read often enough that
     * at most a twenty-fifth of the recording goes without. */
    READINGS_PER_RECORDING = 50,
    MEMBERS_PER_INTERVAL = 16,
};

#define MIN_INTERVAL_NS (10 * SB_NS_PER_MS)
#define MAX_INTERVAL_NS (200 * SB_NS_PER_MS)

struct tree {
    struct sb_source source;
    struct sb_family *family;
    sb_tree_members members;
    int awaited_pid; /* the source's descriptor tells of its end */
    uint64_t start_ns, next_proc_ns;
};

struct sb_tree_member *sb_tree_find(const sb_tree_members *members, int pid)
{
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].pid == pid)
            return &members->items[i];
    return NULL;
}

static void read_member(struct sb_tree_member *member, bool reads_proc)
{
    struct sb_procfs_stat stat;
    uint64_t own_cpu_ns;

    if (reads_proc && sb_procfs_read_stat(member->pid, 0, &stat) == 0) {
        member->parent_pid = stat.parent_pid;
        member->children_cpu_ns = stat.children_cpu_ns;
        member->has_ended = stat.state == 'Z' && !sb_process_is_running(member->pid);
    }
    if (sb_process_cpu_ns(member->pid, &own_cpu_ns))
        member->cpu_ns = own_cpu_ns + member->children_cpu_ns;
    else if (!sb_process_exists(member->pid))
        member->has_ended = member->is_gone = true;
}

static bool ignores_children(int pid)
{
    uint64_t ignored = 0;

    sb_procfs_read_number(pid, 0, "status", "SigIgn", 16, &ignored);
    return ignored >> (SIGCHLD - 1) & 1;
}

/* Whether the time of one that is gone has passed to a process of the recording. */
static bool is_taken_over(const struct tree *tree, const struct sb_tree_member *member)
{
    const struct sb_tree_member *parent = sb_tree_find(&tree->members, member->parent_pid);

    return parent && (parent->is_gone ? parent->is_taken_over : !ignores_children(parent->pid));
}

/* What a process has used after the last reading is known from its samples alone. */
static void add_latest_samples(const struct sb_recording *recording, struct sb_tree_member *member)
{
    const struct sb_process *process = sb_process_find(recording, member->pid);
    uint64_t sampled_ns = process ? process->sampled_ns : 0;

    if (member->is_gone && sampled_ns > member->sampled_ns)
        member->cpu_ns += sampled_ns - member->sampled_ns;
    member->sampled_ns = sampled_ns;
}

static void read_members(struct tree *tree, struct sb_recording *recording, bool reads_proc)
{
    sb_tree_members *members = &tree->members;
    size_t kept = 0;

    sb_recording_catch_up(recording);
    for (struct sb_tree_member *member = members->items; member < members->items + members->count;
         member++) {
        read_member(member, reads_proc || member->children_cpu_ns > 0);
        add_latest_samples(recording, member);
        member->is_taken_over = member->is_gone && is_taken_over(tree, member);
        if (member->is_gone && !member->is_taken_over)
            sb_family_count_ended(tree->family, member->cpu_ns);
    }
    for (size_t i = 0; i < members->count; i++)
        if (!members->items[i].is_gone)
            members->items[kept++] = members->items[i];
    members->count = kept;
}

/* Returns whether a named process still runs. Without a pidfd, its end is seen at the next reading.
 */
static bool await_named_process(struct tree *tree)
{
    struct sb_task *task = &tree->source.task;

    for (size_t i = 0; i < tree->members.count; i++) {
        const struct sb_tree_member *member = &tree->members.items[i];

        if (!member->is_named || member->has_ended)
            continue;
        if (member->pid != tree->awaited_pid) {
            if (task->descriptor >= 0)
                close(task->descriptor);
            task->descriptor = (int)syscall(SYS_pidfd_open, member->pid, 0);
            tree->awaited_pid = member->pid;
        }
        return true;
    }
    return false;
}

static int serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct tree *tree = (struct tree *)task;
    uint64_t age_ns = now_ns - tree->start_ns, interval_ns = age_ns / READINGS_PER_RECORDING;
    /* /proc costs far more than the clock, and tells only of children and of the end. */
    bool reads_proc =
        now_ns < task->next_ns || now_ns >= tree->next_proc_ns || age_ns <= MAX_INTERVAL_NS;

    if (reads_proc)
        tree->next_proc_ns = now_ns + MAX_INTERVAL_NS;
    read_members(tree, recording, reads_proc);
    if (!await_named_process(tree))
        sb_recording_end(recording);
    interval_ns = SB_MIN(SB_MAX(interval_ns, MIN_INTERVAL_NS), MAX_INTERVAL_NS);
    task->slack_ns = interval_ns;
    task->next_ns = now_ns + interval_ns * (1 + tree->members.count / MEMBERS_PER_INTERVAL);
    return 0;
}

static int flush(struct sb_source *source, struct sb_recording *recording)
{
    read_members((struct tree *)source, recording, true);
    return 0;
}

static void destroy(struct sb_task *task)
{
    if (task->descriptor >= 0)
        close(task->descriptor);
    free(((struct tree *)task)->members.items);
    free(task);
}

int sb_tree_watch(struct sb_recorder *recorder, sb_tree_members members)
{
    struct tree *tree = malloc(sizeof *tree);

    if (!tree) {
        free(members.items);
        return sb_fail_no_memory();
    }
    *tree = (struct tree){
        .source = { { .descriptor = -1, .serve = serve, .destroy = destroy }, .flush = flush },
        .family = &recorder->family,
        .members = members,
        .start_ns = sb_now_ns(),
    };
    /* Children first: the past of one that is reaped meanwhile must not be missed. */
    for (size_t i = members.count; i-- > 0;) {
        read_member(&members.items[i], true);
        sb_family_count_earlier(tree->family, members.items[i].cpu_ns);
    }
    await_named_process(tree);
    return sb_recording_add_source(recorder->recording, &tree->source);
}
