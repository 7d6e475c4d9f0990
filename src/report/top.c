#include "report/top.h"

#include "base/error.h"
#include "base/text.h"
#include "report/rounding.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_KERNEL_PERCENT = 5 };

struct top_row {
    const struct sb_named_frame *frame;
    struct sb_frame_sum sum;
};

/* Negative weights, which a difference of two profiles has, rank by their size. */
static int larger_first(int64_t a, int64_t b)
{
    return (llabs(a) < llabs(b)) - (llabs(a) > llabs(b));
}

static int compare_rows(const void *first, const void *second, void *order)
{
    const struct top_row *a = first, *b = second;
    int by_self = larger_first(a->sum.self, b->sum.self);
    int by_total = larger_first(a->sum.total, b->sum.total);

    if (by_self && (!by_total || *(enum sb_top_order *)order == SB_TOP_BY_SELF))
        return by_self;
    return by_total ?: strcmp(a->frame->name, b->frame->name);
}

/* "unsampled" or "truncated" for a frame that gives the cause of one; otherwise its module. */
static const char *origin_of(const struct sb_profile *profile, const struct sb_frames *frames,
                             const struct sb_named_frame *frame)
{
    const struct sb_stack *stacks = profile->stacks.items;

    if (!strcmp(frame->module, SB_PYTHON_PATH))
        return ""; /* the name has the file */
    if (*frame->module || *frame->name != '[' || !strcmp(frame->name, SB_NAME_UNKNOWN))
        return frame->module;
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct sb_stack *caller = &stacks[stacks[id].caller];
        const char *root;

        if (frame != &frames->frames.items[frames->ids.items[frames->first[stacks[id].location]]])
            continue;
        root = frames->frames.items[frames->ids.items[frames->first[caller->location]]].name;
        return !strcmp(root, SB_NAME_UNSAMPLED)   ? "unsampled"
               : !strcmp(root, SB_NAME_TRUNCATED) ? "truncated"
                                                  : "";
    }
    return "";
}

/* Leaves *out NULL if no sample has the label. */
static int sum_labelled(const struct sb_profile *profile, const struct sb_frames *frames,
                        const char *name, const char *text, struct sb_frame_sum **out)
{
    if (!sb_profile_find_string(profile, name) || !sb_profile_find_string(profile, text))
        return 0;
    int64_t *by_stack = calloc(profile->stacks.count, sizeof *by_stack);
    bool *has_label = calloc(profile->label_sets.count, sizeof *has_label);

    for (uint32_t set = 0; has_label && set < profile->label_sets.count; set++)
        has_label[set] = sb_profile_has_label(profile, set, name, text);
    for (size_t i = 0; by_stack && has_label && i < profile->samples.count; i++)
        if (has_label[profile->samples.items[i].label_set])
            by_stack[profile->samples.items[i].stack] += sb_profile_weight(profile, i);
    int error = sb_frames_sum_stacks(frames, profile, has_label ? by_stack : NULL, out);

    free(has_label);
    free(by_stack);
    return error;
}

struct kernel_sums {
    struct sb_frame_sum *all, *calls, *faults; /* by frame; each may be NULL */
};

static int64_t total_at(const struct sb_frame_sum *sums, size_t frame)
{
    return sums ? sums[frame].total : 0;
}

static void print_row(const struct sb_printer *printer, const struct sb_named_frame *frame,
                      struct sb_frame_sum sum, const struct kernel_sums *kernel, size_t id)
{
    int64_t all = total_at(kernel->all, id), calls = total_at(kernel->calls, id);
    int64_t faults = total_at(kernel->faults, id);
    char note[64] = "";

    if (printer->json) {
        sb_printer_open_function(printer, NULL, frame, sum);
        if (kernel->all) {
            sb_json_integer(printer->json, "kernel", all);
            sb_json_integer(printer->json, "system_calls", calls);
            sb_json_integer(printer->json, "page_faults", faults);
        }
        sb_json_close_object(printer->json);
        return;
    }
    if (sb_percent(all, sum.total) >= LEAST_KERNEL_PERCENT && frame->module[0] &&
        strcmp(frame->module, "[kernel]") != 0)
        snprintf(note, sizeof note, "  [%.0f%% kernel%s]", sb_percent(all, sum.total),
                 faults > all / 4 * 3  ? ": page faults"
                 : calls > all / 4 * 3 ? ": system calls"
                                       : "");
    int used =
        sb_print_weights(printer->profile, sum.self, sum.total, printer->total, printer->stream);

    sb_print_frame(frame, (size_t)SB_MAX(used, 0) + strlen(note), printer->stream);
    fprintf(printer->stream, "%s\n", note);
}

int sb_top_table_print(const struct sb_printer *printer, const struct sb_frames *frames,
                       const struct sb_frame_sum *sums, const char *key, const char *heading)
{
    struct top_row *rows = calloc(frames->frames.count, sizeof *rows);
    size_t count = 0;

    if (!rows)
        return sb_fail_no_memory();
    for (size_t i = 0; i < frames->frames.count; i++)
        if (sums[i].self || sums[i].total)
            rows[count++] = (struct top_row){ &frames->frames.items[i], sums[i] };
    qsort_r(rows, count, sizeof *rows, compare_rows, (void *)&printer->order);

    struct kernel_sums kernel = { 0 };
    const struct sb_profile *profile = printer->profile;
    int error = sum_labelled(profile, frames, SB_LABEL_CPU_MODE, SB_CPU_MODE_KERNEL, &kernel.all)
        ?: sum_labelled(profile, frames, SB_LABEL_KERNEL_ENTRY, SB_ENTRY_SYSTEM_CALL, &kernel.calls)
        ?: sum_labelled(profile, frames, SB_LABEL_KERNEL_ENTRY, SB_ENTRY_PAGE_FAULT, &kernel.faults);

    sb_printer_open_list(printer, key);
    if (count && !printer->json)
        sb_print_weights_heading(heading, printer->stream);
    for (size_t i = 0; i < count && i < printer->rows; i++) {
        struct sb_named_frame frame = *rows[i].frame;

        if (!printer->json)
            frame.module = origin_of(printer->profile, frames, rows[i].frame);
        print_row(printer, &frame, rows[i].sum, &kernel,
                  (size_t)(rows[i].frame - frames->frames.items));
    }
    sb_printer_close_list(printer);
    free(kernel.all);
    free(kernel.calls);
    free(kernel.faults);
    free(rows);
    return error;
}

int sb_top_functions_print(const struct sb_printer *printer)
{
    const struct sb_profile *profile = printer->profile;
    struct sb_frame_sum *sums = NULL;
    struct sb_frames frames;
    int error = sb_frames_init(&frames, profile, SB_SAME_NAME_AND_MODULE)
                    ?: sb_frames_sum(&frames, profile, profile->weight_type, &sums)
                    ?: sb_top_table_print(printer, &frames, sums, "functions", "Function");

    free(sums);
    sb_frames_deinit(&frames);
    return error;
}

static void print_total(const struct sb_profile *profile, const struct sb_health *health,
                        FILE *stream)
{
    const char *type = sb_profile_text(profile, profile->types.items[profile->weight_type].name);

    fprintf(stream, "%s ", sb_weight_text(profile, health->total_weight).text);
    if (!strcmp(type, "cpu") || !strcmp(type, "wall"))
        fprintf(stream, "of %s time", type[0] == 'c' ? "CPU" : type);
    else
        sb_text_print(type, stream);
    if (profile->duration_ns)
        fprintf(stream, " in %s", sb_time_text(profile->duration_ns).text);
}

int sb_health_print(const struct sb_profile *profile, FILE *stream)
{
    struct sb_health health;
    int error = sb_profile_health(profile, &health);

    if (error)
        return error;
    print_total(profile, &health, stream);
    if (sb_weighs_sampled_time(profile) && sb_profile_find_type(profile, "samples") >= 0)
        fprintf(stream, ", %" PRId64 " sample%s", health.samples, health.samples == 1 ? "" : "s");
    if (sb_weighs_sampled_time(profile) && health.real_hz > 0)
        fprintf(stream, " at %.0f Hz", health.real_hz);
    if (*health.clock) {
        fputs(" (", stream);
        sb_text_print(health.clock, stream);
        fputs(" clock)", stream);
    }
    /* Rounded down, so that 100% means all. */
    if (health.samples && (*health.clock || health.truncated_samples))
        fprintf(stream, ", %.1f%% complete stacks",
                floor(health.complete_share * 1000 + 1e-9) / 10);
    if (*health.clock || health.lost_samples)
        fprintf(stream, ", %" PRIu64 " lost", health.lost_samples);
    fputc('\n', stream);
    return 0;
}

static void write_positive(struct sb_json *json, const char *key, int64_t value)
{
    if (value > 0)
        sb_json_integer(json, key, value);
    else
        sb_json_null(json, key);
}

int sb_health_json(struct sb_json *json, const char *key, const struct sb_profile *profile)
{
    struct sb_value_type type = profile->types.items[profile->weight_type];
    struct sb_health health;
    int error = sb_profile_health(profile, &health);

    if (error)
        return error;
    sb_json_open_object(json, key);
    sb_json_string(json, "type", sb_profile_text(profile, type.name));
    sb_json_string(json, "unit", sb_profile_text(profile, type.unit));
    sb_json_integer(json, "total", health.total_weight);
    sb_json_integer(json, "unsampled", health.unsampled_weight);
    write_positive(json, "start_unix_ns", profile->start_unix_ns);
    write_positive(json, "duration_ns", profile->duration_ns);
    write_positive(json, "period_ns", sb_profile_period_ns(profile));
    sb_json_string_or_null(json, "clock", *health.clock ? health.clock : NULL);
    sb_json_integer(json, "samples", health.samples);
    sb_json_integer(json, "truncated_samples", health.truncated_samples);
    sb_json_integer(json, "lost_samples", (int64_t)SB_MIN(health.lost_samples, INT64_MAX));
    sb_json_open_array(json, "types");
    for (size_t i = 0; i < profile->types.count; i++)
        sb_json_string(json, NULL, sb_profile_text(profile, profile->types.items[i].name));
    sb_json_close_array(json);
    sb_json_close_object(json);
    return 0;
}
