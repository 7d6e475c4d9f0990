#include "cli/record_command.h"

#include "base/error.h"
#include "cli/command.h"
#include "record/record.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_HZ = 1000,
    MAX_HZ = 20000
};

enum {
    OPTION_CLOCK = 256,

    OPTION_WAIT,

    OPTION_SOURCE,

    OPTION_FLEET,
};

static const struct option long_options[] = {
    { "frequency", required_argument, NULL, 'F' },
    { "output", required_argument, NULL, 'o' },
    { "clock", required_argument, NULL, OPTION_CLOCK },
    { "wait", no_argument, NULL, OPTION_WAIT },
    { "source", no_argument, NULL, OPTION_SOURCE },
    { "spool", required_argument, NULL, OPTION_FLEET },
    { "every", required_argument, NULL, OPTION_FLEET },
    { "duty", required_argument, NULL, OPTION_FLEET },
    { "spool-cap", required_argument, NULL, OPTION_FLEET },
    { "label", required_argument, NULL, OPTION_FLEET },
    { "push", required_argument, NULL, OPTION_FLEET },
    { "service", required_argument, NULL, OPTION_FLEET },
    { "listen", required_argument, NULL, OPTION_FLEET },
    { "allow-host", required_argument, NULL, OPTION_FLEET },
    { "quiet", no_argument, NULL, 'q' },
    { "help", no_argument, NULL, 'h' },
    { 0 },
};

static void print_help(void)
{
    fputs("Examples:\n"
          "  stackbeat record -- ./my-program --its-option\n"
          "  stackbeat record -F 4000 -o build.folded -- make -j8\n"
          "  stackbeat record --every 10s --spool /var/spool/app -- ./my-service\n"
          "\n"
          "Usage: stackbeat record [OPTION]... -- COMMAND [ARG]...\n"
          "\n"
          "Runs COMMAND and samples the stacks of all its threads and child processes.\n"
          "The exit status is COMMAND's own.\n"
          "\n"
          "Options:\n"
          "  -F, --frequency HZ  samples per second of a thread's time, 1 to 20000 (default 1000)\n"
          "  -o, --output FILE   write FILE; may be repeated (default stackbeat.pb.gz)\n"
          "      --source        put the text of hot source lines in the HTML report\n"
          "      --clock CLOCK   timer: works everywhere, but no faster than the kernel's tick;\n"
          "                      perf: any rate, where permitted; auto (default): the better\n"
          "      --wait          also wait for the processes that COMMAND leaves running\n"
          "  -q, --quiet         print no status line and no summary\n"
          "\n",
          stdout);
    puts(sb_fleet_options_help);
    puts("Output formats, by extension:");
    sb_output_print_formats(stdout);
}

static int parse_hz(const char *text, uint32_t *out)
{
    char *end;
    long hz = strtol(text, &end, 10);

    if (*end || hz < 1 || hz > MAX_HZ)
        return sb_fail(EINVAL, "the rate '%s' is not a whole number of Hz from 1 to %d", text,
                       MAX_HZ);
    *out = (uint32_t)hz;
    return 0;
}

static int parse_clock(const char *text, enum sb_clock_choice *out)
{
    static const char *const names[] = {
        [SB_CLOCK_AUTO] = "auto", [SB_CLOCK_PERF] = "perf", [SB_CLOCK_TIMER] = "timer"
    };

    for (size_t i = 0; i < SB_COUNT_OF(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            *out = (enum sb_clock_choice)i;
            return 0;
        }
    }
    return sb_fail(EINVAL, "unknown clock '%s'; choose auto, perf or timer", text);
}

static int apply_option(int option, int long_index, const char *word,
                        struct sb_record_options *options)
{
    switch (option) {
    case 'F':
        return parse_hz(optarg, &options->hz);
    case 'o':
        return SB_ARRAY_PUSH(&options->outputs, optarg);
    case OPTION_CLOCK:
        return parse_clock(optarg, &options->clock);
    case OPTION_WAIT:
        options->wait_for_all = true;
        return 0;
    case OPTION_SOURCE:
        options->output.embed_source = true;
        return 0;
    case OPTION_FLEET:
        return sb_fleet_options_set(&options->fleet, long_options[long_index].name, optarg);
    case 'q':
        options->quiet = true;
        return 0;
    case ':':
        return sb_fail(EINVAL, "the option %s needs a value", word);
    default:
        return sb_fail(EINVAL, "unknown option '%s'; `stackbeat record --help` lists them", word);
    }
}

static int complete_options(struct sb_record_options *options)
{
    int result = 0;

    if (!options->command[0])
        return sb_fail(EINVAL, "no command to record; try `stackbeat record -- ./my-program`");
    options->output.title = options->command[0];
    result = sb_fleet_options_complete(&options->fleet, options->command[0]);
    if (options->hz == 0)
        options->hz = sb_fleet_rotates(&options->fleet) ? SB_FLEET_DEFAULT_HZ : DEFAULT_HZ;
    if (result == 0 && options->outputs.count == 0 && !sb_fleet_delivers(&options->fleet))
        result = SB_ARRAY_PUSH(&options->outputs, "stackbeat.pb.gz");
    for (size_t i = 0; result == 0 && i < options->outputs.count; i++)
        result = sb_output_check(options->outputs.items[i]);
    return result;
}

int sb_record_command(int argc, char **argv)
{
    struct sb_record_options options = { .kind = SB_PROFILE_CPU };
    int option, long_index = 0, result = 0, status = SB_EXIT_USAGE;

    for (int word = optind;
         result == 0 &&
         (option = getopt_long(argc, argv, "+:F:o:qh", long_options, &long_index)) != -1 &&
         option != 'h';
         word = optind)
        result = apply_option(option, long_index, argv[word], &options);
    options.command = argv + optind;
    if (result == 0 && option == 'h') {
        print_help();
        status = 0;
    } else if (result == 0 && complete_options(&options) == 0) {
        status = sb_record(&options);
    } else {
        sb_complain("%s", sb_last_error());
    }
    free(options.outputs.items);
    sb_fleet_options_deinit(&options.fleet);
    return status;
}
