#include "report/diff.h"

#include "base/error.h"
#include "report/terminal.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *type_text(const struct sb_profile *profile, bool unit)
{
    struct sb_value_type type = profile->types.items[profile->weight_type];

    return sb_profile_text(profile, unit ? type.unit : type.name);
}

static int check_types(const struct sb_profile *before, const struct sb_profile *after)
{
    if (!strcmp(type_text(before, false), type_text(after, false)) &&
        !strcmp(type_text(before, true), type_text(after, true)))
        return 0;
    return sb_fail(EINVAL, "cannot compare %s/%s with %s/%s; --type chooses a type that both have",
                   type_text(before, false), type_text(before, true), type_text(after, false),
                   type_text(after, true));
}

static bool has_build(const struct sb_profile *profile, const char *build_id)
{
    uint32_t wanted = sb_profile_find_string(profile, build_id);

    for (size_t id = 1; wanted && id < profile->mappings.count; id++)
        if (profile->mappings.items[id].build_id == wanted)
            return true;
    return false;
}

/* The length of "module" in "module+0x1234"; 0 for any other name. */
static size_t stripped_module_length(const char *name)
{
    const char *plus = strrchr(name, '+');

    if (!plus || strncmp(plus, "+0x", strlen("+0x")) != 0 ||
        plus[1 + strspn(plus + 1, "x0123456789abcdef")])
        return 0;
    return (size_t)(plus - name);
}

static int pool_stripped_functions(struct sb_profile *profile, const struct sb_profile *other)
{
    int error = 0;

    for (uint32_t id = 1; !error && id < profile->locations.count; id++) {
        uint32_t build_id = profile->mappings.items[profile->locations.items[id].mapping].build_id;
        char buffer[SB_FRAME_NAME_BYTES], *pooled;
        const char *name = sb_profile_frame_name(profile, id, 0, buffer);
        size_t length = stripped_module_length(name);
        struct sb_function function = { 0 };
        struct sb_line line = { 0 };

        if (!length || has_build(other, sb_profile_text(profile, build_id)))
            continue;
        if (asprintf(&pooled, "%.*s [unnamed]", (int)length, name) < 0)
            return sb_fail_no_memory();
        error = sb_profile_intern_string(profile, pooled, &function.name)
                    ?: sb_profile_intern_function(profile, &function, &line.function)
                    ?: sb_profile_set_lines(profile, id, &line, 1);
        free(pooled);
    }
    return error;
}

static int match_functions(struct sb_diff *diff, const struct sb_frame_sum *before,
                           const struct sb_frame_sum *after)
{
    int error = 0;

    for (size_t i = 0; !error && i < diff->after_frames.frames.count; i++)
        error = SB_ARRAY_PUSH(&diff->rows,
                              (struct sb_diff_row){ .frame = &diff->after_frames.frames.items[i],
                                                    .after = after[i] });
    for (size_t i = 0; !error && i < diff->before_frames.frames.count; i++) {
        const struct sb_named_frame *frame = &diff->before_frames.frames.items[i];
        int64_t row = sb_frames_find(&diff->after_frames, frame->name, "");

        if (row >= 0)
            diff->rows.items[row].before = before[i];
        else
            error = SB_ARRAY_PUSH(&diff->rows,
                                  (struct sb_diff_row){ .frame = frame, .before = before[i] });
    }
    return error;
}

static int sum_functions(struct sb_profile *profile, const struct sb_profile *other,
                         struct sb_frames *frames, struct sb_frame_sum **sums)
{
    return pool_stripped_functions(profile, other)
               ?: sb_frames_init(frames, profile, SB_SAME_STABLE_NAME)
               ?: sb_frames_sum(frames, profile, profile->weight_type, sums);
}

int sb_diff_init(struct sb_diff *diff, struct sb_profile *before, struct sb_profile *after,
                 bool normalize)
{
    struct sb_frame_sum *before_sums = NULL, *after_sums = NULL;
    int error;

    *diff = (struct sb_diff){ .after = after,
                              .before_total = sb_total_weight(before),
                              .after_total = sb_total_weight(after) };
    error = check_types(before, after)
                ?: sb_noise_init(&diff->noise, before, after, normalize)
                ?: sum_functions(before, after, &diff->before_frames, &before_sums)
                ?: sum_functions(after, before, &diff->after_frames, &after_sums)
                ?: match_functions(diff, before_sums, after_sums);
    free(before_sums);
    free(after_sums);
    return error;
}

void sb_diff_deinit(struct sb_diff *diff)
{
    free(diff->rows.items);
    sb_frames_deinit(&diff->before_frames);
    sb_frames_deinit(&diff->after_frames);
}

/* A row in the light of one order. */
struct change {
    int64_t before, after;
    double size;
    bool is_noise;
};

struct view {
    const struct sb_diff *diff;
    enum sb_top_order order;
};

static struct change change_between(const struct sb_diff *diff, int64_t before, int64_t after)
{
    return (struct change){ before, after, sb_noise_change(&diff->noise, before, after),
                            sb_noise_explains(&diff->noise, before, after) };
}

static struct change change_of(const struct view *view, const struct sb_diff_row *row)
{
    return view->order == SB_TOP_BY_SELF
               ? change_between(view->diff, row->before.self, row->after.self)
               : change_between(view->diff, row->before.total, row->after.total);
}

static int compare_rows(const void *first, const void *second, void *view)
{
    const struct sb_diff_row *row_a = first, *row_b = second;
    struct change a = change_of(view, row_a), b = change_of(view, row_b);

    if (a.is_noise != b.is_noise)
        return a.is_noise ? 1 : -1;
    if (fabs(a.size) != fabs(b.size))
        return fabs(a.size) > fabs(b.size) ? -1 : 1;
    return strcmp(row_a->frame->name, row_b->frame->name);
}

static struct sb_weight_text weight_text(const struct sb_diff *diff, double weight)
{
    /* A change can be beyond int64_t; only its first digits are shown. */
    return sb_weight_text(diff->after, llround(fmax(fmin(weight, 9e18), -9e18)));
}

static void print_change(const struct sb_diff *diff, struct change change,
                         const struct sb_named_frame *frame, FILE *stream)
{
    double before = diff->noise.scale * (double)change.before;
    char size[sizeof(struct sb_weight_text) + 1], ratio[32] = "new";
    int used;

    snprintf(size, sizeof size, "%s%s", change.size >= 0.5 ? "+" : "",
             weight_text(diff, change.size).text);
    if (change.before || !change.after)
        snprintf(ratio, sizeof ratio, "%+.1f%%",
                 change.before ? 100 * change.size / fabs(before) : 0);
    used = fprintf(stream, "%10s %10s %11s %8s  %-6s  ", weight_text(diff, before).text,
                   sb_weight_text(diff->after, change.after).text, size, ratio,
                   change.is_noise   ? "noise"
                   : change.size > 0 ? "grew"
                                     : "shrank");
    sb_print_frame_line(frame, (size_t)SB_MAX(used, 0), stream);
}

void sb_diff_print(struct sb_diff *diff, enum sb_top_order order, size_t rows, FILE *stream)
{
    struct view view = { diff, order };

    qsort_r(diff->rows.items, diff->rows.count, sizeof *diff->rows.items, compare_rows, &view);
    fprintf(stream, "%10s %10s %20s  %-6s  Function (%s)\n", "Before", "After", "Change", "",
            order == SB_TOP_BY_SELF ? "self" : "total");
    print_change(diff, change_between(diff, diff->before_total, diff->after_total),
                 &(struct sb_named_frame){ .name = "[all]", .module = "" }, stream);
    for (size_t i = 0; i < diff->rows.count && rows; i++) {
        struct change change = change_of(&view, &diff->rows.items[i]);

        if (change.before || change.after) {
            print_change(diff, change, diff->rows.items[i].frame, stream);
            rows--;
        }
    }
}

static double real_growth(const struct sb_diff *diff, int64_t before, int64_t after)
{
    struct change change = change_between(diff, before, after);

    return change.is_noise ? 0 : change.size;
}

double sb_diff_largest_growth(const struct sb_diff *diff, const char **name)
{
    double largest = 0, of_total = real_growth(diff, diff->before_total, diff->after_total);

    *name = NULL;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct sb_diff_row *row = &diff->rows.items[i];
        double growth = fmax(real_growth(diff, row->before.self, row->after.self),
                             real_growth(diff, row->before.total, row->after.total));

        if (growth > largest) {
            largest = growth;
            *name = row->frame->name;
        }
    }
    if (of_total >= largest) {
        largest = of_total;
        *name = NULL;
    }
    return largest > 0 ? 100 * largest / fabs(diff->noise.scale * (double)diff->before_total) : 0;
}
