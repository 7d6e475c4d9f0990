/* Samples that the program takes itself, with a type and a value. */
#include "base/error.h"
#include "capture/agent_link.h"
#include "capture/cpu.h"
#include "library/forks.h"
#include "library/profilers.h"
#include "library/signal_stacks.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TYPES = 32 };

/* Under sb_lock(), but an entry is filled in before it is counted, and never changes. */
static struct sb_event_type types[MAX_TYPES];
static _Atomic size_t type_count;

static bool is_word(const char *text, size_t room)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

    return length > 0 && length < room && text[length] == '\0';
}

static const struct sb_event_type *find_type(const char *name)
{
    for (size_t i = 0; i < type_count; i++)
        if (strcmp(types[i].name, name) == 0)
            return &types[i];
    return NULL;
}

static int add_type(const char *name, const char *unit)
{
    if (!is_word(name, sizeof types->name) || !is_word(unit, sizeof types->unit))
        return sb_fail(
            EINVAL,
            "a sample type has 1 to %zu letters, digits and underscores, and its unit 1 to %zu",
            sizeof types->name - 1, sizeof types->unit - 1);
    if (strcmp(name, "samples") == 0 || strcmp(name, "cpu") == 0 || strcmp(name, "wall") == 0)
        return sb_fail(EINVAL, "the sample type \"%s\" is the profiler's own", name);
    int result = sb_library_prepare();
    if (result < 0)
        return result;
    sb_lock();
    if (!find_type(name) && type_count < MAX_TYPES) {
        memcpy(types[type_count].name, name, strlen(name));
        memcpy(types[type_count].unit, unit, strlen(unit));
        type_count++;
    }
    sb_unlock();
    return find_type(name)
               ? 0
               : sb_fail(ENOSPC, "a program can have at most %d sample types", MAX_TYPES);
}

/* The sampling thread may not have begun a profile yet, or not have found this thread. */
static void join_profiles(void)
{
    static __thread uint64_t joined_changes;

    if (joined_changes == sb_sampling_thread_changes() || sb_is_in_callback())
        return;
    uint32_t tid = (uint32_t)gettid();
    sb_signal_stack_give_own();
    sb_lock();
    sb_profilers_wait_until_begun();
    for (struct stackbeat_profiler *profiler = sb_profilers_running(); profiler;
         profiler = profiler->next)
        if (profiler->collection.is_capturing && sb_profiler_covers(profiler, tid))
            sb_capture_add_thread(&profiler->collection.capture, tid, NULL);
    joined_changes = sb_sampling_thread_changes();
    sb_unlock();
}

__attribute__((noinline)) int stackbeat_sample_now(const char *type, const char *unit,
                                                   uint64_t value)
{
    uint64_t registers[SB_REG_COUNT];

    if (!type || !unit)
        return sb_fail_null("the sample type or its unit");
    int result = find_type(type) ? 0 : add_type(type, unit);
    if (result < 0)
        return result;
    const struct sb_event_type *event = find_type(type);
    if (strcmp(event->unit, unit) != 0)
        return sb_fail(EINVAL, "the sample type \"%s\" has the unit \"%s\"", type, event->unit);
    if (value > SB_EVENT_MAX_VALUE)
        return sb_fail(ERANGE, "a sample's value can be at most 2^40");

    bool has_profilers = sb_profilers_running() != NULL;
    const struct sb_agent_link *link = sb_agent_link();
    if (has_profilers)
        join_profiles();
    sb_cpu_save_caller(registers);
    if (has_profilers && sb_captures_write_event(registers, event, value) < 0)
        result = -ENOBUFS;
    return sb_check_reach(link ? link->write_event(registers, event, value) ?: result : result,
                          has_profilers);
}
