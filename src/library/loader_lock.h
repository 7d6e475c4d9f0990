/* dl_iterate_phdr() waits for a lock that the program may hold for good: in a callback, or in a
 * thread that a fork has left behind. glibc has no call that only tries it. */
#ifndef SB_LIBRARY_LOADER_LOCK_H
#define SB_LIBRARY_LOADER_LOCK_H

#include <stdbool.h>

/* Whether another thread holds that lock and does not let go soon. False if it is not known. */
bool sb_loader_is_stuck(void);

#endif
