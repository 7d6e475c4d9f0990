/* The profile's table of label sets. */
#include "base/error.h"
#include "model/profile.h"

#include <stdlib.h>
#include <string.h>

static int compare_labels(const void *first, const void *second)
{
    const struct sb_label *a = first, *b = second;

    if (a->name != b->name)
        return a->name < b->name ? -1 : 1;
    if (a->text != b->text)
        return a->text < b->text ? -1 : 1;
    if (a->unit != b->unit)
        return a->unit < b->unit ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static bool are_sorted(const struct sb_label *labels, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (compare_labels(&labels[i - 1], &labels[i]) > 0)
            return false;
    return true;
}

static bool set_holds(const struct sb_profile *profile, struct sb_label_set set,
                      const struct sb_label *labels, size_t count)
{
    if (set.count != count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (compare_labels(&profile->labels.items[set.first + i], &labels[i]))
            return false;
    return true;
}

int sb_profile_intern_label_set(struct sb_profile *profile, struct sb_label *labels, size_t count,
                                uint32_t *out)
{
    uint32_t hash = 0;
    int error;

    if (!count) {
        *out = 0;
        return 0;
    }
    if (!are_sorted(labels, count))
        qsort(labels, count, sizeof *labels, compare_labels);
    for (size_t i = 0; i < count; i++)
        hash = sb_hash_pair((uint64_t)hash << 32 | labels[i].name,
                            labels[i].text + (uint64_t)labels[i].number);
    SB_HASH_INDEX_FOR_EACH (id, &profile->label_set_index, hash) {
        if (set_holds(profile, profile->label_sets.items[id], labels, count)) {
            *out = id;
            return 0;
        }
    }
    error = SB_ARRAY_RESERVE(&profile->labels, count)
                ?: SB_ARRAY_RESERVE(&profile->label_sets, 1)
                ?: sb_hash_index_add(&profile->label_set_index, hash, profile->label_sets.count);
    if (error)
        return error;
    *out = (uint32_t)profile->label_sets.count;
    profile->label_sets.items[profile->label_sets.count++] =
        (struct sb_label_set){ (uint32_t)profile->labels.count, (uint32_t)count };
    memcpy(&profile->labels.items[profile->labels.count], labels, count * sizeof *labels);
    profile->labels.count += count;
    return 0;
}

int sb_profile_intern_label_set_with(struct sb_profile *profile, uint32_t label_set,
                                     const struct sb_label *label, uint32_t *out)
{
    struct sb_label_set set = profile->label_sets.items[label_set];
    struct sb_label *labels = reallocarray(NULL, (size_t)set.count + 1, sizeof *labels);
    size_t count = 0;
    int error;

    if (!labels)
        return sb_fail_no_memory();
    for (uint32_t i = set.first; i < set.first + set.count; i++)
        if (profile->labels.items[i].name != label->name)
            labels[count++] = profile->labels.items[i];
    labels[count++] = *label;
    error = sb_profile_intern_label_set(profile, labels, count, out);
    free(labels);
    return error;
}

const struct sb_label *sb_profile_find_label(const struct sb_profile *profile, uint32_t label_set,
                                             const char *name)
{
    struct sb_label_set set = profile->label_sets.items[label_set];

    for (uint32_t i = set.first; i < set.first + set.count; i++)
        if (!strcmp(sb_profile_text(profile, profile->labels.items[i].name), name))
            return &profile->labels.items[i];
    return NULL;
}
