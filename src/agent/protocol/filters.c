#include "agent/protocol/filters.h"

#include "capture/cpu.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

unsigned sb_count_filters(int pid)
{
    char path[32] = "/proc/self/status", text[4096] = "";

    if (pid)
        snprintf(path, sizeof path, "/proc/%d/status", pid);
    long descriptor = SB_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        SB_SYSCALL(SYS_read, descriptor, text, sizeof text - 1);
        SB_SYSCALL(SYS_close, descriptor);
    }
    const char *count = strstr(text, "\nSeccomp_filters:"), *mode = strstr(text, "\nSeccomp:");

    if (count)
        return (unsigned)strtoul(strchr(count, ':') + 1, NULL, 10);
    if (mode)
        return strtoul(strchr(mode, ':') + 1, NULL, 10) != 0;
    return !pid && SB_SYSCALL(SYS_prctl, PR_GET_SECCOMP) > 0 ? UINT_MAX : 0;
}

void sb_filters_entry(unsigned count, char out[SB_FILTERS_ENTRY_BYTES])
{
    char digits[12] = "", *first = digits + sizeof digits - 1;

    /* Each program does this as it starts, and printf() would cost it page faults. */
    do
        *--first = (char)('0' + count % 10);
    while (count /= 10);
    stpcpy(stpcpy(out, SB_FILTERS_VARIABLE "="), first);
}
