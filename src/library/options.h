/* What callers hand in: sized structs and items. */
#ifndef SB_LIBRARY_OPTIONS_H
#define SB_LIBRARY_OPTIONS_H

#include "base/array.h"

#include <stackbeat/metadata.h>

/* Copies the sized struct at `from` to `to`, with zeros for the fields that the caller's header
 * did not have. `what` names it in errors.
 * Failure: -EINVAL if it is NULL or has no size; -E2BIG if it sets fields of a later version. */
#define SB_OPTIONS_COPY(to, from, what) \
    sb_options_copy(to, sizeof *(to), from, (from) ? (from)->size : 0, what)
int sb_options_copy(void *to, size_t to_bytes, const void *from, size_t from_bytes,
                    const char *what);

/* Returns -EINVAL, with a sentence that says that `what` is NULL. */
int sb_fail_null(const char *what);

/* An item that holds its own strings, and can be copied by value. */
struct sb_stored_item {
    char name[STACKBEAT_MAX_NAME_BYTES + 1];
    char text[STACKBEAT_MAX_TEXT_BYTES + 1];
    bool is_text;
    int64_t key; /* or STACKBEAT_NO_KEY */
    int64_t number;
};

int sb_item_store(const struct stackbeat_item *item, struct sb_stored_item *out);
struct stackbeat_item sb_item_view(const struct sb_stored_item *stored);

/* Checks and copies items into one block, to be released with free(). */
int sb_items_copy(const struct stackbeat_item *items, size_t count, struct stackbeat_item **out);

#endif
