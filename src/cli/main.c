#include "base/array.h"
#include "cli/command.h"
#include "cli/diff_command.h"
#include "cli/doctor_command.h"
#include "cli/record_command.h"
#include "cli/report_command.h"
#include "cli/symbolize_command.h"
#include "cli/upload_command.h"
#include "report/nearest.h"

#include <stdio.h>
#include <string.h>

static const struct sb_command commands[] = {
    { "record", "profile a command or a running process", sb_record_command },

    { "report", "show profiles, or merge and convert them", sb_report_command },

    { "diff", "show what grew and shrank between two profiles", sb_diff_command },

    { "symbolize", "add names and lines to a profile from debug files", sb_symbolize_command },

    { "upload", "send a spool of profiles to Pyroscope", sb_upload_command },

    { "doctor", "say what works on this machine, and how to get the rest", sb_doctor_command },
};

static void print_help(FILE *stream)
{
    fputs("Examples:\n"
          "  stackbeat record -- ./my-program --its-option\n"
          "  stackbeat report stackbeat.pb.gz\n"
          "\n"
          "Usage: stackbeat COMMAND [OPTION]...\n"
          "\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; i < SB_COUNT_OF(commands); i++)
        fprintf(stream, "  %-11s%s\n", commands[i].name, commands[i].purpose);
    fputs("\n`stackbeat COMMAND --help` lists a command's options.\n", stream);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return SB_EXIT_USAGE;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_help(stdout);
        return 0;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("stackbeat " SB_VERSION);
        return 0;
    }
    struct sb_nearest nearest = { .wanted = argv[1] };

    for (size_t i = 0; i < SB_COUNT_OF(commands); i++) {
        if (!strcmp(argv[1], commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
        sb_nearest_offer(&nearest, commands[i].name);
    }
    sb_complain("unknown command '%s'%s; `stackbeat --help` lists the commands", argv[1],
                nearest.hint);
    return SB_EXIT_USAGE;
}
