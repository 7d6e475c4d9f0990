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

enum { DEFAULT_ROWS = 25 };

enum {
    FOCUS = SB_FIRST_SHARED_OPTION,
    IGNORE,
    THREAD,
    PROCESS,
    LABEL,
    FROM,
    TO,
    SINCE,
    HIDE,
    HIDE_INLINED,
    HIDE_SYSTEM,
    INTERPRETER,
    JSON,
    TYPE,
    TOTAL,
    TITLE,
    SOURCE,
    SOURCE_DIR
};

static const struct option shared_options[] = {
    { "help", no_argument, NULL, 'h' },
    { "output", required_argument, NULL, 'o' },
    { "rows", required_argument, NULL, 'n' },
    { "total", no_argument, NULL, TOTAL },
    { "title", required_argument, NULL, TITLE },
    { "source", no_argument, NULL, SOURCE },
    { "source-dir", required_argument, NULL, SOURCE_DIR },
    { "focus", required_argument, NULL, FOCUS },
    { "ignore", required_argument, NULL, IGNORE },
    { "thread", required_argument, NULL, THREAD },
    { "process", required_argument, NULL, PROCESS },
    { "label", required_argument, NULL, LABEL },
    { "from", required_argument, NULL, FROM },
    { "to", required_argument, NULL, TO },
    { "since", required_argument, NULL, SINCE },
    { "hide", required_argument, NULL, HIDE },
    { "hide-inlined", no_argument, NULL, HIDE_INLINED },
    { "hide-system", no_argument, NULL, HIDE_SYSTEM },
    { "interpreter", no_argument, NULL, INTERPRETER },
    { "json", no_argument, NULL, JSON },
    { "type", required_argument, NULL, TYPE },
};

void sb_view_options_print_help(FILE *stream)
{
    fprintf(
        stream,
        "  -n, --rows N         rows of the table; 0 for all (default: %d)\n"
        "  --total              rank functions by total time, callees included\n"
        "  --json               print the tables as JSON\n"
        "  --title TEXT         the title of a page or graph\n"
        "  --source             put the text of hot source lines in the page\n"
        "  --source-dir DIR     look for source files under DIR first\n"
        "\n"
        "Filters (PATTERN is text or a regular expression; module:PATTERN picks modules):\n"
        "  --focus PATTERN      only stacks with a matching function\n"
        "  --ignore PATTERN     no stacks with a matching function\n"
        "  --thread PATTERN|TID, --process PATTERN|PID\n"
        "  --label NAME=VALUE   only samples with the label, such as state=blocked; also\n"
        "                       NAME!=VALUE, NAME~PATTERN, NAME=10..20 and 'NAME>=10'\n"
        "  --from TIME, --to TIME\n"
        "                       only this part, counted from the start, such as --from 2.5s\n"
        "  --since TIME         only the last 15m, 2h and so on before now\n"
        "  --type NAME          the sample type to show, such as wall or alloc_space\n"
        "\n"
        "Hiding frames (their weight goes to their callers):\n"
        "  --hide PATTERN       matching functions\n"
        "  --hide-inlined       inlined functions\n"
        "  --hide-system        the C library; the standard libraries of C++, Rust, Go and Python\n"
        "  --interpreter        show the Python interpreter's C frames, which are otherwise "
        "hidden\n",
        DEFAULT_ROWS);
}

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
    case FOCUS:
        return SB_ARRAY_PUSH(&filter->focus, argument);
    case IGNORE:
        return SB_ARRAY_PUSH(&filter->ignore, argument);
    case THREAD:
        return SB_ARRAY_PUSH(&filter->threads, argument);
    case PROCESS:
        return SB_ARRAY_PUSH(&filter->processes, argument);
    case LABEL:
        return sb_label_test_check(argument) ?: SB_ARRAY_PUSH(&filter->labels, argument);
    case FROM:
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
    case FOCUS ... TO:
        return apply_filter(&view->filter, option, argument);
    case SINCE:
        return parse_positive_time("--since", argument, &view->load.since_ns);
    case HIDE:
        return SB_ARRAY_PUSH(&view->hiding.patterns, argument);
    case HIDE_INLINED:
        view->hiding.inlined = true;
        return 0;
    case HIDE_SYSTEM:
        view->hiding.system = true;
        return 0;
    case INTERPRETER:
        view->output.shows_interpreter = true;
        return 0;
    case JSON:
        view->json = true;
        return 0;
    case 'h':
        view->help = true;
        return 0;
    case TYPE:
        view->load.type = argument;
        return 0;
    case TOTAL:
        view->order = SB_TOP_BY_TOTAL;
        return 0;
    case TITLE:
        view->output.title = argument;
        return 0;
    case SOURCE:
        view->output.embed_source = true;
        return 0;
    case SOURCE_DIR:
        view->output.source_folder = argument;
        return 0;
    default:
        return own->apply(own->context, option, argument);
    }
}

static int fail_unknown_option(const struct option *options, char **argv)
{
    bool is_short = optopt > ' ' && optopt < SB_FIRST_SHARED_OPTION;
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
    struct option options[SB_COUNT_OF(shared_options) + SB_MAX_OWN_OPTIONS + 1] = { 0 };
    int error = 0, option;

    *view = (struct sb_view_options){ .load.warn = sb_complain, .rows = DEFAULT_ROWS };
    memcpy(mempcpy(options, shared_options, sizeof shared_options), own->options,
           sizeof own->options);
    while (!error && (option = getopt_long(argc, argv, ":ho:n:", options, NULL)) != -1) {
        if (option == ':')
            error = sb_fail(EINVAL, "%s needs a value", argv[optind - 1]);
        else if (option == '?')
            error = fail_unknown_option(options, argv);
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
