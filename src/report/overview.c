#include "report/overview.h"

#include "base/error.h"
#include "report/breakdown.h"
#include "report/hot_path.h"
#include "report/label_values.h"
#include "report/top.h"
#include "report/waits.h"

#include <stdlib.h>

enum { LEAST_RUNNABLE_SHARE = 10 };

/* Blocked and runnable time are shown apart, so the functions and the hot path are those that ran.
 */
struct overview {
    const struct sb_printer *printer;
    struct sb_frames frames;
    bool *is_blocked, *is_runnable; /* by label set */
    int64_t *running_by_stack, blocked_total, runnable_total;
    struct sb_frame_sum *running_sums;
};

static int overview_init(struct overview *overview, const struct sb_printer *printer)
{
    const struct sb_profile *profile = printer->profile;
    const struct sb_frames *frames = &overview->frames;

    *overview = (struct overview){
        .printer = printer,
        .is_blocked = calloc(profile->label_sets.count, sizeof(bool)),
        .is_runnable = calloc(profile->label_sets.count, sizeof(bool)),
        .running_by_stack = calloc(profile->stacks.count, sizeof(int64_t)),
    };
    if (!overview->is_blocked || !overview->is_runnable || !overview->running_by_stack)
        return sb_fail_no_memory();
    for (uint32_t set = 0; set < profile->label_sets.count; set++) {
        overview->is_blocked[set] = sb_profile_is_blocked(profile, set);
        overview->is_runnable[set] = sb_profile_is_runnable(profile, set);
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sb_sample sample = profile->samples.items[i];

        if (overview->is_blocked[sample.label_set])
            overview->blocked_total += sb_profile_weight(profile, i);
        else if (overview->is_runnable[sample.label_set])
            overview->runnable_total += sb_profile_weight(profile, i);
        else
            overview->running_by_stack[sample.stack] += sb_profile_weight(profile, i);
    }
    return sb_frames_init(&overview->frames, profile, SB_SAME_NAME_AND_MODULE)
               ?: sb_frames_sum_stacks(frames, profile, overview->running_by_stack,
                                       &overview->running_sums);
}

static void overview_deinit(struct overview *overview)
{
    sb_frames_deinit(&overview->frames);
    free(overview->is_blocked);
    free(overview->is_runnable);
    free(overview->running_by_stack);
    free(overview->running_sums);
}

static struct sb_printer running_printer(const struct overview *overview)
{
    struct sb_printer running = *overview->printer;

    running.total -= overview->blocked_total + overview->runnable_total;
    return running;
}

static void leave_line(const struct sb_printer *printer)
{
    if (!printer->json)
        fputc('\n', printer->stream);
}

static void print_run_queue(const struct overview *overview, int64_t running_total)
{
    const struct sb_printer *printer = overview->printer;
    int64_t runnable = overview->runnable_total;

    if (printer->json && runnable)
        sb_json_integer(printer->json, "runnable", runnable);
    if (printer->json || runnable <= (runnable + running_total) / LEAST_RUNNABLE_SHARE)
        return;
    fprintf(printer->stream,
            "%sThreads waited %s for a CPU, %.0f%% of the time that they wanted one (--label "
            "state=runnable).\n",
            overview->blocked_total ? "\n" : "", sb_weight_text(printer->profile, runnable).text,
            sb_percent(runnable, runnable + running_total));
    sb_print_notes(printer->profile, SB_THROTTLING_NOTE_PREFIX, printer->stream);
}

static int print_where(const struct overview *overview)
{
    const struct sb_printer *printer = overview->printer;
    struct sb_printer running = running_printer(overview);
    int error = 0;

    if (overview->blocked_total)
        error = sb_waits_print(printer, &overview->frames, overview->is_blocked);
    print_run_queue(overview, running.total);
    if (running.total != printer->total && running.total && !printer->json)
        fprintf(printer->stream, "\nOf the %s (%.1f%%) in which threads ran:\n",
                sb_weight_text(printer->profile, running.total).text,
                sb_percent(running.total, printer->total));
    /* The callers, which have no weight of their own, are for the hot path to show. */
    running.rows = 0;
    for (size_t i = 0; i < overview->frames.frames.count && running.rows < printer->rows; i++)
        running.rows += overview->running_sums[i].self != 0;
    running.order = SB_TOP_BY_SELF;
    return error
               ?: sb_top_table_print(&running, &overview->frames, overview->running_sums,
                                     "functions", "Function");
}

static bool has_several(const struct sb_profile *profile, const char *label)
{
    struct sb_tally values = { 0 };
    bool several = !sb_label_values(profile, label, NULL, &values) && values.rows.count > 1;

    sb_tally_deinit(&values);
    return several;
}

static int print_processes(const struct sb_printer *printer)
{
    const char *by = has_several(printer->profile, SB_LABEL_PROCESS) ? SB_LABEL_PROCESS
                     : has_several(printer->profile, SB_LABEL_PID)   ? SB_LABEL_PID
                                                                     : NULL;
    int error;

    if (!by)
        return 0;
    leave_line(printer);
    if (printer->json)
        sb_json_open_object(printer->json, "by");
    error = sb_breakdown_print(printer, by);
    if (printer->json)
        sb_json_close_object(printer->json);
    else if (has_several(printer->profile, "command"))
        fprintf(printer->stream,
                "%*s  `stackbeat report --by command` gives their command lines.\n",
                SB_WEIGHT_COLUMNS, "");
    return error;
}

static int print_why(const struct overview *overview)
{
    const struct sb_printer running = running_printer(overview);

    return sb_hot_path_print(&running, &overview->frames, overview->running_by_stack,
                             overview->running_sums)
               ?: print_processes(overview->printer);
}

int sb_overview_print(const struct sb_printer *printer)
{
    struct overview overview;
    int error = overview_init(&overview, printer) ?: print_where(&overview);

    leave_line(printer);
    error = error ?: print_why(&overview);
    overview_deinit(&overview);
    return error;
}
