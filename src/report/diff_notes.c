#include "report/diff_notes.h"

#include "base/clock.h"
#include "base/error.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* A rate is remarked on if it is this many times too low, and a sample if it is this heavy. */
enum { LOW_RATE_FACTOR = 2, HEAVY_SAMPLE_PERIODS = 50 };

/* Less of a profile than this is not worth a remark. */
static const double notable_share = 0.05;

__attribute__((format(printf, 2, 3))) static int note(struct sb_diff *diff, const char *format, ...)
{
    int error = SB_ARRAY_RESERVE(&diff->notes, 1);
    va_list arguments;

    va_start(arguments, format);
    if (!error && vasprintf(&diff->notes.items[diff->notes.count], format, arguments) < 0)
        error = sb_fail_no_memory();
    va_end(arguments);
    diff->notes.count += !error;
    return error;
}

static bool is_single(const struct sb_diff *diff)
{
    return diff->before.run_count == 1 && diff->after.run_count == 1;
}

static int note_resolution(struct sb_diff *diff)
{
    if (diff->all.base == 0 || diff->resolution_percent == 0)
        return 0;
    return note(diff, "The smallest change that %s could have shown, wherever it fell, is %.1f%%.",
                is_single(diff) ? "these samples" : "these runs", diff->resolution_percent);
}

static int note_design(struct sb_diff *diff)
{
    const struct sb_experiment *experiment = &diff->experiment;
    double margin = sb_diff_percent(&diff->all, diff->all.total.limit.margin);

    if (!isfinite(margin) || !(is_single(diff) || experiment->is_one_after_the_other))
        return 0;
    if (experiment->compares_shares || !experiment->is_timed)
        return is_single(diff) ? note(diff, "One run a side cannot show how much runs vary: a "
                                            "folder of runs on each side can.")
                               : 0;
    if (is_single(diff))
        return note(diff,
                    "With one run a side, up to %.0f%% of the total may be the machine's doing: "
                    "compare folders of runs.",
                    margin);
    return note(diff,
                "One side was recorded after the other, so up to %.0f%% of the total may be the "
                "machine's doing: record them in turn.",
                margin);
}

static int note_rate(struct sb_diff *diff, const char *name, const struct sb_diff_side *side,
                     const struct sb_run_sums *total)
{
    double period_ns = (double)sb_profile_period_ns(side->first_run), grain_ns;
    char detail[64] = "";

    if (period_ns == 0 || !sb_profile_weighs_time(side->first_run) ||
        side->running_weight <= notable_share * fabs(total->weight))
        return 0;
    grain_ns = side->running_variance / side->running_weight;
    if (grain_ns < LOW_RATE_FACTOR * period_ns)
        return 0;
    if (total->heaviest >= HEAVY_SAMPLE_PERIODS * period_ns)
        snprintf(detail, sizeof detail, "; one sample stands for %.0f periods",
                 total->heaviest / period_ns);
    return note(diff, "%s: the rate was in effect %.0f Hz, not the %.0f Hz asked for%s.", name,
                (double)SB_NS_PER_S / grain_ns, (double)SB_NS_PER_S / period_ns, detail);
}

static int note_side(struct sb_diff *diff, int index)
{
    const struct sb_diff_side *side = index == SB_BEFORE ? &diff->before : &diff->after;
    const struct sb_run_sums *total = &diff->all.total_sums[index];
    const char *name = index == SB_BEFORE ? "Before" : "After";
    int error = note_rate(diff, name, side, total);

    if (error || total->weight <= 0 || side->unsampled_weight < notable_share * total->weight)
        return error;
    return note(diff, "%s: %.0f%% of the time is unsampled, and may belong to any function.", name,
                100 * side->unsampled_weight / total->weight);
}

static int note_mismatch(struct sb_diff *diff)
{
    const struct sb_profile *before = diff->before.first_run, *after = diff->after.first_run;
    int error = 0;

    if (before->clock && after->clock &&
        (before->period != after->period ||
         strcmp(sb_profile_text(before, before->clock), sb_profile_text(after, after->clock)) != 0))
        error =
            note(diff, "The sides differ in their clock or rate, and so in what sampling cost.");
    if (!error && (diff->before.is_spool || diff->after.is_spool) &&
        !diff->experiment.compares_shares)
        error = note(diff, "A spool counts as one run, however long: --normalize compares shares.");
    return error;
}

int sb_diff_add_notes(struct sb_diff *diff)
{
    return note_resolution(diff)
               ?: note_design(diff)
               ?: note_side(diff, SB_BEFORE)
               ?: note_side(diff, SB_AFTER)
               ?: note_mismatch(diff);
}
