#include "cli/diff_command.h"

#include "base/error.h"
#include "cli/command.h"
#include "cli/options/help.h"
#include "cli/view_options.h"
#include "report/diff_json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* As for diff(1), so that a script can tell a regression from a broken run. */
enum { EXIT_OVER_THRESHOLD = 1, EXIT_TROUBLE = 2, EXIT_CANNOT_TELL = 3 };

struct comparison {
    struct sb_view_options view;
    bool normalize, has_threshold;
    double threshold_percent;
    struct sb_runs runs[SB_SIDES];
    struct sb_diff diff;
    struct sb_gate gate;
};

static int apply_option(void *context, int option, const char *argument)
{
    struct comparison *comparison = context;

    if (option == SB_OPTION_NORMALIZE) {
        comparison->normalize = true;
        return 0;
    }
    comparison->has_threshold = true;
    return sb_parse_percent("--threshold", argument, &comparison->threshold_percent);
}

static int parse(struct comparison *comparison, int argc, char **argv)
{
    const struct sb_own_options own = {
        .command = SB_COMMAND_DIFF,
        .apply = apply_option,
        .context = comparison,
    };
    int error = sb_view_options_parse(&comparison->view, &own, argc, argv);

    if (!error && !comparison->view.help && argc - optind != 2)
        return sb_fail(EINVAL,
                       "diff takes two profiles or two folders: stackbeat diff BEFORE AFTER");
    for (size_t i = 0; !error && i < comparison->view.outputs.count; i++)
        error = sb_output_check_differential(comparison->view.outputs.items[i]);
    return error;
}

static int load_run(struct sb_view_options *view, struct sb_runs *runs, size_t index)
{
    struct sb_profile *profile = NULL;
    view->hiding.interpreter = !view->output.shows_interpreter;
    int error = sb_view_load(view, &runs->files.items[index], 1, &profile);

    /* As in a spool, a file that cannot be read spoils only itself. */
    if (error && error != -ENOMEM && !profile && runs->files.count > 1) {
        sb_complain("%s; skipping it", sb_last_error());
        return 0;
    }
    error = error ?: SB_ARRAY_PUSH(&runs->profiles, profile);
    if (error)
        sb_profile_destroy(profile);
    return error;
}

static int load_sides(struct comparison *comparison, char **paths)
{
    size_t sample_count = 0;
    int error = 0;

    for (int side = 0; !error && side < SB_SIDES; side++) {
        struct sb_runs *runs = &comparison->runs[side];

        error = sb_runs_find(runs, paths[side]);
        for (size_t i = 0; !error && i < runs->files.count; i++)
            error = load_run(&comparison->view, runs, i);
        if (!error && !runs->profiles.count)
            error = sb_fail(ENOENT, "the folder %s has no profile that can be used", paths[side]);
        for (size_t i = 0; i < runs->profiles.count; i++)
            sample_count += runs->profiles.items[i]->samples.count;
    }
    return error ?: sb_view_check_not_emptied(&comparison->view, sample_count);
}

static int compare(struct comparison *comparison)
{
    const struct sb_view_options *view = &comparison->view;
    const struct sb_diff_options options = {
        .normalize = comparison->normalize,
        .is_filtered = sb_filter_is_set(&view->filter),
    };
    int error = sb_diff_init_runs(&comparison->diff, &comparison->runs[SB_BEFORE],
                                  &comparison->runs[SB_AFTER], options);

    if (!error && comparison->has_threshold)
        comparison->gate = sb_gate_judge(&comparison->diff, comparison->threshold_percent);
    return error;
}

static int print_json(const struct comparison *comparison)
{
    const struct sb_gate *gate = comparison->has_threshold ? &comparison->gate : NULL;
    sb_diff_table table;
    int error =
        sb_diff_table_init(&table, &comparison->diff, comparison->view.order, comparison->view.rows)
            ?: sb_diff_write_json(&comparison->diff, comparison->runs, gate, &table, stdout);

    free(table.items);
    return error;
}

static int print_diff(const struct comparison *comparison)
{
    const struct sb_view_options *view = &comparison->view;
    int error;

    /* The table would spoil a graph that is on its way down a pipe. */
    for (size_t i = 0; i < view->outputs.count; i++)
        if (sb_output_is_stdout(view->outputs.items[i]))
            return 0;
    error = view->json ? print_json(comparison)
                       : sb_diff_print(&comparison->diff, view->order, view->rows, stdout);
    return sb_view_flush() ?: error;
}

static bool write_graphs(const struct comparison *comparison)
{
    struct sb_view_options view = comparison->view;
    struct sb_profile *before = NULL, *after = NULL;
    bool written = false;

    if (!view.outputs.count)
        return true;
    if (sb_runs_merge(&comparison->runs[SB_BEFORE], &before) ||
        sb_runs_merge(&comparison->runs[SB_AFTER], &after)) {
        sb_complain("%s", sb_last_error());
    } else {
        view.output.baseline = before;
        view.output.diff = &comparison->diff;
        written = sb_view_write_outputs(&view, after);
    }
    sb_profile_destroy(before);
    sb_profile_destroy(after);
    return written;
}

static const char *subject_of(const struct comparison *comparison)
{
    const struct sb_diff_row *row = comparison->gate.row;

    return row == &comparison->diff.all ? "the whole profile" : row->name;
}

static const char *base_of(const struct comparison *comparison)
{
    return comparison->gate.row->base < comparison->diff.all.base ? "its threads' time"
                                                                  : "the earlier total";
}

static int explain_failure(const struct comparison *comparison)
{
    const struct sb_gate *gate = &comparison->gate;

    if (isinf(gate->growth_percent))
        sb_complain("%s grew from nothing, which is over any threshold", subject_of(comparison));
    else
        sb_complain("%s grew by %.1f%% of %s, which is over the threshold of %g%%",
                    subject_of(comparison), gate->growth_percent, base_of(comparison),
                    gate->threshold_percent);
    return EXIT_OVER_THRESHOLD;
}

static int explain_doubt(const struct comparison *comparison)
{
    const struct sb_gate *gate = &comparison->gate;
    char advice[96] = "no number of runs would be enough: raise the threshold";

    if (gate->runs_needed)
        snprintf(advice, sizeof advice, "about %zu runs a side, recorded in turn, would tell",
                 gate->runs_needed);
    if (comparison->diff.all.base == 0)
        sb_complain("cannot tell: %s is empty", comparison->diff.before.path);
    else if (comparison->diff.resolution_percent <= gate->threshold_percent)
        sb_complain(
            "cannot tell: %s is up by %.1f%% of %s, which is over the threshold of %g%% but "
            "may be noise; %s",
            subject_of(comparison), gate->growth_percent, base_of(comparison),
            gate->threshold_percent, advice);
    else
        sb_complain("cannot tell: a change under %.1f%% might not have shown, and the threshold is "
                    "%g%%; %s",
                    comparison->diff.resolution_percent, gate->threshold_percent, advice);
    return EXIT_CANNOT_TELL;
}

static int run(struct comparison *comparison, char **paths)
{
    if (load_sides(comparison, paths) || compare(comparison) || print_diff(comparison)) {
        sb_complain("%s", sb_last_error());
        return EXIT_TROUBLE;
    }
    if (!write_graphs(comparison))
        return EXIT_TROUBLE;
    if (comparison->gate.verdict == SB_GATE_FAILED)
        return explain_failure(comparison);
    return comparison->gate.verdict == SB_GATE_CANNOT_TELL ? explain_doubt(comparison) : 0;
}

int sb_diff_command(int argc, char **argv)
{
    struct comparison comparison = { 0 };
    int status = 0;

    if (parse(&comparison, argc, argv)) {
        sb_complain("%s", sb_last_error());
        status = EXIT_TROUBLE;
    } else if (comparison.view.help) {
        sb_help_print(SB_COMMAND_DIFF);
    } else {
        status = run(&comparison, argv + optind);
    }
    sb_diff_deinit(&comparison.diff);
    sb_runs_deinit(&comparison.runs[SB_BEFORE]);
    sb_runs_deinit(&comparison.runs[SB_AFTER]);
    sb_view_options_deinit(&comparison.view);
    return status;
}
