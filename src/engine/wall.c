#include "engine/wall.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/schedule.h"
#include "engine/wall_ledger.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Up to this many threads, each is looked at in every round. In this process the cost is the
     * program's own. */
    FEW_THREADS = 64,
    FEW_OWN_THREADS = 16,
    /* Above that, sleepers take turns so that a second has at most this many looks at them. */
    SLEEPER_LOOKS_PER_S = 10000,
};

/* /proc gives the hundredth of a second in which a thread was born. */
#define BIRTH_PRECISION_NS (5 * SB_NS_PER_MS)
#define MAX_GUESSED_GAP_NS (40 * SB_NS_PER_MS)

/* It lasts through exec, as threads do. */
struct wall_process {
    struct sb_wall_context context;
    struct sb_roster roster;
    int pid;
    struct sb_wall *source;
};

struct sb_wall {
    struct sb_source source;
    SB_ARRAY(struct wall_process *) processes; /* by ascending pid */
    size_t thread_count;
    uint64_t start_ns;
    uint64_t round_ns;    /* when the previous round began */
    bool counts_from_now; /* the threads that the next round finds are older than the recording */
    int failure;
    struct sb_wall_terms terms;
};

static struct sb_wall_thread *thread_at(const struct wall_process *process, size_t index)
{
    return (struct sb_wall_thread *)process->roster.threads.items[index];
}

static void check(struct sb_wall *wall, int result)
{
    if (result < 0)
        wall->failure = result;
}

/* It ended at some time since it was last known to be there. */
static void end_thread(struct wall_process *process, struct sb_wall_thread *thread)
{
    uint64_t alive_ns = SB_MAX(thread->seen_ns, process->roster.checked_ns), now_ns = sb_now_ns();

    thread->has_ended = true;
    check(process->source,
          sb_wall_thread_settle(thread, &process->context, alive_ns + (now_ns - alive_ns) / 2));
}

static void look(struct wall_process *process, struct sb_wall_thread *thread)
{
    if (thread->has_ended || !process->context.process)
        return;
    check(process->source, sb_wall_thread_look(thread, &process->context));
    if (thread->has_ended) {
        end_thread(process, thread);
        process->roster.next_listing_ns = 0;
    }
}

static uint64_t estimate_birth_ns(int pid, uint32_t tid, uint64_t now_ns)
{
    struct sb_procfs_stat stat;

    if (sb_procfs_read_stat(pid, tid, &stat) < 0)
        return now_ns;
    uint64_t age_ns = sb_clock_ns(CLOCK_BOOTTIME) - stat.birth_ns;
    return now_ns - SB_MIN(now_ns, age_ns - SB_MIN(age_ns, BIRTH_PRECISION_NS));
}

/* A thread that is older than the recording goes on counting from now. */
static void date_birth(const struct wall_process *process, struct sb_wall_thread *thread)
{
    const struct sb_wall *wall = process->source;
    uint64_t now_ns = thread->start_ns, gap_ns = now_ns - wall->round_ns;
    uint64_t birth_ns = estimate_birth_ns(process->roster.pid, thread->watched.tid, now_ns);

    if (birth_ns + BIRTH_PRECISION_NS >= wall->round_ns && gap_ns < MAX_GUESSED_GAP_NS)
        sb_wall_thread_count_from_gap(thread, gap_ns);
    else if (birth_ns + BIRTH_PRECISION_NS >= wall->start_ns)
        sb_wall_thread_count_from_birth(thread, birth_ns);
}

static struct sb_blocked_thread *admit(void *context, uint32_t tid)
{
    struct wall_process *process = context;
    struct sb_wall *wall = process->source;
    struct sb_wall_thread *thread = sb_wall_thread_create(process->roster.pid, tid);

    if (!thread)
        return NULL;
    if (wall->counts_from_now && wall->terms.options.start_ns)
        thread->start_ns = wall->start_ns;
    else if (!wall->counts_from_now &&
             !(process->roster.choice && process->roster.choice->joins_late))
        date_birth(process, thread);
    wall->thread_count++;
    look(process, thread);
    return &thread->watched;
}

static void dismiss(void *context, struct sb_blocked_thread *watched)
{
    struct wall_process *process = context;
    struct sb_wall_thread *thread = (struct sb_wall_thread *)watched;

    if (!thread->has_ended)
        end_thread(process, thread);
    process->source->thread_count--;
    sb_wall_thread_destroy(thread, process->source->terms.recording);
}

static const struct sb_roster_callbacks roster_callbacks = { admit, dismiss };

/* Where the process is in the list, or belongs. */
static size_t position_of(const struct sb_wall *wall, int pid)
{
    size_t low = 0, high = wall->processes.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (wall->processes.items[middle]->pid < pid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct wall_process *find(const struct sb_wall *wall, int pid)
{
    size_t index = position_of(wall, pid);

    return index < wall->processes.count && wall->processes.items[index]->pid == pid
               ? wall->processes.items[index]
               : NULL;
}

/* Returns NULL if memory runs out. */
static struct wall_process *join(struct sb_wall *wall, struct sb_process *known)
{
    struct wall_process *process = find(wall, known->pid);

    if (!process) {
        if (SB_ARRAY_RESERVE(&wall->processes, 1) < 0 || !(process = calloc(1, sizeof *process)))
            return NULL;
        size_t index = position_of(wall, known->pid);
        struct wall_process **place = wall->processes.items + index;

        memmove(place + 1, place, (wall->processes.count++ - index) * sizeof *place);
        *place = process;
        process->source = wall;
        process->pid = known->pid;
        process->roster.pid = sb_process_proc_id(known);
        process->roster.choice = wall->terms.options.choice;
        process->context.terms = &wall->terms;
        sb_stack_reader_init(&process->context.stacks, process->roster.pid);
    }
    process->context.process = known;
    return process;
}

static void release(struct wall_process *process)
{
    sb_roster_clear(&process->roster, &roster_callbacks, process);
    sb_python_outside_deinit(&process->context.python);
    sb_go_stacks_reset(&process->context.go);
    sb_stack_reader_deinit(&process->context.stacks);
    free(process);
}

static bool is_due(const struct sb_wall *wall, const struct sb_wall_thread *thread, uint64_t now_ns)
{
    if (!wall->terms.merges_repeats || !thread->blocked_since_ns)
        return true;
    /* A thread that has just gone to sleep is likely to wake soon. */
    uint64_t turn_ns = SB_MIN(wall->thread_count * SB_NS_PER_S / SLEEPER_LOOKS_PER_S,
                              thread->seen_ns - thread->blocked_since_ns);
    return now_ns >= thread->seen_ns + turn_ns &&
           sb_blocked_thread_is_due(&thread->watched, now_ns);
}

/* Known threads come first: the end of one tells that another may have taken its place. */
static void look_at_threads(struct wall_process *process, bool at_all, uint64_t now_ns)
{
    struct sb_wall *wall = process->source;
    size_t count = process->roster.threads.count, due_count = 0;

    wall->terms.merges_repeats =
        wall->thread_count > (process->roster.pid ? FEW_THREADS : FEW_OWN_THREADS);
    for (size_t i = 0; i < count; i++) {
        if (at_all || is_due(wall, thread_at(process, i), now_ns)) {
            look(process, thread_at(process, i));
            due_count++;
        }
    }
    /* A lone sleeper starts no thread, so a crowd of idle processes needs no counting. */
    if (count != 1 || due_count > 0 || process->roster.choice)
        sb_roster_update(&process->roster, &roster_callbacks, process, now_ns);
}

static void do_round(struct sb_wall *wall, bool at_all)
{
    struct sb_recording *recording = wall->terms.recording;
    size_t kept = 0;

    /* A stack is walked once, so the news of modules must be in before it is. */
    sb_recording_catch_up(recording);
    for (size_t i = 0; i < recording->processes.count; i++)
        if (recording->processes.items[i]->pid > 0)
            join(wall, recording->processes.items[i]);

    uint64_t now_ns = sb_now_ns();
    for (size_t i = 0; i < wall->processes.count; i++) {
        struct wall_process *process = wall->processes.items[i];

        look_at_threads(process, at_all, now_ns);
        if (process->roster.threads.count == 0 && !process->context.process)
            release(process);
        else
            wall->processes.items[kept++] = process;
    }
    wall->processes.count = kept;
    wall->counts_from_now = false;
    wall->round_ns = now_ns;
}

int sb_wall_round(struct sb_wall *wall, uint64_t until_ns)
{
    wall->terms.until_ns = until_ns;
    do_round(wall, false);
    return wall->failure;
}

void sb_wall_set_end(struct sb_wall *wall, uint64_t end_ns)
{
    wall->terms.end_ns = end_ns;
}

static int serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    /* Uneven steps cannot fall into time with the program. */
    double step_ns = (0.5 + sb_schedule_draw()) * (double)recording->options.period_ns;

    task->next_ns = now_ns + (uint64_t)step_ns;
    return sb_wall_round((struct sb_wall *)task, now_ns);
}

static void settle(struct wall_process *process)
{
    for (size_t i = 0; i < process->roster.threads.count; i++) {
        struct sb_wall_thread *thread = thread_at(process, i);

        if (!thread->has_ended)
            check(process->source,
                  sb_wall_thread_settle(thread, &process->context, thread->seen_ns));
    }
}

static int flush(struct sb_source *source, struct sb_recording *recording)
{
    struct sb_wall *wall = (struct sb_wall *)source;

    if (wall->processes.count > 0 || !recording->paused)
        do_round(wall, true);
    for (size_t i = 0; i < wall->processes.count; i++)
        settle(wall->processes.items[i]);
    return wall->failure;
}

static void release_all(struct sb_wall *wall)
{
    while (wall->processes.count > 0) {
        struct wall_process *process = wall->processes.items[--wall->processes.count];

        for (size_t i = 0; i < process->roster.threads.count; i++)
            thread_at(process, i)->has_ended = true;
        release(process);
    }
}

static void set_paused(struct sb_source *source, struct sb_recording *recording)
{
    struct sb_wall *wall = (struct sb_wall *)source;

    if (recording->paused) {
        flush(source, recording);
        release_all(wall);
    }
    source->task.next_ns = recording->paused ? SB_NEVER : 0;
    wall->start_ns = wall->round_ns = sb_now_ns();
    wall->counts_from_now = true;
}

static void forget(struct sb_source *source, struct sb_recording *recording,
                   struct sb_process *known)
{
    struct wall_process *process = find((struct sb_wall *)source, known->pid);

    (void)recording;
    if (!process)
        return;
    /* Their stacks are good for no other program. */
    if (!sb_process_exists(known->pid))
        sb_roster_clear(&process->roster, &roster_callbacks, process);
    settle(process);
    for (size_t i = 0; i < process->roster.threads.count; i++)
        thread_at(process, i)->running.is_set = thread_at(process, i)->blocked.is_set = false;
    process->context.process = NULL;
    sb_python_outside_deinit(&process->context.python);
    sb_go_stacks_reset(&process->context.go);
    sb_stack_reader_deinit(&process->context.stacks);
    sb_stack_reader_init(&process->context.stacks, known->pid);
}

static struct sb_kept_stack *observe(void *context, struct sb_process *known,
                                     struct sb_snapshot *snapshot)
{
    const struct sb_wall *wall = context;
    struct wall_process *process = find(wall, known->pid);
    struct sb_blocked_thread *thread =
        process ? sb_roster_find(&process->roster, snapshot->tid) : NULL;

    return thread ? sb_wall_thread_observe((struct sb_wall_thread *)thread, &wall->terms, snapshot)
                  : NULL;
}

static void destroy(struct sb_task *task)
{
    struct sb_wall *wall = (struct sb_wall *)task;

    sb_recording_observe(wall->terms.recording, NULL, NULL);
    release_all(wall);
    free(wall->processes.items);
    free(wall);
}

int sb_wall_check_kernel(void)
{
    char text[256];

    /* A kernel that keeps no such figures shows zeros. */
    if (sb_procfs_read(0, 0, "schedstat", text, sizeof text) < 0 || strcmp(text, "0 0 0") == 0 ||
        sb_procfs_read(0, 0, "syscall", text, sizeof text) == -ESRCH)
        return sb_fail(ENOTSUP, "wall mode needs /proc/PID/schedstat and /proc/PID/syscall; mount "
                                "/proc, on a kernel built with CONFIG_SCHED_INFO");
    return 0;
}

int sb_wall_add(struct sb_recording *recording, const struct sb_wall_options *options,
                struct sb_wall **out)
{
    struct sb_wall *wall = calloc(1, sizeof *wall);

    if (!wall)
        return sb_fail_no_memory();
    wall->source = (struct sb_source){
        { .descriptor = -1, .serve = options->is_driven ? NULL : serve, .destroy = destroy },
        .flush = flush,
        .pause = set_paused,
        .forget = forget,
    };
    wall->terms.recording = recording;
    wall->terms.options = *options;
    wall->terms.end_ns = SB_NEVER;
    wall->start_ns = wall->round_ns = options->start_ns ?: sb_now_ns();
    wall->counts_from_now = recording->processes.count > 0;

    int result = sb_recording_add_source(recording, &wall->source);
    if (result == 0)
        sb_recording_observe(recording, observe, wall);
    if (result == 0 && out)
        *out = wall;
    return result;
}
