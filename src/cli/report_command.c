#include "cli/report_command.h"

#include "base/error.h"
#include "cli/command.h"
#include "cli/debug_options.h"
#include "cli/options/help.h"
#include "cli/view_options.h"
#include "model/heap.h"
#include "model/locks.h"
#include "report/assembly/view.h"
#include "report/breakdown.h"
#include "report/callers.h"
#include "report/heap_overview.h"
#include "report/hide.h"
#include "report/lines.h"
#include "report/lock_overview.h"
#include "report/overview.h"
#include "report/tree.h"

#include <stdlib.h>
#include <string.h>

struct report {
    struct sb_view_options view;
    bool summary, tree;
    double min_percent;
    sb_texts breakdowns;
    const char *callers_of, *lines_of, *assembly_of;
    struct sb_symbolizer_options debug_files;
};

static int apply_option(void *context, int option, const char *argument)
{
    struct report *report = context;

    if (option == SB_OPTION_MIN)
        return sb_parse_percent("--min", argument, &report->min_percent);
    if (option == SB_OPTION_BY)
        return SB_ARRAY_PUSH(&report->breakdowns, argument);
    if (option == SB_OPTION_DEBUG_DIR || option == SB_OPTION_DEBUGINFOD ||
        option == SB_OPTION_LIST_DEBUG_FILES)
        return sb_debug_option_apply(option, argument, &report->debug_files);
    if (option == SB_OPTION_ASM)
        report->assembly_of = argument;
    if (option == SB_OPTION_CALLERS)
        report->callers_of = argument;
    if (option == SB_OPTION_LINES)
        report->lines_of = argument;
    report->summary |= option == SB_OPTION_SUMMARY;
    report->tree |= option == SB_OPTION_TREE;
    return 0;
}

static int parse(struct report *report, int argc, char **argv)
{
    const struct sb_own_options own = {
        .command = SB_COMMAND_REPORT,
        .apply = apply_option,
        .context = report,
    };
    int error = sb_view_options_parse(&report->view, &own, argc, argv);

    for (size_t i = 0; !error && i < report->view.outputs.count; i++)
        error = sb_output_check(report->view.outputs.items[i]);
    report->view.allow_unused = !report->view.outputs.count;
    report->view.output.debug_files = &report->debug_files;
    return error ?: sb_symbolizer_check(&report->debug_files);
}

static bool asks_for_a_view(const struct report *report)
{
    return report->summary || report->tree || report->breakdowns.count || report->callers_of ||
           report->lines_of || report->assembly_of;
}

static int print_summary(const struct sb_printer *printer, bool has_rows)
{
    struct sb_printer brief = *printer;
    int error;

    if (!has_rows)
        brief.rows = SB_OVERVIEW_ROWS;
    if (printer->json)
        sb_json_open_object(printer->json, "summary");
    error = sb_overview_print(&brief);
    if (!printer->json && sb_profile_has_locks(printer->profile))
        fputc('\n', printer->stream);
    error = error ?: sb_lock_overview_print(&brief);
    if (printer->json) {
        sb_json_close_object(printer->json);
    } else if (!error && sb_heap_find_types(printer->profile, (size_t[SB_HEAP_TYPES]){ 0 })) {
        fputc('\n', printer->stream);
        error = sb_heap_overview_print(printer->profile, printer->stream);
    }
    return error;
}

static int print_breakdowns(const struct sb_printer *printer, const sb_texts *breakdowns)
{
    int error = 0;

    if (printer->json)
        sb_json_open_object(printer->json, "by");
    for (size_t i = 0; !error && i < breakdowns->count; i++) {
        if (i && !printer->json)
            fputc('\n', printer->stream);
        error = sb_breakdown_print(printer, breakdowns->items[i]);
    }
    if (printer->json)
        sb_json_close_object(printer->json);
    return error;
}

static int print_tables(const struct report *report, const struct sb_printer *printer)
{
    if (!asks_for_a_view(report))
        return sb_top_functions_print(printer);
    return (report->summary ? print_summary(printer, report->view.has_rows) : 0)
               ?: (report->breakdowns.count ? print_breakdowns(printer, &report->breakdowns) : 0)
               ?: (report->tree ? sb_tree_print(printer, report->min_percent) : 0)
               ?: (report->callers_of ? sb_callers_print(printer, report->callers_of) : 0)
               ?: (report->lines_of ? sb_lines_print(printer, report->lines_of) : 0)
               ?: (report->assembly_of ? sb_assembly_print(printer, report->assembly_of, &report->debug_files) : 0);
}

/* Prints all of the object or, after a failure, nothing. */
static int print_json(const struct report *report, struct sb_printer printer)
{
    struct sb_json json;
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    int error = stream ? sb_json_start(&json, stream) : sb_fail_no_memory();

    if (stream && !error) {
        printer.json = &json;
        sb_json_open_object(&json, NULL);
        sb_json_integer(&json, "version", 1);
        error = sb_health_json(&json, "profile", printer.profile) ?: print_tables(report, &printer);
        json.error = json.error ?: error;
        sb_json_close_object(&json);
        error = sb_json_finish(&json);
    }
    if (stream && (ferror(stream) | fclose(stream)) && !error)
        error = sb_fail_no_memory();
    if (!error)
        fwrite(text, 1, size, stdout);
    free(text);
    return error;
}

static int print_views(const struct report *report, const struct sb_profile *profile)
{
    const struct sb_view_options *view = &report->view;
    struct sb_printer printer = sb_text_printer(profile, view->rows, stdout);
    int error;

    if (view->outputs.count && !view->json && !asks_for_a_view(report))
        return 0;
    printer.order = view->order;
    printer.source_folder = view->output.source_folder;
    if (view->json)
        error = print_json(report, printer);
    else
        error = sb_health_print(profile, stdout) ?: print_tables(report, &printer);
    if (!report->summary && view->load.type && sb_heap_type_named(view->load.type) < SB_HEAP_TYPES)
        sb_heap_notes_print(profile, stderr);
    return sb_view_flush() ?: error;
}

/* Only the samples of locks have that label. */
static void weigh_by_delay_for_locks(const struct report *report, struct sb_profile *profile)
{
    for (size_t i = 0; !report->view.load.type && i < report->breakdowns.count; i++)
        if (strcmp(report->breakdowns.items[i], SB_LABEL_LOCK) == 0 &&
            sb_profile_has_locks(profile))
            profile->weight_type = (size_t)sb_profile_find_type(profile, SB_TYPE_DELAY);
}

/* Machine code is asked for by a native function, which may well be the interpreter's. */
static int print_folded_views(const struct report *report, const struct sb_profile *profile)
{
    struct sb_profile *folded = NULL;
    bool folds = !report->view.output.shows_interpreter && !report->assembly_of;
    int error = (folds ? sb_fold_interpreter(profile, &folded) : 0)
                    ?: print_views(report, folded ?: profile);

    sb_profile_destroy(folded);
    return error;
}

static int run(struct report *report, char **paths, size_t count)
{
    static char *default_paths[] = { SB_DEFAULT_PROFILE };
    struct sb_profile *profile = NULL;
    int status = SB_EXIT_FAILURE;

    if (!count) {
        paths = default_paths;
        count = 1;
    }
    if (!report->view.output.title && count == 1)
        report->view.output.title = *basename(paths[0]) ? basename(paths[0]) : NULL;
    int error = sb_view_load(&report->view, paths, count, &profile);

    if (!error)
        weigh_by_delay_for_locks(report, profile);
    if (error || sb_view_check_not_emptied(&report->view, profile->samples.count) ||
        print_folded_views(report, profile))
        sb_complain("%s", sb_last_error());
    else if (sb_view_write_outputs(&report->view, profile))
        status = 0;
    sb_profile_destroy(profile);
    return status;
}

int sb_report_command(int argc, char **argv)
{
    struct report report = { .min_percent = SB_DEFAULT_MIN_PERCENT };
    int status = 0;

    if (parse(&report, argc, argv)) {
        sb_complain("%s", sb_last_error());
        status = SB_EXIT_USAGE;
    } else if (report.view.help) {
        sb_help_print(SB_COMMAND_REPORT);
    } else {
        status = run(&report, argv + optind, (size_t)(argc - optind));
    }
    sb_view_options_deinit(&report.view);
    free(report.breakdowns.items);
    free(report.debug_files.debug_dirs.items);
    return status;
}
