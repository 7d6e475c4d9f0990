/* Continuous profiling of a libuv program: its loop begins the main thread's periodic profiles, and
 * its workers are profiled as a pool. A real service would keep the default duration and duty.
 *
 *     ./libuv_loop && go tool pprof -tags loop-*.pb.gz */
#include "example.h"

#include <stackbeat/thread_profiler.h>
#include <uv.h>

enum { JOB_COUNT = 60 };

static struct stackbeat_thread_profiler *main_profiler, *pool_profiler;
static uv_timer_t profile_timer;
static int jobs_done;

/* Profiles arrive one at a time, off the loop's thread. */
static void save(void *context, const struct stackbeat_pprof *profile)
{
    static int serial;
    char path[128];

    (void)context;
    snprintf(path, sizeof path, "loop-%s-%s-%d.pb.gz", profile->items[2].text,
             profile->items[0].text, serial++);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(profile->bytes, 1, profile->size_bytes, file) != profile->size_bytes)
        perror(path);
    if (file)
        fclose(file);
}

static void poll_profiler(uv_timer_t *timer)
{
    uint64_t delay_ns;

    check(stackbeat_thread_profiler_poll(main_profiler, &delay_ns));
    uv_timer_start(timer, poll_profiler, delay_ns / MS + 1, 0);
}

static void compute_on_worker(uv_work_t *job)
{
    (void)job;
    check(stackbeat_thread_profiler_set_active(pool_profiler, true));
    check(stackbeat_work_begin());
    work_for_ms(5);
    check(stackbeat_thread_profiler_set_active(pool_profiler, false));
}

static void reply_on_loop(uv_work_t *job, int status)
{
    check(stackbeat_work_begin());
    work_for_ms(5);
    if (status == 0 && ++jobs_done < JOB_COUNT)
        uv_queue_work(job->loop, job, compute_on_worker, reply_on_loop);
    else
        uv_close((uv_handle_t *)&profile_timer, NULL);
}

int main(void)
{
    const struct stackbeat_client client = {
        .size = sizeof client,
        .clock = STACKBEAT_CLOCK_WALL,
        .interval_ns = 4 * MS,
        .duration_ns = 100 * MS,
        .duty = 0.5,
        .process_type = "example",
        .receive = save,
    };
    const struct stackbeat_thread_profiler_options on_loop = {
        .size = sizeof on_loop,
        .client = &client,
        .polled = 1,
    };
    const struct stackbeat_thread_profiler_options on_pool = {
        .size = sizeof on_pool,
        .thread = STACKBEAT_ADDED_THREADS,
        .client = &client,
    };
    uv_work_t job;

    /* The start-up profile runs from here, before there is a loop. */
    check(stackbeat_thread_profiler_start(&on_loop, &main_profiler));
    check(stackbeat_thread_profiler_start(&on_pool, &pool_profiler));

    uv_loop_t *loop = uv_default_loop();
    uv_timer_init(loop, &profile_timer);
    poll_profiler(&profile_timer);
    uv_queue_work(loop, &job, compute_on_worker, reply_on_loop);
    uv_run(loop, UV_RUN_DEFAULT);

    stackbeat_thread_profiler_destroy(pool_profiler);
    stackbeat_thread_profiler_destroy(main_profiler);
    return uv_loop_close(loop) != 0;
}
