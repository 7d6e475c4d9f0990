#include "record/attach/processes.h"

#include "agent/protocol/environment.h"
#include "base/clock.h"
#include "base/error.h"
#include "record/attach/refusal.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EARLY_SAMPLES = 8, LEAST_JUDGED_THREADS = 16, MOST_JUDGED_THREADS = 256 };

struct sb_followed *sb_followed_find(const struct sb_followed_set *set, int pid)
{
    for (size_t i = set->list.count; i-- > 0;)
        if (set->list.items[i].pid == pid)
            return &set->list.items[i];
    return NULL;
}

/* Returns NULL if memory runs out. */
static struct sb_followed *find_or_add(struct sb_followed_set *set, int pid)
{
    struct sb_followed *followed = sb_followed_find(set, pid);

    if (followed || SB_ARRAY_PUSH(&set->list, (struct sb_followed){ .pid = pid }) < 0)
        return followed;
    return &set->list.items[set->list.count - 1];
}

static int add_process(struct sb_followed_set *set, struct sb_followed *followed, const char *name)
{
    struct sb_process *process;
    int result = sb_process_add(set->recording, followed->pid, name, set->owner, &process);

    if (result != 0)
        return result;
    *followed = (struct sb_followed){ .pid = followed->pid, .process = process };
    sb_process_read_command(set->recording, process);
    process->gap = set->feed->gap;
    return 0;
}

/* The folder of a process whose first thread has ended shows no memory and no root directory, but
 * /proc has a folder like it for each of the other threads. */
static int id_in_proc(int pid)
{
    struct sb_procfs_stat stat;
    sb_id_list tids = { 0 };
    int id = pid;

    if (sb_procfs_read_stat(pid, (uint32_t)pid, &stat) == 0 && stat.state == 'Z')
        sb_procfs_list_threads(pid, &tids);
    for (size_t i = 0; i < tids.count && id == pid; i++)
        id = (int)tids.items[i];
    free(tids.items);
    return id;
}

/* An agent that has stepped aside, or is about to hand over, still has its wrappers on the stacks.
 */
static void hide_agent(const struct sb_followed_set *set, struct sb_process *process)
{
    if (set->yields_to_agent)
        sb_pipeline_find_hidden_modules(set->recording->options.pipeline, process);
}

int sb_followed_take(struct sb_followed_set *set, int pid)
{
    struct sb_followed *followed = find_or_add(set, pid);
    struct sb_procfs_stat stat = { 0 };

    if (!followed)
        return sb_fail_no_memory();
    sb_procfs_read_stat(pid, 0, &stat);
    int result = add_process(set, followed, stat.name);
    /* One that has ended already has no mappings to read. */
    if (result == 0) {
        sb_address_space_add_from_proc(followed->process->space, id_in_proc(pid));
        hide_agent(set, followed->process);
    }
    return result;
}

int sb_followed_adopt(struct sb_followed_set *set, int pid)
{
    uint64_t now_ns = sb_now_ns();
    int result = sb_followed_take(set, pid);

    if (result == 0)
        sb_followed_find(set, pid)->adopted_ns = now_ns;
    return result;
}

static bool belongs_to_another_source(const struct sb_followed_set *set, int pid)
{
    const struct sb_process *process = sb_process_find(set->recording, pid);

    return process && process->owner != set->owner;
}

/* For a process whose birth the feed did not see. */
static int meet(struct sb_followed_set *set, int pid)
{
    if (!belongs_to_another_source(set, pid))
        return sb_followed_take(set, pid);
    if (set->feed->drop)
        set->feed->drop(set->feed, pid);
    return find_or_add(set, pid) ? 0 : sb_fail_no_memory();
}

static struct sb_named_thread *name_slot(struct sb_followed_set *set, uint32_t tid)
{
    return &set->names[tid % SB_NAMED_THREADS];
}

static void set_thread_name(struct sb_followed_set *set, uint32_t tid, const char *name)
{
    struct sb_named_thread named = { .tid = tid };

    if (name_slot(set, tid)->tid == tid)
        named.early_samples_left = name_slot(set, tid)->early_samples_left;
    memcpy(named.name, name, sizeof named.name);
    *name_slot(set, tid) = named;
}

static const char *thread_name(struct sb_followed_set *set, const struct sb_process *process,
                               uint32_t tid)
{
    struct sb_procfs_stat stat;

    if (name_slot(set, tid)->tid != tid)
        set_thread_name(set, tid,
                        sb_procfs_read_stat(process->pid, tid, &stat) == 0 ? stat.name
                                                                           : process->name);
    return name_slot(set, tid)->name;
}

static int apply_fork(struct sb_followed_set *set, const struct sb_feed_event *event,
                      struct sb_followed parent)
{
    struct sb_followed *child = find_or_add(set, event->pid);
    struct sb_address_space *space;

    if (!child)
        return sb_fail_no_memory();
    child->has_agent = parent.has_agent;
    if (parent.has_agent || belongs_to_another_source(set, event->pid))
        return 0;
    if (!parent.process)
        return sb_followed_take(set, event->pid);
    int result = add_process(set, child, parent.process->name);
    if (result == 0 && !child->process->command && parent.process->command)
        child->process->command = strdup(parent.process->command);
    if (result == 0)
        result = sb_address_space_copy(parent.process->space, &space);
    if (result == 0) {
        sb_address_space_destroy(child->process->space);
        child->process->space = space;
        hide_agent(set, child->process);
    }
    return result;
}

static int apply_birth(struct sb_followed_set *set, const struct sb_feed_event *event)
{
    struct sb_followed *parent = sb_followed_find(set, event->parent.pid);

    if (parent && parent->process)
        set_thread_name(set, event->tid, thread_name(set, parent->process, event->parent.tid));
    if (parent && event->pid != event->parent.pid)
        return apply_fork(set, event, *parent);
    if (parent && parent->process && set->feed->starts_at_birth)
        name_slot(set, event->tid)->early_samples_left = EARLY_SAMPLES;
    return set->births ? SB_ARRAY_PUSH(set->births, event->tid) : 0;
}

static uint64_t stack_start_of(int pid)
{
    struct sb_procfs_stat stat = { 0 };

    sb_procfs_read_stat(pid, 0, &stat);
    return stat.stack_start;
}

void sb_followed_note_idle_agent(struct sb_followed_set *set, int pid)
{
    set->idle_agent_stacks[set->idle_agent_count++ % SB_COUNT_OF(set->idle_agent_stacks)] =
        stack_start_of(pid);
}

static bool has_idle_agent(const struct sb_followed_set *set, int pid)
{
    uint64_t stack_start = set->idle_agent_count ? stack_start_of(pid) : 0;
    char path[32];

    for (size_t i = 0; stack_start && i < SB_COUNT_OF(set->idle_agent_stacks); i++)
        if (set->idle_agent_stacks[i] == stack_start)
            return true;
    if (sb_count_filters(pid) > sb_count_filters(0))
        return true;
    /* A program without libc may still have a loader, which loads the agent. */
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return sb_program_inspect(AT_FDCWD, path) == SB_PROGRAM_STATIC;
}

static int apply_mapping(struct sb_followed_set *set, struct sb_followed *followed,
                         const struct sb_procfs_mapping *mapping)
{
    const struct sb_module_identity identity = { .path = mapping->path,
                                                 .device = mapping->device,
                                                 .inode = mapping->inode };
    bool is_module = mapping->inode != 0 || strcmp(mapping->path, "[vdso]") == 0;
    const char *base_name = strrchr(mapping->path, '/');
    bool is_agent = base_name && strcmp(base_name + 1, SB_AGENT_FILE) == 0;

    if (set->yields_to_agent && is_agent && !has_idle_agent(set, followed->pid)) {
        followed->has_agent = true;
        if (set->feed->drop)
            set->feed->drop(set->feed, followed->pid);
    }
    if (!followed->process)
        return 0;
    int result = sb_address_space_map(followed->process->space, is_module ? &identity : NULL,
                                      id_in_proc(followed->pid), mapping->start, mapping->end,
                                      mapping->file_offset);
    if (is_agent)
        hide_agent(set, followed->process);
    return result;
}

/* A thread counts once it has ended or has had its early samples. Until then it may live long. */
static void judge_thread(struct sb_followed *followed, struct sb_named_thread *thread)
{
    followed->early_samples += EARLY_SAMPLES - thread->early_samples_left;
    thread->early_samples_left = 0;
    if (++followed->judged_threads == MOST_JUDGED_THREADS) {
        followed->judged_threads /= 2;
        followed->early_samples /= 2;
    }
}

static int apply_exit(struct sb_followed_set *set, const struct sb_feed_event *event)
{
    struct sb_followed *followed = sb_followed_find(set, event->pid);
    struct sb_named_thread *thread = name_slot(set, event->tid);

    if (followed && thread->tid == event->tid && thread->early_samples_left > 0)
        judge_thread(followed, thread);
    return 0;
}

/* Threads that are alike and end after a few samples are all seen at the same few points. */
static bool is_too_brief(struct sb_followed_set *set, struct sb_followed *followed, uint32_t tid)
{
    struct sb_named_thread *thread = name_slot(set, tid);

    if (thread->tid != tid || thread->early_samples_left == 0)
        return false;
    if (--thread->early_samples_left == 0)
        judge_thread(followed, thread);
    return followed->judged_threads >= LEAST_JUDGED_THREADS &&
           followed->early_samples < followed->judged_threads * EARLY_SAMPLES / 2;
}

static int apply_sample(struct sb_followed_set *set, struct sb_process *process,
                        struct sb_feed_event *event)
{
    struct sb_snapshot *snapshot = &event->snapshot;
    enum sb_walk_end end = SB_WALK_COMPLETE;

    if (!snapshot->thread_name[0])
        memcpy(snapshot->thread_name, thread_name(set, process, event->tid),
               sizeof snapshot->thread_name);
    set->sample_count++;
    const struct sb_walk kernel = set->kernel
                                      ? sb_kernel_frames_name(set->kernel, snapshot->kernel_callers,
                                                              snapshot->kernel_caller_count)
                                      : (struct sb_walk){ 0 };
    int result = sb_recording_add_snapshot(
        set->recording, &(struct sb_job){ SB_JOB_WALK, .process = process, .snapshot = *snapshot,
                                          .kernel = &kernel, .out_end = &end });
    if (result != 0 || end != SB_WALK_STACK_CUT)
        return result;
    if (set->feed->widen)
        set->feed->widen(set->feed, event);
    else
        set->cut_count++;
    return 0;
}

static int apply_to_process(struct sb_followed_set *set, struct sb_followed *followed,
                            struct sb_feed_event *event)
{
    /* /proc has told of these, and the agent among the mappings may be the one that handed over. */
    if ((event->kind == SB_FEED_MAPPING || event->kind == SB_FEED_EXEC) &&
        event->time_ns < followed->adopted_ns)
        return 0;
    if (event->kind == SB_FEED_MAPPING)
        return apply_mapping(set, followed, &event->mapping);
    if (!followed->process && event->kind == SB_FEED_SAMPLE && set->feed->drop)
        set->feed->drop(set->feed, followed->pid);
    if (!followed->process || followed->has_agent)
        return 0;
    switch (event->kind) {
    case SB_FEED_SAMPLE:
        followed->sampled_ns += event->snapshot.value;
        if (is_too_brief(set, followed, event->tid)) {
            followed->process->gap = SB_GAP_BRIEF_THREADS;
            return 0;
        }
        return apply_sample(set, followed->process, event);
    case SB_FEED_REFUSAL:
        sb_fail_ptrace(event->refusal, event->pid);
        return sb_recording_note(set->recording, "some time is unsampled: %s", sb_last_error());
    default:
        set_thread_name(set, event->tid, event->name);
        return event->kind == SB_FEED_EXEC ? add_process(set, followed, event->name) : 0;
    }
}

static int apply(struct sb_followed_set *set, struct sb_feed_event *event)
{
    if (event->kind == SB_FEED_LOSS) {
        sb_recording_count(set->recording,
                           (struct sb_window_counts){ .lost_samples = event->lost_count });
        set->has_missed_events = true;
        return 0;
    }
    if (event->kind == SB_FEED_SAMPLE)
        sb_recording_learn_python(set->recording, &event->snapshot);
    /* A task that is being torn down, or is outside the recorder's namespace, has no id. */
    if (event->pid <= 0)
        return 0;
    if (event->kind == SB_FEED_BIRTH)
        return apply_birth(set, event);
    if (event->kind == SB_FEED_EXIT)
        return apply_exit(set, event);
    int result = sb_followed_find(set, event->pid) ? 0 : meet(set, event->pid);
    return result ? result : apply_to_process(set, sb_followed_find(set, event->pid), event);
}

static void visit(void *context, struct sb_feed_event *event)
{
    struct sb_followed_set *set = context;
    int result = apply(set, event);

    if (result < 0)
        set->failure = result;
}

static void catch_up_from_proc(struct sb_followed_set *set)
{
    set->has_missed_events = false;
    memset(set->names, 0, sizeof set->names);
    for (size_t i = 0; i < set->list.count; i++) {
        struct sb_process *process = set->list.items[i].process;

        if (process && sb_process_is_running(process->pid))
            sb_address_space_replace_from_proc(process->space, id_in_proc(process->pid));
    }
}

int sb_followed_drain(struct sb_followed_set *set)
{
    set->failure = 0;
    set->feed->drain(set->feed, visit, set);
    if (set->has_missed_events)
        catch_up_from_proc(set);
    return set->failure;
}

int sb_followed_sweep(struct sb_followed_set *set)
{
    size_t kept = 0;

    for (size_t i = 0; i < set->list.count; i++)
        set->list.items[i].has_ended = !sb_process_exists(set->list.items[i].pid);
    int result = sb_followed_drain(set);
    for (size_t i = 0; i < set->list.count; i++)
        if (set->list.items[i].has_ended && set->list.items[i].process)
            sb_process_remove(set->recording, set->list.items[i].process);
    for (size_t i = 0; i < set->list.count; i++)
        if (!set->list.items[i].has_ended)
            set->list.items[kept++] = set->list.items[i];
    set->list.count = kept;
    return result;
}
