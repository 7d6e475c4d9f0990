/* Runs the weighing on this thread's real timer, with no ring reader in between. */
#include "base/clock.h"
#include "capture/signal_action.h"
#include "capture/target.h"
#include "check.h"

#include <sys/syscall.h>
#include <unistd.h>

static struct sb_capture capture;
static struct sb_target target;
static volatile uint64_t total_ns, heaviest_ns;

static void weigh(int number, siginfo_t *info, void *context)
{
    uint64_t weight_ns = sb_target_weigh_timer(&target, info);

    (void)number, (void)context;
    total_ns += weight_ns;
    if (weight_ns > heaviest_ns)
        heaviest_ns = weight_ns;
}

static void start(uint64_t period_ns)
{
    struct sb_signal_action displaced;
    struct sb_thread_stack stack;

    capture.period_ns = period_ns;
    capture.tick_ns = sb_tick_ns();
    total_ns = heaviest_ns = 0;
    sb_main_stack_init(&stack);
    assert_int_equal(sb_ring_init(&capture.ring), 0);
    assert_int_equal(sb_signal_take(SIGUSR1, weigh, &displaced), 0);
    assert_int_equal(sb_target_start(&target, &capture, (uint32_t)syscall(SYS_gettid), &stack,
                                     SIGUSR1, (union sigval){ 0 }),
                     0);
}

static void stop(void)
{
    sb_target_stop(&target);
    sb_ring_deinit(&capture.ring);
}

static void burn(uint64_t cpu_ns)
{
    uint64_t end_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;

    /* Reading the CPU clock can make the scheduler switch between ticks, so it is read rarely. */
    for (uint64_t now_ns; (now_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID)) < end_ns;)
        for (uint64_t until_ns = sb_now_ns() + end_ns - now_ns; sb_now_ns() < until_ns;)
            continue;
}

static void weights_add_up_at_any_rate(void **state)
{
    const uint64_t periods_ms[] = { 1, 10, 25 }, cpu_ms = 300;

    (void)state;
    for (size_t i = 0; i < sizeof periods_ms / sizeof *periods_ms; i++) {
        start(periods_ms[i] * SB_NS_PER_MS);
        burn(cpu_ms * SB_NS_PER_MS);
        uint64_t slack_ms = 4 * sb_capture_stride_ns(&capture) / SB_NS_PER_MS;
        assert_in_range(total_ns / SB_NS_PER_MS, cpu_ms - slack_ms, cpu_ms + slack_ms);
        stop();
    }
}

static void time_with_the_signal_blocked_goes_to_no_sample(void **state)
{
    (void)state;
    start(SB_NS_PER_MS);
    sb_signal_mask(SIG_BLOCK, SB_SIGNAL_BIT(SIGUSR1));
    burn(50 * capture.tick_ns);
    sb_signal_mask(SIG_UNBLOCK, SB_SIGNAL_BIT(SIGUSR1));
    assert_in_range(heaviest_ns, 1, 15 * capture.tick_ns);
    stop();
}

static void a_thread_that_no_tick_found_leaves_its_time_to_the_next(void **state)
{
    (void)state;
    start(SB_NS_PER_MS);
    sb_target_stop(&target);
    burn(capture.tick_ns / 2);
    sb_target_settle(&target);
    assert_in_range(total_ns + (uint64_t)capture.ring.shared->carried_ns, capture.tick_ns / 2,
                    2 * capture.tick_ns);
    stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_add_up_at_any_rate),
        cmocka_unit_test(time_with_the_signal_blocked_goes_to_no_sample),
        cmocka_unit_test(a_thread_that_no_tick_found_leaves_its_time_to_the_next),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
