#include "record/recording.h"

#include "base/clock.h"
#include "base/error.h"
#include "symbols/table_names.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int sb_recording_create(enum sb_profile_kind kind, uint64_t period_ns, struct sb_recording **out)
{
    struct sb_recording *recording = calloc(1, sizeof *recording);

    if (!recording)
        return sb_fail_no_memory();
    *recording = (struct sb_recording){ .kind = kind, .period_ns = period_ns, .clock = "timer" };
    recording->metadata = malloc(sizeof *recording->metadata);
    int result =
        recording->metadata ? sb_module_cache_create(&recording->modules) : sb_fail_no_memory();
    if (result == 0)
        result = sb_walker_create(&recording->walker);
    if (result == 0)
        result = sb_jit_create(&recording->jit);
    if (result == 0) {
        struct sb_unwinder jit_unwinder = sb_jit_unwinder(recording->jit);

        result = sb_unwinder_chain_add(&recording->unwinders, &jit_unwinder);
    }
    if (result == 0)
        result = sb_builder_create(kind, period_ns, sb_now_ns(), &recording->builder);
    if (result != 0) {
        sb_recording_destroy(recording);
        return result;
    }
    sb_module_cache_map_files(recording->modules);
    *out = recording;
    return 0;
}

void sb_recording_remove_sources(struct sb_recording *recording)
{
    while (recording->processes.count > 0)
        sb_process_remove(recording, recording->processes.items[recording->processes.count - 1]);
    while (recording->sources.count > 0) {
        struct sb_source *source = recording->sources.items[--recording->sources.count];

        if (source->destroy)
            source->destroy(source);
    }
}

void sb_recording_destroy(struct sb_recording *recording)
{
    if (!recording)
        return;
    sb_recording_remove_sources(recording);
    sb_builder_destroy(recording->builder);
    sb_walker_destroy(recording->walker);
    sb_unwinder_chain_deinit(&recording->unwinders);
    sb_jit_destroy(recording->jit);
    sb_module_cache_destroy(recording->modules);
    for (size_t i = 0; i < recording->notes.count; i++)
        free(recording->notes.items[i]);
    free(recording->notes.items);
    free(recording->processes.items);
    free(recording->sources.items);
    free(recording->helpers.items);
    free(recording->start_ups.items);
    free(recording->metadata);
    free(recording);
}

int sb_recording_add_source(struct sb_recording *recording, struct sb_source *source)
{
    int result = SB_ARRAY_PUSH(&recording->sources, source);

    if (result != 0 && source->destroy)
        source->destroy(source);
    return result;
}

static void remove_spent_sources(struct sb_recording *recording)
{
    size_t kept = 0;

    for (size_t i = 0; i < recording->sources.count; i++) {
        struct sb_source *source = recording->sources.items[i];

        if (source->is_spent)
            source->destroy(source);
        else
            recording->sources.items[kept++] = source;
    }
    recording->sources.count = kept;
}

static void trim_modules(struct sb_recording *recording)
{
    if (!sb_module_cache_trim_is_due(recording->modules, sb_now_ns()))
        return;
    sb_profile_keep_modules(sb_builder_profile(recording->builder));
    sb_module_cache_trim(recording->modules);
}

static void wait_for_sources(const struct sb_recording *recording, struct pollfd *polls)
{
    uint64_t next_ns = SB_NEVER, now_ns = sb_now_ns();

    for (size_t i = 0; i < recording->sources.count; i++) {
        const struct sb_source *source = recording->sources.items[i];

        polls[i] = (struct pollfd){ source->serve ? source->descriptor : -1, POLLIN, 0 };
        if (source->serve && source->next_ns != SB_NEVER)
            next_ns = SB_MIN(next_ns, source->next_ns + source->slack_ns);
    }
    struct timespec timeout = sb_timespec_from_ns(next_ns > now_ns ? next_ns - now_ns : 0);
    ppoll(polls, recording->sources.count, next_ns == SB_NEVER ? NULL : &timeout, NULL);
}

int sb_recording_run(struct sb_recording *recording)
{
    char first_failure[512];
    int first_result = 0;

    while (!recording->ended) {
        /* Serving may add sources, which wait for the next round. */
        size_t count = recording->sources.count;
        struct pollfd polls[count + 1];

        wait_for_sources(recording, polls);
        for (size_t i = 0; i < count; i++) {
            struct sb_source *source = recording->sources.items[i];
            uint64_t now_ns = sb_now_ns();

            if (!source->serve || (!polls[i].revents && source->next_ns > now_ns))
                continue;
            int result = source->serve(source, recording, now_ns);
            if (result < 0)
                source->serve = NULL;
            if (result < 0 && first_result == 0) {
                first_result = result;
                snprintf(first_failure, sizeof first_failure, "%s", sb_last_error());
            }
        }
        remove_spent_sources(recording);
        trim_modules(recording);
    }
    return first_result ? sb_fail(-first_result, "%s", first_failure) : 0;
}

void sb_recording_catch_up(struct sb_recording *recording)
{
    for (size_t i = 0; i < recording->sources.count; i++) {
        struct sb_source *source = recording->sources.items[i];

        if (source->catch_up)
            source->catch_up(source, recording);
    }
}

int sb_recording_note(struct sb_recording *recording, const char *format, ...)
{
    enum { MAX_NOTES = 4 };
    char text[640];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < recording->notes.count; i++)
        if (i + 1 == MAX_NOTES || strcmp(recording->notes.items[i], text) == 0)
            return 0;
    char *note = strdup(text);
    if (note && SB_ARRAY_PUSH(&recording->notes, note) == 0)
        return 0;
    free(note);
    return sb_fail_no_memory();
}

bool sb_recording_lists_helper(const struct sb_recording *recording, int pid)
{
    for (size_t i = 0; i < recording->helpers.count; i++)
        if (recording->helpers.items[i] == pid)
            return true;
    return false;
}

bool sb_recording_hand_over(struct sb_recording *recording, int pid)
{
    int *refused = &recording->refused_pids[(size_t)pid % SB_COUNT_OF(recording->refused_pids)];

    if (*refused == pid)
        return false;
    for (size_t i = 0; i < recording->sources.count; i++) {
        struct sb_source *source = recording->sources.items[i];

        if (source->adopt && source->adopt(source, recording, pid) == 0)
            return true;
    }
    *refused = pid;
    recording->unentered_count++;
    return false;
}
