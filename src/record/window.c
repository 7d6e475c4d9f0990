/* Squares a window's samples with the kernel's account of CPU time, and starts the next window. */
#include "base/clock.h"
#include "model/profile.h"
#include "record/recording.h"

#include <stdio.h>
#include <string.h>

enum { MAX_START_UP_NAMES = 1000 };

/* Parents are read before their children, so a child that is reaped meanwhile is left for the next
 * window rather than counted twice. */
static uint64_t total_cpu_ns(const struct sb_recording *recording)
{
    uint64_t total_ns = recording->reaped_cpu_ns;

    for (size_t i = 0; i < recording->processes.count; i++) {
        const struct sb_process *process = recording->processes.items[i];
        uint64_t cpu_ns;

        if (sb_process_cpu_ns(process->pid, &cpu_ns) && cpu_ns > process->cpu_before_ns)
            total_ns += cpu_ns - process->cpu_before_ns;
    }
    return total_ns;
}

static void leave_out_paused_time(struct sb_recording *recording, uint64_t total_ns)
{
    if (recording->paused && total_ns > recording->paused_at_cpu_ns)
        recording->accounted_cpu_ns += total_ns - recording->paused_at_cpu_ns;
    recording->paused_at_cpu_ns = total_ns;
}

void sb_recording_pause(struct sb_recording *recording, bool paused)
{
    leave_out_paused_time(recording, total_cpu_ns(recording));
    recording->paused = paused;
    for (size_t i = 0; i < recording->sources.count; i++) {
        struct sb_source *source = recording->sources.items[i];

        if (source->pause)
            source->pause(source, recording);
    }
}

int sb_recording_add_start_up(struct sb_recording *recording, const char *name, uint64_t cpu_ns)
{
    struct sb_start_up start_up = { .cpu_ns = cpu_ns };

    if (cpu_ns == 0 || recording->paused)
        return 0;
    for (size_t i = 0; i < recording->start_ups.count; i++) {
        if (strcmp(recording->start_ups.items[i].name, name) == 0) {
            recording->start_ups.items[i].cpu_ns += cpu_ns;
            return 0;
        }
    }
    snprintf(start_up.name, sizeof start_up.name, "%s", name);
    return recording->start_ups.count < MAX_START_UP_NAMES
               ? SB_ARRAY_PUSH(&recording->start_ups, start_up)
               : 0;
}

static int add_missing_time(struct sb_recording *recording, uint64_t now_ns, uint64_t missing_ns)
{
    int result = 0;

    if (recording->only_process.pid > 0)
        return sb_recording_add_unsampled(recording, &recording->only_process, 0, now_ns,
                                          missing_ns);
    for (size_t i = 0; result == 0 && missing_ns > 0 && i < recording->start_ups.count; i++) {
        uint64_t cpu_ns = SB_MIN(recording->start_ups.items[i].cpu_ns, missing_ns);
        struct sb_process named = { 0 };

        memcpy(named.name, recording->start_ups.items[i].name, sizeof named.name);
        result = sb_recording_add_unsampled(recording, &named, 0, now_ns, cpu_ns);
        missing_ns -= cpu_ns;
    }
    return result || missing_ns == 0
               ? result
               : sb_recording_add_unsampled(recording, NULL, 0, now_ns, missing_ns);
}

static void scale_weights(struct sb_profile *profile, double factor)
{
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t *weight_ns = &sb_profile_values(profile, i)[profile->weight_type];

        *weight_ns = (int64_t)((double)*weight_ns * factor);
    }
}

/* The kernel's total can be the one that is short: it omits children that nobody waited for. So
 * weights shrink only by what the sources know they overcharged. */
static int square_with_kernel(struct sb_recording *recording, uint64_t now_ns)
{
    uint64_t total_ns = total_cpu_ns(recording);
    int result = 0;

    leave_out_paused_time(recording, total_ns);
    uint64_t charged_ns =
        recording->accounted_cpu_ns + recording->sampled_ns - recording->off_cpu_ns;
    if (total_ns > charged_ns) {
        result = add_missing_time(recording, now_ns, total_ns - charged_ns);
    } else if (recording->kind == SB_PROFILE_CPU &&
               recording->overcharged_ns < recording->sampled_ns) {
        uint64_t kept_ns =
            recording->sampled_ns - SB_MIN(charged_ns - total_ns, recording->overcharged_ns);

        scale_weights(sb_builder_profile(recording->builder),
                      (double)kept_ns / (double)recording->sampled_ns);
        recording->sampled_ns = kept_ns;
    }
    recording->accounted_cpu_ns += recording->sampled_ns - recording->off_cpu_ns;
    return result;
}

int sb_recording_close_window(struct sb_recording *recording, struct sb_builder **out)
{
    struct sb_profile *profile = sb_builder_profile(recording->builder);
    uint64_t now_ns = sb_now_ns();
    struct sb_builder *next;
    int result = sb_builder_create(recording->kind, recording->period_ns, now_ns, &next);

    if (result != 0)
        return result;
    /* What a failure leaves out is still in the kernel's total, and shows as unsampled. */
    for (size_t i = 0; i < recording->sources.count; i++) {
        struct sb_source *source = recording->sources.items[i];

        if (source->flush)
            source->flush(source, recording, now_ns);
    }
    result = square_with_kernel(recording, now_ns);
    if (result == 0)
        result = sb_profile_set_clock(profile, recording->clock);
    if (result != 0) {
        sb_builder_destroy(next);
        return result;
    }
    profile->lost_samples = recording->lost_samples;
    sb_builder_finish(recording->builder, now_ns);
    *out = recording->builder;
    recording->builder = next;
    recording->window++;
    recording->start_ups.count = 0;
    recording->sample_count = recording->lost_samples = 0;
    recording->sampled_ns = recording->off_cpu_ns = recording->overcharged_ns = 0;
    return 0;
}
