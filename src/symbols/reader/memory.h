/* Memory in the reader. It runs in a process of its own, which simply ends if memory runs out:
 * its parent then reports the module and starts another. */
#ifndef SB_SYMBOLS_READER_MEMORY_H
#define SB_SYMBOLS_READER_MEMORY_H

#include "base/array.h"

#include <stdlib.h>

static inline void sb_must(int result)
{
    if (result < 0)
        abort();
}

static inline void *sb_must_have(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

#define SB_NEW(type) ((type *)sb_must_have(calloc(1, sizeof(type))))
#define SB_APPEND(array, ...) sb_must(SB_ARRAY_PUSH(array, __VA_ARGS__))

#endif
