#include "report/hide.h"

#include "base/error.h"
#include "model/merge.h"
#include "report/interpreter.h"
#include "report/pattern.h"

#include <stdlib.h>

static int mark_frames(const struct sb_hiding *hiding, const struct sb_frames *frames,
                       uint8_t *is_hidden)
{
    int error = 0;

    for (size_t i = 0; !error && i < hiding->patterns.count; i++)
        error = sb_pattern_mark_frames(hiding->patterns.items[i], frames, true, is_hidden);
    for (size_t id = 0; id < frames->frames.count; id++) {
        const struct sb_named_frame *frame = &frames->frames.items[id];

        is_hidden[id] |= (hiding->system && frame->is_system) || frame->is_interpreter;
        /* Without these two and their causes, the profile would look sounder than it is. */
        is_hidden[id] &= frame->kind != SB_FRAME_TRUNCATED && frame->kind != SB_FRAME_UNSAMPLED;
    }
    return error;
}

/* `ids` are the location's frames. Returns whether any is left; if not, it stays as it is. */
static bool thin_location(struct sb_profile *profile, struct sb_location *location,
                          const uint32_t *ids, const uint8_t *is_hidden, bool hide_inlined)
{
    uint32_t kept = 0;

    if (!location->line_count)
        return !is_hidden[ids[0]];
    for (uint32_t i = hide_inlined ? location->line_count - 1 : 0; i < location->line_count; i++)
        if (!is_hidden[ids[i]])
            profile->lines.items[location->first_line + kept++] =
                profile->lines.items[location->first_line + i];
    location->line_count = kept ?: location->line_count;
    return kept;
}

static int bypass_locations(struct sb_profile *profile, const uint8_t *is_kept)
{
    /* The stack that takes each stack's samples and callees. */
    uint32_t *heir = calloc(profile->stacks.count, sizeof *heir), emptied = 0, location;
    int error = 0;

    if (!heir)
        return sb_fail_no_memory();
    for (uint32_t id = 1; id < profile->stacks.count; id++) {
        struct sb_stack *stack = &profile->stacks.items[id];

        stack->caller = heir[stack->caller];
        heir[id] = is_kept[stack->location] ? id : stack->caller;
    }
    for (size_t i = 0; !error && i < profile->samples.count; i++) {
        uint32_t *stack = &profile->samples.items[i].stack;

        if (*stack && !heir[*stack] && !emptied)
            error = sb_profile_intern_named_location(profile, 0, 0, SB_NAME_HIDDEN, &location)
                        ?: sb_profile_intern_stack(profile, 0, location, &emptied);
        if (*stack)
            *stack = heir[*stack] ?: emptied;
    }
    free(heir);
    return error;
}

static int hide_frames(const struct sb_hiding *hiding, struct sb_profile *profile,
                       const struct sb_frames *frames)
{
    uint8_t *is_hidden = calloc(frames->frames.count + profile->locations.count, 1), *is_kept;
    int error;

    if (!is_hidden)
        return sb_fail_no_memory();
    is_kept = is_hidden + frames->frames.count;
    error = mark_frames(hiding, frames, is_hidden);
    for (size_t id = 1; !error && id < profile->locations.count; id++)
        is_kept[id] =
            thin_location(profile, &profile->locations.items[id],
                          &frames->ids.items[frames->first[id]], is_hidden, hiding->inlined);
    error = error ?: bypass_locations(profile, is_kept);
    free(is_hidden);
    return error;
}

int sb_hiding_apply(const struct sb_hiding *hiding, struct sb_profile *profile)
{
    struct sb_frames frames;
    int error;

    if (!sb_hiding_is_set(hiding))
        return 0;
    error = sb_frames_init(&frames, profile, SB_SAME_NAME_AND_MODULE)
                ?: (hiding->interpreter ? sb_frames_mark_interpreter(&frames, profile) : 0)
                ?: hide_frames(hiding, profile, &frames);
    sb_frames_deinit(&frames);
    return error;
}

int sb_fold_interpreter(const struct sb_profile *profile, struct sb_profile **out)
{
    struct sb_profile *draft = NULL, *folded = NULL;

    *out = NULL;
    if (!sb_profile_has_python(profile))
        return 0;
    int error = sb_profile_create(&draft)
        ?: sb_profile_merge(draft, profile, NULL)
        ?: sb_hiding_apply(&(struct sb_hiding){ .interpreter = true }, draft)
        ?: sb_profile_create(&folded) ?: sb_profile_merge(folded, draft, NULL);

    sb_profile_destroy(draft);
    if (error)
        sb_profile_destroy(folded);
    else
        *out = folded;
    return error;
}
