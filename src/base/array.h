/* Growable arrays. A zeroed one is empty; release it with free(array.items). */
#ifndef SB_BASE_ARRAY_H
#define SB_BASE_ARRAY_H

#include <stddef.h>

#define SB_COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define SB_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SB_MAX(a, b) ((a) > (b) ? (a) : (b))

/* For a large global. The linker puts it after the others, which then share fewer pages. */
#define SB_SELDOM_TOUCHED __attribute__((common))

#define SB_ARRAY(type)          \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Makes room for `extra` more items. Failure: -ENOMEM, with the array unchanged. */
#define SB_ARRAY_RESERVE(array, extra)                                                         \
    ((array)->capacity - (array)->count >= (size_t)(extra)                                     \
         ? 0                                                                                   \
         : sb_array_grow(&(array)->items, &(array)->capacity, (array)->count, (size_t)(extra), \
                         sizeof(__typeof__(*(array)->items))))

/* Appends one item. Failure: -ENOMEM, with the array unchanged. */
#define SB_ARRAY_PUSH(array, ...)                             \
    __extension__({                                           \
        int reserved_ = SB_ARRAY_RESERVE(array, 1);           \
        if (reserved_ == 0)                                   \
            (array)->items[(array)->count++] = (__VA_ARGS__); \
        reserved_;                                            \
    })

int sb_array_grow(void *items_field, size_t *capacity, size_t count, size_t extra,
                  size_t item_bytes);

#endif
