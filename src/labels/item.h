/* Items that are applied after the fact, to a period or to a whole profile. */
#ifndef SB_LABELS_ITEM_H
#define SB_LABELS_ITEM_H

#include <stackbeat/metadata.h>

/* An item that holds its own strings, and can be copied by value. */
struct sb_stored_item {
    char name[STACKBEAT_MAX_NAME_BYTES + 1];
    char text[STACKBEAT_MAX_TEXT_BYTES + 1];
    uint8_t is_text;
    int64_t key; /* or STACKBEAT_NO_KEY */
    int64_t number;
};

struct sb_item_request {
    struct sb_stored_item item;
    int32_t thread; /* 0: all */
    uint8_t whole_profile;
    uint64_t start_ns, end_ns;
};

int sb_item_store(const struct stackbeat_item *item, struct sb_stored_item *out);
struct stackbeat_item sb_item_view(const struct sb_stored_item *stored);

/* Checks and copies items into one block, to be released with free(). */
int sb_items_copy(const struct stackbeat_item *items, size_t count, struct stackbeat_item **out);

#endif
