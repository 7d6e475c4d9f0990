/* A program may put a guard page inside a thread's stack, around a buffer or a fiber. The handler
 * then has to look again at which pages it can read. */
#include "agent/agent.h"
#include "capture/cpu.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Allocators call this while they start, when looking up libc's function could re-enter them. */
SB_EXPORT int mprotect(void *address, size_t size_bytes, int protection)
{
#ifndef __GLIBC__
    /* musl accepts any address in the first page. */
    size_t offset = (uintptr_t)address % (size_t)getpagesize();

    address = (char *)address - offset;
    size_bytes += offset;
#endif
    sb_agent.capture.protections_changing++;
    long result = SB_SYSCALL(SYS_mprotect, address, size_bytes, protection);
    sb_agent.capture.protection_changes++;
    sb_agent.capture.protections_changing--;
    if (result == 0)
        return 0;
    errno = (int)-result;
    return -1;
}
