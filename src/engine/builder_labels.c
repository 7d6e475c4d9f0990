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
    static const char *const taken[] = { SB_LABEL_THREAD,   SB_LABEL_TID,         SB_LABEL_PROCESS,
                                         SB_LABEL_PID,      SB_LABEL_TIME,        SB_LABEL_STATE,
                                         SB_LABEL_CPU_MODE, SB_LABEL_KERNEL_ENTRY };
    char name[sizeof "user_" SB_LABEL_KERNEL_ENTRY];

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

static int intern_source(struct sb_builder *builder, const struct sb_sample_source *source,
                         uint32_t *out)
{
    const char *state = source->blocked    ? SB_STATE_BLOCKED
                        : source->runnable ? SB_STATE_RUNNABLE
                                           : SB_STATE_RUNNING;
    const char *mode = source->mode == SB_MODE_USER ? SB_CPU_MODE_USER : SB_CPU_MODE_KERNEL;
    const char *entry = source->mode == SB_MODE_SYSTEM_CALL  ? SB_ENTRY_SYSTEM_CALL
                        : source->mode == SB_MODE_PAGE_FAULT ? SB_ENTRY_PAGE_FAULT
                                                             : NULL;
    const struct sb_label_value standard[] = {
        { SB_LABEL_THREAD, source->thread_name, 0 },
        { SB_LABEL_TID, NULL, source->tid },
        { SB_LABEL_PROCESS, source->process_name, 0 },
        { SB_LABEL_PID, NULL, source->pid },
        { SB_LABEL_COMMAND, source->command, 0 },
        { SB_LABEL_STATE, builder->kind == SB_PROFILE_WALL ? state : NULL, 0 },
        { SB_LABEL_CPU_MODE, source->mode ? mode : NULL, 0 },
        { SB_LABEL_KERNEL_ENTRY, entry, 0 },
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

static bool reads(const struct sb_profile *profile, uint32_t string, const char *text)
{
    return strcmp(sb_profile_text(profile, string), text ?: "") == 0;
}

/* A thread's samples mostly have the labels of its last one. */
int sb_builder_intern_source(struct sb_builder *builder, const struct sb_sample_source *source,
                             uint32_t *out)
{
    struct sb_profile *profile = builder->profile;
    struct sb_recent_source *recent = &builder->recent_sources[source->tid % SB_RECENT_SOURCES];
    struct sb_recent_source now = { source->pid, source->tid,
                                    .state = source->mode << 2 | source->blocked << 1 |
                                             source->runnable };

    if (source->label_count > 0)
        return intern_source(builder, source, out);
    if (recent->label_set && recent->pid == now.pid && recent->tid == now.tid &&
        recent->state == now.state && reads(profile, recent->thread_name, source->thread_name) &&
        reads(profile, recent->process_name, source->process_name) &&
        reads(profile, recent->command, source->command)) {
        *out = recent->label_set;
        return 0;
    }
    int error = sb_profile_intern_string(profile, source->thread_name, &now.thread_name)
        ?: sb_profile_intern_string(profile, source->process_name, &now.process_name)
        ?: sb_profile_intern_string(profile, source->command, &now.command)
        ?: intern_source(builder, source, &now.label_set);

    if (!error)
        *out = (*recent = now).label_set;
    return error;
}

int sb_builder_intern_item(struct sb_builder *builder, const struct stackbeat_item *item,
                           struct sb_label *out)
{
    char name[SB_LABEL_NAME_BYTES];

    return intern_user_label(
        builder,
        (struct sb_label_value){ sb_metadata_label_name(item, name), item->text, item->number },
        out);
}

int sb_builder_intern_labels(struct sb_builder *builder, const struct sb_walked_sample *sample,
                             uint32_t *out)
{
    size_t count = SB_MIN(sample->item_count, (size_t)SB_METADATA_MAX_ITEMS);
    struct sb_label_value labels[count + 1];
    char names[count + 1][SB_LABEL_NAME_BYTES];

    for (size_t i = 0; i < count; i++)
        labels[i] = (struct sb_label_value){ sb_metadata_label_name(&sample->items[i], names[i]),
                                             sample->items[i].text, sample->items[i].number };
    labels[count] = (struct sb_label_value){ "continued_work", "true", 0 };
    return sb_builder_intern_source(
        builder,
        &(struct sb_sample_source){ sample->pid, sample->snapshot->tid, sample->process_name,
                                    sample->snapshot->thread_name, sample->snapshot->blocked,
                                    labels, count + sample->continued_work, sample->command,
                                    sample->snapshot->mode, sample->snapshot->queued_ns > 0 },
        out);
}
