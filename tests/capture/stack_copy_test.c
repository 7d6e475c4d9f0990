#include "capture/fault_guard.h"
#include "capture/handler.h"
#include "capture/host.h"
#include "capture/snapshot.h"
#include "capture/stack_copy.h"
#include "check.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { UNIT = 64 << 10 }; /* a whole number of pages of any size */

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

static void check_copies(void)
{
    const uintptr_t fiber_top = base + 2 * UNIT, low = base + 3 * UNIT, top = base + 5 * UNIT;
    const struct {
        uintptr_t sp, start, end;
        char filling;
    } cases[] = {
        { top - 1024, top - 1024 - SB_RED_ZONE_BYTES, top, 't' },
        { fiber_top - 4096, fiber_top - 4096 - SB_RED_ZONE_BYTES, fiber_top, 'f' },
        /* Their red zones reach into a guard. */
        { low + 64, low + 64 - SB_RED_ZONE_BYTES, top, 't' },
        { base + UNIT + 64, base + UNIT + 64 - SB_RED_ZONE_BYTES, fiber_top, 'f' },
        { top - 8192, top - 8192 - SB_RED_ZONE_BYTES, top, 't' },
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct sb_stack_span span =
            sb_stack_span_find((struct sb_stack_bounds){ low, top }, cases[i].sp, 4 * UNIT);
        size_t copied = sb_stack_span_copy(&span, (uint32_t)gettid(), copy);

        assert_int_equal(span.start, cases[i].start);
        assert_int_equal(span.start + copied, cases[i].end);
        assert_int_equal(copy[cases[i].sp - span.start], cases[i].filling);
        assert_int_equal(copy[copied - 1], cases[i].filling);
    }
}

static void copies_stay_inside_the_stack_that_sp_is_on(void **state)
{
    (void)state;
    for (int way = 0; way < 2; way++) {
        sb_host.has_threads = way;
        sb_host.kernel_copy = way ? SB_KERNEL_COPY_ALLOWED : SB_KERNEL_COPY_FORBIDDEN;
        check_copies();
    }
}

static void a_hole_in_a_known_stack_is_copied_as_zeros(void **state)
{
    const struct sb_stack_bounds bounds = { base + UNIT, base + 5 * UNIT };
    const struct sb_stack_span span = sb_stack_span_find(bounds, base + 2 * UNIT - 1024, 0);

    (void)state;
    for (int way = 0; way < 2; way++) {
        sb_host.kernel_copy = way ? SB_KERNEL_COPY_ALLOWED : SB_KERNEL_COPY_FORBIDDEN;
        memset(copy, 'x', sizeof copy);
        assert_int_equal(span.start + sb_stack_span_copy(&span, (uint32_t)gettid(), copy),
                         bounds.high);
        assert_int_equal(copy[base + 2 * UNIT - 1 - span.start], 'f');
        assert_int_equal(copy[base + 2 * UNIT + 100 - span.start], 0);
        assert_int_equal(copy[base + 3 * UNIT - span.start], 't');
    }
}

static void unreadable_memory_is_recognised(void **state)
{
    (void)state;
    assert_true(sb_is_readable(base + UNIT));
    assert_false(sb_is_readable(base));
    assert_false(sb_is_readable(0));
    assert_false(sb_is_readable(UINTPTR_MAX - 7));
}

static void a_guarded_copy_survives_a_fault(void **state)
{
    static const struct sb_capture capture;
    struct sb_signal_stack *stack = sb_signal_stack_take(SB_SIGNAL_STACK_BYTES);
    const char *end = (const char *)base + 2 * UNIT;

    (void)state;
    sb_host.has_signal_stacks = true;
    sb_handler_install(&capture);
    sb_signal_stack_install(stack, (uint32_t)gettid());
    assert_true(sb_fault_guard_prepare() == stack);
    for (size_t bytes = 1; bytes < 100; bytes += 7) {
        memset(copy, 'x', 2 * bytes);
        assert_false(sb_fault_guard_copy(stack, copy, end - bytes, bytes + 1));
        assert_true(sb_fault_guard_copy(stack, copy, end - bytes, bytes));
        assert_memory_equal(copy, end - bytes, bytes);
        assert_int_equal(copy[bytes], 'x');
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_stay_inside_the_stack_that_sp_is_on),
        cmocka_unit_test(a_hole_in_a_known_stack_is_copied_as_zeros),
        cmocka_unit_test(unreadable_memory_is_recognised),
        cmocka_unit_test(a_guarded_copy_survives_a_fault),
    };

    return cmocka_run_group_tests(tests, map_stacks, NULL);
}
