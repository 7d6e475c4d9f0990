#include "report/filter.h"

#include "base/error.h"
#include "model/time_range.h"
#include "report/label_filter.h"
#include "report/nearest.h"
#include "report/pattern.h"
#include "report/terminal.h"

#include <errno.h>
#include <stdlib.h>

enum { FOCUSED = 1, EXCLUDED = 2 };

static bool has_range(const struct sb_filter *filter)
{
    return filter->from_ns || filter->to_ns;
}

bool sb_filter_is_set(const struct sb_filter *filter)
{
    return filter->focus.count || filter->ignore.count || filter->threads.count ||
           filter->processes.count || filter->labels.count || has_range(filter);
}

static int mark_frames(const sb_texts *patterns, const struct sb_frames *frames, uint8_t mark,
                       uint8_t *of_frame)
{
    int error = 0;

    for (size_t i = 0; !error && i < patterns->count; i++)
        error = sb_pattern_mark_frames(patterns->items[i], frames, mark, of_frame);
    return error;
}

static void explain_focus(const struct sb_filter *filter, const struct sb_frames *frames,
                          const uint8_t *of_frame, struct sb_why_empty *why_empty)
{
    for (size_t frame = 0; frame < frames->frames.count; frame++)
        if (of_frame[frame] & FOCUSED)
            return;
    snprintf(why_empty->text, sizeof why_empty->text,
             "no sample passes --focus '%.100s', which matches no function%s",
             filter->focus.items[0], sb_nearest_frame(filter->focus.items[0], frames, NULL).hint);
}

static int mark_stacks(const struct sb_filter *filter, const struct sb_profile *profile,
                       uint8_t *of_stack, struct sb_why_empty *why_empty)
{
    uint8_t *of_frame = NULL;
    struct sb_frames frames;
    int error;

    if (!filter->focus.count && !filter->ignore.count)
        return 0;
    error = sb_frames_init(&frames, profile, SB_SAME_NAME_AND_MODULE);
    if (!error && !(of_frame = calloc(frames.frames.count, sizeof *of_frame)))
        error = sb_fail_no_memory();
    if (of_frame)
        error = mark_frames(&filter->focus, &frames, FOCUSED, of_frame)
                    ?: mark_frames(&filter->ignore, &frames, EXCLUDED, of_frame)
                    ?: sb_frames_mark_stacks(&frames, profile, of_frame, of_stack);
    if (of_frame && !error && filter->focus.count)
        explain_focus(filter, &frames, of_frame, why_empty);
    free(of_frame);
    sb_frames_deinit(&frames);
    return error;
}

static struct sb_time_range range_of(const struct sb_filter *filter)
{
    return (struct sb_time_range){ (int64_t)filter->from_ns, (int64_t)filter->to_ns ?: INT64_MAX };
}

static int check_range(const struct sb_filter *filter, const struct sb_profile *profile,
                       struct sb_why_empty *why_empty)
{
    int64_t last_ns = SB_NO_TIME;

    if (!has_range(filter) || !profile->samples.count)
        return 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (sb_sample_is_within(profile, i, range_of(filter)))
            return 0;
        last_ns = SB_MAX(last_ns, profile->samples.items[i].time_ns);
    }
    if (last_ns == SB_NO_TIME)
        return sb_fail(EINVAL, "the profile's samples have no times, so it has no time range");
    snprintf(why_empty->text, sizeof why_empty->text,
             "no sample passes --from and --to; the last one is at %s", sb_time_text(last_ns).text);
    return 0;
}

static void keep_chosen(const struct sb_filter *filter, struct sb_profile *profile,
                        const uint8_t *of_stack, const uint8_t *of_label_set)
{
    uint8_t wanted = filter->focus.count ? FOCUSED : 0;
    size_t kept = 0;

    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sb_sample sample = profile->samples.items[i];

        if ((of_stack[sample.stack] | of_label_set[sample.label_set]) == wanted &&
            (sample.time_ns != SB_NO_TIME || !has_range(filter)))
            sb_profile_move_sample(profile, i, kept++);
    }
    sb_profile_keep_first_samples(profile, kept);
    if (has_range(filter))
        sb_profile_cut_to(profile, range_of(filter));
}

int sb_filter_apply(const struct sb_filter *filter, struct sb_profile *profile,
                    struct sb_why_empty *why_empty)
{
    uint8_t *of_stack, *of_label_set;
    int error;

    *why_empty->text = '\0';
    if (!sb_filter_is_set(filter))
        return 0;
    of_stack = calloc(profile->stacks.count + profile->label_sets.count, 1);
    if (!of_stack)
        return sb_fail_no_memory();
    of_label_set = of_stack + profile->stacks.count;
    error = check_range(filter, profile, why_empty)
                ?: mark_stacks(filter, profile, of_stack, why_empty)
                ?: sb_label_filter_mark(filter, profile, EXCLUDED, of_label_set, why_empty);
    if (!error)
        keep_chosen(filter, profile, of_stack, of_label_set);
    if (!*why_empty->text)
        *why_empty = (struct sb_why_empty){ "no sample passes all of the filters together" };
    free(of_stack);
    return error;
}

void sb_filter_deinit(struct sb_filter *filter)
{
    free(filter->focus.items);
    free(filter->ignore.items);
    free(filter->threads.items);
    free(filter->processes.items);
    free(filter->labels.items);
}
