#include "cli/diff_command.h"

#include "base/error.h"
#include "cli/command.h"
#include "cli/view_options.h"
#include "report/diff.h"

#include <errno.h>
#include <math.h>

/* As for diff(1), so that a script can tell a regression from a broken run. */
enum { EXIT_OVER_THRESHOLD = 1, EXIT_TROUBLE = 2 };

enum { NORMALIZE = 1, THRESHOLD };

struct comparison {
    struct sb_view_options view;
    bool has_threshold;
    double threshold_percent;
};

static void print_help(void)
{
    fputs("Examples:\n"
          "  stackbeat diff before.pb.gz after.pb.gz\n"
          "  stackbeat diff before.pb.gz after.pb.gz -o diff.html\n"
          "  stackbeat diff main.pb.gz branch.pb.gz --threshold 5     fail a CI job\n"
          "\n"
          "Usage: stackbeat diff [OPTION]... BEFORE AFTER\n"
          "\n"
          "Prints which functions grew and shrank, and marks as noise the changes that sampling\n"
          "alone can explain. Exits with 1 if the threshold is passed, and with 2 on any failure.\n"
          "\n"
          "Options:\n"
          "  -o, --output FILE    write a differential flame graph, .html or .svg; may repeat\n"
          "  --threshold PERCENT  the most that the total or any function may grow, beyond noise,\n"
          "                       as a share of BEFORE's total\n"
          "  --normalize          scale BEFORE to AFTER's total, for runs of different lengths\n",
          stdout);
    sb_view_options_print_help(stdout);
}

static int apply_option(void *context, int option, const char *argument)
{
    struct comparison *comparison = context;

    if (option == NORMALIZE) {
        comparison->view.output.normalize = true;
        return 0;
    }
    comparison->has_threshold = true;
    return sb_parse_percent("--threshold", argument, &comparison->threshold_percent);
}

static int parse(struct comparison *comparison, int argc, char **argv)
{
    const struct sb_own_options own = {
        .options = { { "normalize", no_argument, NULL, NORMALIZE },
                     { "threshold", required_argument, NULL, THRESHOLD } },
        .apply = apply_option,
        .context = comparison,
    };
    int error = sb_view_options_parse(&comparison->view, &own, argc, argv);

    if (!error && !comparison->view.help && argc - optind != 2)
        return sb_fail(EINVAL, "diff takes two profiles: stackbeat diff BEFORE AFTER");
    for (size_t i = 0; !error && i < comparison->view.outputs.count; i++)
        error = sb_output_check_differential(comparison->view.outputs.items[i]);
    return error;
}

static int print_diff(const struct sb_view_options *view, struct sb_diff *diff)
{
    int error;

    /* The table would spoil a graph that is on its way down a pipe. */
    for (size_t i = 0; i < view->outputs.count; i++)
        if (sb_output_is_stdout(view->outputs.items[i]))
            return 0;
    fputs("Before: ", stdout);
    error = sb_health_print(view->output.baseline, stdout);
    fputs("After:  ", stdout);
    error = error ?: sb_health_print(diff->after, stdout);
    sb_diff_print(diff, view->order, view->rows, stdout);
    return sb_view_flush() ?: error;
}

static int judge(const struct comparison *comparison, const struct sb_diff *diff)
{
    const char *name;
    double growth = sb_diff_largest_growth(diff, &name);

    if (!comparison->has_threshold || growth <= comparison->threshold_percent)
        return 0;
    name = name ?: "the whole profile";
    if (isinf(growth))
        sb_complain("%s grew from nothing, which is over any threshold", name);
    else
        sb_complain("%s grew by %.1f%% of the earlier total, which is over the threshold of %g%%",
                    name, growth, comparison->threshold_percent);
    return EXIT_OVER_THRESHOLD;
}

static int run(struct comparison *comparison, char **paths)
{
    struct sb_view_options *view = &comparison->view;
    struct sb_profile *before = NULL, *after = NULL;
    struct sb_diff diff = { 0 };
    int status = EXIT_TROUBLE;
    int error =
        sb_view_load(view, &paths[0], 1, &before) ?: sb_view_load(view, &paths[1], 1, &after);

    view->output.baseline = before;
    if (error || sb_view_check_not_emptied(view, before->samples.count + after->samples.count) ||
        sb_diff_init(&diff, before, after, view->output.normalize) || print_diff(view, &diff))
        sb_complain("%s", sb_last_error());
    else if (sb_view_write_outputs(view, after))
        status = judge(comparison, &diff);
    sb_diff_deinit(&diff);
    sb_profile_destroy(before);
    sb_profile_destroy(after);
    return status;
}

int sb_diff_command(int argc, char **argv)
{
    struct comparison comparison = { 0 };
    int status = 0;

    if (parse(&comparison, argc, argv)) {
        sb_complain("%s", sb_last_error());
        status = EXIT_TROUBLE;
    } else if (comparison.view.help) {
        print_help();
    } else {
        status = run(&comparison, argv + optind);
    }
    sb_view_options_deinit(&comparison.view);
    return status;
}
