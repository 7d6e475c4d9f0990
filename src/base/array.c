#include "base/array.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

int sb_array_grow(void *items_field, size_t *capacity, size_t count, size_t extra,
                  size_t item_bytes)
{
    size_t wanted;
    void *items;

    if (__builtin_add_overflow(count, extra, &wanted))
        return sb_fail_no_memory();
    wanted = SB_MAX(wanted, *capacity + *capacity / 2 + 8);
    /* The field is a pointer to some other type, so copy its bytes. */
    memcpy(&items, items_field, sizeof items);
    items = reallocarray(items, wanted, item_bytes);
    if (!items)
        return sb_fail_no_memory();
    memcpy(items_field, &items, sizeof items);
    *capacity = wanted;
    return 0;
}
