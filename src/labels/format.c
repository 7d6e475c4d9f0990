#include "labels/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct reader {
    const unsigned char *next;
    size_t left_bytes;
};

static bool take(struct reader *reader, size_t size_bytes, void *out)
{
    if (size_bytes > reader->left_bytes)
        return false;
    memcpy(out, reader->next, size_bytes);
    reader->next += size_bytes;
    reader->left_bytes -= size_bytes;
    return true;
}

static bool take_string(struct reader *reader, size_t size_bytes, size_t max_bytes, char *out)
{
    if (size_bytes > max_bytes || !take(reader, size_bytes, out))
        return false;
    out[size_bytes] = '\0';
    return true;
}

static bool contains(const struct sb_decoded_metadata *metadata, const struct stackbeat_item *item)
{
    for (size_t i = 0; i < metadata->count; i++) {
        const struct stackbeat_item *other = &metadata->items[i];

        if (other->key == item->key && strcmp(other->name, item->name) == 0)
            return true;
    }
    return false;
}

void sb_metadata_decode(const void *bytes, size_t size_bytes, struct sb_decoded_metadata *out)
{
    struct reader reader = { bytes, size_bytes };
    struct sb_metadata_record record;

    out->header = (struct sb_metadata_header){ 0 };
    out->count = 0;
    if (!take(&reader, sizeof out->header, &out->header))
        return;
    for (size_t i = 0; i < SB_METADATA_MAX_ITEMS && take(&reader, sizeof record, &record); i++) {
        char *name = out->strings[out->count].name, *text = out->strings[out->count].text;

        if (!take_string(&reader, record.name_bytes, STACKBEAT_MAX_NAME_BYTES, name) ||
            !take_string(&reader, record.text_bytes, STACKBEAT_MAX_TEXT_BYTES, text) || !*name)
            return;

        struct stackbeat_item item = {
            .name = name,
            .text = record.is_text ? text : NULL,
            .number = record.is_text ? 0 : record.number,
            .key = record.key,
            .has_key = record.key != STACKBEAT_NO_KEY,
        };
        if (!contains(out, &item))
            out->items[out->count++] = item;
    }
}

const char *sb_metadata_label_name(const struct stackbeat_item *item,
                                   char buffer[SB_LABEL_NAME_BYTES])
{
    if (!item->has_key)
        return item->name;
    snprintf(buffer, SB_LABEL_NAME_BYTES, "%s[%" PRId64 "]", item->name, item->key);
    return buffer;
}
