#include "capture/ring.h"

#include "base/array.h"
#include "capture/cpu.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

enum {
    /* Holds the lanes' locks, and is a whole number of pages of any size. */
    HEADER_BYTES = 128 << 10,
    FIXED_BYTES = HEADER_BYTES + SB_RING_WIDE_LANES * SB_RING_WIDE_LANE_BYTES,
    MIN_NARROW_LANES = 24 + SB_RING_SPARE_LANES,
    MAX_NARROW_LANES = SB_RING_MAX_LANES - SB_RING_WIDE_LANES,
    LANES_PER_CPU = 4,
    NARROWED_LANES = 4,
};

_Static_assert(sizeof(struct sb_ring_shared) + SB_RING_MAX_LANES * sizeof(struct sb_lane) <=
                   HEADER_BYTES - SB_RING_ANNEX_BYTES,
               "the header holds every lane");

size_t sb_ring_usual_size_bytes(void)
{
    long lanes = LANES_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN) + SB_RING_SPARE_LANES;

    lanes = SB_MIN(SB_MAX(lanes, MIN_NARROW_LANES), MAX_NARROW_LANES);
    return FIXED_BYTES + (size_t)lanes * SB_RING_LANE_BYTES;
}

static size_t narrow_lanes_in(size_t size_bytes)
{
    return (size_bytes - FIXED_BYTES) / SB_RING_LANE_BYTES;
}

/* Zeroed memory is an empty ring. */
static int adopt_memory(struct sb_ring *ring, void *memory, size_t size_bytes)
{
    if (memory == MAP_FAILED)
        return -errno;
    /* Copies of stacks, other processes' among them, do not belong in a core file. */
    madvise(memory, size_bytes, MADV_DONTDUMP);
    *ring = (struct sb_ring){
        .shared = memory,
        .data = (unsigned char *)memory + HEADER_BYTES,
        .wakeups = &((struct sb_ring_shared *)memory)->wakeups,
        .size_bytes = size_bytes,
        .lane_count = (uint32_t)narrow_lanes_in(size_bytes) + SB_RING_WIDE_LANES,
    };
    ring->usable_lanes = ring->lane_count;
    return 0;
}

int sb_ring_init(struct sb_ring *ring)
{
    size_t size_bytes = sb_ring_usual_size_bytes();
    void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (memory != MAP_FAILED)
        madvise(memory, size_bytes, MADV_NOHUGEPAGE);
    return adopt_memory(ring, memory, size_bytes);
}

int sb_ring_init_shared(struct sb_ring *ring, size_t size_bytes, int *out_id)
{
    int id = shmget(IPC_PRIVATE, size_bytes, IPC_CREAT | SHM_NORESERVE | 0600);

    if (id < 0)
        return -errno;
    int result = adopt_memory(ring, shmat(id, NULL, 0), size_bytes);
    /* Linux lets processes attach a removed segment for as long as one has it attached. */
    shmctl(id, IPC_RMID, NULL);
    *out_id = id;
    return result;
}

int sb_ring_attach(struct sb_ring *ring, int id, int *out_creator_pid)
{
    struct shmid_ds segment;

    if (shmctl(id, IPC_STAT, &segment) != 0)
        return -errno;
    size_t narrow_lanes = narrow_lanes_in(segment.shm_segsz);
    if (narrow_lanes < MIN_NARROW_LANES || narrow_lanes > MAX_NARROW_LANES)
        return -EINVAL;
    *out_creator_pid = segment.shm_cpid;
    return adopt_memory(ring, shmat(id, NULL, 0), segment.shm_segsz);
}

void sb_ring_deinit(struct sb_ring *ring)
{
    if (ring->shared)
        munmap(ring->shared, ring->size_bytes);
    ring->shared = NULL;
}

void sb_ring_narrow(struct sb_ring *ring)
{
    ring->usable_lanes = NARROWED_LANES;
}

void sb_ring_unmap_unusable(struct sb_ring *ring)
{
    const size_t kept_bytes = HEADER_BYTES + NARROWED_LANES * SB_RING_LANE_BYTES;

    /* The heap's wrapper of munmap() would refuse. */
    if (ring->size_bytes > kept_bytes)
        SB_SYSCALL(SYS_munmap, (char *)ring->shared + kept_bytes, ring->size_bytes - kept_bytes);
    ring->size_bytes = kept_bytes;
}
