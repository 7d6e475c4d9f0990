#include "cli/report_command.h"

#include "base/error.h"
#include "cli/command.h"
#include "cli/view_options.h"
#include "report/lines.h"
#include "report/tree.h"

#include <string.h>

#define DEFAULT_PROFILE "stackbeat.pb.gz"
#define DEFAULT_MIN_PERCENT 0.5

enum { TREE = 1, MIN, LINES };

struct report {
    struct sb_view_options view;
    bool tree;
    double min_percent;
    const char *function;
};

static void print_help(void)
{
    printf("Examples:\n"
           "  stackbeat report                            the hottest functions in " DEFAULT_PROFILE
           "\n"
           "  stackbeat report a.pb.gz --tree --focus parse\n"
           "  stackbeat report a.pb.gz --lines parse_row  the time in each line of a function\n"
           "  stackbeat report a.pb.gz b.pb.gz -o both.html\n"
           "  stackbeat report /var/spool/app --since 15m\n"
           "\n"
           "Usage: stackbeat report [OPTION]... [PROFILE]...\n"
           "\n"
           "Merges pprof files, folded text (- is standard input) and spool folders. With no -o,\n"
           "prints the hottest functions.\n"
           "\n"
           "Options:\n"
           "  -o, --output FILE    write FILE, in the format of its extension; may repeat\n"
           "  --tree               print the call tree\n"
           "  --min PERCENT        leave smaller calls out of the tree (default: %g)\n"
           "  --lines FUNCTION     print the function's source, with the time in each line\n",
           DEFAULT_MIN_PERCENT);
    sb_view_options_print_help(stdout);
    fputs("\nFormats:\n", stdout);
    sb_output_print_formats(stdout);
}

static int apply_option(void *context, int option, const char *argument)
{
    struct report *report = context;

    if (option == MIN)
        return sb_parse_percent("--min", argument, &report->min_percent);
    if (option == LINES)
        report->function = argument;
    else
        report->tree = true;
    return 0;
}

static int parse(struct report *report, int argc, char **argv)
{
    const struct sb_own_options own = {
        .options = { { "tree", no_argument, NULL, TREE },
                     { "min", required_argument, NULL, MIN },
                     { "lines", required_argument, NULL, LINES } },
        .apply = apply_option,
        .context = report,
    };
    int error = sb_view_options_parse(&report->view, &own, argc, argv);

    for (size_t i = 0; !error && i < report->view.outputs.count; i++)
        error = sb_output_check(report->view.outputs.items[i]);
    return error;
}

static int print_views(const struct report *report, const struct sb_profile *profile)
{
    const struct sb_view_options *view = &report->view;
    bool top = !report->tree && !report->function && !view->outputs.count;
    int error;

    if (!top && !report->tree && !report->function)
        return 0;
    error = sb_health_print(profile, stdout);
    if (!error && top)
        error = sb_top_print(profile, view->order, view->rows, stdout);
    if (!error && report->tree)
        error = sb_tree_print(profile, report->min_percent, stdout);
    if (!error && report->function)
        error = sb_lines_print(profile, report->function, view->output.source_folder, stdout);
    return sb_view_flush() ?: error;
}

static int run(struct report *report, char **paths, size_t count)
{
    static char *default_paths[] = { DEFAULT_PROFILE };
    struct sb_profile *profile = NULL;
    int status = SB_EXIT_FAILURE;

    if (!count) {
        paths = default_paths;
        count = 1;
    }
    if (!report->view.output.title && count == 1)
        report->view.output.title = *basename(paths[0]) ? basename(paths[0]) : NULL;
    if (sb_view_load(&report->view, paths, count, &profile) ||
        sb_view_check_not_emptied(&report->view, profile->samples.count) ||
        print_views(report, profile))
        sb_complain("%s", sb_last_error());
    else if (sb_view_write_outputs(&report->view, profile))
        status = 0;
    sb_profile_destroy(profile);
    return status;
}

int sb_report_command(int argc, char **argv)
{
    struct report report = { .min_percent = DEFAULT_MIN_PERCENT };
    int status = 0;

    if (parse(&report, argc, argv)) {
        sb_complain("%s", sb_last_error());
        status = SB_EXIT_USAGE;
    } else if (report.view.help) {
        print_help();
    } else {
        status = run(&report, argv + optind, (size_t)(argc - optind));
    }
    sb_view_options_deinit(&report.view);
    return status;
}
