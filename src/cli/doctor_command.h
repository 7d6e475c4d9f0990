#ifndef SB_CLI_DOCTOR_COMMAND_H
#define SB_CLI_DOCTOR_COMMAND_H

int sb_doctor_command(int argc, char **argv);

#endif
