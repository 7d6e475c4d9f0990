#include "library/profiler.h"

#include "base/clock.h"
#include "base/error.h"
#include "capture/agent_link.h"
#include "capture/host.h"
#include "capture/safety.h"
#include "labels/labels.h"
#include "library/families.h"
#include "library/forks.h"
#include "library/job_queue.h"
#include "library/profilers.h"
#include "library/sampling_thread.h"
#include "library/signal_stacks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIN_INTERVAL_NS (100 * SB_NS_PER_US)
#define YEAR_NS (SB_NS_PER_S * 3600 * 24 * 366)

static int check_thread(int32_t thread)
{
    uint64_t cpu_ns;

    if (thread < STACKBEAT_ADDED_THREADS)
        return sb_fail(EINVAL, "%d is not a thread id", thread);
    if (thread > 0 && !sb_own_thread_cpu_ns((uint32_t)thread, &cpu_ns))
        return sb_fail(ESRCH, "thread %d has ended, or is not in this process", thread);
    return 0;
}

int sb_profiler_check_options(struct stackbeat_profiler_options *options)
{
    if (options->clock != STACKBEAT_CLOCK_CPU && options->clock != STACKBEAT_CLOCK_WALL)
        return sb_fail(EINVAL, "%" PRIu32 " is not a clock", options->clock);
    if (options->interval_ns < MIN_INTERVAL_NS || options->interval_ns > YEAR_NS)
        return sb_fail(
            EINVAL, "the interval is %" PRIu64 " ns, but must be from 100 microseconds to a year",
            options->interval_ns);
    if (options->initial_delay_ns > 100 * YEAR_NS || options->duration_ns > 100 * YEAR_NS)
        return sb_fail(EINVAL, "the initial delay and the duration can be at most 100 years");
    if (options->thread == STACKBEAT_THIS_THREAD)
        options->thread = gettid();
    return check_thread(options->thread);
}

int stackbeat_profiler_create(const struct stackbeat_profiler_options *options,
                              struct stackbeat_profiler **out)
{
    struct stackbeat_profiler_options copy;
    struct stackbeat_builder builder;

    if (!out)
        return sb_fail_null("`out`");
    int result = SB_OPTIONS_COPY(&copy, options, "the profiler's options");
    if (result == 0)
        result = sb_profiler_check_options(&copy);
    if (result == 0)
        result = SB_OPTIONS_COPY(&builder, copy.builder, "the builder");
    if (result == 0)
        result = sb_library_prepare();
    if (result < 0)
        return result;

    struct stackbeat_profiler *profiler =
        aligned_alloc(_Alignof(struct stackbeat_profiler), sizeof *profiler);
    if (!profiler)
        return sb_fail_no_memory();
    *profiler = (struct stackbeat_profiler){ .options = copy, .builder = builder };
    profiler->options.builder = &profiler->builder;
    profiler->collection.profiler = profiler->delivery.profiler = profiler;

    struct sb_hooks *hooks = &profiler->collection.capture.hooks;
    hooks->items[SB_PART_LABELS] = (struct sb_hook){ sb_metadata_write, NULL, false };
    hooks->items[SB_PART_BUILDER] =
        (struct sb_hook){ builder.record_metadata, builder.context, true };
    hooks->count = SB_PART_FIRST_UNWINDER;
    *out = profiler;
    return 0;
}

/* The rest of what such a profiler holds may have been half changed when the process forked. */
static bool is_inherited(const struct stackbeat_profiler *profiler)
{
    return profiler->state != SB_PROFILER_CREATED && profiler->state != SB_PROFILER_COMPLETED &&
           !sb_is_this_process(profiler->started_in);
}

int sb_profiler_start_at(struct stackbeat_profiler *profiler, uint64_t start_ns)
{
    const struct stackbeat_profiler_options *options = &profiler->options;
    int result = check_thread(options->thread);
    if (result < 0)
        return result;
    if (sb_host.is_retired)
        return sb_fail(
            ENOTSUP,
            "the program has set a seccomp filter that forbids the profiler's system calls");
    if (!sb_kernel_timers_are_safe())
        return sb_fail(ENOTSUP, "this kernel's CPU timers can make a system call fail with EINTR");
    if (!sb_host.is_wrapped && sb_is_emulated(environ))
        return sb_fail(ENOTSUP,
                       "the program runs under an emulator, such as Valgrind or qemu-user");
    unsigned own_calls = sb_program_own_calls(NULL);
    if (own_calls & (SB_CALLS_SIGACTION | SB_CALLS_SECCOMP))
        return sb_fail(ENOTSUP,
                       "the program sets %s without libc, so a sample could kill it; `stackbeat "
                       "record` can sample it from outside",
                       own_calls & SB_CALLS_SECCOMP ? "a seccomp filter" : "signal actions");
    if (own_calls & SB_CALLS_IO_URING)
        sb_captures_time_user_only();
    /* This may take the loader's lock, which the sampling thread must not wait for. */
    sb_agent_link();
    if (!sb_is_in_callback() && (options->thread < 0 || options->thread == gettid()))
        sb_signal_stack_give_own();
    return sb_sampling_thread_add(profiler, start_ns);
}

int stackbeat_profiler_start(struct stackbeat_profiler *profiler)
{
    if (!profiler)
        return sb_fail_null("the profiler");
    int result = sb_profiler_start_at(profiler, sb_now_ns() + profiler->options.initial_delay_ns);

    sb_families_wait_for_new_profiles();
    return result;
}

int stackbeat_profiler_stop(struct stackbeat_profiler *profiler)
{
    if (!profiler)
        return sb_fail_null("the profiler");
    sb_lock();
    if (profiler->state == SB_PROFILER_RUNNING) {
        profiler->stop_requested = true;
        sb_sampling_thread_wake();
    }
    sb_unlock();
    return 0;
}

int sb_profiler_wait_until(struct stackbeat_profiler *profiler, uint64_t deadline_ns)
{
    int result = 0;

    sb_lock();
    if (profiler->state == SB_PROFILER_CREATED)
        result = sb_fail(EINVAL, "the profiler has not been started");
    else if (is_inherited(profiler))
        result = sb_fail(ECHILD, "the profiler runs in the process that forked this one");
    else if (profiler->state != SB_PROFILER_COMPLETED && sb_is_in_callback())
        result = sb_fail(EDEADLK, "a profiler's callback cannot wait for a profile");
    while (result == 0 && profiler->state != SB_PROFILER_COMPLETED)
        if (!sb_wait_for_change(deadline_ns))
            result = sb_fail(ETIMEDOUT, "the profile did not complete in time");
    sb_unlock();
    if (result < 0)
        return result;
    sb_sampling_thread_join_if_idle();
    return profiler->result < 0 ? sb_fail(-profiler->result, "%s", profiler->error) : 0;
}

int stackbeat_profiler_wait(struct stackbeat_profiler *profiler)
{
    return profiler ? sb_profiler_wait_until(profiler, UINT64_MAX) : sb_fail_null("the profiler");
}

void stackbeat_profiler_destroy(struct stackbeat_profiler *profiler)
{
    if (!profiler)
        return;
    stackbeat_profiler_stop(profiler);
    sb_lock();
    bool never_started = profiler->state == SB_PROFILER_CREATED;
    bool inherited = is_inherited(profiler);
    bool unfinished = !never_started && !inherited && profiler->state != SB_PROFILER_COMPLETED;
    bool abandoned = unfinished && sb_is_in_callback();

    profiler->abandoned = abandoned;
    while (unfinished && !abandoned && profiler->state != SB_PROFILER_COMPLETED)
        sb_wait_for_change(UINT64_MAX);
    sb_unlock();

    if (abandoned || inherited)
        return;
    if (never_started)
        sb_profiler_destroy_hooks(profiler);
    sb_sampling_thread_join_if_idle();
    sb_profiler_free(profiler);
}

static bool takes_additions(const struct stackbeat_profiler *profiler)
{
    return profiler->state <= SB_PROFILER_RUNNING && !profiler->stop_requested &&
           !is_inherited(profiler);
}

int stackbeat_profiler_add_thread(struct stackbeat_profiler *profiler, int32_t thread)
{
    if (!profiler)
        return sb_fail_null("the profiler");
    if (profiler->options.thread != STACKBEAT_ADDED_THREADS || thread < 0)
        return sb_fail(EINVAL, "threads are added one by one, to a profiler that was created for "
                               "STACKBEAT_ADDED_THREADS");
    uint32_t tid = (uint32_t)(thread == STACKBEAT_THIS_THREAD ? gettid() : thread);
    int result = 0;

    sb_lock();
    if (!sb_profiler_covers(profiler, tid) && takes_additions(profiler)) {
        result = check_thread(thread);
        if (result == 0 && SB_ARRAY_PUSH(&profiler->added, tid) < 0)
            result = sb_fail_no_memory();
        sb_sampling_thread_note_change();
        sb_sampling_thread_wake();
    }
    sb_unlock();
    return result;
}

int stackbeat_profiler_add_unwinder(struct stackbeat_profiler *profiler,
                                    const struct stackbeat_unwinder *unwinder)
{
    struct stackbeat_unwinder copy;

    if (!profiler)
        return sb_fail_null("the profiler");
    int result = SB_OPTIONS_COPY(&copy, unwinder, "the unwinder");
    if (result < 0)
        return result;
    if (!copy.can_unwind != !copy.try_unwind)
        return sb_fail(EINVAL, "an unwinder needs both can_unwind and try_unwind, or neither");

    struct sb_hooks *hooks = &profiler->collection.capture.hooks;
    sb_lock();
    bool wanted = takes_additions(profiler);
    if (wanted && hooks->count == SB_PART_FIRST_UNWINDER + STACKBEAT_MAX_UNWINDERS) {
        result = sb_fail(ENOSPC, "a profiler takes at most %d unwinders", STACKBEAT_MAX_UNWINDERS);
    } else if (wanted) {
        profiler->unwinders.list[hooks->count - SB_PART_FIRST_UNWINDER] = copy;
        hooks->items[hooks->count] = (struct sb_hook){ copy.capture, copy.context, true };
        hooks->count++;
        sb_sampling_thread_wake();
    }
    sb_unlock();
    if (!wanted && copy.destroy)
        copy.destroy(copy.context);
    return result;
}

int stackbeat_profiler_statistics(struct stackbeat_profiler *profiler,
                                  struct stackbeat_statistics *out)
{
    if (!profiler || !out)
        return sb_fail_null("the profiler or `out`");
    size_t size = out->size;
    if (size < sizeof out->size)
        return sb_fail(EINVAL, "set the `size` of the statistics to its sizeof");
    sb_lock();
    memcpy(out, &profiler->statistics, SB_MIN(size, sizeof *out));
    sb_unlock();
    out->size = size;
    return 0;
}

void stackbeat_executor_set(stackbeat_post_function *post, void *context)
{
    /* Without the fork handler a child might inherit the queue's lock, held. */
    if (sb_library_prepare() == 0)
        sb_job_queue_set_executor(post, context);
}
