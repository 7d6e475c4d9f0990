/* Weighs this thread's real timer signals, and takes them before they reach the ring. */
#include "base/clock.h"
#include "capture/capture.h"
#include "capture/host.h"
#include "capture/signal_action.h"
#include "check.h"

#include <unistd.h>

static struct sb_capture capture;
static volatile uint64_t total_ns, heaviest_ns;

static bool weigh(const void *context, uint32_t tid, uint64_t weight_ns, enum sb_cpu_mode mode)
{
    (void)mode;
    (void)context, (void)tid;
    total_ns += weight_ns;
    if (weight_ns > heaviest_ns)
        heaviest_ns = weight_ns;
    return true;
}

static void start(uint64_t period_ns)
{
    capture =
        (struct sb_capture){ .period_ns = period_ns, .tick_ns = sb_tick_ns(), .divert = weigh };
    total_ns = heaviest_ns = 0;
    sb_host_identify();
    assert_int_equal(sb_ring_init(&capture.ring), 0);
    assert_true(sb_capture_start(&capture));
    assert_int_equal(sb_capture_add_thread(&capture, (uint32_t)gettid(), NULL), 0);
}

static void stop(void)
{
    sb_capture_stop(&capture);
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
    sb_signal_mask(SIG_BLOCK, SB_SIGNAL_BIT(sb_host.signal));
    burn(50 * capture.tick_ns);
    sb_signal_mask(SIG_UNBLOCK, SB_SIGNAL_BIT(sb_host.signal));
    assert_in_range(heaviest_ns, 1, 15 * capture.tick_ns);
    stop();
}

static void a_thread_that_no_tick_found_leaves_its_time_to_the_next(void **state)
{
    (void)state;
    sb_signal_mask(SIG_BLOCK, SB_SIGNAL_BIT(sb_host.signal));
    start(SB_NS_PER_MS);
    burn(capture.tick_ns / 2);
    sb_captures_end_thread((uint32_t)gettid());
    sb_signal_mask(SIG_UNBLOCK, SB_SIGNAL_BIT(sb_host.signal));
    assert_in_range(total_ns + (uint64_t)sb_ring_settings(&capture.ring)->carried_ns,
                    capture.tick_ns / 2, 2 * capture.tick_ns);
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
