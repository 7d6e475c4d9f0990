#ifndef SB_CLI_REPORT_COMMAND_H
#define SB_CLI_REPORT_COMMAND_H

int sb_report_command(int argc, char **argv);

#endif
