/* A program may give itself a seccomp filter that kills it for a system call of ours. So each
 * filter is run here first, on the calls that the capture code makes. */
#include "base/array.h"
#include "capture/cpu.h"
#include "capture/vdso_clock.h"
#include "wrappers/wrappers.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* The kernel's classic BPF, as far as seccomp accepts it. musl has no headers for it. */
struct instruction {
    uint16_t code;
    uint8_t if_true, if_false;
    uint32_t constant;
};

struct filter {
    unsigned short length;
    const struct instruction *instructions;
};

struct call {
    uint32_t number, architecture;
    uint64_t address, arguments[6];
};

enum { LOAD, LOAD_X, STORE, STORE_X, ARITHMETIC, JUMP, RETURN, MOVE };
enum { FROM_CALL = 0x20, FROM_MEMORY = 0x60, FROM_LENGTH = 0x80, USES_X = 0x08, RETURNS_A = 0x10 };

#define VERDICT_KILL 0U
#define VERDICT_ERRNO 0x00050000U
#define VERDICT_NOTIFY 0x7fc00000U
#define VERDICT_TRACE 0x7ff00000U
#define VERDICT_LOG 0x7ffc0000U
#define VERDICT_ALLOW 0x7fff0000U

static uint32_t calculate(unsigned operation, uint32_t a, uint32_t b)
{
    const uint32_t results[16] = { a + b,         a - b,         a * b, b ? a / b : 0, a | b, a & b,
                                   a << (b & 31), a >> (b & 31), -a,    b ? a % b : 0, a ^ b };

    return results[operation];
}

static uint32_t run_filter(const struct filter *filter, const struct call *call)
{
    uint32_t a = 0, x = 0, memory[16] = { 0 }, words[sizeof *call / sizeof(uint32_t)];

    memcpy(words, call, sizeof words);
    for (size_t at = 0; at < filter->length; at++) {
        const struct instruction step = filter->instructions[at];
        unsigned mode = step.code & 0xe0, operation = step.code >> 4 & 0xf;
        uint32_t operand = step.code & USES_X ? x : step.constant;
        uint32_t *slot = &memory[step.constant % SB_COUNT_OF(memory)];
        uint32_t loaded = mode == FROM_CALL     ? words[step.constant / 4 % SB_COUNT_OF(words)]
                          : mode == FROM_MEMORY ? *slot
                          : mode == FROM_LENGTH ? (uint32_t)sizeof words
                                                : step.constant;
        const bool holds[16] = { false, a == operand, a > operand, a >= operand, a & operand };

        switch (step.code & 7) {
        case LOAD:
            a = loaded;
            break;
        case LOAD_X:
            x = loaded;
            break;
        case STORE:
            *slot = a;
            break;
        case STORE_X:
            *slot = x;
            break;
        case ARITHMETIC:
            a = calculate(operation, a, operand);
            break;
        case JUMP:
            at += operation == 0 ? step.constant : holds[operation] ? step.if_true : step.if_false;
            break;
        case RETURN:
            return (step.code & RETURNS_A ? a : step.constant) & 0xffff0000U;
        default:
            a = x = step.code & 0x80 ? x : a;
        }
    }
    return VERDICT_KILL;
}

static uint32_t verdict_on(const struct filter *filter, long number, long first, long second)
{
    const struct call call = { (uint32_t)number,
                               sb_cpu_audit_arch,
                               (uintptr_t)sb_cpu_syscall,
                               { (uint64_t)first, (uint64_t)second } };

    return filter ? run_filter(filter, &call) : VERDICT_KILL;
}

static bool is_allowed(uint32_t verdict)
{
    return verdict == VERDICT_ALLOW || verdict == VERDICT_LOG;
}

static bool tolerates_capture(const struct filter *filter)
{
    const struct {
        long number, first, second;
        bool may_fail;
    } calls[] = {
        { SYS_rt_sigreturn, 0, 0, false },
        { SYS_rt_sigprocmask, -1, 0, false },
        { SYS_rt_sigaction, SIGTRAP, 0, false },
        { SYS_sigaltstack, 0, 0, false },
        { SYS_clock_gettime, sb_thread_clock(0, SB_CPU_TIME_TICKS), 0, false },
        { SYS_getpid, 0, 0, false },
        { SYS_gettid, 0, 0, false },
        { SYS_rt_sigtimedwait, 0, 0, true },
        { SYS_rt_tgsigqueueinfo, 0, 0, true },
        { SYS_nanosleep, 0, 0, true },
        { SYS_get_robust_list, 0, 0, true },
#ifdef SYS_arch_prctl
        { SYS_arch_prctl, 0, 0, true },
#endif
        { SYS_getuid, 0, 0, true },
        { SYS_geteuid, 0, 0, true },
        { SYS_getppid, 0, 0, true },
        { SYS_futex, 0, 1, true },
        { SYS_prctl, PR_GET_NAME, 0, true },
        { SYS_prctl, PR_GET_SECCOMP, 0, true },
        { SYS_prlimit64, 0, 0, true },
        { SYS_timer_create, 0, 0, true },
        { SYS_timer_settime, 0, 0, true },
        { SYS_getrusage, RUSAGE_THREAD, 0, true },
        { SYS_timer_gettime, 0, 0, true },
        { SYS_timer_delete, 0, 0, true },
        { SYS_mmap, 0, 0, true },
        { SYS_mprotect, 0, 0, true },
        { SYS_munmap, 0, 0, true },
        { SYS_madvise, 0, 0, true },
        { SYS_shmctl, 0, 0, true },
        { SYS_shmat, 0, 0, true },
        { SYS_getcwd, 0, 0, true },
        { SYS_readlinkat, AT_FDCWD, 0, true },
        { SYS_newfstatat, AT_FDCWD, 0, true },
        { SYS_faccessat, AT_FDCWD, 0, true },
        { SYS_openat, AT_FDCWD, 0, true },
        { SYS_pread64, 0, 0, true },
        { SYS_close, 0, 0, true },
    };

    for (size_t i = 0; i < SB_COUNT_OF(calls); i++) {
        uint32_t verdict = verdict_on(filter, calls[i].number, calls[i].first, calls[i].second);
        bool supervised = verdict == VERDICT_TRACE || verdict == VERDICT_NOTIFY;

        if (!is_allowed(verdict) && !supervised && !(calls[i].may_fail && verdict == VERDICT_ERRNO))
            return false;
    }
    return true;
}

static bool allows(const void *filter, long number)
{
    return is_allowed(verdict_on(filter, number, 0, 0));
}

void sb_check_sandbox(const void *filter)
{
    if (!allows(filter, SYS_process_vm_readv) || !allows(filter, SYS_process_vm_writev))
        sb_host.kernel_copy = SB_KERNEL_COPY_FORBIDDEN;
    else if (sb_host.kernel_copy == SB_KERNEL_COPY_IF_UNFILTERED &&
             SB_SYSCALL(SYS_prctl, PR_GET_SECCOMP) == 0)
        sb_host.kernel_copy = SB_KERNEL_COPY_ALLOWED;
    if (tolerates_capture(filter) && sb_embedder.tolerates_filter(filter, allows)) {
        /* One that is running may have chosen to copy by the kernel. */
        sb_captures_wait_for_handlers();
        return;
    }
    /* A child of vfork() retires its parent too, which costs samples but does no harm. */
    sb_embedder.retire();
}
