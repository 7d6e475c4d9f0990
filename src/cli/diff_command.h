#ifndef SB_CLI_DIFF_COMMAND_H
#define SB_CLI_DIFF_COMMAND_H

int sb_diff_command(int argc, char **argv);

#endif
