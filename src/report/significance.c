#include "report/significance.h"

#include "report/student.h"

#include <math.h>

/* The chance of a false "grew" that a weight is allowed, for each unit of its share of the profile.
 * Shares add up to 1 however many functions there are, so this is a weighted Bonferroni correction.
 * It is below 5% because self and total weights are both tested, in two ways. */
static const double false_alarm_chance = 0.01;

/* Standard deviations between runs, as shares of a weight, for when the runs cannot show them:
 * that of the machine's speed, and that of one function against the others. */
static const double assumed_machine_variation = 0.04, assumed_own_variation = 0.05;

/* A few runs often vary this many times more than sampling would have them, by luck alone. */
static const double sampling_allowance = 1.5;

/* The assumption is held as loosely as an estimate with ASSUMED_FREEDOM degrees of freedom, and is
 * halved once the runs have HALVING_FREEDOM of their own. */
enum { ASSUMED_FREEDOM = 8, HALVING_FREEDOM = 4 };

/* A quantity that is tested, x - slope * total, and its variances in one run of each side. */
struct quantity {
    double sampling[SB_SIDES];
    double observed[SB_SIDES];
    double assumed;
    double lasting; /* of what stays the same through a series of runs, and so never averages out */
};

/* One weight under test. */
struct trial {
    const struct sb_experiment *experiment;
    const struct sb_run_sums *sums;
    double mean[SB_SIDES], total[SB_SIDES];
    double share; /* of both sides together */
    double z;     /* how many standard deviations are too many */
    struct quantity absolute, relative;
};

static double square(double value)
{
    return value * value;
}

double sb_mean_weight(const struct sb_experiment *experiment, int side,
                      const struct sb_run_sums *sums)
{
    return experiment->sides[side].factor * sums->weight / experiment->sides[side].runs;
}

static double observed_variance(const struct sb_experiment_side *side,
                                const struct sb_run_sums *sums, double slope)
{
    double sum = sums->weight - slope * side->total.weight;
    double squares =
        sums->squares - 2 * slope * sums->products + square(slope) * side->total.squares;

    if (side->runs < 2)
        return 0;
    return square(side->factor) * fmax(squares - square(sum) / side->runs, 0) / (side->runs - 1);
}

static double sampling_variance(const struct sb_experiment_side *side,
                                const struct sb_run_sums *sums, double slope)
{
    double of_rest = fmax(side->total.variance - sums->variance, 0);

    return square(side->factor) * (square(1 - slope) * sums->variance + square(slope) * of_rest) /
           side->runs;
}

double sb_total_variation(const struct sb_experiment *experiment, int side)
{
    const struct sb_run_sums *total = &experiment->sides[side].total;
    double mean = fabs(sb_mean_weight(experiment, side, total));

    return mean > 0 ? sqrt(observed_variance(&experiment->sides[side], total, 0)) / mean : 0;
}

static double freedom_of(const struct sb_experiment *experiment)
{
    return experiment->sides[SB_BEFORE].runs + experiment->sides[SB_AFTER].runs - 2;
}

static void measure_quantities(struct trial *trial)
{
    const struct sb_experiment *experiment = trial->experiment;
    /* With too few runs, nothing else would stand for how much the total varies. */
    bool only_divides = experiment->is_total_measured && freedom_of(experiment) > 1;

    for (int i = 0; i < SB_SIDES; i++) {
        const struct sb_experiment_side *side = &experiment->sides[i];
        int source = side->runs > 1 ? i : !i;
        const struct sb_experiment_side *repeated = &experiment->sides[source];

        trial->absolute.sampling[i] =
            sampling_variance(side, &trial->sums[i], only_divides ? trial->share : 0);
        trial->relative.sampling[i] = sampling_variance(side, &trial->sums[i], trial->share);
        trial->absolute.observed[i] = observed_variance(repeated, &trial->sums[source], 0);
        trial->relative.observed[i] =
            observed_variance(repeated, &trial->sums[source], trial->share);
    }
}

/* What varies within a series of runs is likely to drift between two series as well. */
static double unexplained_variance(const struct quantity *quantity)
{
    double sum = 0;

    for (int i = 0; i < SB_SIDES; i++)
        sum += quantity->observed[i] - sampling_allowance * quantity->sampling[i];
    return fmax(sum / SB_SIDES, 0);
}

static void assume_variation(struct trial *trial)
{
    const struct sb_experiment *experiment = trial->experiment;
    double size = (square(trial->mean[SB_BEFORE]) + square(trial->mean[SB_AFTER])) / SB_SIDES;
    double machine = experiment->is_timed ? size * square(assumed_machine_variation) : 0;
    double own = size * square((1 - trial->share) * assumed_own_variation);

    trial->absolute.assumed = machine + own;
    trial->relative.assumed = own;
    if (experiment->is_timed && experiment->is_one_after_the_other) {
        trial->absolute.lasting = fmax(machine, unexplained_variance(&trial->absolute));
        trial->relative.lasting = unexplained_variance(&trial->relative) / 2;
    }
}

static struct trial trial_of(const struct sb_experiment *experiment,
                             const struct sb_run_sums sums[SB_SIDES])
{
    struct trial trial = { .experiment = experiment, .sums = sums };
    double weight = 0, total = 0;

    for (int i = 0; i < SB_SIDES; i++) {
        trial.mean[i] = sb_mean_weight(experiment, i, &sums[i]);
        trial.total[i] = sb_mean_weight(experiment, i, &experiment->sides[i].total);
        weight += fabs(trial.mean[i]);
        total += fabs(trial.total[i]);
    }
    trial.share = weight < total ? weight / total : 1;
    trial.z = sb_normal_critical(false_alarm_chance * fmax(trial.share, 1e-12));
    measure_quantities(&trial);
    assume_variation(&trial);
    return trial;
}

/* The variance of the difference of the means. A side with few samples may have none in a function
 * by chance, so the other side's samples are also counted as if they had its grain. */
static double sampling_error(const struct trial *trial, const struct quantity *quantity,
                             const double runs[SB_SIDES])
{
    double error[SB_SIDES], grain[SB_SIDES], own, crossed;

    for (int i = 0; i < SB_SIDES; i++) {
        const struct sb_experiment_side *side = &trial->experiment->sides[i];

        error[i] = quantity->sampling[i] / runs[i];
        grain[i] = side->factor * side->grain / runs[i];
    }
    own = error[SB_BEFORE] + error[SB_AFTER];
    if (grain[SB_BEFORE] <= 0 || grain[SB_AFTER] <= 0)
        return own;
    crossed = error[SB_BEFORE] * grain[SB_AFTER] / grain[SB_BEFORE] +
              error[SB_AFTER] * grain[SB_BEFORE] / grain[SB_AFTER];
    return fmax(own, crossed);
}

/* Of a variance in two parts, only the second of which is an estimate (Satterthwaite's rule). */
static double margin_of(const struct trial *trial, double known, double estimated, double freedom)
{
    double variance = known + estimated;

    freedom = estimated > 0 ? freedom * square(variance / estimated) : INFINITY;
    return sb_student_critical(trial->z, freedom) * sqrt(variance);
}

/* Runs that happen to agree better than sampling allows earn nothing by it. */
static double observed_margin(const struct trial *trial, const struct quantity *quantity,
                              const double runs[SB_SIDES])
{
    double sampling = sampling_error(trial, quantity, runs), observed = 0, uncertainty = 0;

    for (int i = 0; i < SB_SIDES; i++) {
        observed += quantity->observed[i] / runs[i];
        uncertainty += square(quantity->observed[i] / runs[i]) / fmax(runs[i] - 1, 1);
    }
    if (observed <= sampling)
        return margin_of(trial, sampling, 0, 0);
    return margin_of(trial, sampling, observed - sampling,
                     runs[SB_BEFORE] > 1 && runs[SB_AFTER] > 1 ? square(observed) / uncertainty
                                                               : freedom_of(trial->experiment));
}

static double cautious_margin(const struct trial *trial, const struct quantity *quantity,
                              const double runs[SB_SIDES])
{
    double fading = HALVING_FREEDOM / (HALVING_FREEDOM + freedom_of(trial->experiment));
    double assumed =
        quantity->assumed * square(fading) * (1 / runs[SB_BEFORE] + 1 / runs[SB_AFTER]);

    return fmax(observed_margin(trial, quantity, runs),
                margin_of(trial, sampling_error(trial, quantity, runs),
                          assumed + SB_SIDES * quantity->lasting, ASSUMED_FREEDOM));
}

/* How much the weight would have moved had it followed the median function. */
static double typical_drift(const struct trial *trial)
{
    return (trial->experiment->typical_ratio - 1) * trial->mean[SB_BEFORE];
}

/* The change in `direction` (1 or -1) from which the weight has moved against the rest. That alone
 * could also mean that the rest moved the other way. So the weight must stand out from the median
 * function too, and have moved further than it. */
static double margin_against_rest(const struct trial *trial, double relative_margin, int direction)
{
    double rest_change = (trial->total[SB_AFTER] - trial->mean[SB_AFTER]) -
                         (trial->total[SB_BEFORE] - trial->mean[SB_BEFORE]);
    double rest_share = 1 - trial->share, typical = typical_drift(trial), drift;

    if (rest_share <= 0)
        return INFINITY;
    drift = fmax(direction * rest_change * trial->share / rest_share, direction * typical);
    return fmax(relative_margin / rest_share + drift, fabs(typical));
}

/* The margins of the two tests, as changes of the weight itself. */
struct margins {
    double absolute, relative;
};

typedef double margin_rule(const struct trial *, const struct quantity *, const double *runs);

static struct margins margins_by(margin_rule *rule, const struct trial *trial, int direction)
{
    const struct sb_experiment *experiment = trial->experiment;
    const double runs[] = { experiment->sides[SB_BEFORE].runs, experiment->sides[SB_AFTER].runs };
    double relative = rule(trial, &trial->relative, runs);
    double unseen = trial->share * fabs(experiment->unsampled_change);

    if (experiment->compares_shares)
        return (struct margins){ INFINITY, relative + unseen };
    return (struct margins){ rule(trial, &trial->absolute, runs) + unseen,
                             margin_against_rest(trial, relative, direction) };
}

static struct sb_noise_limit limit_of(const struct trial *trial, double margin)
{
    struct sb_noise_limit limit = { .margin = margin };
    double sampling = 0;

    for (int i = 0; i < SB_SIDES; i++) {
        const struct sb_experiment_side *side = &trial->experiment->sides[i];

        limit.weight += fabs(trial->mean[i]);
        limit.heaviest = fmax(limit.heaviest, side->factor * trial->sums[i].heaviest / side->runs);
        sampling += sampling_variance(side, &trial->sums[i], 0) / side->runs;
    }
    /* A part is a smaller share than its function, which takes about one deviation more. */
    if (limit.weight > 0)
        limit.grain = fmax(square(margin), square(trial->z + 1) * sampling) / limit.weight;
    return limit;
}

struct sb_change sb_judge_change(const struct sb_experiment *experiment,
                                 const struct sb_run_sums sums[SB_SIDES])
{
    struct trial trial = trial_of(experiment, sums);
    struct sb_change change = { .before = trial.mean[SB_BEFORE], .after = trial.mean[SB_AFTER] };
    double size = change.after - change.before;
    double own_size = experiment->compares_shares ? size : size - typical_drift(&trial);
    struct margins margins = margins_by(cautious_margin, &trial, size < 0 ? -1 : 1);
    struct margins observed = margins_by(observed_margin, &trial, 1);

    change.limit = limit_of(&trial, fmin(margins.absolute, margins.relative));
    change.is_noise = sb_is_noise(&change.limit, change.before, change.after);
    change.resolution = fmin(observed.absolute, observed.relative);
    if (!change.is_noise)
        change.proven = fabs(size) > margins.absolute ? size : own_size;
    return change;
}

double sb_forecast_resolution(const struct sb_experiment *experiment,
                              const struct sb_run_sums sums[SB_SIDES], double runs)
{
    struct trial trial = trial_of(experiment, sums);
    struct quantity *quantity = experiment->compares_shares ? &trial.relative : &trial.absolute;

    for (int i = 0; i < SB_SIDES && freedom_of(experiment) < HALVING_FREEDOM; i++) {
        if (experiment->is_total_measured)
            quantity->sampling[i] = trial.relative.sampling[i];
        quantity->observed[i] =
            fmax(quantity->observed[i], quantity->sampling[i] + quantity->assumed);
    }
    return observed_margin(&trial, quantity, (const double[]){ runs, runs });
}
