#include "capture/snapshot.h"
#include "capture/stack_copy.h"
#include "check.h"

#include <string.h>
#include <sys/mman.h>

enum { UNIT = 64 << 10 }; /* a whole number of pages of any size */

static const struct sb_foreign_stack_rules rules = { .wanted_bytes = 4 * UNIT };
static unsigned char copy[8 * UNIT];
static uintptr_t base;

/* From low to high: guard, fiber, guard, two units of thread stack, guard. */
static int map_stacks(void **state)
{
    unsigned char *memory = mmap(NULL, 6 * UNIT, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    (void)state;
    base = (uintptr_t)memory;
    mprotect(memory + UNIT, UNIT, PROT_READ | PROT_WRITE);
    mprotect(memory + 3 * UNIT, 2 * UNIT, PROT_READ | PROT_WRITE);
    memset(memory + UNIT, 'f', UNIT);
    memset(memory + 3 * UNIT, 't', 2 * UNIT);
    return 0;
}

static void copies_stay_inside_the_stack_that_sp_is_on(void **state)
{
    const uintptr_t fiber_top = base + 2 * UNIT, low = base + 3 * UNIT, top = base + 5 * UNIT;
    const struct {
        uintptr_t sp, start, end;
        char filling;
    } cases[] = {
        { top - 1024, top - 1024 - SB_RED_ZONE_BYTES, top, 't' },
        { fiber_top - 4096, fiber_top - 4096 - SB_RED_ZONE_BYTES, fiber_top, 'f' },
        { low + 16, low, top, 't' }, /* its red zone reaches into the guard */
        { base + UNIT + 16, base + UNIT, fiber_top, 'f' },
        { top - 8192, top - 8192 - SB_RED_ZONE_BYTES, top, 't' },
    };
    struct sb_thread_stack stack;

    (void)state;
    sb_thread_stack_init(&stack, top, 16 * UNIT);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct sb_stack_span span = sb_stack_span_find(&stack, NULL, cases[i].sp, &rules);
        size_t copied = sb_stack_span_copy(&span, copy);

        assert_int_equal(span.start, cases[i].start);
        assert_int_equal(span.start + copied, cases[i].end);
        assert_int_equal(copy[0], cases[i].filling);
        assert_int_equal(copy[copied - 1], cases[i].filling);
    }
}

static void a_handlers_stack_ends_at_its_own_top(void **state)
{
    const struct sb_handler_stack handler = { base + 3 * UNIT, base + 4 * UNIT, 0 };
    struct sb_thread_stack stack;

    (void)state;
    sb_thread_stack_init(&stack, base + 5 * UNIT, 2 * UNIT);
    struct sb_stack_span span = sb_stack_span_find(&stack, &handler, handler.high - 512, &rules);
    assert_int_equal(span.start + span.size_bytes, handler.high);
}

static void unreadable_memory_is_recognised(void **state)
{
    (void)state;
    assert_true(sb_is_readable(base + UNIT));
    assert_false(sb_is_readable(base));
    assert_false(sb_is_readable(0));
    assert_false(sb_is_readable(UINTPTR_MAX - 7));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_stay_inside_the_stack_that_sp_is_on),
        cmocka_unit_test(a_handlers_stack_ends_at_its_own_top),
        cmocka_unit_test(unreadable_memory_is_recognised),
    };

    return cmocka_run_group_tests(tests, map_stacks, NULL);
}
