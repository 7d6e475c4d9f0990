#include "capture/ring.h"

#include "base/array.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Holds the lanes' locks, and is a whole number of pages of any size. */
    HEADER_BYTES = 128 << 10,
    FIXED_BYTES = HEADER_BYTES + SB_RING_WIDE_LANES * SB_RING_WIDE_LANE_BYTES,
    MIN_NARROW_LANES = 24,
    MAX_NARROW_LANES = SB_RING_MAX_LANES - SB_RING_WIDE_LANES,
    LANES_PER_CPU = 4,
};

_Static_assert(sizeof(struct sb_ring_shared) + SB_RING_MAX_LANES * sizeof(struct sb_lane) <=
                   HEADER_BYTES,
               "the header holds every lane");

size_t sb_ring_size_bytes(void)
{
    long lanes = LANES_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);

    lanes = SB_MIN(SB_MAX(lanes, MIN_NARROW_LANES), MAX_NARROW_LANES);
    return FIXED_BYTES + (size_t)lanes * SB_RING_LANE_BYTES;
}

int sb_ring_map(int fd, size_t size_bytes, struct sb_ring *out)
{
    size_t narrow_lanes = (size_bytes - FIXED_BYTES) / SB_RING_LANE_BYTES;

    if (narrow_lanes < MIN_NARROW_LANES || narrow_lanes > MAX_NARROW_LANES)
        return -EINVAL;
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    unsigned char *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    /* Copies of stacks, other processes' among them, do not belong in a core file. */
    madvise(memory, size_bytes, MADV_DONTDUMP);
    if (fd < 0)
        madvise(memory, size_bytes, MADV_NOHUGEPAGE);
    *out = (struct sb_ring){
        .shared = (struct sb_ring_shared *)memory,
        .data = memory + HEADER_BYTES,
        .size_bytes = size_bytes,
        .lane_count = (uint32_t)narrow_lanes + SB_RING_WIDE_LANES,
    };
    return 0;
}

void sb_ring_unmap(struct sb_ring *ring)
{
    if (ring->shared)
        munmap(ring->shared, ring->size_bytes);
    ring->shared = NULL;
}
