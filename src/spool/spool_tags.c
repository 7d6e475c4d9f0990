#include "spool/spool_tags.h"

#include "base/error.h"
#include "base/text.h"
#include "model/merge.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARK "stackbeat.tag="
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static int check_name(const char *name)
{
    static const char *const taken[] = { SB_LABEL_THREAD, SB_LABEL_TID,   SB_LABEL_PROCESS,
                                         SB_LABEL_PID,    SB_LABEL_STATE, SB_LABEL_TIME };
    size_t length = strspn(name, LETTERS "0123456789.");

    if (strspn(name, LETTERS) == 0 || name[length] || length > SB_TAG_MAX_NAME_BYTES ||
        strncmp(name, "__", 2) == 0)
        return sb_fail(EINVAL,
                       "the name of a label is up to %d letters, digits, _ and ., and does not "
                       "start with a digit, . or __",
                       SB_TAG_MAX_NAME_BYTES);
    for (size_t i = 0; i < SB_COUNT_OF(taken); i++)
        if (strcmp(name, taken[i]) == 0)
            return sb_fail(EINVAL, "stackbeat sets the label %s itself; choose another name", name);
    return 0;
}

static int check_value(const struct sb_tag *tag)
{
    size_t length = strlen(tag->value);

    if (length == 0 || length > SB_TAG_MAX_VALUE_BYTES ||
        sb_text_valid_prefix(tag->value, length) != length)
        return sb_fail(EINVAL, "the value of the label %s must be 1 to %d bytes of UTF-8",
                       tag->name, SB_TAG_MAX_VALUE_BYTES);
    return 0;
}

static int insert(struct sb_tags *tags, struct sb_tag tag)
{
    size_t slot = 0;

    while (slot < tags->count && strcmp(tags->items[slot].name, tag.name) != 0)
        slot++;
    if (slot == SB_TAGS_MAX)
        return sb_fail(E2BIG, "at most %d labels can be set", SB_TAGS_MAX);
    if (slot < tags->count)
        free(tags->items[slot].name);
    else
        tags->count++;
    tags->items[slot] = tag;
    return 0;
}

int sb_tags_add(struct sb_tags *tags, const char *assignment)
{
    size_t name_length = strcspn(assignment, "=");

    if (!assignment[name_length])
        return sb_fail(EINVAL, "a label is written NAME=VALUE");
    struct sb_tag tag = { .name = strdup(assignment) };
    if (!tag.name)
        return sb_fail_no_memory();
    tag.name[name_length] = '\0';
    tag.value = tag.name + name_length + 1;

    int result = check_name(tag.name);
    if (result == 0)
        result = check_value(&tag);
    if (result == 0)
        result = insert(tags, tag);
    if (result != 0)
        free(tag.name);
    return result;
}

void sb_tags_deinit(struct sb_tags *tags)
{
    while (tags->count > 0)
        free(tags->items[--tags->count].name);
}

int sb_tag_mark(struct sb_profile *profile, const char *name)
{
    char comment[sizeof MARK + SB_TAG_MAX_NAME_BYTES];

    snprintf(comment, sizeof comment, MARK "%s", name);
    return sb_profile_add_comment(profile, comment);
}

int sb_tags_apply(const struct sb_tags *tags, struct sb_profile *profile)
{
    int result = 0;

    for (size_t i = 0; i < tags->count && result == 0; i++) {
        result = sb_tag_mark(profile, tags->items[i].name);
        if (result == 0)
            result = sb_profile_label_all(profile, tags->items[i].name, tags->items[i].value);
    }
    return result;
}

const char *sb_tag_marked_by(const char *comment)
{
    return strncmp(comment, MARK, strlen(MARK)) == 0 ? comment + strlen(MARK) : NULL;
}
