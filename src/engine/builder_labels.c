/* Turns the source and metadata of samples into label sets. */
#include "engine/builder_state.h"

#include <stdio.h>
#include <string.h>

static int intern_label(struct sb_profile *profile, const struct sb_label_value *value,
                        struct sb_label *out)
{
    *out = (struct sb_label){ .number = value->text ? 0 : value->number };
    return sb_profile_intern_string(profile, value->name, &out->name)
               ?: sb_profile_intern_string(profile, value->text, &out->text);
}

/* The program's own label "thread" becomes "user_thread", and so on, to keep one value a name. */
static int intern_user_label(struct sb_builder *builder, struct sb_label_value value,
                             struct sb_label *out)
{
    static const char *const taken[] = { SB_LABEL_THREAD, SB_LABEL_TID,  SB_LABEL_PROCESS,
                                         SB_LABEL_PID,    SB_LABEL_TIME, SB_LABEL_STATE };
    char name[sizeof "user_" SB_LABEL_PROCESS];

    for (size_t i = 0; i < SB_COUNT_OF(taken); i++) {
        if (!strcmp(value.name, taken[i])) {
            snprintf(name, sizeof name, "user_%s", taken[i]);
            value.name = name;
        }
    }
    return intern_label(builder->profile, &value, out);
}

/* There is room for the label. Of two with one name, the later stays; empty text is no label. */
static void put_label(struct sb_builder *builder, const struct sb_label_value *value,
                      struct sb_label label)
{
    size_t i = 0;

    if (value->text && !*value->text)
        return;
    while (i < builder->labels.count && builder->labels.items[i].name != label.name)
        i++;
    builder->labels.items[i] = label;
    builder->labels.count = SB_MAX(builder->labels.count, i + 1);
}

int sb_builder_intern_source(struct sb_builder *builder, const struct sb_sample_source *source,
                             uint32_t *out)
{
    const char *state = source->blocked ? SB_STATE_BLOCKED : SB_STATE_RUNNING;
    const struct sb_label_value standard[] = {
        { SB_LABEL_THREAD, source->thread_name, 0 },
        { SB_LABEL_TID, NULL, source->tid },
        { SB_LABEL_PROCESS, source->process_name, 0 },
        { SB_LABEL_PID, NULL, source->pid },
        { SB_LABEL_STATE, builder->kind == SB_PROFILE_WALL ? state : NULL, 0 },
    };
    struct sb_label label;
    int error;

    builder->labels.count = 0;
    error = SB_ARRAY_RESERVE(&builder->labels, SB_COUNT_OF(standard) + source->label_count);
    for (size_t i = 0; !error && i < SB_COUNT_OF(standard); i++)
        if ((standard[i].text || standard[i].number) &&
            !(error = intern_label(builder->profile, &standard[i], &label)))
            put_label(builder, &standard[i], label);
    for (size_t i = 0; !error && i < source->label_count; i++)
        if (!(error = intern_user_label(builder, source->labels[i], &label)))
            put_label(builder, &source->labels[i], label);
    return error
               ?: sb_profile_intern_label_set(builder->profile, builder->labels.items,
                                              builder->labels.count, out);
}

int sb_builder_label_period(struct sb_builder *builder, uint64_t start_ns, uint64_t end_ns,
                            uint32_t tid, const struct sb_label_value *label)
{
    struct sb_profile *profile = builder->profile;
    int64_t start = sb_builder_since_start(builder, start_ns),
            end = sb_builder_since_start(builder, end_ns);
    int64_t oldest = start - builder->disorder_ns - profile->time_resolution_ns;
    struct sb_label interned;
    int error = intern_user_label(builder, *label, &interned);

    for (size_t i = profile->samples.count; !error && i-- > 0;) {
        struct sb_sample *sample = &profile->samples.items[i];
        const struct sb_label *thread;

        if (sample->time_ns < oldest)
            break;
        if (sample->time_ns < start || sample->time_ns >= end)
            continue;
        thread = sb_profile_find_label(profile, sample->label_set, SB_LABEL_TID);
        if (!tid || (thread && thread->number == tid))
            error = sb_profile_intern_label_set_with(profile, sample->label_set, &interned,
                                                     &sample->label_set);
    }
    return error;
}
