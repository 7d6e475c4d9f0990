#include "labels/item.h"

#include "base/array.h"
#include "base/error.h"
#include "labels/labels.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int sb_item_store(const struct stackbeat_item *item, struct sb_stored_item *out)
{
    if (!item)
        return sb_fail_null("the item");
    int name_bytes = sb_metadata_check_name(item->name);
    if (name_bytes < 0)
        return name_bytes;
    int text_bytes = item->text ? sb_metadata_check_text(item->text) : 0;
    if (text_bytes < 0)
        return text_bytes;

    *out = (struct sb_stored_item){
        .is_text = item->text != NULL,
        .key = item->has_key ? item->key : STACKBEAT_NO_KEY,
        .number = item->number,
    };
    memcpy(out->name, item->name, (size_t)name_bytes);
    if (item->text)
        memcpy(out->text, item->text, (size_t)text_bytes);
    return 0;
}

struct stackbeat_item sb_item_view(const struct sb_stored_item *stored)
{
    return (struct stackbeat_item){
        .name = stored->name,
        .text = stored->is_text ? stored->text : NULL,
        .number = stored->number,
        .key = stored->key,
        .has_key = stored->key != STACKBEAT_NO_KEY,
    };
}

int sb_items_copy(const struct stackbeat_item *items, size_t count, struct stackbeat_item **out)
{
    if (count > 0 && !items)
        return sb_fail_null("the list of items");
    struct stackbeat_item *copies =
        calloc(SB_MAX(count, 1), sizeof *copies + sizeof(struct sb_stored_item));
    if (!copies)
        return sb_fail_no_memory();

    struct sb_stored_item *stored = (struct sb_stored_item *)(copies + count);
    for (size_t i = 0; i < count; i++) {
        int result = sb_item_store(&items[i], &stored[i]);

        if (result < 0) {
            free(copies);
            return result;
        }
        copies[i] = sb_item_view(&stored[i]);
    }
    *out = copies;
    return 0;
}
