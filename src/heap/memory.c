/* The object's own memory and its one lock, straight from the kernel. */
#include "base/array.h"
#include "capture/cpu.h"
#include "heap/heap.h"

#include <sys/mman.h>

enum { LEAST_LIST_ITEMS = 1024, FUTEX_WAIT_HERE = 128, FUTEX_WAKE_HERE = 129 };
enum { UNLOCKED, LOCKED, CONTENDED };

struct sb_heap_process *_Atomic sb_heap_process;
__thread struct sb_heap_thread sb_heap_thread __attribute__((tls_model("initial-exec")));

void *sb_heap_map(size_t size_bytes)
{
    long pages = SB_SYSCALL(SYS_mmap, NULL, size_bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return pages < 0 ? NULL : (void *)pages;
}

bool sb_heap_list_reserve(struct sb_heap_list *list, size_t item_bytes, size_t extra)
{
    if (list->count + extra <= list->capacity)
        return true;
    size_t capacity = SB_MAX(2 * (list->count + extra), (size_t)LEAST_LIST_ITEMS);
    void *items = sb_heap_map(capacity * item_bytes);

    if (!items)
        return false;
    if (list->items) {
        sb_cpu_copy(items, list->items, list->count * item_bytes);
        SB_SYSCALL(SYS_munmap, list->items, list->capacity * item_bytes);
    }
    list->items = items;
    list->capacity = capacity;
    return true;
}

uint64_t sb_heap_lock(void)
{
    _Atomic int *lock = &sb_heap_process->lock;
    uint64_t all = UINT64_MAX, signal_mask = 0;

    SB_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &signal_mask, sizeof all);
    if (atomic_exchange(lock, LOCKED) != UNLOCKED)
        while (atomic_exchange(lock, CONTENDED) != UNLOCKED)
            SB_SYSCALL(SYS_futex, lock, FUTEX_WAIT_HERE, CONTENDED);
    return signal_mask;
}

void sb_heap_unlock(uint64_t signal_mask)
{
    _Atomic int *lock = &sb_heap_process->lock;

    if (atomic_exchange(lock, UNLOCKED) == CONTENDED)
        SB_SYSCALL(SYS_futex, lock, FUTEX_WAKE_HERE, 1);
    SB_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &signal_mask, NULL, sizeof signal_mask);
}
