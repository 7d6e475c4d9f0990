#include "base/mapping.h"

#include "base/array.h"

#include <stdatomic.h>
#include <stdint.h>
#include <sys/auxv.h>

enum { LARGEST_PAGE_BYTES = 64 << 10 };

#define DISTANCE_BYTES (UINT64_C(256) << 30)

void *sb_map_apart(size_t size_bytes, int protection, int flags, int descriptor)
{
    static _Atomic uint64_t used_bytes;
    /* It points into the first stack, below which the kernel begins to map. */
    uintptr_t usual = getauxval(AT_RANDOM);
    uint64_t distance = SB_MIN(DISTANCE_BYTES, usual / 4);
    uint64_t offset = atomic_fetch_add(&used_bytes, size_bytes + LARGEST_PAGE_BYTES);
    uintptr_t hint = usual - distance + offset % (distance / 2 + 1);

    return mmap((void *)(hint & ~(uintptr_t)(LARGEST_PAGE_BYTES - 1)), size_bytes, protection,
                flags, descriptor, 0);
}
