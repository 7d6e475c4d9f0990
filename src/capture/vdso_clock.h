/* Clocks for the signal handler. clock_gettime() will not do there: sanitizers and libfaketime
 * replace it with code that takes locks. */
#ifndef SB_CAPTURE_VDSO_CLOCK_H
#define SB_CAPTURE_VDSO_CLOCK_H

#include <stdint.h>
#include <time.h>

/* Finds the kernel's clock code, given getauxval(AT_SYSINFO_EHDR). Until then, and where there is
 * none, a reading is a system call. */
void sb_vdso_clock_init(uintptr_t vdso_address);

/* For a process in which that code would fault, as it does once reading the counter is forbidden.
 */
void sb_vdso_clock_avoid(void);

/* Returns 0 if the clock cannot be read. */
uint64_t sb_vdso_clock_ns(clockid_t clock);

enum sb_cpu_time {
    SB_CPU_TIME_TICKS,      /* user and system time, which most kernels count in whole ticks */
    SB_CPU_TIME_USER_TICKS, /* user time, likewise */
    SB_CPU_TIME_EXACT,
};

/* The clock of a thread of this process; 0 is the calling thread. The encoding is the kernel's. */
static inline clockid_t sb_thread_clock(uint32_t tid, enum sb_cpu_time kind)
{
    return (clockid_t)(~tid << 3 | 4 | kind);
}

#endif
