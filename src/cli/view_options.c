#include "cli/view_options.h"

#include "base/duration.h"
#include "base/error.h"
#include "cli/command.h"
#include "model/merge.h"
#include "report/label_filter.h"
#include "report/nearest.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

int sb_parse_percent(const char *option, const char *text, double *out)
{
    char *end;

    *out = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(*out) || *out < 0)
        return sb_fail(EINVAL, "%s takes a percentage such as 2.5, not '%s'", option, text);
    return 0;
}

static int parse_rows(const char *text, size_t *out)
{
    if (!*text || text[strspn(text, "0123456789")])
        return sb_fail(EINVAL, "--rows takes a whole number, not '%s'", text);
    *out = strtoull(text, NULL, 10) ?: SIZE_MAX;
    return 0;
}

static int parse_positive_time(const char *option, const char *text, uint64_t *out_ns)
{
    int error = sb_duration_parse(text, out_ns);

    return error || *out_ns ? error : sb_fail(EINVAL, "%s takes a time above 0", option);
}

static int apply_filter(struct sb_filter *filter, int option, const char *argument)
{
    switch (option) {
    case SB_OPTION_FOCUS:
        return SB_ARRAY_PUSH(&filter->focus, argument);
    case SB_OPTION_IGNORE:
        return SB_ARRAY_PUSH(&filter->ignore, argument);
    case SB_OPTION_THREAD:
        return SB_ARRAY_PUSH(&filter->threads, argument);
    case SB_OPTION_PROCESS:
        return SB_ARRAY_PUSH(&filter->processes, argument);
    case SB_OPTION_LABEL:
        return sb_label_test_check(argument) ?: SB_ARRAY_PUSH(&filter->labels, argument);
    case SB_OPTION_FROM:
        return sb_duration_parse(argument, &filter->from_ns);
    default:
        return parse_positive_time("--to", argument, &filter->to_ns);
    }
}

static int apply(struct sb_view_options *view, const struct sb_own_options *own, int option,
                 const char *argument)
{
    switch (option) {
    case 'o':
        return SB_ARRAY_PUSH(&view->outputs, argument);
    case 'n':
        view->has_rows = true;
        return parse_rows(argument, &view->rows);
    case SB_OPTION_FOCUS:
    case SB_OPTION_IGNORE:
    case SB_OPTION_THREAD:
    case SB_OPTION_PROCESS:
    case SB_OPTION_LABEL:
    case SB_OPTION_FROM:
    case SB_OPTION_TO:
        return apply_filter(&view->filter, option, argument);
    case SB_OPTION_SINCE:
        return parse_positive_time("--since", argument, &view->load.since_ns);
    case SB_OPTION_HIDE:
        return SB_ARRAY_PUSH(&view->hiding.patterns, argument);
    case SB_OPTION_HIDE_INLINED:
        view->hiding.inlined = true;
        return 0;
    case SB_OPTION_HIDE_SYSTEM:
        view->hiding.system = true;
        return 0;
    case SB_OPTION_INTERPRETER:
        view->output.shows_interpreter = true;
        return 0;
    case SB_OPTION_JSON:
        view->json = true;
        return 0;
    case 'h':
        view->help = true;
        return 0;
    case SB_OPTION_TYPE:
        view->load.type = argument;
        return 0;
    case SB_OPTION_TOTAL:
        view->order = SB_TOP_BY_TOTAL;
        return 0;
    case SB_OPTION_TITLE:
        view->output.title = argument;
        return 0;
    case SB_OPTION_SOURCE:
        view->output.embed_source = true;
        return 0;
    case SB_OPTION_SOURCE_DIR:
        view->output.source_folder = argument;
        return 0;
    default:
        return own->apply(own->context, option, argument);
    }
}

static int fail_unknown_option(const struct option *options, char **argv)
{
    bool is_short = optopt > ' ' && optopt < SB_FIRST_LONG_OPTION;
    char letter[] = { '-', (char)optopt, 0 }, name[64], candidate[64];
    struct sb_nearest nearest = { .wanted = name };
    const char *given = is_short ? letter : argv[optind - 1];

    snprintf(name, sizeof name, "%.*s", (int)strcspn(given, "="), given);
    for (; !is_short && options->name; options++) {
        snprintf(candidate, sizeof candidate, "--%s", options->name);
        sb_nearest_offer(&nearest, candidate);
    }
    return sb_fail(EINVAL, "unknown or ambiguous option '%s'%s; `stackbeat %s --help` lists them",
                   given, nearest.hint, argv[0]);
}

int sb_view_options_parse(struct sb_view_options *view, const struct sb_own_options *own, int argc,
                          char **argv)
{
    struct sb_getopt_tables tables;
    int error = 0, option;

    *view = (struct sb_view_options){ .load.warn = sb_complain, .rows = SB_DEFAULT_ROWS };
    sb_getopt_tables_init(&tables, own->command, ":");
    while (!error && (option = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1) {
        if (option == ':')
            error = sb_fail(EINVAL, "%s needs a value", argv[optind - 1]);
        else if (option == '?')
            error = fail_unknown_option(tables.names, argv);
        else
            error = apply(view, own, option, optarg);
    }
    if (!error && view->filter.to_ns && view->filter.to_ns <= view->filter.from_ns)
        return sb_fail(EINVAL, "--to must be later than --from");
    for (size_t i = 0; !error && view->json && i < view->outputs.count; i++)
        if (sb_output_is_stdout(view->outputs.items[i]))
            return sb_fail(EINVAL, "--json and -o %s cannot share standard output",
                           view->outputs.items[i]);
    view->load.exact_times = view->filter.from_ns || view->filter.to_ns;
    return error;
}

void sb_view_options_deinit(struct sb_view_options *view)
{
    sb_filter_deinit(&view->filter);
    free(view->hiding.patterns.items);
    free(view->outputs.items);
}

static int drop_unused(struct sb_profile **profile)
{
    struct sb_profile *copy = NULL;
    int error = sb_profile_create(&copy) ?: sb_profile_merge(copy, *profile, NULL);

    sb_profile_destroy(error ? copy : *profile);
    if (!error)
        *profile = copy;
    return error;
}

int sb_view_load(struct sb_view_options *view, char *const *paths, size_t count,
                 struct sb_profile **out)
{
    bool changes = sb_filter_is_set(&view->filter) || sb_hiding_is_set(&view->hiding);
    int error = sb_load_profiles(paths, count, &view->load, out);

    if (error)
        return error;
    error = sb_filter_apply(&view->filter, *out, &view->why_empty)
                ?: sb_hiding_apply(&view->hiding, *out)
                ?: (changes && !view->allow_unused ? drop_unused(out) : 0);
    return error && count == 1 ? sb_fail(-error, "%s: %s", paths[0], sb_last_error()) : error;
}

int sb_view_check_not_emptied(const struct sb_view_options *view, size_t sample_count)
{
    if (!sample_count && sb_filter_is_set(&view->filter))
        return sb_fail(ENOENT, "%s", view->why_empty.text);
    return 0;
}

bool sb_view_write_outputs(const struct sb_view_options *view, const struct sb_profile *profile)
{
    bool all_written = true;

    for (size_t i = 0; i < view->outputs.count; i++) {
        int error = sb_output_write(view->outputs.items[i], profile, &view->output);

        /* A reader such as `head` has seen enough. */
        if (error && error != -EPIPE)
            sb_complain("%s", sb_last_error());
        all_written &= !error;
    }
    return all_written;
}

int sb_view_flush(void)
{
    if (fflush(stdout) || ferror(stdout))
        return sb_fail(EIO, "cannot write standard output: %s", strerror(errno));
    return 0;
}
