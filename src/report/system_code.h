/* Tells the program's own code from that of the system and of its language's runtime. */
#ifndef SB_REPORT_SYSTEM_CODE_H
#define SB_REPORT_SYSTEM_CODE_H

#include <stdbool.h>

/* `module` is a file's name without its folder. It and `source_file` may be empty. */
bool sb_is_system_code(const char *function, const char *module, const char *source_file);

#endif
