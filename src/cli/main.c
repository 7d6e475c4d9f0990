#include "base/array.h"
#include "base/own_runtime.h"
#include "cli/command.h"
#include "cli/diff_command.h"
#include "cli/doctor_command.h"
#include "cli/options/table.h"
#include "cli/record_command.h"
#include "cli/report_command.h"
#include "cli/symbolize_command.h"
#include "cli/upload_command.h"
#include "report/nearest.h"

#include <stdio.h>
#include <string.h>

static int (*const commands[SB_COMMAND_COUNT])(int argc, char **argv) = {
    [SB_COMMAND_RECORD] = sb_record_command, [SB_COMMAND_REPORT] = sb_report_command,
    [SB_COMMAND_DIFF] = sb_diff_command,     [SB_COMMAND_SYMBOLIZE] = sb_symbolize_command,
    [SB_COMMAND_UPLOAD] = sb_upload_command, [SB_COMMAND_DOCTOR] = sb_doctor_command,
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
        fprintf(stream, "  %-11s%s\n", sb_syntaxes[i]->name, sb_syntaxes[i]->purpose);
    fputs("\n`stackbeat COMMAND --help` lists a command's options.\n", stream);
}

int main(int argc, char **argv)
{
    sb_runtime_enter();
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
        if (!strcmp(argv[1], sb_syntaxes[i]->name))
            return commands[i](argc - 1, argv + 1);
        sb_nearest_offer(&nearest, sb_syntaxes[i]->name);
    }
    sb_complain("unknown command '%s'%s; `stackbeat --help` lists the commands", argv[1],
                nearest.hint);
    return SB_EXIT_USAGE;
}
