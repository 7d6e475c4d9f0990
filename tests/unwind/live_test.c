/* Walks this process's own stacks, and compares them with the C library's backtrace(). */
#include "../capture/check.h"
#include "capture/cpu.h"
#include "unwind/unwinder.h"

#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>

#define FRAME __attribute__((noinline))

enum { MAX_FRAMES = 64, STACK_BYTES = 1 << 18 };

extern void *__libc_stack_end;

static unsigned char copies[SB_SNAPSHOT_STACKS][STACK_BYTES];
static _Alignas(16) char other_stack[STACK_BYTES];
static struct sb_snapshot snapshot;
static void *expected[MAX_FRAMES];
static size_t expected_count;
static volatile int sink;
static long allocations_left = -1; /* the one that takes it past 0 fails */

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *items, size_t count, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);

void *__wrap_malloc(size_t size)
{
    return allocations_left-- ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocations_left-- ? __real_calloc(count, size) : NULL;
}

void *__wrap_reallocarray(void *items, size_t count, size_t size)
{
    return allocations_left-- ? __real_reallocarray(items, count, size) : NULL;
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    return allocations_left-- ? __real_aligned_alloc(alignment, size) : NULL;
}

static void copy_stack(int which, uintptr_t sp, const void *top)
{
    const size_t size = (uintptr_t)top - sp;

    sb_cpu_copy(copies[which], (void *)sp, size);
    snapshot.stacks[which] = (struct sb_stack_copy){ sp, size, copies[which] };
}

FRAME static void take_snapshot(const void *top)
{
    ucontext_t context;

    expected_count = (size_t)backtrace(expected, MAX_FRAMES);
    getcontext(&context);
    snapshot = (struct sb_snapshot){ .registers.known = SB_REG_ALL };
    sb_cpu_save_registers(&context, snapshot.registers.value);
#ifdef __aarch64__ /* getcontext() leaves the place to resume in the link register */
    snapshot.registers.value[SB_REG_PC] = snapshot.registers.value[SB_REG_LR];
#endif
    copy_stack(0, sb_cpu_stack_pointer(&context), top);
}

FRAME static void descend(int levels, const void *top)
{
    if (levels)
        descend(levels - 1, top);
    else
        take_snapshot(top);
    sink++;
}

/* Only the outermost frames are compared, as a sanitizer adds its own to backtrace()'s. */
static void compare_frames(void *context, struct sb_cursor *cursor)
{
    const size_t count = sb_cursor_frame_count(cursor);
    size_t *matches = context;

    for (*matches = 0; *matches + 1 < count && *matches < expected_count; ++*matches) {
        uint64_t address = sb_cursor_frame_place(cursor, count - 1 - *matches).runtime_address;

        if ((uintptr_t)expected[expected_count - 1 - *matches] - address > 1)
            break;
    }
}

struct outcome {
    int error;
    enum sb_walk_end end;
    size_t callers, matches;
};

static struct outcome walk_afresh(void)
{
    struct outcome outcome = { 0 };
    struct sb_unwinder comparer = { .context = &outcome.matches, .end_walk = compare_frames };
    const struct sb_unwinder_chain chain = { &comparer, 1, 1 };
    struct sb_module_cache *cache = NULL;
    struct sb_address_space *space = NULL;
    struct sb_walker *walker = NULL;
    struct sb_walk walk = { 0 };

    outcome.error = sb_module_cache_create(&cache) ?: sb_address_space_create(cache, &space)
        ?: sb_address_space_add_from_proc(space, 0) ?: sb_walker_create(&walker)
        ?: sb_walker_walk_chain(walker, space, &chain, &snapshot, &walk);
    outcome.end = walk.end;
    outcome.callers = walk.frame_count - 1;
    sb_walker_destroy(walker);
    sb_address_space_destroy(space);
    sb_module_cache_destroy(cache);
    return outcome;
}

static void assert_whole(void)
{
    const struct outcome outcome = walk_afresh();

    assert_int_equal(outcome.error, 0);
    assert_int_equal(outcome.end, SB_WALK_COMPLETE);
    assert_in_range(outcome.callers, 6, MAX_FRAMES);
    assert_int_equal(outcome.matches, outcome.callers);
}

static void test_main_thread(void **state)
{
    (void)state;
    descend(5, __libc_stack_end);
    assert_whole();
}

static void *run_thread(void *unused)
{
    descend(5, other_stack + STACK_BYTES);
    return unused;
}

static void test_other_thread(void **state)
{
    pthread_attr_t attributes;
    pthread_t thread;

    (void)state;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, other_stack, STACK_BYTES);
    assert_int_equal(pthread_create(&thread, &attributes, run_thread, NULL), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    assert_whole();
}

static void run_fiber(void)
{
    descend(5, other_stack + STACK_BYTES);
    sink++;
}

static void test_fiber(void **state)
{
    ucontext_t fiber, here;

    (void)state;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){ other_stack, 0, STACK_BYTES };
    fiber.uc_link = &here;
    makecontext(&fiber, run_fiber, 0);
    swapcontext(&here, &fiber);

    const struct outcome outcome = walk_afresh();

    /* backtrace() has no notion of a fiber's root, so count: descend(), run_fiber() and that. */
    assert_int_equal(outcome.end, SB_WALK_COMPLETE);
    assert_int_equal(outcome.callers, 6 + 2);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    descend(5, other_stack + STACK_BYTES);
    copy_stack(1, sb_cpu_stack_pointer(context), __libc_stack_end);
}

static void test_handler_on_an_alternate_stack(void **state)
{
    const struct sigaction action = { .sa_sigaction = on_signal,
                                      .sa_flags = SA_SIGINFO | SA_ONSTACK };
    stack_t usual;

    (void)state;
#ifdef __aarch64__
    if (!getauxval(AT_SYSINFO_EHDR))
        skip(); /* the trampoline is in the vDSO, which qemu-user lacks */
#endif
    sigaltstack(&(stack_t){ other_stack, 0, STACK_BYTES }, &usual);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    sigaltstack(&usual, NULL);
    assert_whole();
    snapshot.stacks[1].size_bytes = 0;
    assert_int_equal(walk_afresh().end, SB_WALK_STACK_CUT);
}

static void test_any_allocation_may_fail(void **state)
{
    long failing = 0;

    (void)state;
    descend(5, __libc_stack_end);
    do {
        allocations_left = failing++;

        const struct outcome outcome = walk_afresh();

        if (outcome.error)
            assert_int_equal(outcome.error, -ENOMEM);
        else if (outcome.end == SB_WALK_COMPLETE)
            assert_int_equal(outcome.matches, outcome.callers);
    } while (allocations_left < 0);
    allocations_left = -1;
    assert_in_range(failing, 10, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_main_thread),
        cmocka_unit_test(test_other_thread),
        cmocka_unit_test(test_fiber),
        cmocka_unit_test(test_handler_on_an_alternate_stack),
        cmocka_unit_test(test_any_allocation_may_fail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
