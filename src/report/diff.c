#include "report/diff.h"

#include "base/error.h"
#include "report/diff_names.h"
#include "report/diff_notes.h"
#include "report/diff_tally.h"
#include "report/sample_grain.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *type_text(const struct sb_profile *profile, bool unit)
{
    struct sb_value_type type = profile->types.items[profile->weight_type];

    return sb_profile_text(profile, unit ? type.unit : type.name);
}

static int check_types(const struct sb_profile *first, const struct sb_profile *other)
{
    if (!strcmp(type_text(first, false), type_text(other, false)) &&
        !strcmp(type_text(first, true), type_text(other, true)))
        return 0;
    return sb_fail(EINVAL, "cannot compare %s/%s with %s/%s; --type chooses a type that both have",
                   type_text(first, false), type_text(first, true), type_text(other, false),
                   type_text(other, true));
}

static struct sb_diff_side side_of(const struct sb_runs *runs)
{
    return (struct sb_diff_side){ .path = runs->path,
                                  .first_run = runs->profiles.items[0],
                                  .run_count = runs->profiles.count,
                                  .is_spool = runs->is_spool };
}

static int add_runs(struct sb_diff *diff, int side, const struct sb_runs *runs)
{
    int error = 0;

    for (size_t i = 0; !error && i < runs->profiles.count; i++)
        error = check_types(diff->before.first_run, runs->profiles.items[i])
                    ?: sb_diff_tally(diff, side, runs->profiles.items[i]);
    return error;
}

struct ratio {
    double value, weight;
};

static int by_value(const void *first, const void *second)
{
    const struct ratio *a = first, *b = second;

    return (a->value > b->value) - (a->value < b->value);
}

/* The median, by weight, of how the self weights of the functions changed. */
static int find_typical_ratio(struct sb_diff *diff)
{
    struct sb_experiment *experiment = &diff->experiment;
    struct ratio *ratios = calloc(diff->rows.count + 1, sizeof *ratios);
    double remaining = 0;
    size_t count = 0;

    if (!ratios)
        return sb_fail_no_memory();
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct sb_run_sums *sums = diff->rows.items[i].self_sums;
        double before = sb_mean_weight(experiment, SB_BEFORE, &sums[SB_BEFORE]);
        double after = sb_mean_weight(experiment, SB_AFTER, &sums[SB_AFTER]);

        if (before > 0 && after > 0) {
            ratios[count++] = (struct ratio){ after / before, fmin(before, after) };
            remaining += fmin(before, after) / 2;
        }
    }
    qsort(ratios, count, sizeof *ratios, by_value);
    experiment->typical_ratio = 1;
    for (size_t i = 0; i < count && remaining > 0; i++) {
        experiment->typical_ratio = ratios[i].value;
        remaining -= ratios[i].weight;
    }
    free(ratios);
    return 0;
}

static bool precedes(const struct sb_diff_side *first, const struct sb_diff_side *second)
{
    return first->last_unix_ns && first->last_unix_ns < second->first_unix_ns;
}

static int describe_experiment(struct sb_diff *diff, struct sb_diff_options options)
{
    struct sb_diff_side *sides[] = { &diff->before, &diff->after };
    const struct sb_profile *run = diff->after.first_run;
    struct sb_experiment *experiment = &diff->experiment;
    double total[SB_SIDES];

    for (int i = 0; i < SB_SIDES; i++) {
        experiment->sides[i] = (struct sb_experiment_side){
            .runs = (double)sides[i]->run_count,
            .factor = 1,
            .grain = sides[i]->grain_sum / fmax(sides[i]->grain_count, 1),
            .total = diff->all.total_sums[i],
        };
        total[i] = sb_mean_weight(experiment, i, &diff->all.total_sums[i]);
    }
    experiment->compares_shares = options.normalize && total[SB_BEFORE] > 0 && total[SB_AFTER] > 0;
    if (experiment->compares_shares)
        experiment->sides[SB_BEFORE].factor = total[SB_AFTER] / total[SB_BEFORE];
    for (int i = 0; i < SB_SIDES; i++)
        sides[i]->scale = experiment->sides[i].factor / experiment->sides[i].runs;
    experiment->unsampled_change = diff->after.scale * diff->after.unsampled_weight -
                                   diff->before.scale * diff->before.unsampled_weight;
    experiment->is_timed = !sb_sampling_of(run).is_of_heap;
    experiment->is_total_measured =
        run->clock && sb_profile_weighs_time(run) && !options.is_filtered;
    experiment->is_one_after_the_other =
        diff->before.run_count + diff->after.run_count > SB_SIDES &&
        (precedes(&diff->before, &diff->after) || precedes(&diff->after, &diff->before));
    return find_typical_ratio(diff);
}

/* Against the total, a pool of idle threads would hide any wait. A brief thread would make too much
 * of a small one, so the base is at least the length of a run. */
static double base_of(const struct sb_diff *diff, const struct sb_diff_row *row)
{
    double total = fabs(diff->before.scale * diff->all.total_sums[SB_BEFORE].weight);
    double threads = diff->before.scale * row->thread_weight[SB_BEFORE];

    if (threads <= 0)
        threads = diff->after.scale * row->thread_weight[SB_AFTER];
    if (threads <= 0 || !sb_profile_weighs_time(diff->before.first_run))
        return total;
    return fmin(total, fmax(threads, diff->before.scale * diff->before.duration_ns));
}

static void judge_row(struct sb_diff *diff, struct sb_diff_row *row)
{
    const struct sb_change *changes[] = { &row->self, &row->total };

    row->base = base_of(diff, row);
    row->self = sb_judge_change(&diff->experiment, row->self_sums);
    row->total = sb_judge_change(&diff->experiment, row->total_sums);
    /* What is known to have shrunk hides no growth. */
    for (size_t i = 0; i < SB_COUNT_OF(changes); i++)
        if (sb_diff_row_is_code(row) && changes[i]->limit.weight > 0 && changes[i]->proven >= 0)
            diff->resolution_percent =
                fmax(diff->resolution_percent, sb_diff_percent(row, changes[i]->resolution));
}

int sb_diff_init_runs(struct sb_diff *diff, const struct sb_runs *before,
                      const struct sb_runs *after, struct sb_diff_options options)
{
    int error;

    *diff =
        (struct sb_diff){ .before = side_of(before), .after = side_of(after), .all.name = "[all]" };
    error = sb_profile_create(&diff->names)
                ?: sb_diff_unify_names(before, after)
?: add_runs(diff, SB_BEFORE, before)
                ?: add_runs(diff, SB_AFTER, after)
                ?: describe_experiment(diff, options);
    if (error)
        return error;
    judge_row(diff, &diff->all);
    for (size_t i = 0; i < diff->rows.count; i++)
        judge_row(diff, &diff->rows.items[i]);
    return sb_diff_add_notes(diff);
}

int sb_diff_init(struct sb_diff *diff, struct sb_profile *before, struct sb_profile *after,
                 bool normalize)
{
    return sb_diff_init_runs(diff, &(struct sb_runs){ .path = "", .profiles = { &before, 1, 1 } },
                             &(struct sb_runs){ .path = "", .profiles = { &after, 1, 1 } },
                             (struct sb_diff_options){ .normalize = normalize });
}

void sb_diff_deinit(struct sb_diff *diff)
{
    for (size_t i = 0; i < diff->notes.count; i++)
        free(diff->notes.items[i]);
    free(diff->notes.items);
    free(diff->rows.items);
    sb_profile_destroy(diff->names);
}

const struct sb_diff_row *sb_diff_find(const struct sb_diff *diff, const char *stable_name)
{
    uint32_t id = sb_profile_find_string(diff->names, stable_name);

    return id ? &diff->rows.items[id] : &diff->all;
}

bool sb_diff_row_is_code(const struct sb_diff_row *row)
{
    return row->kind != SB_FRAME_UNSAMPLED && row->kind != SB_FRAME_TRUNCATED;
}

double sb_diff_largest_growth(const struct sb_diff *diff, const char **name)
{
    double largest = fmax(sb_diff_percent(&diff->all, diff->all.total.proven), 0);

    *name = NULL;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct sb_diff_row *row = &diff->rows.items[i];
        double growth = sb_diff_percent(row, fmax(row->self.proven, row->total.proven));

        if (sb_diff_row_is_code(row) && growth > largest) {
            largest = growth;
            *name = row->name;
        }
    }
    return largest;
}
