#include "cli/symbolize_command.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/debug_options.h"
#include "cli/options/getopt_tables.h"
#include "cli/options/help.h"
#include "model/inspect.h"
#include "model/read.h"
#include "report/formats/output.h"
#include "symbols/client/advice.h"
#include "symbols/table_names.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct options {
    const char *input;
    SB_ARRAY(const char *) outputs;
    struct sb_symbolizer_options names;
    bool help;
};

/* Counts of the locations in native code. */
struct coverage {
    size_t all, named, with_source;
};

static int apply_option(int option, const char *word, struct options *options)
{
    switch (option) {
    case 1:
        if (options->input)
            return sb_fail(EINVAL, "symbolize takes one profile, but '%s' is a second", optarg);
        options->input = optarg;
        return 0;
    case 'o':
        return SB_ARRAY_PUSH(&options->outputs, optarg);
    case 'q':
        options->names.quiet = true;
        return 0;
    case 'h':
        options->help = true;
        return 0;
    case ':':
        return sb_fail(EINVAL, "the option %s needs a value", word);
    case '?':
        return sb_fail(EINVAL, "unknown option '%s'; `stackbeat symbolize --help` lists them",
                       word);
    default:
        return sb_debug_option_apply(option, optarg, &options->names);
    }
}

static int parse_options(int argc, char **argv, struct options *options)
{
    struct sb_getopt_tables tables;
    int option, result = 0;

    sb_getopt_tables_init(&tables, SB_COMMAND_SYMBOLIZE, "-:");
    for (int word = optind; result == 0 && (option = getopt_long(argc, argv, tables.letters,
                                                                 tables.names, NULL)) != -1;
         word = optind)
        result = apply_option(option, argv[word], options);
    for (; result == 0 && optind < argc; optind++) {
        optarg = argv[optind];
        result = apply_option(1, optarg, options);
    }
    if (result < 0 || options->help)
        return result;
    if (!options->input)
        return sb_fail(EINVAL, "no profile; try `stackbeat symbolize stackbeat.pb.gz`");
    for (size_t i = 0; result == 0 && i < options->outputs.count; i++)
        result = sb_output_check(options->outputs.items[i]);
    if (options->outputs.count == 0 && !strcmp(options->input, "-"))
        return sb_fail(EINVAL, "a profile on standard input needs -o to say where it goes");
    return result ?: sb_symbolizer_check(&options->names);
}

static struct coverage measure_coverage(const struct sb_profile *profile)
{
    struct coverage coverage = { 0 };
    struct sb_code_place place;

    for (uint32_t id = 1; id < profile->locations.count; id++) {
        const struct sb_location *location = &profile->locations.items[id];

        if (location->mapping == 0 || sb_profile_location_kind(profile, id) != SB_FRAME_NATIVE)
            continue;
        coverage.all++;
        coverage.named += !sb_location_lacks_name(profile, id, &place);
        coverage.with_source += sb_location_has_source(profile, id);
    }
    return coverage;
}

static int add_names(struct sb_profile *profile, const struct sb_symbolizer_options *options)
{
    struct sb_symbolizer *symbolizer = NULL;
    int result = sb_symbolizer_create(options, &symbolizer);

    if (result < 0)
        return result;
    result = sb_symbolizer_finish(symbolizer, profile, SB_WAIT_FOR_ALL);
    sb_symbolizer_print_warnings(symbolizer);
    sb_symbolizer_destroy(symbolizer);
    return result;
}

static int write_outputs(const struct sb_profile *profile, const struct options *options,
                         bool changed)
{
    char in_place[sizeof "pprof:" + PATH_MAX];
    int result = 0;

    for (size_t i = 0; result == 0 && i < options->outputs.count; i++)
        result = sb_output_write(options->outputs.items[i], profile, NULL);
    if (options->outputs.count > 0 || !changed)
        return result;
    snprintf(in_place, sizeof in_place, "pprof:%s", options->input);
    return sb_output_write(in_place, profile, NULL);
}

static int symbolize(struct sb_profile *profile, const struct options *options)
{
    struct coverage before = measure_coverage(profile);

    if (before.all == 0 && profile->samples.count > 0 && profile->mappings.count <= 1)
        return sb_fail(EINVAL, "%s has no addresses to name; use the recording's .pb.gz file",
                       options->input);
    int result = add_names(profile, &options->names);
    struct coverage after = measure_coverage(profile);
    bool changed = after.named != before.named || after.with_source != before.with_source;

    if (result == 0)
        result = write_outputs(profile, options, changed);
    if (result < 0 || options->names.quiet)
        return result;
    fprintf(stderr, "Of %zu addresses, %zu have names (%zu new) and %zu have source (%zu new).\n",
            after.all, after.named, after.named - before.named, after.with_source,
            after.with_source - before.with_source);
    sb_print_naming_advice(profile, stderr);
    for (size_t i = 0; i < SB_MAX(options->outputs.count, (size_t)changed); i++) {
        fputs("Wrote ", stderr);
        sb_text_print(options->outputs.count ? options->outputs.items[i] : options->input, stderr);
        fputc('\n', stderr);
    }
    return 0;
}

int sb_symbolize_command(int argc, char **argv)
{
    struct options options = { 0 };
    struct sb_profile *profile = NULL;
    int status = 0;

    if (parse_options(argc, argv, &options) < 0)
        status = SB_EXIT_USAGE;
    else if (options.help)
        sb_help_print(SB_COMMAND_SYMBOLIZE);
    else if (sb_profile_read_file(options.input, &profile) < 0 || symbolize(profile, &options) < 0)
        status = SB_EXIT_FAILURE;
    if (status != 0)
        sb_complain("%s", sb_last_error());
    sb_profile_destroy(profile);
    free(options.outputs.items);
    free(options.names.debug_dirs.items);
    return status;
}
