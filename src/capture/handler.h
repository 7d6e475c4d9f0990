/* The signal handler of every clock. Everything here is async-signal-safe. */
#ifndef SB_CAPTURE_HANDLER_H
#define SB_CAPTURE_HANDLER_H

#include "capture/target.h"

/* Takes the signals that the capture needs from the start, or takes them again after libc has. */
bool sb_handler_install(const struct sb_capture *capture);

/* From now on, no thread asks for SIGTRAP. */
void sb_handler_avoid_trap(void);

#endif
