#ifndef SB_CLI_SYMBOLIZE_COMMAND_H
#define SB_CLI_SYMBOLIZE_COMMAND_H

int sb_symbolize_command(int argc, char **argv);

#endif
