#ifndef SB_CLI_RECORD_COMMAND_H
#define SB_CLI_RECORD_COMMAND_H

int sb_record_command(int argc, char **argv);

#endif
