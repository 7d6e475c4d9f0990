#include "capture/stack_copy.h"

#include "base/array.h"
#include "capture/cpu.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/uio.h>

enum {
    PROBE_STEP_BYTES = 4096, /* the smallest page */
    CACHE_LINE_BYTES = 64,
    FOREIGN_MIN_BYTES = 32 << 10,
    FOREIGN_MAX_BYTES = 2 << 20,
};

/* glibc 2.32 and later. */
extern char __libc_single_threaded __attribute__((weak)); // NOLINT(*-reserved-identifier)

static uintptr_t page_of(uintptr_t address)
{
    return address & ~(uintptr_t)(PROBE_STEP_BYTES - 1);
}

bool sb_is_readable(uintptr_t address)
{
    /* The kernel reads the set before it finds that the operation is invalid. */
    return address != 0 && SB_SYSCALL(SYS_rt_sigprocmask, -1, address, NULL, 8) == -EINVAL;
}

/* The end of the readable memory that starts at `start`, or `limit` if that comes first. */
static uintptr_t readable_end(uintptr_t start, uintptr_t limit)
{
    uintptr_t page = page_of(start);

    while (page < limit && sb_is_readable(page))
        page += PROBE_STEP_BYTES;
    return SB_MAX(start, SB_MIN(page, limit));
}

/* Where a copy starts: below the red zone, unless that reaches into a guard page. */
static uintptr_t copy_start(uintptr_t sp, uintptr_t known_readable)
{
    uintptr_t start = (sp - SB_RED_ZONE_BYTES) & ~(uintptr_t)(CACHE_LINE_BYTES - 1);

    if (start >= known_readable || page_of(start) == page_of(sp) || sb_is_readable(start))
        return start;
    return page_of(sp);
}

static bool is_on_thread_stack(struct sb_thread_stack *stack, uintptr_t sp)
{
    if (sp >= stack->top || sp < stack->floor)
        return false;
    if (sp >= stack->readable)
        return true;
    uintptr_t end = readable_end(sp, stack->readable);
    if (end < stack->readable) {
        /* A stack has no holes, so this one ends above that page. */
        stack->floor = page_of(end) + PROBE_STEP_BYTES;
        return false;
    }
    stack->readable = page_of(sp);
    return true;
}

/* Above a fiber's stack lies memory that another thread may unmap at any moment. The kernel can
 * copy it safely. Without the kernel, the copy must end at a guard page or have no one to race. */
static struct sb_stack_span foreign_span(uintptr_t sp, const struct sb_foreign_stack_rules *rules)
{
    size_t limit_bytes = SB_MIN(SB_MAX(rules->wanted_bytes, FOREIGN_MIN_BYTES), FOREIGN_MAX_BYTES);
    struct sb_stack_span span = { .start = copy_start(sp, UINTPTR_MAX), .limited = true };

    if (rules->kernel_copy_tested || SB_SYSCALL(SYS_prctl, PR_GET_SECCOMP) == 0) {
        span.size_bytes = limit_bytes;
        span.by_kernel = true;
        return span;
    }
    bool alone = &__libc_single_threaded && __libc_single_threaded;
    uintptr_t reach =
        span.start + (alone ? limit_bytes : SB_MAX(limit_bytes, 2 * FOREIGN_MIN_BYTES));
    uintptr_t end = readable_end(span.start, reach);

    if (end < reach)
        span.limited = false;
    else if (!alone)
        end = page_of(sp) + PROBE_STEP_BYTES;
    span.size_bytes = end - span.start;
    return span;
}

struct sb_stack_span sb_stack_span_find(struct sb_thread_stack *stack,
                                        const struct sb_handler_stack *handler, uintptr_t sp,
                                        const struct sb_foreign_stack_rules *rules)
{
    uintptr_t start, end;

    if (handler && sp >= handler->low && sp < handler->high) {
        start = copy_start(sp, handler->low);
        /* The program may since have freed that memory and put something smaller there. */
        end = readable_end(start, handler->high);
    } else if (is_on_thread_stack(stack, sp)) {
        start = copy_start(sp, stack->readable);
        end = stack->top;
    } else {
        return foreign_span(sp, rules);
    }
    return (struct sb_stack_span){ .start = start,
                                   .size_bytes = SB_MIN(end - start, SB_STACK_MAX_COPY_BYTES) };
}

size_t sb_stack_span_copy(const struct sb_stack_span *span, void *out)
{
    if (!span->by_kernel) {
        sb_cpu_copy(out, (const void *)span->start, span->size_bytes);
        return span->size_bytes;
    }
    const struct iovec to = { out, span->size_bytes };
    const struct iovec from = { (void *)span->start, span->size_bytes };
    long copied = SB_SYSCALL(SYS_process_vm_readv, SB_SYSCALL(SYS_gettid), &to, 1, &from, 1, 0);

    return copied > 0 ? (size_t)copied : 0;
}
