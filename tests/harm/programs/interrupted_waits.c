/* Waits that begin with work in the kernel, so that a tick falls there. None may end early. */
#include "scenario.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

enum { ENTRIES = 2, KERNEL_MS = 60 };

static char zeros[4096 * KIB];

/* Always inlined, so that a search finds the call's number beside its instruction. */
__attribute__((always_inline)) static inline long submit_and_wait(int ring, unsigned count)
{
#ifdef WITHOUT_LIBC
    return bare_syscall(SYS_io_uring_enter, ring, count, count, IORING_ENTER_GETEVENTS);
#else
    return syscall(SYS_io_uring_enter, ring, count, count, IORING_ENTER_GETEVENTS, NULL, 0);
#endif
}

static void *map_part(int ring, off_t offset)
{
    void *part = mmap(NULL, 2 * KIB, PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset);

    CHECK(part != MAP_FAILED);
    return part;
}

static void wait_for_ring(void)
{
    const struct __kernel_timespec pause = { 0, 100000 };
    struct io_uring_params layout = { 0 };
    int ring = (int)syscall(SYS_io_uring_setup, ENTRIES, &layout), source = open("/dev/zero", 0);

    hot(WORK_MS);
    if (ring < 0)
        return; /* it is turned off here, as in most containers */
    char *queues = map_part(ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *requests = map_part(ring, IORING_OFF_SQES);
    atomic_uint *submitted = (atomic_uint *)(queues + layout.sq_off.tail);
    atomic_uint *completed = (atomic_uint *)(queues + layout.cq_off.tail);

    ((unsigned *)(queues + layout.sq_off.array))[1] = 1;
    requests[0] = (struct io_uring_sqe){ IORING_OP_READ, .fd = source, .addr = (uintptr_t)zeros,
                                         .len = sizeof zeros };
    requests[1] = (struct io_uring_sqe){ IORING_OP_TIMEOUT, .addr = (uintptr_t)&pause, .len = 1 };
    for (double start_ms = thread_cpu_ms(); thread_cpu_ms() - start_ms < KERNEL_MS;) {
        *submitted += ENTRIES;
        CHECK(submit_and_wait(ring, ENTRIES) == ENTRIES && *completed == *submitted);
        *(atomic_uint *)(queues + layout.cq_off.head) = *completed;
    }
    hot(WORK_MS);
}

static void brief_sleeps(void)
{
    CHECK(prctl(PR_SET_TIMERSLACK, 1) == 0);
    hot(WORK_MS);
    for (double start_ms = thread_cpu_ms(); thread_cpu_ms() - start_ms < 4 * KERNEL_MS;)
        for (int i = 0; i < 100; i++)
            CHECK(nanosleep(&(struct timespec){ 0, 5000 }, NULL) == 0);
}

/* So do programs that keep debuggers off. The parent resumes nothing, so a signal stops it for
 * good. */
static void trace_me_and_work(void)
{
    hot(WORK_MS);
    ptrace(PTRACE_TRACEME, 0, NULL, NULL);
    hot(WORK_MS);
}

static void traced_by_parent(void)
{
    in_child(trace_me_and_work);
    hot(WORK_MS);
}

RUN_ONE_OF(SCENARIO(traced_by_parent), SCENARIO(brief_sleeps), { "ring_by_syscall", wait_for_ring },
           { "ring_without_libc", wait_for_ring })
