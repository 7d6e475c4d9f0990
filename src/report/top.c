#include "report/top.h"

#include "base/error.h"
#include "base/text.h"
#include "report/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct row {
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
    const struct row *a = first, *b = second;
    int by_self = larger_first(a->sum.self, b->sum.self);
    int by_total = larger_first(a->sum.total, b->sum.total);

    if (by_self && (!by_total || *(enum sb_top_order *)order == SB_TOP_BY_SELF))
        return by_self;
    return by_total ?: strcmp(a->frame->name, b->frame->name);
}

static int print_table(const struct sb_profile *profile, const struct sb_frames *frames,
                       const struct sb_frame_sum *sums, enum sb_top_order order, size_t max_rows,
                       FILE *stream)
{
    struct row *rows = calloc(frames->frames.count, sizeof *rows);
    int64_t total = sb_total_weight(profile);
    size_t count = 0;

    if (!rows)
        return sb_fail_no_memory();
    for (size_t i = 0; i < frames->frames.count; i++)
        if (sums[i].self || sums[i].total)
            rows[count++] = (struct row){ &frames->frames.items[i], sums[i] };
    qsort_r(rows, count, sizeof *rows, compare_rows, &order);

    if (count)
        sb_print_weights_heading("Function", stream);
    for (size_t i = 0; i < count && i < max_rows; i++) {
        int used = sb_print_weights(profile, rows[i].sum.self, rows[i].sum.total, total, stream);

        sb_print_frame_line(rows[i].frame, (size_t)SB_MAX(used, 0), stream);
    }
    free(rows);
    return 0;
}

int sb_top_print(const struct sb_profile *profile, enum sb_top_order order, size_t rows,
                 FILE *stream)
{
    struct sb_frame_sum *sums = NULL;
    struct sb_frames frames;
    int error = sb_frames_init(&frames, profile, SB_SAME_NAME_AND_MODULE)
                    ?: sb_frames_sum(&frames, profile, profile->weight_type, &sums)
                    ?: print_table(profile, &frames, sums, order, rows, stream);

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
    if (sb_profile_weighs_time(profile) && sb_profile_find_type(profile, "samples") >= 0)
        fprintf(stream, ", %" PRId64 " sample%s", health.samples, health.samples == 1 ? "" : "s");
    if (health.real_hz > 0)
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
