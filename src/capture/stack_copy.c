/* Nothing is remembered of what can be read, as the program may change that at any time. With one
 * thread nothing changes while the handler runs, so pages are tested and then copied. With more,
 * the kernel copies, which cannot fault, or else a fault is caught. */
#include "capture/stack_copy.h"

#include "base/array.h"
#include "capture/cpu.h"
#include "capture/fault_guard.h"
#include "capture/host.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/uio.h>

enum {
    PAGE_BYTES = 4096, /* the smallest */
    CACHE_LINE_BYTES = 64,
    FOREIGN_MIN_BYTES = 32 << 10,
    FOREIGN_MAX_BYTES = 2 << 20,
    MANY_PAGES_BYTES = 64 << 10,
    ADVICE_POPULATE_READ = 22,
};

/* glibc 2.32 and later. */
extern char __libc_single_threaded __attribute__((weak)); // NOLINT(*-reserved-identifier)

static uintptr_t page_of(uintptr_t address)
{
    return address & ~(uintptr_t)(PAGE_BYTES - 1);
}

bool sb_is_readable(uintptr_t address)
{
    /* The kernel reads the set before it finds that the operation is invalid. */
    return address != 0 && SB_SYSCALL(SYS_rt_sigprocmask, -1, address, NULL, 8) == -EINVAL;
}

bool sb_is_alone(void)
{
    return !sb_host.has_threads &&
           (sb_host.own_thread_routine || !&__libc_single_threaded || __libc_single_threaded);
}

bool sb_may_copy_by_kernel(void)
{
    return sb_host.kernel_copy == SB_KERNEL_COPY_ALLOWED ||
           (sb_host.kernel_copy == SB_KERNEL_COPY_IF_UNFILTERED &&
            SB_SYSCALL(SYS_prctl, PR_GET_SECCOMP) == 0);
}

struct sb_stack_span sb_stack_span_find(struct sb_stack_bounds bounds, uintptr_t sp,
                                        size_t foreign_bytes)
{
    uintptr_t start = (sp - SB_RED_ZONE_BYTES) & ~(uintptr_t)(CACHE_LINE_BYTES - 1);
    size_t limit_bytes = SB_MIN(SB_MAX(foreign_bytes, FOREIGN_MIN_BYTES), FOREIGN_MAX_BYTES);

    if (sp < PAGE_BYTES || sp > UINTPTR_MAX - SB_STACK_MAX_COPY_BYTES)
        return (struct sb_stack_span){ 0 };
    if (sb_stack_bounds_hold(bounds, sp))
        return (struct sb_stack_span){ start, SB_MIN(bounds.high - start, SB_STACK_MAX_COPY_BYTES),
                                       false };
    return (struct sb_stack_span){ start, limit_bytes, true };
}

/* A kernel may take all advice without a look. */
static bool heeds_advice(void)
{
    static _Atomic long answer = 1;

    if (answer == 1)
        answer = SB_SYSCALL(SYS_madvise, 0, PAGE_BYTES, ADVICE_POPULATE_READ);
    return answer == -ENOMEM;
}

uintptr_t sb_readable_end(uintptr_t start, uintptr_t end)
{
    uintptr_t page = page_of(start);

    if (end - start > MANY_PAGES_BYTES && heeds_advice() &&
        SB_SYSCALL(SYS_madvise, page, end - page, ADVICE_POPULATE_READ) == 0)
        return end;
    /* A word that lies across a boundary tests two pages. */
    while (page + PAGE_BYTES < end && sb_is_readable(page + PAGE_BYTES - 4))
        page += 2 * (uintptr_t)PAGE_BYTES;
    while (page < end && sb_is_readable(page))
        page += PAGE_BYTES;
    return SB_MAX(start, SB_MIN(page, end));
}

/* Returns how much it copied before it met a page that cannot be read. */
static size_t copy_run(uintptr_t start, uintptr_t end, uint32_t by_kernel_for,
                       struct sb_signal_stack *guard, void *out)
{
    const struct iovec to = { out, end - start }, from = { (void *)start, end - start };
    long copied = by_kernel_for
                      ? SB_SYSCALL(SYS_process_vm_readv, by_kernel_for, &to, 1, &from, 1, 0)
                      : -ENOSYS;

    if (copied >= 0 || copied == -EFAULT)
        return (size_t)SB_MAX(copied, 0);
    if (by_kernel_for && !sb_is_alone())
        guard = sb_fault_guard_prepare();
    end = sb_readable_end(start, end);
    if (!guard)
        sb_cpu_copy(out, (const void *)start, end - start);
    while (guard && !sb_fault_guard_copy(guard, out, (const void *)start, end - start))
        end = SB_MAX(start, page_of(start + (end - start) / 2));
    return end - start;
}

/* Above a fiber's stack lies memory that another thread may unmap at any moment. So unless a guard
 * page shows that the stack has ended, only the page of SP is known to stay. */
static uintptr_t safe_foreign_end(uintptr_t sp, uintptr_t end)
{
    uintptr_t reach = SB_MAX(end, sp + 2 * FOREIGN_MIN_BYTES), guard = sb_readable_end(sp, reach);

    return guard < reach ? SB_MIN(guard, end) : page_of(sp) + PAGE_BYTES;
}

size_t sb_stack_span_copy(const struct sb_stack_span *span, uint32_t tid, void *out)
{
    uintptr_t at = span->start, end = span->start + span->size_bytes;
    uintptr_t sp = span->start + SB_RED_ZONE_BYTES;
    bool by_kernel = (span->is_foreign || !sb_is_alone()) && sb_may_copy_by_kernel();
    bool may_fault = !sb_is_alone() && !by_kernel;
    struct sb_signal_stack *guard = may_fault ? sb_fault_guard_prepare() : NULL;

    if (span->is_foreign && may_fault && !guard)
        end = safe_foreign_end(sp, end);
    for (;;) {
        at += copy_run(at, end, by_kernel ? tid : 0, guard, (char *)out + (at - span->start));
        /* The red zone may reach into a guard page. */
        if (at >= end || (span->is_foreign && at > span->start))
            return SB_MIN(at, end) - span->start;
        for (uintptr_t stop = SB_MIN(page_of(at) + PAGE_BYTES, end); at < stop; at++)
            ((volatile char *)out)[at - span->start] = 0;
        if (at >= end)
            return end - span->start;
    }
}
