#include "report/label_values.h"

#include "base/error.h"
#include "model/inspect.h"
#include "report/nearest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LIST_BYTES = 160, LISTED_VALUE_BYTES = 60 };

#define NO_VALUE UINT64_MAX

static int add_label_set(const struct sb_profile *profile, uint32_t set, int64_t weight,
                         const char *name, const char *member_name, struct sb_tally *values,
                         struct sb_tally *seen)
{
    const struct sb_label *label = sb_profile_find_label(profile, set, name);
    const struct sb_label *member =
        member_name ? sb_profile_find_label(profile, set, member_name) : NULL;
    struct sb_tally_row *row =
        sb_tally_row(values, label ? label->text : NO_VALUE, label ? (uint64_t)label->number : 0);

    if (!row)
        return sb_fail_no_memory();
    row->total += weight;
    row->part += sb_profile_is_blocked(profile, set) ? weight : 0;
    row->other_part += sb_profile_is_runnable(profile, set) ? weight : 0;
    row->note = set;
    return member ? sb_tally_count_member(values, row, (uint64_t)member->number, seen) : 0;
}

int sb_label_values(const struct sb_profile *profile, const char *name, const char *member_name,
                    struct sb_tally *out)
{
    int64_t *weights = calloc(profile->label_sets.count, sizeof *weights);
    struct sb_tally seen = { 0 };
    int error = 0;

    if (!weights)
        return sb_fail_no_memory();
    for (size_t i = 0; i < profile->samples.count; i++)
        weights[profile->samples.items[i].label_set] += sb_profile_weight(profile, i);
    for (uint32_t set = 0; !error && set < profile->label_sets.count; set++)
        if (weights[set])
            error = add_label_set(profile, set, weights[set], name, member_name, out, &seen);
    sb_tally_sort(out);
    sb_tally_deinit(&seen);
    free(weights);
    return error;
}

const char *sb_label_spell(const struct sb_profile *profile, const struct sb_label *label,
                           char buffer[24])
{
    if (label->text)
        return sb_profile_text(profile, label->text);
    snprintf(buffer, 24, "%" PRId64, label->number);
    return buffer;
}

bool sb_label_is_used(const struct sb_profile *profile, const char *name)
{
    uint32_t id = sb_profile_find_string(profile, name);

    for (size_t i = 0; id && i < profile->labels.count; i++)
        if (profile->labels.items[i].name == id)
            return true;
    return false;
}

struct short_list {
    char text[LIST_BYTES];
    size_t length, left_out;
    struct sb_nearest nearest;
};

static void add_to_list(struct short_list *list, const char *item)
{
    size_t needed = strnlen(item, LISTED_VALUE_BYTES) + strlen(", ");

    if (list->left_out || list->length + needed >= sizeof list->text)
        list->left_out++;
    else
        list->length +=
            (size_t)snprintf(list->text + list->length, sizeof list->text - list->length, "%s%.*s",
                             list->length ? ", " : "", LISTED_VALUE_BYTES, item);
    if (*list->nearest.wanted)
        sb_nearest_offer(&list->nearest, item);
}

static void list_names(const struct sb_profile *profile, struct short_list *list)
{
    struct sb_tally names = { 0 };

    for (size_t i = 0; i < profile->labels.count; i++)
        sb_tally_row(&names, profile->labels.items[i].name, 0);
    for (size_t i = 0; i < names.rows.count; i++)
        add_to_list(list, sb_profile_text(profile, (uint32_t)names.rows.items[i].key));
    sb_tally_deinit(&names);
}

static void list_values(const struct sb_profile *profile, const char *name, struct short_list *list)
{
    struct sb_tally values = { 0 };
    char buffer[24];

    sb_label_values(profile, name, NULL, &values);
    for (size_t i = 0; i < values.rows.count; i++) {
        const struct sb_label *label =
            sb_profile_find_label(profile, values.rows.items[i].note, name);

        if (label)
            add_to_list(list, sb_label_spell(profile, label, buffer));
    }
    sb_tally_deinit(&values);
}

struct sb_label_hint sb_label_hint(const struct sb_profile *profile, const char *name,
                                   const char *value)
{
    bool is_used = sb_label_is_used(profile, name);
    struct short_list list = { .nearest.wanted = is_used ? value : name };
    struct sb_label_hint hint = { "; the profile has no labels" };
    char more[32] = "";

    if (is_used)
        list_values(profile, name, &list);
    else
        list_names(profile, &list);
    if (list.left_out)
        snprintf(more, sizeof more, " and %zu more", list.left_out);
    if (list.length)
        snprintf(hint.text, sizeof hint.text,
                 is_used ? "; %.40s is one of %s%s%.120s"
                         : "; there is no label %.40s, only %s%s%.120s",
                 name, list.text, more, list.nearest.hint);
    return hint;
}
