/* Takes away memory that a copy of its stack would cover, by calls that no wrapper sees. */
#include "scenario.h"

enum { LARGEST_PAGE_BYTES = 64 * KIB, FIBER_BYTES = 64 * KIB, ADVICE_GUARD = 102 };

static char *page, *fiber_stack;
static atomic_bool is_over;
static void (*change)(void);

static void protect(void)
{
    CHECK(bare_syscall(SYS_mprotect, (long)page, getpagesize(), PROT_NONE, 0) == 0);
}

static void unmap(void)
{
    CHECK(bare_syscall(SYS_munmap, (long)page, getpagesize(), 0, 0) == 0);
}

/* A guard that /proc/self/maps does not show. Kernels before 6.13 have none. */
static void guard(void)
{
    if (bare_syscall(SYS_madvise, (long)page, getpagesize(), ADVICE_GUARD, 0) != 0)
        protect();
}

/* The page stays readable by its rights, but a read raises SIGBUS. */
static void map_empty_file(void)
{
    int file = memfd_create("empty", 0);

    CHECK(mmap(page, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) ==
          page);
}

static void restore(void)
{
    CHECK(mmap(page, getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
               -1, 0) == page);
}

static void *flicker(void *unused)
{
    while (!is_over) {
        protect();
        CHECK(bare_syscall(SYS_mprotect, (long)page, getpagesize(), PROT_READ | PROT_WRITE, 0) ==
              0);
    }
    return NULL;
}

static void work_while_it_flickers(void)
{
    pthread_t other = start_thread(flicker, NULL);

    hot(sized(2, 40) * WORK_MS);
    is_over = true;
    join(other);
}

static void change_and_work(void)
{
    warm_up();
    change();
    hot(WORK_MS);
    restore();
}

FRAME static void with_page_in_frame(void (*function)(void))
{
    size_t page_bytes = (size_t)getpagesize();
    char *room = memset(alloca(3 * page_bytes), 1, 3 * page_bytes);

    page = room + page_bytes - (uintptr_t)room % page_bytes;
    function();
    __asm__ volatile("" : : "r"(room) : "memory");
}

static void change_own_stack(void)
{
    with_page_in_frame(change_and_work);
}

/* The page lies just above the fiber's stack, with no guard between. */
static void with_page_above_fiber(void (*function)(void))
{
    fiber_stack = guarded_stack(FIBER_BYTES + 4 * LARGEST_PAGE_BYTES);
    page = fiber_stack + FIBER_BYTES;
    on_fiber(function, fiber_stack, FIBER_BYTES);
}

static void protected(void)
{
    change = protect;
    change_own_stack();
}

static void unmapped_in_thread(void)
{
    change = unmap;
    in_thread(change_own_stack);
}

static void guarded(void)
{
    change = guard;
    change_own_stack();
}

static void past_end_of_file(void)
{
    change = map_empty_file;
    with_page_above_fiber(change_and_work);
}

static void racing(void)
{
    with_page_in_frame(work_while_it_flickers);
}

static void racing_above_fiber(void)
{
    with_page_above_fiber(work_while_it_flickers);
}

static volatile sig_atomic_t faults;

static void on_fault(int number, siginfo_t *info, void *context)
{
    CHECK(info->si_addr == page);
    faults++;
    restore();
}

static void fault_between_work(void)
{
    struct sigaction seen;

    warm_up();
    CHECK(sigaction(SIGSEGV, NULL, &seen) == 0 && seen.sa_handler == SIG_DFL);
    handle(SIGSEGV, on_fault, 0);
    page = guarded_stack(LARGEST_PAGE_BYTES);
    for (int i = 0; i < WORK_MS; i++) {
        protect();
        *(volatile char *)page = 1;
        hot(1);
    }
    CHECK(faults == WORK_MS);
}

/* A profiler that catches its own faults must leave the program's to it. */
static void own_faults(void)
{
    in_thread(fault_between_work);
}

static void work_at_the_bottom(void)
{
    work_near(fiber_stack);
}

static void full_fiber(void)
{
    with_page_above_fiber(work_at_the_bottom);
}

/* With no warm-up, the thread's first sample finds it there. */
static void full_fiber_in_thread(void)
{
    in_thread(full_fiber);
}

static void full_fiber_in_child(void)
{
    in_child(full_fiber);
    full_fiber();
}

RUN_ONE_OF(SCENARIO(protected), SCENARIO(unmapped_in_thread), SCENARIO(guarded),
           SCENARIO(past_end_of_file), SCENARIO(racing), SCENARIO(own_faults),
           SCENARIO(racing_above_fiber), SCENARIO(full_fiber_in_thread),
           SCENARIO(full_fiber_in_child))
