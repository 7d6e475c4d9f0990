/* The easy way in: one profiler of all threads, with the standard builder. */
#include "base/clock.h"
#include "base/error.h"
#include "capture/host.h"
#include "library/forks.h"
#include "library/profiler.h"

#include <errno.h>
#include <unistd.h>

enum { DEFAULT_HZ = 100, MAX_HZ = 10000 };

/* exit() may be called where the profile cannot complete, as in a handler that interrupted
 * malloc(). The program must end all the same. */
#define EXIT_WAIT_NS (10 * SB_NS_PER_S)

/* Under sb_lock(). In a forked child, the mark shows that the profiler is the parent's. */
static struct stackbeat_profiler *running;
static struct sb_process_mark running_in;

static struct stackbeat_profiler *take_running(void)
{
    struct stackbeat_profiler *profiler = NULL;

    if (sb_library_prepare() < 0)
        return NULL;
    sb_lock();
    if (running && sb_is_this_process(running_in)) {
        profiler = running;
        running = NULL;
    }
    sb_unlock();
    return profiler;
}

static int finish(struct stackbeat_profiler *profiler, uint64_t deadline_ns)
{
    stackbeat_profiler_stop(profiler);
    int result = sb_profiler_wait_until(profiler, deadline_ns);

    if (result != -ETIMEDOUT)
        stackbeat_profiler_destroy(profiler);
    return result;
}

static _Atomic int exit_pid;

/* It runs after the program's own exit handlers and destructors, which may still stop the profile.
 */
__attribute__((destructor(101))) static void stop_at_exit(void)
{
    /* A child made without fork handlers may have inherited the lock, held. */
    bool is_ours = exit_pid && !sb_host.is_retired && exit_pid == getpid();
    struct stackbeat_profiler *profiler = is_ours ? take_running() : NULL;

    if (profiler)
        finish(profiler, sb_now_ns() + EXIT_WAIT_NS);
}

static int create(const char *path, enum stackbeat_clock clock, unsigned hz,
                  struct stackbeat_profiler **out)
{
    const struct stackbeat_pprof_options pprof = { .size = sizeof pprof, .path = path };
    struct stackbeat_profiler_options options = {
        .size = sizeof options,
        .thread = STACKBEAT_ALL_THREADS,
        .clock = clock,
        .interval_ns = SB_NS_PER_S / hz,
    };
    int result = stackbeat_pprof_builder_create(&pprof, &options.builder);

    if (result < 0)
        return result;
    result = stackbeat_profiler_create(&options, out);
    if (result < 0)
        options.builder->destroy(options.builder->context);
    return result;
}

int stackbeat_start_with(const char *output_path, enum stackbeat_clock clock, unsigned frequency_hz)
{
    static bool starting;
    struct stackbeat_profiler *profiler = NULL;

    if (!output_path)
        return sb_fail_null("the output path");
    if (frequency_hz > MAX_HZ)
        return sb_fail(EINVAL, "the frequency is %u Hz, but can be at most %d", frequency_hz,
                       MAX_HZ);
    int result = create(output_path, clock, frequency_hz ?: DEFAULT_HZ, &profiler);
    if (result < 0)
        return result;
    sb_lock();
    bool taken = (running || starting) && sb_is_this_process(running_in);
    if (!taken) {
        starting = true;
        running = NULL;
        running_in = sb_mark_this_process();
    }
    sb_unlock();

    if (taken) {
        result = sb_fail(EALREADY, "a profile is running; call stackbeat_stop() first");
    } else {
        exit_pid = getpid();
        result = stackbeat_profiler_start(profiler);
        sb_lock();
        starting = false;
        running = result == 0 ? profiler : NULL;
        sb_unlock();
    }
    if (result < 0)
        stackbeat_profiler_destroy(profiler);
    return result;
}

int stackbeat_start(const char *output_path)
{
    return stackbeat_start_with(output_path, STACKBEAT_CLOCK_CPU, 0);
}

int stackbeat_stop(void)
{
    struct stackbeat_profiler *profiler = take_running();

    return profiler ? finish(profiler, UINT64_MAX)
                    : sb_fail(EINVAL, "no profile is running; call stackbeat_start() first");
}

const char *stackbeat_last_error(void)
{
    return sb_last_error();
}

uint64_t stackbeat_now_ns(void)
{
    return sb_now_ns();
}

int32_t stackbeat_thread_id(void)
{
    return gettid();
}

const char *stackbeat_version(void)
{
    return SB_VERSION;
}
