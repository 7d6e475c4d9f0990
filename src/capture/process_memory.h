/* Memory for the state of an object of wrappers, which a forked child must not inherit. */
#ifndef SB_CAPTURE_PROCESS_MEMORY_H
#define SB_CAPTURE_PROCESS_MEMORY_H

#include "capture/cpu.h"

#include <sys/mman.h>

/* Returns `earlier`, or new pages if that is NULL, or NULL. They begin with an int that is the
 * caller's pid, and the rest is zero unless this process has had them before. */
static inline void *sb_process_memory(void *earlier, size_t size_bytes)
{
    enum { ADVICE_WIPE_ON_FORK = 18 };
    int pid = (int)SB_SYSCALL(SYS_getpid), *owner = earlier;

    /* Before Linux 4.14 the advice is unknown, and the pages are still the parent's. */
    if (!owner || (*owner != 0 && *owner != pid)) {
        long pages = SB_SYSCALL(
            SYS_mmap, earlier, size_bytes, PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (earlier ? MAP_FIXED : 0), -1, 0);

        if (pages < 0)
            return NULL;
        owner = (int *)pages;
        SB_SYSCALL(SYS_madvise, owner, size_bytes, ADVICE_WIPE_ON_FORK);
    }
    *owner = pid;
    return owner;
}

#endif
