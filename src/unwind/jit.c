#include "unwind/jit.h"

#include "base/clock.h"
#include "base/error.h"
#include "modules/jit_process.h"
#include "unwind/jit_step.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PYTHON_PREFIX "py::"

enum { MAX_FORK_DEPTH = 8, PROCESSES_BETWEEN_SWEEPS = 64 };

struct sb_jit {
    uint64_t created_ns;
    bool is_outside; /* the snapshots are of other processes */
    uint32_t selected_pid;
    struct sb_module *module; /* declared when first needed */
    SB_ARRAY(struct sb_jit_process) processes;
    struct sb_hash_index by_pid;
    struct sb_jit_match accepted; /* what can_unwind() found, for try_unwind() */
    char warning[PATH_MAX + 128];
};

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

/* Makes sure that the files of the selected process, and of those that it was forked from, have
 * been read since `time_ns`. Samples come in batches, so that is once for each batch. */
static void catch_up(struct sb_jit *jit, uint64_t time_ns)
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

static struct sb_jit_match find_for_walk(struct sb_jit *jit, const struct sb_cursor *cursor,
                                         uint64_t address)
{
    uint64_t time_ns = sb_cursor_snapshot(cursor)->time_ns;

    catch_up(jit, time_ns);
    return sb_jit_find(jit, jit->selected_pid, address, time_ns);
}

static bool can_unwind(void *context, struct sb_cursor *cursor, const struct sb_frame *frame)
{
    struct sb_jit *jit = context;

    if (frame->module)
        return false;
    jit->accepted = find_for_walk(jit, cursor, frame->address);
    return jit->accepted.name != NULL;
}

static enum sb_unwind_result try_unwind(void *context, struct sb_cursor *cursor)
{
    const struct sb_jit *jit = context;
    bool at_entry = sb_cursor_frame_count(cursor) == 1 &&
                    sb_cursor_registers(cursor)->value[SB_REG_PC] == jit->accepted.start;
    bool is_trampoline = !strncmp(jit->accepted.name, PYTHON_PREFIX, strlen(PYTHON_PREFIX));
    bool stepped = (at_entry && sb_jit_step_from_entry(cursor)) ||
                   (is_trampoline && sb_jit_step_from_trampoline(cursor)) ||
                   sb_cursor_step_frame_pointer(cursor);

    return stepped ? SB_UNWIND_UNRECOGNISED : SB_UNWIND_ABORTED;
}

/* Puts the frames that are outside every module in ours, which makes the profile keep their
 * addresses. The last frame of a failed walk may be any word of the stack, so it must be listed. */
static void end_walk(void *context, struct sb_cursor *cursor)
{
    static const struct sb_module_identity identity = { .path = SB_JIT_MODULE_NAME };
    struct sb_jit *jit = context;
    size_t count = sb_cursor_frame_count(cursor);

    for (size_t i = 0; i < count; i++) {
        struct sb_frame *frame = sb_cursor_frame(cursor, i);

        if (frame->module || frame->name ||
            (i > 0 && i == count - 1 && !find_for_walk(jit, cursor, frame->address).name))
            continue;
        if (!jit->module)
            sb_module_cache_declare(sb_address_space_cache(sb_cursor_space(cursor)),
                                    SB_MODULE_NON_NATIVE, &identity, UINT64_MAX, &jit->module);
        frame->module = jit->module;
    }
}

struct sb_unwinder sb_jit_unwinder(struct sb_jit *jit)
{
    /* It goes after any unwinder that knows a particular runtime. */
    return (struct sb_unwinder){ .priority = INT_MIN,
                                 .context = jit,
                                 .skips_native_modules = true,
                                 .can_unwind = can_unwind,
                                 .try_unwind = try_unwind,
                                 .end_walk = end_walk };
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
