#include "capture/safety.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/procfs.h"
#include "capture/cpu.h"
#include "capture/signal_action.h"
#include "capture/vdso_clock.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/utsname.h>

enum {
    TRIAL_SIGNAL = SB_LIBRARY_SIGNAL,
    TRIAL_SIGNALS = 10,
    TRIAL_POLL_ENTRIES = 512,
    /* Searching takes about a millisecond for this much. */
    SEARCHED_CODE_MAX_BYTES = 4 << 20,
    ADDRESS_LIMIT_SHARE = 16,
};

#define TRIAL_MAX_NS (2 * SB_NS_PER_S)

extern void __sanitizer_set_report_path(const char *) // NOLINT(*-reserved-identifier)
    __attribute__((weak));

bool sb_has_sanitizer(void)
{
    return __sanitizer_set_report_path != NULL;
}

bool sb_kernel_is_at_least(unsigned major, unsigned minor)
{
    struct utsname system = { 0 };
    char *rest;

    SB_SYSCALL(SYS_uname, &system);
    unsigned long found = strtoul(system.release, &rest, 10);
    return found > major || (found == major && *rest && strtoul(rest + 1, NULL, 10) >= minor);
}

/* A kernel in user space, such as gVisor, has none. Its timers fire at any moment, though a trial
 * on a busy machine may not catch one doing so. */
static bool has_tick(void)
{
    struct timespec resolution = { 0 };

    SB_SYSCALL(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &resolution);
    return sb_timespec_to_ns(resolution) >= SB_NS_PER_MS / 2;
}

bool sb_kernel_is_known(void)
{
#ifdef __x86_64__
    return sb_kernel_is_at_least(5, 10) && has_tick();
#else
    return sb_kernel_is_at_least(5, 16) && has_tick();
#endif
}

static volatile sig_atomic_t trial_signals;
static struct sb_signal_action trial_displaced;

static void count_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &trial_displaced)
        trial_signals++;
    else if (sb_is_function(trial_displaced.handler))
        trial_displaced.handler(number, info, context);
}

/* The thread spends nearly all its time in calls that end by looking for a signal. */
static bool survives_timer(void)
{
    static struct pollfd nothing[TRIAL_POLL_ENTRIES];
    uint64_t end_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC) + TRIAL_MAX_NS;
    struct rlimit descriptors = { 0 };

    SB_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &descriptors);
    for (size_t i = 0; i < SB_COUNT_OF(nothing); i++)
        nothing[i].fd = -1;
    for (long round = 0; trial_signals < TRIAL_SIGNALS; round++) {
        /* A kernel in user space looks for signals only in a call that really waits. */
        struct timespec timeout = { 0, round % 16 ? 0 : 1000 };

        if (SB_SYSCALL(SYS_ppoll, nothing, SB_MIN(SB_COUNT_OF(nothing), descriptors.rlim_cur),
                       &timeout) != 0 ||
            sb_vdso_clock_ns(CLOCK_MONOTONIC) > end_ns)
            return false;
    }
    return true;
}

static bool try_timer(void)
{
    const struct sb_signal_action counting = sb_signal_own_action(count_signal);
    const struct itimerspec every_tick = { { 0, 10000 }, { 0, 1 } };
    const struct {
        void *value;
        int signal, notify, tid, padding[11];
    } event = {
        &trial_displaced, TRIAL_SIGNAL, SIGEV_THREAD_ID, (int)SB_SYSCALL(SYS_gettid), { 0 }
    };
    struct rlimit signals = { 0 };
    int timer = -1;

    /* Without room for signals no thread gets a timer. A real kernel's default leaves room. */
    SB_SYSCALL(SYS_prlimit64, 0, RLIMIT_SIGPENDING, NULL, &signals);
    if (signals.rlim_cur == 0 ||
        SB_SYSCALL(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
        return false;
    uint64_t mask = sb_signal_mask(SIG_SETMASK, ~SB_SIGNAL_BIT(TRIAL_SIGNAL));
    sb_signal_swap(TRIAL_SIGNAL, &counting, &trial_displaced);
    SB_SYSCALL(SYS_timer_settime, timer, 0, &every_tick, NULL);
    bool survived = survives_timer();
    SB_SYSCALL(SYS_timer_delete, timer);
    /* On a kernel that failed, a last signal may still be on its way. */
    if (survived)
        sb_signal_swap(TRIAL_SIGNAL, &trial_displaced, NULL);
    sb_signal_mask(SIG_SETMASK, mask);
    return survived;
}

bool sb_kernel_timers_are_safe(void)
{
    static enum { UNTRIED, SAFE, UNSAFE } verdict;

    if (verdict == UNTRIED)
        verdict = sb_kernel_is_known() || (has_tick() && try_timer()) ? SAFE : UNSAFE;
    return verdict == SAFE;
}

uint8_t sb_kernel_perf_signals(void)
{
    struct utsname system = { 0 };

    /* Before 5.13 a clock outlives an exec, and before 5.19 a blocked SIGTRAP of perf's kills. A
     * real-time kernel sends the other signal from a thread, at any moment. */
    SB_SYSCALL(SYS_uname, &system);
    if (!sb_kernel_is_at_least(5, 13) || strstr(system.version, "PREEMPT_RT"))
        return 0;
    return SB_PERF_BY_RESERVED | (sb_kernel_is_at_least(5, 19) ? SB_PERF_BY_TRAP : 0);
}

bool sb_is_emulated(char *const environment[])
{
    void *list;
    size_t list_bytes;

    for (; environment && *environment; environment++)
        if (strncmp(*environment, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0 &&
            strstr(*environment, "/vgpreload_core"))
            return true;
    /* Linux has had this call since 2.6.17, but an emulator cannot pass it on. */
    return SB_SYSCALL(SYS_get_robust_list, 0, &list, &list_bytes) == -ENOSYS;
}

bool sb_is_traced(void)
{
    char status[512];

    return sb_procfs_read(0, 0, "status", status, sizeof status) >= 0 &&
           strstr(status, "\nTracerPid:") && !strstr(status, "\nTracerPid:\t0\n");
}

/* Returns false for a static executable, which has libc's own instructions. */
static bool find_executable(struct dl_phdr_info *out)
{
    bool is_dynamic = false, is_placed = false;

    *out = (struct dl_phdr_info){ .dlpi_phdr = (const Elf64_Phdr *)getauxval(AT_PHDR),
                                  .dlpi_phnum = (Elf64_Half)getauxval(AT_PHNUM),
                                  .dlpi_name = "" };
    for (size_t i = 0; i < out->dlpi_phnum; i++) {
        if (out->dlpi_phdr[i].p_type == PT_PHDR)
            out->dlpi_addr = (uintptr_t)out->dlpi_phdr - out->dlpi_phdr[i].p_vaddr;
        is_placed |= out->dlpi_phdr[i].p_type == PT_PHDR;
        is_dynamic |= out->dlpi_phdr[i].p_type == PT_INTERP;
    }
    return is_dynamic && is_placed;
}

bool sb_program_needs_no_library(void)
{
    struct dl_phdr_info program;

    if (!find_executable(&program))
        return false;
    for (size_t i = 0; i < program.dlpi_phnum; i++) {
        const Elf64_Dyn *entry = (const void *)(program.dlpi_addr + program.dlpi_phdr[i].p_vaddr);

        for (; program.dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == DT_NEEDED)
                return false;
    }
    return true;
}

static unsigned search_executable(_Atomic uint64_t known[SB_KNOWN_PROGRAMS])
{
    struct dl_phdr_info program;
    struct sb_loaded_module module;
    unsigned calls = 0;
    uint64_t hash;

    /* Go and the sanitizers have such instructions, but use libc and spare its signals. */
    if (!find_executable(&program) || !sb_loaded_module_read(&program, &module) || module.is_go ||
        sb_has_sanitizer())
        return 0;
    memcpy(&hash, module.build_id, sizeof hash);
    if (known && hash && known[hash % SB_KNOWN_PROGRAMS] == hash)
        return 0;
    for (size_t i = 0; i < program.dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &program.dlpi_phdr[i];

        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_X)) == (PF_R | PF_X) &&
            segment->p_filesz <= SEARCHED_CODE_MAX_BYTES)
            calls |= sb_cpu_find_own_calls((const void *)(module.load_bias + segment->p_vaddr),
                                           segment->p_filesz);
    }
    if (known && !calls)
        known[hash % SB_KNOWN_PROGRAMS] = hash;
    return calls;
}

unsigned sb_program_own_calls(_Atomic uint64_t known[SB_KNOWN_PROGRAMS])
{
    static _Atomic int calls = -1;

    if (calls < 0)
        calls = (int)search_executable(known);
    return (unsigned)calls;
}

bool sb_is_much_of_address_limit(size_t size_bytes, uint64_t limit_bytes)
{
    return size_bytes > limit_bytes / ADDRESS_LIMIT_SHARE;
}

uint64_t sb_address_limit_bytes(void)
{
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

    SB_SYSCALL(SYS_prlimit64, 0, RLIMIT_AS, NULL, &limit);
    return limit.rlim_cur;
}
