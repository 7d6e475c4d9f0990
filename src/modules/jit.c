#include "base/clock.h"
#include "base/error.h"
#include "modules/jit_internal.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_FORK_DEPTH = 8, PROCESSES_BETWEEN_SWEEPS = 64 };

int sb_jit_create(struct sb_jit **out)
{
    struct sb_jit *jit = calloc(1, sizeof *jit);

    if (!jit)
        return sb_fail_no_memory();
    jit->created_ns = sb_now_ns();
    *out = jit;
    return 0;
}

void sb_jit_destroy(struct sb_jit *jit)
{
    if (!jit)
        return;
    for (size_t i = 0; i < jit->processes.count; i++)
        sb_jit_process_deinit(&jit->processes.items[i]);
    free(jit->processes.items);
    sb_hash_index_deinit(&jit->by_pid);
    free(jit);
}

void sb_jit_select_process(struct sb_jit *jit, uint32_t pid)
{
    jit->is_outside = true;
    jit->selected_pid = pid;
}

/* A pid may have had several processes. Inside a host there is one, whatever its samples say. */
static struct sb_jit_process *find_process(const struct sb_jit *jit, uint32_t pid, uint64_t time_ns)
{
    struct sb_jit_process *earliest = NULL;

    if (!jit->is_outside)
        return jit->processes.count > 0 ? jit->processes.items : NULL;
    SB_HASH_INDEX_FOR_EACH (id, &jit->by_pid, sb_hash_pair(pid, 0)) {
        struct sb_jit_process *process = &jit->processes.items[id];

        if (process->pid == pid && (process->ended_ns == 0 || time_ns <= process->ended_ns) &&
            (!earliest || process < earliest))
            earliest = process;
    }
    return earliest;
}

static void update_all(struct sb_jit *jit, bool thorough)
{
    for (size_t i = 0; i < jit->processes.count; i++)
        sb_jit_process_update(&jit->processes.items[i], thorough);
}

void sb_jit_refresh(struct sb_jit *jit)
{
    update_all(jit, true);
}

static struct sb_jit_process *add_process(struct sb_jit *jit, uint32_t pid)
{
    if (SB_ARRAY_RESERVE(&jit->processes, 1) < 0 ||
        sb_hash_index_add(&jit->by_pid, sb_hash_pair(pid, 0), jit->processes.count) < 0)
        return NULL;
    /* This closes the files of those that have ended. */
    if (jit->processes.count % PROCESSES_BETWEEN_SWEEPS == 0)
        update_all(jit, false);

    struct sb_jit_process *process = &jit->processes.items[jit->processes.count++];

    sb_jit_process_init(process, pid, jit->created_ns);
    return process;
}

void sb_jit_catch_up(struct sb_jit *jit, uint64_t time_ns)
{
    uint32_t pid = jit->selected_pid;

    if (jit->is_outside && pid == 0)
        return;
    for (int depth = 0; depth < MAX_FORK_DEPTH; depth++) {
        struct sb_jit_process *process = find_process(jit, pid, time_ns) ?: add_process(jit, pid);

        if (process && process->updated_ns <= time_ns)
            sb_jit_process_update(process, false);
        if (!process || !process->forked_from)
            return;
        pid = process->forked_from;
        time_ns = process->start_ns;
    }
}

struct sb_jit_match sb_jit_find(const struct sb_jit *jit, uint32_t pid, uint64_t address,
                                uint64_t time_ns)
{
    const struct sb_jit_process *process = find_process(jit, pid, time_ns);
    struct sb_jit_match match = { .until_ns = UINT64_MAX };

    if (!process)
        return match;
    match = sb_jit_process_find(process, address, time_ns);
    if (process->ended_ns)
        match.until_ns = SB_MIN(match.until_ns, process->ended_ns + 1);

    /* A forked child has the code that its parent had at the time. */
    for (int depth = 1; depth < MAX_FORK_DEPTH && !match.name && process->forked_from; depth++) {
        uint64_t fork_ns = process->start_ns;

        if (!(process = find_process(jit, process->forked_from, fork_ns)))
            break;
        struct sb_jit_match inherited = sb_jit_process_find(process, address, fork_ns);

        match.name = inherited.name;
        match.start = inherited.start;
    }
    return match;
}

void sb_jit_forget_before(struct sb_jit *jit, uint64_t time_ns)
{
    size_t kept = 0;

    update_all(jit, false);
    sb_hash_index_deinit(&jit->by_pid);
    for (size_t i = 0; i < jit->processes.count; i++) {
        struct sb_jit_process *process = &jit->processes.items[i];

        if ((process->ended_ns != 0 && process->ended_ns < time_ns) ||
            sb_hash_index_add(&jit->by_pid, sb_hash_pair(process->pid, 0), kept) < 0) {
            sb_jit_process_deinit(process);
            continue;
        }
        for (int format = 0; format < SB_JIT_FORMAT_COUNT; format++)
            sb_jit_table_prune(&process->sources[format].file.table, time_ns);
        jit->processes.items[kept++] = *process;
    }
    jit->processes.count = kept;
}

const char *sb_jit_take_warning(struct sb_jit *jit)
{
    for (size_t i = 0; i < jit->processes.count; i++) {
        struct sb_jit_process *process = &jit->processes.items[i];

        for (int format = 0; format < SB_JIT_FORMAT_COUNT; format++) {
            struct sb_jit_source *source = &process->sources[format];
            bool is_cut = source->file.has_partial_end && process->ended_ns != 0;

            if (source->warned || !(is_cut || source->file.has_bad_records))
                continue;
            source->warned = true;
            snprintf(jit->warning, sizeof jit->warning, "%s %s, so some generated code has no name",
                     source->path, source->file.has_bad_records ? "is corrupt" : "is half written");
            return jit->warning;
        }
    }
    return NULL;
}
