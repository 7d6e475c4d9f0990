#ifndef SB_CLI_UPLOAD_COMMAND_H
#define SB_CLI_UPLOAD_COMMAND_H

int sb_upload_command(int argc, char **argv);

#endif
