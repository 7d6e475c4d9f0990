#include "record/heap_watch.h"

#include "base/clock.h"
#include "base/error.h"
#include "engine/own_allocator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What ends just before the recording does belongs to its end, as when a shell outlives a server.
 */
#define DEPARTURE_DELAY_NS SB_NS_PER_S
/* How much later than its end a process may be found gone. */
#define DISCOVERY_NS (200 * SB_NS_PER_MS)

enum { MAX_NOTES = 4, MAX_SEARCHED = 4096 };

static bool is_new_executable(struct sb_heap_watch *watch, const struct sb_module *executable)
{
    const struct sb_module_identity *identity = sb_module_identity(executable);
    uint32_t hash = sb_hash_pair(sb_hash_bytes(identity->path, strlen(identity->path)),
                                 sb_hash_bytes(identity->build_id, identity->build_id_bytes));

    for (size_t i = 0; i < watch->searched.count; i++)
        if (watch->searched.items[i] == hash)
            return false;
    if (watch->searched.count == MAX_SEARCHED)
        watch->searched.count = 0;
    return SB_ARRAY_PUSH(&watch->searched, hash) == 0;
}

/* The samples are worth having without these notes. */
static void note_unseen_blocks(struct sb_heap_watch *watch, const struct sb_process *process)
{
    struct sb_profile *profile = sb_heap_ledger_profile(watch->ledger);
    const char *reason = sb_process_why_unwrapped(process, process->heap_module);
    char note[256];

    if (profile->comments.count >= MAX_NOTES)
        return;
    if (!reason) {
        if (process->image && process->executable && is_new_executable(watch, process->executable))
            sb_note_own_allocator(process->executable, profile);
        return;
    }
    snprintf(note, sizeof note, SB_HEAP_NOTE_PREFIX "the allocations of %s are not seen, as %s",
             process->name, reason);
    sb_profile_add_comment(profile, note);
}

static void forget(struct sb_source *source, struct sb_recording *recording,
                   struct sb_process *process)
{
    struct sb_heap_watch *watch = (struct sb_heap_watch *)source;
    const struct sb_heap_departure departure = { sb_heap_key_of(process), sb_now_ns(),
                                                 process->is_replaced };

    (void)recording;
    note_unseen_blocks(watch, process);
    if (!process->image)
        return;
    for (size_t i = 0; i < watch->departures.count; i++) {
        if (watch->departures.items[i].key == departure.key) {
            watch->departures.items[i] = departure;
            return;
        }
    }
    if (SB_ARRAY_PUSH(&watch->departures, departure) == 0)
        source->task.next_ns = SB_MIN(source->task.next_ns, departure.time_ns + DEPARTURE_DELAY_NS);
}

/* A process that moves to a ring of its own is added anew, and keeps its heap. */
static bool has_returned(const struct sb_heap_watch *watch, uint64_t key)
{
    const struct sb_process *process = sb_process_find(watch->recording, (int)(uint32_t)key);

    return process && sb_heap_key_of(process) == key;
}

/* An exec frees everything. So does an exit in a recording with windows, where what is in use would
 * otherwise grow with each child that has come and gone. */
static int settle_departures(struct sb_heap_watch *watch, uint64_t until_ns, bool is_last)
{
    size_t kept = 0;
    int error = 0;

    for (size_t i = 0; i < watch->departures.count; i++) {
        const struct sb_heap_departure departure = watch->departures.items[i];
        bool leaks = !departure.is_replaced && (is_last || !watch->has_windows);

        if (departure.time_ns > until_ns)
            watch->departures.items[kept++] = departure;
        else if (!has_returned(watch, departure.key))
            error = sb_heap_ledger_end(watch->ledger, departure.key,
                                       departure.time_ns - DISCOVERY_NS, leaks)
                        ?: error;
    }
    watch->departures.count = kept;
    return error;
}

static int serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct sb_heap_watch *watch = (struct sb_heap_watch *)task;
    int error = recording->ended ? 0 : settle_departures(watch, now_ns - DEPARTURE_DELAY_NS, false);

    task->next_ns = watch->departures.count > 0 ? now_ns + DEPARTURE_DELAY_NS : SB_NEVER;
    return error;
}

int sb_heap_watch_add(struct sb_recorder *recorder, bool has_windows, uint64_t interval_bytes)
{
    struct sb_heap_watch *watch = recorder->heap = malloc(sizeof *watch);

    if (!watch)
        return sb_fail_no_memory();
    *watch = (struct sb_heap_watch){
        .source = { { -1, SB_NEVER, DEPARTURE_DELAY_NS, .serve = serve }, .forget = forget },
        .recording = recorder->recording,
        .has_windows = has_windows,
        .chosen_interval_bytes = interval_bytes,
    };
    return sb_heap_ledger_create(recorder->window_start_ns, &watch->ledger)
               ?: sb_recording_add_source(recorder->recording, &watch->source);
}

void sb_heap_watch_destroy(struct sb_heap_watch *watch)
{
    if (!watch)
        return;
    sb_heap_ledger_destroy(watch->ledger);
    free(watch->departures.items);
    free(watch->searched.items);
    free(watch);
}

int sb_heap_watch_close_window(struct sb_heap_watch *watch, struct sb_builder *builder,
                               uint64_t end_ns)
{
    struct sb_recording *recording = watch->recording;
    struct sb_heap_rows *rows = NULL;

    for (size_t i = 0; i < recording->processes.count; i++)
        note_unseen_blocks(watch, recording->processes.items[i]);
    if (watch->chosen_interval_bytes &&
        sb_heap_ledger_largest_interval(watch->ledger) > watch->chosen_interval_bytes)
        sb_recording_note(
            recording,
            "the heap's interval grew while the recorder was behind; its totals allow for that");
    int error = settle_departures(watch, SB_NEVER, recording->ended)
                    ?: sb_heap_ledger_cut(watch->ledger, end_ns, &rows)
                    ?: sb_heap_rows_deliver(rows, builder);

    sb_heap_rows_destroy(rows);
    return error;
}
