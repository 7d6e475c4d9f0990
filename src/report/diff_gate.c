#include "report/diff_gate.h"

#include <math.h>

/* Advice aims this far below the threshold, since new runs will vary a little more or less. */
static const double headroom = 0.8;

/* A function that has this much of the largest growth is taken to explain it. */
static const double explaining_share = 2.0 / 3;

/* Naming a function that holds more of the profile than this, as main does, says nothing. */
static const double nearly_all = 0.9;

typedef double growth_rule(const struct sb_change *change);

static double proven_growth(const struct sb_change *change)
{
    return change->proven;
}

static double doubtful_growth(const struct sb_change *change)
{
    return change->is_noise ? change->after - change->before : 0;
}

/* Row 0 is the whole profile. NULL for one that is not code. */
static const struct sb_diff_row *gated_row(const struct sb_diff *diff, size_t index)
{
    const struct sb_diff_row *row = index ? &diff->rows.items[index - 1] : &diff->all;

    return sb_diff_row_is_code(row) ? row : NULL;
}

/* The callers of what grew have grown too, so this names the lightest that grew by over `percent`.
 */
static void find_culprit(const struct sb_diff *diff, growth_rule *growth_of, double percent,
                         struct sb_gate *gate)
{
    double lightest = INFINITY;

    for (size_t i = 0; i <= diff->rows.count; i++) {
        const struct sb_diff_row *row = gated_row(diff, i);

        for (int is_self = 0; row && is_self <= 1; is_self++) {
            const struct sb_change *change = is_self ? &row->self : &row->total;
            double growth = sb_diff_percent(row, growth_of(change));
            bool is_narrower = change->after < lightest ||
                               (is_self && (change->after == lightest || gate->row == &diff->all));

            if ((growth > percent || growth == INFINITY) && is_narrower) {
                lightest = change->after * (row == &diff->all ? nearly_all : 1);
                gate->row = row;
                gate->growth_percent = growth;
            }
        }
    }
}

/* The fewest runs, from `runs` up, that resolve `weight`; over SB_GATE_MAX_RUNS if none do. */
static size_t runs_to_resolve(const struct sb_diff *diff, const struct sb_run_sums sums[SB_SIDES],
                              double weight, size_t runs)
{
    size_t enough = SB_GATE_MAX_RUNS + 1;

    for (size_t tried = runs; runs < enough; tried = (runs + enough) / 2) {
        if (sb_forecast_resolution(&diff->experiment, sums, (double)tried) <= weight)
            enough = tried;
        else
            runs = tried + 1;
    }
    return runs;
}

static size_t runs_needed(const struct sb_diff *diff, double threshold_percent)
{
    size_t runs = SB_MIN(diff->before.run_count, diff->after.run_count);

    /* Otherwise it may be enough to record as many again, in turn. */
    if (runs < 2 || !diff->experiment.is_one_after_the_other)
        runs++;
    for (size_t i = 0; i <= diff->rows.count; i++) {
        const struct sb_diff_row *row = gated_row(diff, i);
        double weight = row ? headroom * row->base * threshold_percent / 100 : 0;

        if (row && row->self.proven >= 0)
            runs = runs_to_resolve(diff, row->self_sums, weight, runs);
        if (row && row->total.proven >= 0)
            runs = runs_to_resolve(diff, row->total_sums, weight, runs);
    }
    return runs > SB_GATE_MAX_RUNS ? 0 : runs;
}

struct sb_gate sb_gate_judge(const struct sb_diff *diff, double threshold_percent)
{
    struct sb_gate gate = { .threshold_percent = threshold_percent };
    const char *name;
    double largest = sb_diff_largest_growth(diff, &name);

    if (largest > threshold_percent) {
        gate.verdict = SB_GATE_FAILED;
        find_culprit(diff, proven_growth, fmax(threshold_percent, explaining_share * largest),
                     &gate);
        return gate;
    }
    find_culprit(diff, doubtful_growth, threshold_percent, &gate);
    if (gate.row || diff->resolution_percent > threshold_percent) {
        gate.verdict = SB_GATE_CANNOT_TELL;
        gate.runs_needed = runs_needed(diff, threshold_percent);
    }
    return gate;
}
