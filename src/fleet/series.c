#include "fleet/series.h"

#include "base/error.h"
#include "model/heap.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char *const bounded_names[] = { SB_LABEL_STATE, "trigger", "process_type",
                                             "thread_type" };

/* Pyroscope stores these with the samples, and makes no series of them. It does so for trace_id
 * only from 2.1.0. */
static const char *const tracing_names[] = { "span_id", "profile_id" };

/* The first label of a name wins. */
static int add(struct sb_series *series, const char *name, const char *value, uint32_t source)
{
    struct sb_series_label label = { .value = value, .source = value ? 0 : source };

    snprintf(label.name, sizeof label.name, "%s", name);
    /* Not every version of Pyroscope keeps dots, so give all of them the same name. */
    for (char *dot = label.name; (dot = strchr(dot, '.'));)
        *dot = '_';
    for (size_t i = 0; i < series->count; i++)
        if (strcmp(series->labels[i].name, label.name) == 0)
            return 0;
    if (series->count == SB_SERIES_MAX_LABELS)
        return sb_fail(EINVAL, "it would have more than the %d labels that Pyroscope takes",
                       SB_SERIES_MAX_LABELS);
    series->labels[series->count++] = label;
    return 0;
}

static bool is_sendable(const struct sb_profile *profile, const struct sb_label *label)
{
    return label && label->text &&
           profile->strings.items[label->text].length <= SB_TAG_MAX_VALUE_BYTES;
}

static int add_from_samples(struct sb_series *series, const struct sb_profile *profile,
                            const char *name)
{
    uint32_t source = sb_profile_find_string(profile, name), first_text = 0;
    bool varies = false;

    for (size_t i = 0; source && i < profile->samples.count && !varies; i++) {
        const struct sb_label *label =
            sb_profile_find_label(profile, profile->samples.items[i].label_set, name);
        uint32_t text = is_sendable(profile, label) ? label->text : 0;

        if (i == 0)
            first_text = text;
        varies = text != first_text;
    }
    if (!varies && !first_text)
        return 0;
    return add(series, name, varies ? NULL : sb_profile_text(profile, first_text), source);
}

int sb_series_choose(const struct sb_series_policy *policy, const char *type,
                     const struct sb_profile *profile, struct sb_series *out)
{
    int result = 0;

    out->count = 0;
    add(out, "__name__", type, 0);
    add(out, "service_name", policy->service, 0);
    for (size_t i = 0; policy->labels && i < policy->labels->count && result == 0; i++)
        result = add(out, policy->labels->items[i].name, policy->labels->items[i].value, 0);
    for (size_t i = 0; i < profile->comments.count && result == 0; i++) {
        const char *tag = sb_tag_marked_by(sb_profile_text(profile, profile->comments.items[i]));

        if (tag)
            result = add_from_samples(out, profile, tag);
    }
    for (size_t i = 0; i < SB_COUNT_OF(bounded_names) && result == 0; i++)
        result = add_from_samples(out, profile, bounded_names[i]);
    for (size_t i = 0; i < policy->kept_count && result == 0; i++)
        result = add_from_samples(out, profile, policy->kept_names[i]);
    if (result == 0 && *policy->hostname)
        result = add(out, "hostname", policy->hostname, 0);
    return result;
}

int sb_series_add_heap_labels(struct sb_series *series, const struct sb_profile *profile)
{
    /* Otherwise Pyroscope takes the allocations for a running total, as Go's are. */
    return add(series, "__delta__", "false", 0)
               ?: add_from_samples(series, profile, SB_LABEL_MEMORY);
}

bool sb_series_keeps_label(const struct sb_series *series, const struct sb_profile *profile,
                           const struct sb_label *label)
{
    if (!is_sendable(profile, label))
        return false;
    for (size_t i = 0; i < series->count; i++)
        if (!series->labels[i].value && series->labels[i].source == label->name)
            return true;
    for (size_t i = 0; i < SB_COUNT_OF(tracing_names); i++)
        if (strcmp(sb_profile_text(profile, label->name), tracing_names[i]) == 0)
            return true;
    return false;
}
