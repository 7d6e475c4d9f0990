#include "report/diff_tally.h"

#include "base/error.h"
#include "report/frames.h"
#include "report/sample_grain.h"

#include <math.h>
#include <stdlib.h>

/* Of a stack or a function, in one run. */
struct sum {
    double weight, variance, heaviest;
};

struct function {
    struct sum self, total;
    double thread_weight;
    size_t visit; /* the latest one to count it, so that recursion counts once */
};

struct tally {
    const struct sb_profile *run;
    struct sb_frames frames;
    struct sum all;
    struct sum *stacks;
    struct function *functions;      /* by frame */
    const struct sb_sample **latest; /* by label set */
    size_t visit;
};

static void add_sum(struct sum *into, struct sum part)
{
    into->weight += part.weight;
    into->variance += part.variance;
    into->heaviest = fmax(into->heaviest, part.heaviest);
}

static const struct sb_named_frame *leaf_of(const struct tally *tally, uint32_t stack, uint32_t *id)
{
    const struct sb_frames *frames = &tally->frames;

    *id = frames->ids.items[frames->first[tally->run->stacks.items[stack].location]];
    return &frames->frames.items[*id];
}

static void sum_stacks(struct tally *tally, struct sb_diff_side *side)
{
    const struct sb_profile *run = tally->run;
    struct sb_sampling sampling = sb_sampling_of(run);

    for (size_t i = 0; i < run->samples.count; i++) {
        const struct sb_sample *sample = &run->samples.items[i];
        struct sum sum = { .weight = (double)sb_profile_weight(run, i) };
        uint32_t leaf;

        if (sum.weight == 0)
            continue;
        sum.heaviest = sb_sample_grain(&sampling, i, tally->latest[sample->label_set]);
        tally->latest[sample->label_set] = sample;
        sum.variance = fabs(sum.weight) * sum.heaviest;
        if (leaf_of(tally, sample->stack, &leaf)->kind == SB_FRAME_UNSAMPLED) {
            side->unsampled_weight += sum.weight;
        } else {
            side->grain_count += sb_sample_count(&sampling, i);
            side->grain_sum += sb_sample_count(&sampling, i) * sum.heaviest;
            if (!sb_profile_is_blocked(run, sample->label_set)) {
                side->running_weight += fabs(sum.weight);
                side->running_variance += sum.variance;
            }
        }
        add_sum(&tally->stacks[sample->stack], sum);
        add_sum(&tally->all, sum);
    }
}

/* Adds to each function on the stack that this visit has not met yet. */
static void add_to_callers(struct tally *tally, uint32_t stack, struct sum sum,
                           double thread_weight)
{
    const struct sb_frames *frames = &tally->frames;

    do {
        struct sb_stack entry = tally->run->stacks.items[stack];

        for (uint32_t i = frames->first[entry.location]; i < frames->first[entry.location + 1];
             i++) {
            struct function *function = &tally->functions[frames->ids.items[i]];

            if (function->visit != tally->visit) {
                add_sum(&function->total, sum);
                function->thread_weight += thread_weight;
            }
            function->visit = tally->visit;
        }
        stack = entry.caller;
    } while (stack);
}

static void sum_functions(struct tally *tally)
{
    for (uint32_t stack = 0; stack < tally->run->stacks.count; stack++) {
        struct sum sum = tally->stacks[stack];
        uint32_t leaf;

        if (sum.weight == 0 && sum.variance == 0)
            continue;
        leaf_of(tally, stack, &leaf);
        add_sum(&tally->functions[leaf].self, sum);
        tally->visit++;
        add_to_callers(tally, stack, sum, 0);
    }
}

struct thread_sample {
    int64_t tid, weight;
    uint32_t stack;
};

static int by_thread_and_stack(const void *first, const void *second)
{
    const struct thread_sample *a = first, *b = second;

    return (a->tid > b->tid) - (a->tid < b->tid) ?: (a->stack > b->stack) - (a->stack < b->stack);
}

/* Gives each function the whole weight of every thread that runs it. */
static int sum_threads(struct tally *tally)
{
    const struct sb_profile *run = tally->run;
    size_t count = run->samples.count;
    struct thread_sample *samples = calloc(count + 1, sizeof *samples);

    if (!samples)
        return sb_fail_no_memory();
    for (size_t i = 0; i < count; i++) {
        const struct sb_sample *sample = &run->samples.items[i];
        const struct sb_label *tid = sb_profile_find_label(run, sample->label_set, SB_LABEL_TID);

        samples[i] = (struct thread_sample){ tid ? tid->number : 0, sb_profile_weight(run, i),
                                             sample->stack };
    }
    qsort(samples, count, sizeof *samples, by_thread_and_stack);
    for (size_t first = 0, end = 0; first < count; first = end) {
        double weight = 0;

        for (; end < count && samples[end].tid == samples[first].tid; end++)
            weight += (double)samples[end].weight;
        tally->visit++;
        for (size_t i = first; i < end; i++)
            if (i == first || samples[i].stack != samples[i - 1].stack)
                add_to_callers(tally, samples[i].stack, (struct sum){ 0 }, weight);
    }
    free(samples);
    return 0;
}

static void add_run(struct sb_run_sums *sums, struct sum sum, double run_total)
{
    sums->weight += sum.weight;
    sums->squares += sum.weight * sum.weight;
    sums->products += sum.weight * run_total;
    sums->variance += sum.variance;
    sums->heaviest = fmax(sums->heaviest, sum.heaviest);
}

static int find_row(struct sb_diff *diff, const struct sb_named_frame *frame, uint32_t *out)
{
    int error = sb_profile_intern_string(diff->names, frame->name, out);

    while (!error && diff->rows.count <= *out) {
        const char *name = sb_profile_text(diff->names, (uint32_t)diff->rows.count);

        error =
            SB_ARRAY_PUSH(&diff->rows, (struct sb_diff_row){ .name = name, .kind = frame->kind });
    }
    return error;
}

static int add_rows(struct sb_diff *diff, int side, const struct tally *tally)
{
    add_run(&diff->all.total_sums[side], tally->all, tally->all.weight);
    for (size_t i = 0; i < tally->frames.frames.count; i++) {
        const struct function *function = &tally->functions[i];
        uint32_t id;
        int error = find_row(diff, &tally->frames.frames.items[i], &id);

        if (error)
            return error;
        add_run(&diff->rows.items[id].self_sums[side], function->self, tally->all.weight);
        add_run(&diff->rows.items[id].total_sums[side], function->total, tally->all.weight);
        diff->rows.items[id].thread_weight[side] += function->thread_weight;
    }
    return 0;
}

static int describe_run(struct sb_diff_side *side, const struct sb_profile *run)
{
    struct sb_health health;
    int error = sb_profile_health(run, &health);

    if (!error && sb_profile_find_type(run, "samples") >= 0 &&
        __builtin_add_overflow(side->samples, health.samples, &side->samples))
        side->samples = INT64_MAX;
    if (!side->first_unix_ns || run->start_unix_ns < side->first_unix_ns)
        side->first_unix_ns = run->start_unix_ns;
    side->last_unix_ns = SB_MAX(side->last_unix_ns, run->start_unix_ns);
    side->lost_samples += run->lost_samples;
    side->duration_ns += (double)run->duration_ns;
    return error;
}

int sb_diff_tally(struct sb_diff *diff, int side, const struct sb_profile *run)
{
    struct sb_diff_side *description = side == SB_BEFORE ? &diff->before : &diff->after;
    struct tally tally = { .run = run };
    int error =
        sb_frames_init(&tally.frames, run, SB_SAME_STABLE_NAME) ?: describe_run(description, run);

    if (!error) {
        tally.stacks = calloc(run->stacks.count, sizeof *tally.stacks);
        tally.functions = calloc(tally.frames.frames.count, sizeof *tally.functions);
        tally.latest = calloc(run->label_sets.count, sizeof *tally.latest);
        error = tally.stacks && tally.functions && tally.latest ? 0 : sb_fail_no_memory();
    }
    if (!error) {
        sum_stacks(&tally, description);
        sum_functions(&tally);
        if (sb_profile_find_type(run, "wall") >= 0)
            error = sum_threads(&tally);
    }
    error = error ?: add_rows(diff, side, &tally);
    free(tally.stacks);
    free(tally.functions);
    free(tally.latest);
    sb_frames_deinit(&tally.frames);
    return error;
}
