#include "library/signal_stacks.h"

#include "base/procfs.h"
#include "capture/agent_link.h"
#include "capture/blocked.h"
#include "capture/host.h"
#include "capture/safety.h"
#include "library/lock.h"

#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* The program's own SA_ONSTACK handlers come to run here too, so it is as large as a thread's
     * usual stack. Unused pages cost nothing but addresses. */
    SIGNAL_STACK_BYTES = 8 << 20,
    FRUGAL_SIGNAL_STACK_BYTES = 256 << 10,
    OWNERS_CHECKED_FOR_REUSE = 4,
    SMALL_STACK_BYTES = 64 << 10,
    SIGNAL_FRAME_MAX_BYTES = 16 << 10,
    HANDLER_BYTES = 512,
    USUAL_SIGNAL_FRAME_BYTES = 3584, /* where the kernel does not say */
};

/* ASan unmaps whatever signal stack a thread has when it ends, and gives each thread one anyway. */
extern void __asan_init(void) __attribute__((weak)); // NOLINT(*-reserved-identifier)

struct lent_stack {
    uint32_t tid;
    struct sb_signal_stack *stack;
};

/* Under sb_lock(). A stack cannot be taken back from a living thread, so it outlives the profile,
 * and passes to another thread once its own has ended. */
static SB_ARRAY(struct lent_stack) stacks;
static size_t next_checked;

static struct sb_signal_stack *find_or_make(uint32_t tid)
{
    uint64_t cpu_ns;

    for (size_t i = 0; i < stacks.count; i++)
        if (stacks.items[i].tid == tid)
            return stacks.items[i].stack;
    for (size_t i = 0; i < SB_MIN(stacks.count, (size_t)OWNERS_CHECKED_FOR_REUSE); i++) {
        struct lent_stack *lent = &stacks.items[next_checked++ % stacks.count];

        if (!sb_own_thread_cpu_ns(lent->tid, &cpu_ns)) {
            lent->tid = tid;
            return lent->stack;
        }
    }
    bool is_frugal = sb_is_much_of_address_limit((stacks.count + 1) * SIGNAL_STACK_BYTES,
                                                 sb_address_limit_bytes());
    struct sb_signal_stack *stack =
        SB_ARRAY_RESERVE(&stacks, 1) < 0
            ? NULL
            : sb_signal_stack_take(is_frugal ? FRUGAL_SIGNAL_STACK_BYTES : SIGNAL_STACK_BYTES);

    if (stack)
        stacks.items[stacks.count++] = (struct lent_stack){ tid, stack };
    return stack;
}

bool sb_threads_have_signal_stacks(void)
{
    return sb_host.is_wrapped || sb_agent_link();
}

struct sb_signal_stack *sb_signal_stack_for(uint32_t tid)
{
    if (__asan_init || sb_threads_have_signal_stacks())
        return NULL;
    sb_lock();
    struct sb_signal_stack *stack = find_or_make(tid);
    sb_unlock();
    return stack;
}

void sb_signal_stack_give_own(void)
{
    stack_t memory;

    if (sb_threads_have_signal_stacks() || sigaltstack(NULL, &memory) != 0 ||
        !(memory.ss_flags & SS_DISABLE))
        return;
    struct sb_signal_stack *stack = sb_signal_stack_for((uint32_t)gettid());
    if (stack) {
        memory = sb_signal_stack_memory(stack);
        sigaltstack(&memory, NULL);
    }
}

/* The C library keeps a thread's descriptor at the top of its stack, and has told the kernel where
 * the list of robust mutexes in it is. The guard page shows where the stack ends. */
uintptr_t sb_find_small_stack(uint32_t tid)
{
    uintptr_t top = 0, page_bytes = (uintptr_t)getpagesize();
    /* On aarch64 the smallest stack that a program may ask for is larger. */
    size_t list_bytes,
        small_bytes = SB_MAX((size_t)SMALL_STACK_BYTES, (size_t)PTHREAD_STACK_MIN * 3 / 2);

    if (tid == (uint32_t)getpid() || syscall(SYS_get_robust_list, tid, &top, &list_bytes) != 0 ||
        top < small_bytes + page_bytes)
        return 0;
    for (uintptr_t low = top & ~(page_bytes - 1); top - low < small_bytes; low -= page_bytes)
        if (!sb_is_readable(low - page_bytes))
            return low;
    return 0;
}

/* The kernel does the reading, as the thread may end and its stack be unmapped at any moment. */
static bool is_untouched(uint32_t tid, uintptr_t low, size_t size_bytes)
{
    static const unsigned char zeros[SIGNAL_FRAME_MAX_BYTES];
    unsigned char bytes[sizeof zeros];
    int memory = size_bytes <= sizeof bytes ? sb_procfs_open(0, tid, "mem") : -1;

    if (memory < 0)
        return false;
    ssize_t length = pread(memory, bytes, size_bytes, (off_t)low);
    close(memory);
    return length == (ssize_t)size_bytes && memcmp(bytes, zeros, size_bytes) == 0;
}

bool sb_small_stack_has_room(uint32_t tid, uintptr_t low)
{
    size_t frame_bytes = SB_MAX(getauxval(AT_MINSIGSTKSZ), (size_t)USUAL_SIGNAL_FRAME_BYTES);

    return is_untouched(tid, low, frame_bytes + HANDLER_BYTES);
}

void sb_signal_stacks_after_fork(void)
{
    memset(&stacks, 0, sizeof stacks);
}
