#include "cli/record_command.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/procfs.h"
#include "base/size.h"
#include "capture/heap_link.h"
#include "cli/command.h"
#include "cli/debug_options.h"
#include "cli/options/getopt_tables.h"
#include "cli/options/help.h"
#include "record/record.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define MAX_TIME_NS (SB_NS_PER_S * 3600 * 24 * 10000)

static int parse_hz(const char *text, uint32_t *out)
{
    char *end;
    long hz = strtol(text, &end, 10);

    if (*end || hz < 1 || hz > SB_MAX_HZ)
        return sb_fail(EINVAL, "the rate '%s' is not a whole number of Hz from 1 to %d", text,
                       SB_MAX_HZ);
    *out = (uint32_t)hz;
    return 0;
}

/* Returns the position of `text` among the NULL-terminated names. */
static int parse_choice(const char *text, const char *what, const char *const names[],
                        const char *choices)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(text, names[i]) == 0)
            return i;
    return sb_fail(EINVAL, "unknown %s '%s'; choose %s", what, text, choices);
}

static int parse_clock(const char *text, enum sb_clock_choice *out)
{
    static const char *const names[] = {
        [SB_CLOCK_AUTO] = "auto", [SB_CLOCK_PERF] = "perf", [SB_CLOCK_TIMER] = "timer", NULL
    };
    int choice = parse_choice(text, "clock", names, "auto, perf or timer");

    *out = (enum sb_clock_choice)choice;
    return SB_MIN(choice, 0);
}

static int parse_mode(const char *text, enum sb_profile_kind *out)
{
    static const char *const names[] = {
        [SB_PROFILE_CPU] = "cpu", [SB_PROFILE_WALL] = "wall", NULL
    };
    int choice = parse_choice(text, "mode", names, "cpu or wall");

    *out = (enum sb_profile_kind)choice;
    return SB_MIN(choice, 0);
}

static int parse_via(const char *text, enum sb_attach_way *out)
{
    static const char *const names[] = {
        [SB_ATTACH_AUTO] = "auto", [SB_ATTACH_PERF] = "perf", [SB_ATTACH_PTRACE] = "ptrace", NULL
    };
    int choice = parse_choice(text, "way", names, "auto, perf or ptrace");

    *out = (enum sb_attach_way)choice;
    return SB_MIN(choice, 0);
}

/* Takes what pidof and pgrep print, too. */
static int parse_pids(const char *text, sb_id_list *out)
{
    static const char separators[] = ", \t\r\n";
    const char *next = text + strspn(text, separators);
    int result = 0;

    do {
        char *end;
        long pid = strtol(next, &end, 10);

        if (!strchr(separators, *end) || pid < 1 || pid > INT_MAX)
            return sb_fail(EINVAL, "--pid takes the ids of processes, as in 12,34, not '%s'", text);
        result = SB_ARRAY_PUSH(out, (uint32_t)pid);
        next = end + strspn(end, separators);
    } while (result == 0 && *next);
    return result;
}

static int parse_duration(const char *text, uint64_t *out_ns)
{
    int result = sb_duration_parse(text, out_ns);

    return result || *out_ns ? result : sb_fail(EINVAL, "the duration must be above zero");
}

static int parse_heap_interval(const char *text, uint64_t *out_bytes)
{
    if (sb_size_parse(text, out_bytes) && *out_bytes >= 1 &&
        *out_bytes <= SB_HEAP_MAX_INTERVAL_BYTES)
        return 0;
    return sb_fail(EINVAL,
                   "--heap-interval takes a number of bytes from 1 to 1G, such as 64K, not '%s'",
                   text);
}

static int apply_option(int option, const char *name, const char *word,
                        struct sb_record_options *options)
{
    switch (option) {
    case 'F':
        return parse_hz(optarg, &options->hz);
    case 'o':
        return SB_ARRAY_PUSH(&options->outputs, optarg);
    case SB_OPTION_MODE:
        return parse_mode(optarg, &options->kind);
    case 'p':
        return parse_pids(optarg, &options->pids);
    case SB_OPTION_DELAY:
        return sb_duration_parse(optarg, &options->delay_ns);
    case SB_OPTION_DURATION:
        return parse_duration(optarg, &options->duration_ns);
    case SB_OPTION_VIA:
        return parse_via(optarg, &options->via);
    case SB_OPTION_CLOCK:
        return parse_clock(optarg, &options->clock);
    case SB_OPTION_HEAP:
    case SB_OPTION_HEAP_INTERVAL:
        options->heap = true;
        return option == SB_OPTION_HEAP
                   ? 0
                   : parse_heap_interval(optarg, &options->heap_interval_bytes);
    case SB_OPTION_KERNEL:
        options->kernel = true;
        return 0;
    case SB_OPTION_LOCKS:
        options->locks = true;
        return 0;
    case SB_OPTION_WAIT:
        options->wait_for_all = true;
        return 0;
    case SB_OPTION_INTERPRETER:
        options->output.shows_interpreter = true;
        return 0;
    case SB_OPTION_SOURCE:
        options->output.embed_source = true;
        return 0;
    case SB_OPTION_COMMANDS:
    case SB_OPTION_NO_COMMANDS:
        options->commands = option == SB_OPTION_COMMANDS ? SB_COMMANDS_KEPT : SB_COMMANDS_LEFT_OUT;
        return 0;
    case SB_OPTION_FLEET:
        return sb_fleet_options_set(&options->fleet, name, optarg);
    case SB_OPTION_DEBUG_DIR:
    case SB_OPTION_DEBUGINFOD:
    case SB_OPTION_LIST_DEBUG_FILES:
        return sb_debug_option_apply(option, optarg, &options->names);
    case 'q':
        options->quiet = options->names.quiet = true;
        return 0;
    case ':':
        return sb_fail(EINVAL, "the option %s needs a value", word);
    default:
        return sb_fail(EINVAL, "unknown option '%s'; `stackbeat record --help` lists them", word);
    }
}

static uint32_t default_hz(const struct sb_record_options *options)
{
    if (sb_fleet_rotates(&options->fleet))
        return SB_FLEET_DEFAULT_HZ;
    return options->kind == SB_PROFILE_WALL ? SB_DEFAULT_WALL_HZ : SB_DEFAULT_HZ;
}

static int add_default_outputs(struct sb_record_options *options)
{
    int result = SB_ARRAY_PUSH(&options->outputs, SB_DEFAULT_PROFILE);

    return result ? result : SB_ARRAY_PUSH(&options->outputs, SB_DEFAULT_PAGE);
}

static int complete_options(struct sb_record_options *options)
{
    const sb_id_list *pids = &options->pids;
    int result = 0;

    if (pids->count > 0 && options->command[0])
        return sb_fail(EINVAL, "give either --pid or a command, not both");
    if (pids->count > 0 && (options->wait_for_all || options->clock != SB_CLOCK_AUTO))
        return sb_fail(EINVAL, "--wait and --clock go with a command; with --pid, see --via");
    if (pids->count > 0 && (options->heap || options->locks))
        return sb_fail(
            EINVAL, "%s goes with a command, as its wrappers cannot be put into a running process",
            options->heap ? "--heap" : "--locks");
    if (options->kernel && (options->heap || options->locks || options->clock != SB_CLOCK_AUTO ||
                            options->via == SB_ATTACH_PTRACE))
        return sb_fail(EINVAL, "--kernel samples through the perf ring alone, so it does not go "
                               "with --heap, --locks, --clock or --via ptrace");
    options->via = options->kernel ? SB_ATTACH_PERF : options->via;
    if (pids->count == 0 && !options->command[0])
        return sb_fail(EINVAL, "no command to record; try `stackbeat record -- ./my-program`");
    if (options->delay_ns > MAX_TIME_NS || options->duration_ns > MAX_TIME_NS)
        return sb_fail(EINVAL, "--delay and --duration may be at most 10000d");
    if (pids->count > 0) {
        sb_procfs_read((int)pids->items[0], 0, "comm", options->pid_name, sizeof options->pid_name);
        qsort(pids->items, pids->count, sizeof *pids->items, sb_compare_ids);
    }
    options->output.title = options->command[0] ?: options->pid_name;
    result = sb_fleet_options_complete(&options->fleet, options->output.title);
    if (options->hz == 0)
        options->hz = default_hz(options);
    if (result == 0 && options->outputs.count == 0 && !sb_fleet_delivers(&options->fleet))
        result = add_default_outputs(options);
    for (size_t i = 0; result == 0 && i < options->outputs.count; i++)
        result = sb_output_check(options->outputs.items[i]);
    return result ?: sb_symbolizer_check(&options->names);
}

int sb_record_command(int argc, char **argv)
{
    struct sb_record_options options = { .kind = SB_PROFILE_CPU };
    int option, long_index = 0, result = 0, status = SB_EXIT_USAGE;
    struct sb_getopt_tables tables;

    sb_getopt_tables_init(&tables, SB_COMMAND_RECORD, "+:");
    for (int word = optind;
         result == 0 &&
         (option = getopt_long(argc, argv, tables.letters, tables.names, &long_index)) != -1 &&
         option != 'h';
         word = optind)
        result = apply_option(option, tables.names[long_index].name, argv[word], &options);
    options.command = argv + optind;
    if (result == 0 && option == 'h') {
        sb_help_print(SB_COMMAND_RECORD);
        status = 0;
    } else if (result == 0 && complete_options(&options) == 0) {
        status = sb_record(&options);
    } else {
        sb_complain("%s", sb_last_error());
    }
    free(options.pids.items);
    free(options.outputs.items);
    sb_fleet_options_deinit(&options.fleet);
    free(options.names.debug_dirs.items);
    return status;
}
