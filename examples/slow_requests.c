/* Keeps the samples of the requests that turned out slow. The clock is the wall's, as a request can
 * be slow by waiting.
 *
 *     ./slow_requests && go tool pprof -top -cum -tagfocus=slow=yes slow_requests.pb.gz */
#include "example.h"

#include <stackbeat/profiler.h>
#include <unistd.h>

static void read_cache(void)
{
    work_for_ms(2);
}

static void wait_for_database(void)
{
    usleep(100000);
}

static void handle_request(int number)
{
    const struct stackbeat_item slow = { .name = "slow", .text = "yes" };
    uint64_t start_ns = stackbeat_now_ns();

    read_cache();
    if (number % 20 == 10)
        wait_for_database();

    uint64_t end_ns = stackbeat_now_ns();
    if (end_ns - start_ns > 80 * MS)
        check(stackbeat_item_apply_to_period(&slow, STACKBEAT_SCOPE_THREAD, start_ns, end_ns));
}

int main(void)
{
    const struct stackbeat_pprof_options output = {
        .size = sizeof output,
        .path = "slow_requests.pb.gz",
    };
    struct stackbeat_profiler_options options = {
        .size = sizeof options,
        .clock = STACKBEAT_CLOCK_WALL,
        .interval_ns = 5 * MS,
    };
    struct stackbeat_profiler *profiler;

    check(stackbeat_pprof_builder_create(&output, &options.builder));
    check(stackbeat_profiler_create(&options, &profiler));
    check(stackbeat_profiler_start(profiler));
    for (int number = 0; number < 60; number++)
        handle_request(number);
    check(stackbeat_profiler_stop(profiler));
    check(stackbeat_profiler_wait(profiler));
    stackbeat_profiler_destroy(profiler);
    return 0;
}
