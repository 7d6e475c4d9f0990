/* Items that are applied after the fact: to a period, or to the whole profile. */
#include "base/error.h"
#include "engine/builder_state.h"
#include "engine/process.h"

#include <string.h>

/* With more items waiting than this, the oldest are applied early. */
enum { MAX_WAITING_ITEMS = 1 << 14 };

static int extend_blocks(struct sb_builder *builder)
{
    const struct sb_profile *profile = builder->profile;

    for (; builder->covered_count < profile->samples.count; builder->covered_count++) {
        int64_t time_ns = profile->samples.items[builder->covered_count].time_ns;
        size_t index = builder->covered_count / SB_SAMPLES_PER_BLOCK;
        struct sb_block_times first = { time_ns,
                                        index ? builder->blocks.items[index - 1].latest_so_far_ns
                                              : 0 };

        if (index == builder->blocks.count && SB_ARRAY_PUSH(&builder->blocks, first) < 0)
            return sb_fail_no_memory();
        struct sb_block_times *block = &builder->blocks.items[index];
        block->earliest_ns = SB_MIN(block->earliest_ns, time_ns);
        block->latest_so_far_ns = SB_MAX(block->latest_so_far_ns, time_ns);
    }
    return 0;
}

static bool has_number(const struct sb_profile *profile, const struct sb_sample *sample,
                       const char *name, int64_t number)
{
    const struct sb_label *label =
        number ? sb_profile_find_label(profile, sample->label_set, name) : NULL;

    return !number || (label && label->number == number);
}

static int apply(struct sb_builder *builder, const struct sb_waiting_item *waiting)
{
    struct sb_profile *profile = builder->profile;
    const struct sb_item_request *request = &waiting->request;
    const struct stackbeat_item item = sb_item_view(&request->item);
    int64_t start_ns =
        request->whole_profile ? 0 : sb_builder_since_start(builder, request->start_ns);
    int64_t end_ns =
        request->whole_profile ? INT64_MAX : sb_builder_since_start(builder, request->end_ns);
    struct sb_label label;
    int error = extend_blocks(builder) ?: sb_builder_intern_item(builder, &item, &label);

    for (size_t block = builder->blocks.count;
         !error && block-- > 0 && builder->blocks.items[block].latest_so_far_ns >= start_ns;) {
        size_t first = block * SB_SAMPLES_PER_BLOCK;
        size_t end =
            builder->blocks.items[block].earliest_ns < end_ns ? first + SB_SAMPLES_PER_BLOCK : 0;

        for (size_t i = first; !error && i < SB_MIN(end, profile->samples.count); i++) {
            struct sb_sample *sample = &profile->samples.items[i];

            if (sample->time_ns >= start_ns && sample->time_ns < end_ns &&
                has_number(profile, sample, SB_LABEL_TID, request->thread) &&
                has_number(profile, sample, SB_LABEL_PID, waiting->pid))
                error = sb_profile_intern_label_set_with(profile, sample->label_set, &label,
                                                         &sample->label_set);
        }
    }
    return error;
}

int sb_builder_apply_periods(struct sb_builder *builder, uint64_t before_ns)
{
    struct sb_waiting_item *items = builder->period_items.items;
    size_t *count = &builder->period_items.count, *applied = &builder->applied_count;
    int error = 0;

    while (*applied < *count &&
           (items[*applied].request.end_ns <= before_ns || *count - *applied > MAX_WAITING_ITEMS))
        error = apply(builder, &items[(*applied)++]) ?: error;
    if (*applied > *count / 2) {
        *count -= *applied;
        memmove(items, items + *applied, *count * sizeof *items);
        *applied = 0;
    }
    return error;
}

int sb_builder_apply_profile_items(struct sb_builder *builder)
{
    int error = 0;

    for (size_t i = 0; !error && i < builder->profile_items.count; i++)
        error = apply(builder, &builder->profile_items.items[i]);
    return error;
}

int sb_builder_label(struct sb_builder *builder, uint32_t pid,
                     const struct sb_item_request *request)
{
    const struct sb_waiting_item waiting = { pid, *request };

    if (!request->whole_profile)
        return SB_ARRAY_PUSH(&builder->period_items, waiting)
                   ?: sb_builder_apply_periods(builder, 0);
    for (size_t i = 0; i < builder->profile_items.count; i++) {
        struct sb_waiting_item *old = &builder->profile_items.items[i];

        if (old->pid == pid && old->request.thread == request->thread &&
            old->request.item.key == request->item.key &&
            strcmp(old->request.item.name, request->item.name) == 0) {
            *old = waiting;
            return 0;
        }
    }
    return SB_ARRAY_PUSH(&builder->profile_items, waiting);
}

int sb_builder_inherit_items(struct sb_builder *builder, const struct sb_builder *from)
{
    int error = 0;

    for (size_t i = 0; !error && i < from->profile_items.count; i++) {
        const struct sb_waiting_item *item = &from->profile_items.items[i];

        if (sb_process_exists((int)item->pid))
            error = SB_ARRAY_PUSH(&builder->profile_items, *item);
    }
    return error;
}
