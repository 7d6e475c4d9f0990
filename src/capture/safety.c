#include "capture/safety.h"

#include "base/array.h"
#include "base/clock.h"
#include "capture/cpu.h"
#include "capture/module_table.h"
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

bool sb_kernel_is_at_least(unsigned major, unsigned minor)
{
    struct utsname system = { 0 };
    char *rest;

    SB_SYSCALL(SYS_uname, &system);
    unsigned long found = strtoul(system.release, &rest, 10);
    return found > major || (found == major && *rest && strtoul(rest + 1, NULL, 10) >= minor);
}

bool sb_kernel_is_known(void)
{
#ifdef __x86_64__
    return sb_kernel_is_at_least(5, 10);
#else
    return sb_kernel_is_at_least(5, 16);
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
        verdict = sb_kernel_is_known() || try_timer() ? SAFE : UNSAFE;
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

bool sb_program_sets_own_actions(_Atomic uint64_t known[SB_KNOWN_PROGRAMS])
{
    const struct sb_module_entry *program =
        (const void *)sb_module_entries[sb_module_table.epoch % 2];
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    uint64_t hash;

    memcpy(&hash, program->module.build_id, sizeof hash);
    hash ^= program->inode;
    /* Go has such instructions, but with cgo it goes through libc, and spares libc's signals. */
    if (program->module.is_go || (known && hash && known[hash % SB_KNOWN_PROGRAMS] == hash))
        return false;
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++)
        if (segments[i].p_type == PT_LOAD &&
            (segments[i].p_flags & (PF_R | PF_X)) == (PF_R | PF_X) &&
            segments[i].p_filesz <= SEARCHED_CODE_MAX_BYTES &&
            sb_cpu_code_sets_actions(
                (const void *)(program->module.load_bias + segments[i].p_vaddr),
                segments[i].p_filesz))
            return true;
    if (known)
        known[hash % SB_KNOWN_PROGRAMS] = hash;
    return false;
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
