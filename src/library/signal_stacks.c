#include "library/signal_stacks.h"

#include "library/collection.h"
#include "library/sampling_thread.h"

#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* The program's own SA_ONSTACK handlers come to run here too. Unused pages cost nothing. */
    SIGNAL_STACK_BYTES = 256 << 10,
    OWNERS_CHECKED_FOR_REUSE = 4,
    SMALL_STACK_BYTES = 64 << 10,
    SIGNAL_FRAME_MAX_BYTES = 16 << 10,
    HANDLER_BYTES = 512,
    USUAL_SIGNAL_FRAME_BYTES = 3584, /* where the kernel does not say */
};

/* ASan unmaps whatever signal stack a thread has when it ends, and gives each thread one anyway. */
extern void __asan_init(void) __attribute__((weak)); // NOLINT(*-reserved-identifier)

struct signal_stack {
    uint32_t tid;
    void *low;
};

/* Under sb_lock(). A stack cannot be taken back from a living thread, so it outlives the profile,
 * and passes to another thread once its own has ended. */
static SB_ARRAY(struct signal_stack) stacks;
static size_t next_checked;

static void *find_or_make(uint32_t tid)
{
    uint64_t cpu_ns;

    for (size_t i = 0; i < stacks.count; i++)
        if (stacks.items[i].tid == tid)
            return stacks.items[i].low;
    for (size_t i = 0; i < SB_MIN(stacks.count, (size_t)OWNERS_CHECKED_FOR_REUSE); i++) {
        struct signal_stack *stack = &stacks.items[next_checked++ % stacks.count];

        if (!sb_thread_cpu_ns(stack->tid, &cpu_ns)) {
            stack->tid = tid;
            return stack->low;
        }
    }
    if (SB_ARRAY_RESERVE(&stacks, 1) < 0)
        return NULL;
    /* Without guard pages, neighbours share one of the process's limited number of mappings. */
    void *low = mmap(NULL, SIGNAL_STACK_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (low == MAP_FAILED)
        return NULL;
    madvise(low, SIGNAL_STACK_BYTES, MADV_NOHUGEPAGE);
    stacks.items[stacks.count++] = (struct signal_stack){ tid, low };
    return low;
}

static void *stack_for(uint32_t tid)
{
    if (__asan_init)
        return NULL;
    sb_lock();
    void *low = find_or_make(tid);
    sb_unlock();
    return low;
}

void sb_signal_stack_give_own(void)
{
    stack_t stack;

    if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return;
    stack = (stack_t){ .ss_sp = stack_for((uint32_t)gettid()), .ss_size = SIGNAL_STACK_BYTES };
    if (stack.ss_sp)
        sigaltstack(&stack, NULL);
}

void sb_signal_stack_offer(struct sb_sampler_entry *timer, uint32_t tid)
{
    void *low = stack_for(tid);

    if (low)
        sb_sampler_offer_signal_stack(timer, low, SIGNAL_STACK_BYTES);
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
