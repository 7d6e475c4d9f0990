#include "report/lock_overview.h"

#include "base/error.h"
#include "base/text.h"
#include "model/locks.h"
#include "report/names.h"
#include "report/tally.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LOCK_ROWS = 4, FUNCTION_ROWS = 3, STUCK_ROWS = 16, STUCK_FRAMES = 12, SIDE_COLUMNS = 13 };

struct overview {
    struct sb_printer printer; /* its profile is `view` */
    struct sb_profile view;    /* weighed by delay */
    struct sb_frames frames;
    struct sb_tally locks;            /* by name; the part is the count */
    struct sb_tally holders, waiters; /* by lock and frame */
    struct sb_tally stuck;            /* by process and thread; the note is the latest sample */
    int64_t contentions;
};

/* The innermost frame of the program's own that is not part of a lock. */
static uint32_t find_user(const struct overview *overview, uint32_t stack)
{
    const struct sb_frames *frames = &overview->frames;
    const struct sb_stack *stacks = overview->view.stacks.items;

    for (uint32_t outer = stack; stacks[outer].caller; outer = stacks[outer].caller) {
        uint32_t location = stacks[outer].location;

        for (uint32_t i = frames->first[location]; i < frames->first[location + 1]; i++) {
            const struct sb_named_frame *frame = &frames->frames.items[frames->ids.items[i]];

            if (!frame->is_system && frame->kind != SB_FRAME_TRUNCATED &&
                !sb_is_locking_code(frame->name))
                return frames->ids.items[i];
        }
    }
    return frames->ids.items[frames->first[stacks[stack].location]];
}

static struct sb_label label_of(const struct overview *overview, size_t sample, const char *name)
{
    const struct sb_profile *profile = &overview->view;
    const struct sb_label *label =
        sb_profile_find_label(profile, profile->samples.items[sample].label_set, name);

    return label ? *label : (struct sb_label){ 0 };
}

static const char *text_of(const struct overview *overview, size_t sample, const char *name)
{
    return sb_profile_text(&overview->view, label_of(overview, sample, name).text);
}

static int add_to(struct sb_tally *tally, uint64_t key, uint64_t subkey, int64_t total,
                  int64_t part)
{
    struct sb_tally_row *row = total || part ? sb_tally_row(tally, key, subkey) : NULL;

    if (!row)
        return total || part ? sb_fail_no_memory() : 0;
    row->total += total;
    row->part += part;
    return 0;
}

static bool is_deadlocked(const struct overview *overview, size_t sample)
{
    return strcmp(text_of(overview, sample, SB_LABEL_LOCK_WAIT), SB_WAIT_DEADLOCK) == 0;
}

/* A wait that was open when one window ended may have ended in the next, unless it is deadlocked.
 */
static int note_if_stuck(struct overview *overview, size_t sample)
{
    const struct sb_profile *profile = &overview->view;
    int64_t time_ns = profile->samples.items[sample].time_ns;
    int64_t margin_ns = SB_MAX(profile->time_resolution_ns, INT64_C(50000000));

    if (!label_of(overview, sample, SB_LABEL_LOCK_WAIT).text ||
        (!is_deadlocked(overview, sample) && time_ns < profile->duration_ns - margin_ns))
        return 0;
    struct sb_tally_row *row =
        sb_tally_row(&overview->stuck, (uint64_t)label_of(overview, sample, SB_LABEL_PID).number,
                     (uint64_t)label_of(overview, sample, SB_LABEL_TID).number);

    if (!row)
        return sb_fail_no_memory();
    if (row->total == 0 || profile->samples.items[row->note].time_ns <= time_ns)
        row->note = (uint32_t)sample;
    row->total += sb_profile_weight(profile, sample);
    return 0;
}

/* The last window may be so short that a wait which ended in it seems open from the one before. */
static int clear_if_ended(struct overview *overview, size_t sample)
{
    const struct sb_sample *samples = overview->view.samples.items;

    if (label_of(overview, sample, SB_LABEL_LOCK_WAIT).text)
        return 0;
    struct sb_tally_row *row =
        sb_tally_row(&overview->stuck, (uint64_t)label_of(overview, sample, SB_LABEL_PID).number,
                     (uint64_t)label_of(overview, sample, SB_LABEL_TID).number);

    if (row && samples[sample].time_ns > samples[row->note].time_ns)
        row->total = 0;
    return row ? 0 : sb_fail_no_memory();
}

static int add_up(struct overview *overview)
{
    const struct sb_profile *profile = &overview->view;
    int count_type = sb_profile_find_type(profile, SB_TYPE_CONTENTIONS);
    int caused_type = sb_profile_find_type(profile, SB_TYPE_CAUSED_DELAY), error = 0;

    for (size_t i = 0; !error && i < profile->samples.count; i++) {
        int64_t delay = sb_profile_weight(profile, i);
        int64_t count = sb_profile_values(profile, i)[count_type];
        int64_t caused = sb_profile_values(profile, i)[caused_type];

        if (!delay && !count && !caused)
            continue;
        uint32_t lock = label_of(overview, i, SB_LABEL_LOCK).text;
        uint32_t user = find_user(overview, profile->samples.items[i].stack);

        overview->contentions += count;
        error = add_to(&overview->locks, lock, 0, delay, count)
                    ?: add_to(&overview->waiters, lock, user, delay, 0)
                    ?: add_to(&overview->holders, lock, user, caused, 0)
                    ?: (delay ? note_if_stuck(overview, i) : 0);
    }
    for (size_t i = 0; !error && overview->stuck.rows.count && i < profile->samples.count; i++)
        if (sb_profile_weight(profile, i))
            error = clear_if_ended(overview, i);
    sb_tally_sort(&overview->locks);
    sb_tally_sort(&overview->holders);
    sb_tally_sort(&overview->waiters);
    sb_tally_sort(&overview->stuck);
    return error;
}

static void print_side(const struct overview *overview, const struct sb_tally_row *lock,
                       const struct sb_tally *side, const char *key, const char *heading)
{
    struct sb_printer printer = overview->printer;
    size_t shown = 0;

    printer.total = lock->total;
    sb_printer_open_list(&printer, key);
    for (size_t i = 0; i < side->rows.count && shown < FUNCTION_ROWS; i++) {
        const struct sb_tally_row *row = &side->rows.items[i];
        const struct sb_named_frame *frame = &overview->frames.frames.items[row->subkey];

        if (row->key != lock->key || (shown > 0 && row->total < lock->total / 100))
            continue;
        if (printer.json) {
            sb_json_open_object(printer.json, NULL);
            sb_json_string(printer.json, "name", frame->name);
            sb_json_integer(printer.json, "total", row->total);
            sb_json_close_object(printer.json);
        } else {
            fprintf(printer.stream, "%*s", SB_WEIGHT_COLUMNS + SIDE_COLUMNS, shown ? "" : heading);
            size_t columns = sb_printer_weight(&printer, row->total);

            fputs("  ", printer.stream);
            sb_print_frame_line(frame, SB_WEIGHT_COLUMNS + SIDE_COLUMNS + columns + 2,
                                printer.stream);
        }
        shown++;
    }
    sb_printer_close_list(&printer);
}

static void print_lock(const struct overview *overview, const struct sb_tally_row *lock)
{
    const struct sb_printer *printer = &overview->printer;
    const char *name = sb_profile_text(printer->profile, (uint32_t)lock->key);

    if (printer->json) {
        sb_json_open_object(printer->json, NULL);
        sb_json_string(printer->json, "name", name);
        sb_json_integer(printer->json, "delay", lock->total);
        sb_json_integer(printer->json, "contentions", lock->part);
    } else {
        sb_printer_weight(printer, lock->total);
        fputs("  ", printer->stream);
        sb_text_print(name, printer->stream);
        fprintf(printer->stream, " (%" PRId64 " wait%s)\n", lock->part, lock->part == 1 ? "" : "s");
    }
    print_side(overview, lock, &overview->holders, "holders", "held by");
    print_side(overview, lock, &overview->waiters, "waiters", "wanted by");
    if (printer->json)
        sb_json_close_object(printer->json);
}

static void print_stack(const struct overview *overview, uint32_t stack)
{
    const struct sb_printer *printer = &overview->printer;
    const struct sb_frames *frames = &overview->frames;
    const struct sb_stack *stacks = overview->view.stacks.items;
    size_t shown = 0;

    sb_printer_open_list(printer, "stack");
    for (; stack; stack = stacks[stack].caller) {
        uint32_t location = stacks[stack].location;

        for (uint32_t i = frames->first[location]; i < frames->first[location + 1]; i++) {
            const struct sb_named_frame *frame = &frames->frames.items[frames->ids.items[i]];

            if (printer->json) {
                sb_json_string(printer->json, NULL, frame->name);
            } else if (!frame->is_system && shown++ < STUCK_FRAMES) {
                fputs("      ", printer->stream);
                sb_print_frame_line(frame, 6, printer->stream);
            }
        }
    }
    sb_printer_close_list(printer);
}

static void print_stuck_thread(const struct overview *overview, const struct sb_tally_row *row)
{
    const struct sb_printer *printer = &overview->printer;
    const char *thread = text_of(overview, row->note, SB_LABEL_THREAD);
    const char *lock = text_of(overview, row->note, SB_LABEL_LOCK);
    int64_t holder = label_of(overview, row->note, SB_LABEL_LOCK_HOLDER).number;

    if (printer->json) {
        sb_json_open_object(printer->json, NULL);
        sb_json_integer(printer->json, "tid", (int64_t)row->subkey);
        sb_json_string(printer->json, "thread", thread);
        sb_json_string(printer->json, "lock", lock);
        if (holder)
            sb_json_integer(printer->json, "holder", holder);
        else
            sb_json_null(printer->json, "holder");
        sb_json_integer(printer->json, "delay", row->total);
    } else {
        fprintf(printer->stream, "  thread %" PRIu64 " (", row->subkey);
        sb_text_print(thread, printer->stream);
        fprintf(printer->stream, ") has waited %s for ", sb_time_text(row->total).text);
        sb_text_print(lock, printer->stream);
        fprintf(printer->stream, holder ? ", which thread %" PRId64 " holds\n" : "\n", holder);
    }
    print_stack(overview, overview->view.samples.items[row->note].stack);
    if (printer->json)
        sb_json_close_object(printer->json);
}

/* A busy program always has some brief waits under way. */
static void print_stuck(const struct overview *overview, bool in_deadlock)
{
    const struct sb_printer *printer = &overview->printer;
    size_t count = 0;

    sb_printer_open_list(printer, in_deadlock ? "deadlocked" : "unfinished");
    for (size_t i = 0; i < overview->stuck.rows.count; i++) {
        const struct sb_tally_row *row = &overview->stuck.rows.items[i];

        if (row->total == 0 || is_deadlocked(overview, row->note) != in_deadlock ||
            (!in_deadlock && row->total < INT64_C(100000000)))
            continue;
        if (count++ == 0 && !printer->json)
            fputs(in_deadlock ? "\nDeadlock:\n" : "\nStill waiting at the end:\n", printer->stream);
        if (printer->json || count <= (in_deadlock ? STUCK_ROWS : LOCK_ROWS))
            print_stuck_thread(overview, row);
        else if (count == (in_deadlock ? STUCK_ROWS : LOCK_ROWS) + 1U)
            fputs("  and more: see `stackbeat report --type delay --by lock_wait`\n",
                  printer->stream);
    }
    sb_printer_close_list(printer);
}

static void print_all(const struct overview *overview)
{
    const struct sb_printer *printer = &overview->printer;
    const struct sb_profile *profile = printer->profile;

    if (printer->json)
        sb_json_open_object(printer->json, "contention");
    else if (overview->locks.rows.count == 0)
        fputs("No thread waited for a lock.\n", printer->stream);
    else
        fprintf(printer->stream,
                "Waited for locks: %s in %" PRId64 " wait%s (--by lock, --type delay or "
                "caused_delay)\n",
                sb_time_text(printer->total).text, overview->contentions,
                overview->contentions == 1 ? "" : "s");
    sb_printer_open_list(printer, "locks");
    for (size_t i = 0; i < SB_MIN(overview->locks.rows.count, (size_t)LOCK_ROWS); i++)
        print_lock(overview, &overview->locks.rows.items[i]);
    sb_printer_close_list(printer);
    print_stuck(overview, true);
    print_stuck(overview, false);
    if (printer->json) {
        sb_json_close_object(printer->json);
        return;
    }
    sb_print_notes(profile, SB_LOCKS_NOTE_PREFIX, printer->stream);
    fputc('\n', printer->stream);
}

int sb_lock_overview_print(const struct sb_printer *printer)
{
    struct overview overview = { *printer, .view = *printer->profile };

    if (!sb_profile_has_locks(printer->profile))
        return 0;
    overview.view.weight_type = (size_t)sb_profile_find_type(printer->profile, SB_TYPE_DELAY);
    overview.printer.profile = &overview.view;
    overview.printer.total = sb_total_weight(&overview.view);
    int error = sb_frames_init(&overview.frames, printer->profile, SB_SAME_NAME_AND_MODULE)
                    ?: add_up(&overview);

    if (!error)
        print_all(&overview);
    sb_frames_deinit(&overview.frames);
    sb_tally_deinit(&overview.locks);
    sb_tally_deinit(&overview.holders);
    sb_tally_deinit(&overview.waiters);
    sb_tally_deinit(&overview.stuck);
    return error;
}
