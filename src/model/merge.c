#include "model/merge.h"

#include "base/error.h"
#include "model/inspect.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Copies entries on first use. Each map gives the new id for an old one, or 0 until it is copied.
 */
struct copier {
    struct sb_profile *into;
    const struct sb_profile *from;
    const struct sb_selection *selection;
    uint32_t *strings, *mappings, *functions, *locations, *stacks, *label_sets;
    SB_ARRAY(struct sb_line) lines;
    SB_ARRAY(struct sb_label) labels;
    SB_ARRAY(uint32_t) path;
    bool has_same_types;
    size_t types[SB_MAX_TYPES]; /* otherwise, the index in `into` of each type of `from` */
};

/* Each copy function replaces `*id`, an id in `from`, with the id in `into`. */

static int copy_string(struct copier *copier, uint32_t *id)
{
    struct sb_string string = copier->from->strings.items[*id];
    uint32_t *copy = &copier->strings[*id];
    int error = *copy ? 0 : sb_profile_intern_bytes(copier->into, string.text, string.length, copy);

    *id = *copy;
    return error;
}

static int copy_mapping(struct copier *copier, uint32_t *id)
{
    struct sb_profile_mapping mapping = copier->from->mappings.items[*id];
    uint32_t *copy = &copier->mappings[*id];
    int error = 0;

    if (*id && !*copy)
        error = copy_string(copier, &mapping.path)
                    ?: copy_string(copier, &mapping.build_id)
                    ?: sb_profile_intern_mapping(copier->into, &mapping, copy);
    *id = *copy;
    return error;
}

static int copy_function(struct copier *copier, uint32_t *id)
{
    struct sb_function function = copier->from->functions.items[*id];
    uint32_t *copy = &copier->functions[*id];
    int error = 0;

    if (*id && !*copy)
        error = copy_string(copier, &function.name)
                    ?: copy_string(copier, &function.system_name)
                    ?: copy_string(copier, &function.file)
                    ?: sb_profile_intern_function(copier->into, &function, copy);
    *id = *copy;
    return error;
}

static int copy_location(struct copier *copier, uint32_t *id)
{
    struct sb_location location = copier->from->locations.items[*id];
    uint32_t *copy = &copier->locations[*id];
    int error = 0;

    if (!*copy) {
        copier->lines.count = 0;
        for (uint32_t i = 0; !error && i < location.line_count; i++) {
            struct sb_line line = copier->from->lines.items[location.first_line + i];

            error = copy_function(copier, &line.function) ?: SB_ARRAY_PUSH(&copier->lines, line);
        }
        error = error
                    ?: copy_mapping(copier, &location.mapping)
                    ?: sb_profile_intern_location(copier->into, location.mapping, location.address,
                                                  copier->lines.items, copier->lines.count, copy);
    }
    *id = *copy;
    return error;
}

static int copy_stack(struct copier *copier, uint32_t *id)
{
    const struct sb_stack *stacks = copier->from->stacks.items;
    int error = 0;

    for (uint32_t s = *id; !error && s && !copier->stacks[s]; s = stacks[s].caller)
        error = SB_ARRAY_PUSH(&copier->path, s);
    while (!error && copier->path.count) {
        uint32_t s = copier->path.items[--copier->path.count], location = stacks[s].location;

        error = copy_location(copier, &location)
                    ?: sb_profile_intern_stack(copier->into, copier->stacks[stacks[s].caller],
                                               location, &copier->stacks[s]);
    }
    *id = copier->stacks[*id];
    return error;
}

static int copy_label_set(struct copier *copier, uint32_t *id)
{
    const struct sb_selection *selection = copier->selection;
    struct sb_label_set set = copier->from->label_sets.items[*id];
    uint32_t *copy = &copier->label_sets[*id];
    int error = 0;

    if (!*copy) {
        copier->labels.count = 0;
        for (uint32_t i = 0; !error && i < set.count; i++) {
            struct sb_label label = copier->from->labels.items[set.first + i];

            if (!selection->keep_label ||
                selection->keep_label(selection->context, copier->from, &label))
                error = copy_string(copier, &label.name)
                            ?: copy_string(copier, &label.text)
                            ?: copy_string(copier, &label.unit)
                            ?: SB_ARRAY_PUSH(&copier->labels, label);
        }
        error = error
                    ?: sb_profile_intern_label_set(copier->into, copier->labels.items,
                                                   copier->labels.count, copy);
    }
    *id = *copy;
    return error;
}

static int add_sample(const struct copier *copier, const struct sb_sample *sample,
                      const int64_t *values)
{
    if (copier->has_same_types)
        return sb_profile_add_sample(copier->into, sample, values);

    int64_t placed[SB_MAX_TYPES] = { 0 };

    for (size_t i = 0; i < copier->from->types.count; i++)
        placed[copier->types[i]] += values[i];
    return sb_profile_add_sample(copier->into, sample, placed);
}

static int copy_samples(struct copier *copier, int64_t shift_ns)
{
    const struct sb_selection *selection = copier->selection;
    const struct sb_profile *from = copier->from;
    int error = 0;

    for (size_t i = 0; !error && i < from->samples.count; i++) {
        struct sb_sample sample = from->samples.items[i];

        if (selection->keep_sample && !selection->keep_sample(selection->context, from, i))
            continue;
        if (sample.time_ns != SB_NO_TIME)
            sample.time_ns += shift_ns;
        error = copy_stack(copier, &sample.stack)
                    ?: copy_label_set(copier, &sample.label_set)
                    ?: add_sample(copier, &sample, sb_profile_values(from, i));
    }
    return error;
}

static bool is_same_type(const struct sb_profile *a, struct sb_value_type in_a,
                         const struct sb_profile *b, struct sb_value_type in_b)
{
    return !strcmp(sb_profile_text(a, in_a.name), sb_profile_text(b, in_b.name)) &&
           !strcmp(sb_profile_text(a, in_a.unit), sb_profile_text(b, in_b.unit));
}

static bool same_types(const struct sb_profile *a, const struct sb_profile *b)
{
    if (a->types.count != b->types.count)
        return false;
    for (size_t i = 0; i < a->types.count; i++)
        if (!is_same_type(a, a->types.items[i], b, b->types.items[i]))
            return false;
    return true;
}

/* A type that one of the two lacks will be 0 there. That is right for an event that did not happen,
 * but not for the weight, for what drove the sampling, or for the count of samples. */
static bool can_unite_types(const struct sb_profile *a, const struct sb_profile *b)
{
    return b->types.count && SB_MAX(a->types.count, b->types.count) <= SB_MAX_TYPES &&
           is_same_type(a, a->types.items[a->weight_type], b, b->types.items[b->weight_type]) &&
           is_same_type(a, a->period_type, b, b->period_type) &&
           (sb_profile_find_type(a, "samples") < 0) == (sb_profile_find_type(b, "samples") < 0);
}

static int unite_types(struct copier *copier)
{
    const struct sb_profile *from = copier->from;
    int error = 0;

    for (size_t i = 0; !error && i < from->types.count; i++)
        error = sb_profile_intern_type(
            copier->into, sb_profile_text(from, from->types.items[i].name),
            sb_profile_text(from, from->types.items[i].unit), &copier->types[i]);
    return error;
}

static int copy_types(struct copier *copier)
{
    const struct sb_profile *from = copier->from;
    struct sb_profile *into = copier->into;
    struct sb_value_type period_type = from->period_type;
    int error = copy_string(copier, &period_type.name) ?: copy_string(copier, &period_type.unit);

    for (size_t i = 0; !error && i < from->types.count; i++)
        error = sb_profile_add_type(into, sb_profile_text(from, from->types.items[i].name),
                                    sb_profile_text(from, from->types.items[i].unit));
    if (error)
        return error;
    into->weight_type = from->weight_type;
    into->period_type = period_type;
    return 0;
}

static int merge_description(struct copier *copier)
{
    const struct sb_profile *from = copier->from;
    struct sb_profile *into = copier->into;
    uint32_t clock = from->clock;
    int error = copy_string(copier, &clock);

    if (!into->period || (from->period && from->period < into->period))
        into->period = from->period;
    into->lost_samples += from->lost_samples;
    into->time_resolution_ns = SB_MAX(into->time_resolution_ns, from->time_resolution_ns);
    if (!into->clock)
        into->clock = clock;
    else if (!error && clock && clock != into->clock)
        error = sb_profile_set_clock(into, "mixed");
    for (size_t i = 0; !error && i < from->comments.count; i++)
        error = sb_profile_add_comment(into, sb_profile_text(from, from->comments.items[i]));
    return error;
}

/* Widens the period of `into`, and returns how far into it `from` starts. */
static int64_t cover_period(struct sb_profile *into, const struct sb_profile *from)
{
    int64_t shift_ns;

    if (!into->start_unix_ns)
        into->start_unix_ns = from->start_unix_ns;
    shift_ns = from->start_unix_ns ? from->start_unix_ns - into->start_unix_ns : 0;
    if (shift_ns < 0) {
        for (size_t i = 0; i < into->samples.count; i++)
            if (into->samples.items[i].time_ns != SB_NO_TIME)
                into->samples.items[i].time_ns -= shift_ns;
        into->start_unix_ns = from->start_unix_ns;
        into->duration_ns -= shift_ns;
        shift_ns = 0;
    }
    into->duration_ns = SB_MAX(into->duration_ns, shift_ns + from->duration_ns);
    return shift_ns;
}

static int copy_profile(struct copier *copier)
{
    struct sb_profile *into = copier->into;
    int error = 0;

    if (!into->types.count)
        error = copy_types(copier);
    else if (!copier->has_same_types)
        error = unite_types(copier);
    error = error
                ?: merge_description(copier)
                ?: copy_samples(copier, cover_period(into, copier->from));
    if (!into->main_mapping)
        into->main_mapping = copier->mappings[copier->from->main_mapping];
    return error;
}

static const char *weight_name(const struct sb_profile *profile)
{
    if (!profile->types.count)
        return "nothing";
    return sb_profile_text(profile, profile->types.items[profile->weight_type].name);
}

int sb_profile_merge(struct sb_profile *into, const struct sb_profile *from,
                     const struct sb_selection *selection)
{
    static const struct sb_selection everything;
    struct copier copier = { .into = into, .from = from, .selection = selection ?: &everything };
    int error;

    copier.has_same_types = !into->types.count || same_types(into, from);
    if (!copier.has_same_types && !can_unite_types(into, from))
        return sb_fail(EINVAL, "a profile of %s cannot be merged with one of %s: the types differ",
                       weight_name(from), weight_name(into));
    copier.strings = calloc(from->strings.count + from->mappings.count + from->functions.count +
                                from->locations.count + from->stacks.count + from->label_sets.count,
                            sizeof(uint32_t));
    if (!copier.strings)
        return sb_fail_no_memory();
    copier.mappings = copier.strings + from->strings.count;
    copier.functions = copier.mappings + from->mappings.count;
    copier.locations = copier.functions + from->functions.count;
    copier.stacks = copier.locations + from->locations.count;
    copier.label_sets = copier.stacks + from->stacks.count;
    error = copy_profile(&copier);
    free(copier.strings);
    free(copier.lines.items);
    free(copier.labels.items);
    free(copier.path.items);
    return error;
}

/* Adds sample `from` to an equal one in the index, if there is any. */
static bool add_to_equal(struct sb_profile *profile, const struct sb_hash_index *index,
                         uint32_t hash, size_t from)
{
    const struct sb_sample *samples = profile->samples.items;

    SB_HASH_INDEX_FOR_EACH (id, index, hash) {
        if (!memcmp(&samples[id], &samples[from], sizeof *samples)) {
            for (size_t type = 0; type < profile->types.count; type++)
                sb_profile_values(profile, id)[type] += sb_profile_values(profile, from)[type];
            return true;
        }
    }
    return false;
}

int sb_profile_coarsen(struct sb_profile *profile, size_t count, int64_t resolution_ns)
{
    struct sb_hash_index index = { 0 };
    size_t kept = 0;
    int error = 0;

    /* After a failure the loop goes on, since it has to close the gaps that it has made. */
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sb_sample *sample = &profile->samples.items[i];

        if (i < count) {
            uint32_t hash;

            if (resolution_ns == SB_NO_TIME)
                sample->time_ns = SB_NO_TIME;
            else if (sample->time_ns != SB_NO_TIME)
                sample->time_ns -= sample->time_ns % resolution_ns;
            hash = sb_hash_pair((uint64_t)sample->time_ns,
                                (uint64_t)sample->stack << 32 | sample->label_set);
            if (add_to_equal(profile, &index, hash, i))
                continue;
            error = error ?: sb_hash_index_add(&index, hash, kept);
        }
        profile->samples.items[kept] = *sample;
        for (size_t type = 0; type < profile->types.count; type++)
            sb_profile_values(profile, kept)[type] = sb_profile_values(profile, i)[type];
        kept++;
    }
    profile->samples.count = kept;
    profile->values.count = kept * profile->types.count;
    profile->time_resolution_ns = SB_MAX(profile->time_resolution_ns, resolution_ns);
    sb_hash_index_deinit(&index);
    return error;
}

int sb_profile_label_all(struct sb_profile *profile, const char *name, const char *text)
{
    uint32_t *labelled = calloc(profile->label_sets.count, sizeof *labelled);
    struct sb_label label = { 0 };
    int error;

    if (!labelled)
        return sb_fail_no_memory();
    error = sb_profile_intern_string(profile, name, &label.name)
                ?: sb_profile_intern_string(profile, text, &label.text);
    for (size_t i = 0; !error && i < profile->samples.count; i++) {
        uint32_t *set = &profile->samples.items[i].label_set;

        if (!labelled[*set])
            error = sb_profile_intern_label_set_with(profile, *set, &label, &labelled[*set]);
        if (!error)
            *set = labelled[*set];
    }
    free(labelled);
    return error;
}
