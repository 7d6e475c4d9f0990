/* libstackbeat-heap.so stands between a program and its allocator. It samples blocks by their bytes
 * and remembers those that are live, so that it can tell the reader when one is freed.
 *
 * Any of it may run inside an allocator's start-up, the loader, or a child of fork(). So it never
 * allocates, keeps errno, and takes no lock for a block. */
#ifndef SB_HEAP_HEAP_H
#define SB_HEAP_HEAP_H

#include "capture/event_outlet.h"

#define SB_EXPORT __attribute__((visibility("default")))
#define SB_HIDDEN __attribute__((visibility("hidden")))

/* ---- sampler.c ---- */

struct sb_heap_thread {
    uint64_t countdown; /* bytes until the sampler has to look at a block */
    uint64_t looks;
    uint64_t beyond;   /* the rest of the distance to the next sample */
    uint64_t interval; /* with which that distance was drawn; 0 if none has been */
    uint64_t random;
    uint64_t busy_until_ns;
    bool is_ignored;
    struct sb_event_thread known[SB_OUTLET_SLOTS];
};

extern SB_HIDDEN __thread struct sb_heap_thread sb_heap_thread
    __attribute__((tls_model("initial-exec")));

/* Counts a block and returns true, unless the sampler has to look at it. A block counts for one
 * byte more than it has, so that empty ones are sampled too. */
static inline bool sb_heap_passes(size_t size_bytes)
{
    uint64_t left;

    if (__builtin_expect(__builtin_sub_overflow(sb_heap_thread.countdown, size_bytes + 1, &left),
                         0))
        return false;
    sb_heap_thread.countdown = left;
    return true;
}

/* Call for a block that has not passed. */
void sb_heap_look(const void *block, size_t size_bytes, enum sb_subject_kind kind);

/* One entry point may call another, as operator new calls malloc(). The inner one counts the block,
 * and the outer one sees that from this mark, which every count changes. */
static inline uint64_t sb_heap_mark(void)
{
    return sb_heap_thread.countdown + (sb_heap_thread.looks << 48);
}

/* Counts the result of a call that began at `mark`, and returns it. */
static inline void *sb_heap_count(uint64_t mark, void *block, size_t size_bytes)
{
    if (block && mark == sb_heap_mark() && !sb_heap_passes(size_bytes))
        sb_heap_look(block, size_bytes, SB_SUBJECT_BLOCK);
    return block;
}

/* Returns the id of the mapping's sample, or 0 if it is not picked. */
uint64_t sb_heap_sample_mapping(size_t size_bytes);

/* ---- live_set.c: the sampled blocks that are live, by address ---- */

enum { SB_HEAP_FILTER_SIZE = 1 << 20, SB_HEAP_GRANULE_BITS = 8 };

/* How many of them lie in the granules that share each counter. Neighbours share a cache line. */
extern SB_HIDDEN _Atomic uint8_t sb_heap_filter[SB_HEAP_FILTER_SIZE];

static inline _Atomic uint8_t *sb_heap_counter(uintptr_t key)
{
    return &sb_heap_filter[(key >> SB_HEAP_GRANULE_BITS) % SB_HEAP_FILTER_SIZE];
}

static inline bool sb_heap_may_be_sampled(const void *block)
{
    return __builtin_expect(
        atomic_load_explicit(sb_heap_counter((uintptr_t)block), memory_order_relaxed) != 0, 0);
}

/* An arena's first block may have the address of the block that holds the arena. No address has
 * this bit, which lies below the tags of aarch64. */
static inline uintptr_t sb_heap_key(const void *block, enum sb_subject_kind kind)
{
    return (uintptr_t)block | (uintptr_t)(kind == SB_SUBJECT_ARENA_BLOCK) << 55;
}

/* Returns false if memory is short. */
bool sb_heap_live_add(uintptr_t key, uint64_t id);

/* Returns the id, or 0. */
uint64_t sb_heap_live_find(uintptr_t key);

/* Removes the block if it has this id, or any if that is 0, and tells the readers. */
void sb_heap_live_end(uintptr_t key, uint64_t id);

/* Call before the allocator has the block back, as it may hand the address out again at once. */
static inline void sb_heap_forget(const void *block)
{
    if (sb_heap_may_be_sampled(block))
        sb_heap_live_end((uintptr_t)block, 0);
}

/* A block that may be resized stays in the set until the result is known. Its id then tells it from
 * another thread's block at the same address. */
struct sb_heap_resize {
    const void *block;
    uint64_t id, mark;
};

static inline struct sb_heap_resize sb_heap_begin_resize(const void *block)
{
    return (struct sb_heap_resize){
        block, sb_heap_may_be_sampled(block) ? sb_heap_live_find((uintptr_t)block) : 0,
        sb_heap_mark()
    };
}

static inline void *sb_heap_end_resize(struct sb_heap_resize resize, void *result,
                                       size_t size_bytes)
{
    if (resize.id && (result || size_bytes == 0))
        sb_heap_live_end((uintptr_t)resize.block, resize.id);
    return sb_heap_count(resize.mark, result, size_bytes);
}

/* ---- outlets.c ---- */

/* Memory from the kernel that only grows. */
struct sb_heap_list {
    void *items;
    size_t count, capacity;
};

/* What a forked child must not inherit. The kernel zeroes it there, however the child was made. */
struct sb_heap_process {
    int pid;
    struct sb_heap_reader {
        const struct sb_event_outlet *_Atomic outlet;
        _Atomic uint64_t first_id; /* it has not seen the samples before this one */
        struct sb_heap_list owed;  /* releases for which its ring had no room; under the lock */
        atomic_bool is_owed;
    } readers[SB_OUTLET_SLOTS];
    _Atomic int lock;
    struct sb_heap_list ranges; /* under the lock */
};

/* NULL until the first reader connects. */
extern SB_HIDDEN struct sb_heap_process *_Atomic sb_heap_process;

bool sb_heap_connect(enum sb_outlet_slot slot, const struct sb_event_outlet *outlet);

/* That of the most demanding reader. With `keeps_up`, first waits for one that wants every block.
 */
struct sb_event_pace sb_heap_pace(bool keeps_up);

bool sb_heap_is_in_ring(const void *address);

/* Samples the caller's stack. Returns the sample's id, or 0 if no reader took it. */
uint64_t sb_heap_write(enum sb_subject_kind kind, size_t size_bytes, uint64_t interval_bytes);

/* Tells the readers that so many bytes of a sample are gone, or SB_RELEASE_ALL. */
void sb_heap_release(uint64_t id, uint64_t size_bytes);

/* ---- memory.c ---- */

/* Zeroed pages, or NULL. */
void *sb_heap_map(size_t size_bytes);

/* Makes room for `extra` more items. Returns false if there is none. */
bool sb_heap_list_reserve(struct sb_heap_list *list, size_t item_bytes, size_t extra);

/* Signals stay blocked while the process's lock is held. Returns the mask to unlock with. */
uint64_t sb_heap_lock(void);
void sb_heap_unlock(uint64_t signal_mask);

/* ---- malloc.c, extensions.c and mappings.c ---- */

/* Finds the functions that the wrappers hide, and the allocators' own entry points. */
void sb_heap_prepare(void);
void sb_heap_prepare_mappings(void);

/* `next_malloc` is the one that our malloc() calls. */
void sb_heap_wrap_extensions(const void *next_malloc);

/* Whether the address is in one of the objects without which the wrappers cannot run. */
bool sb_heap_is_own_memory(const void *address);

/* Whether the code is in a shared library that is an allocator. */
bool sb_heap_is_allocator_code(const void *address);

#endif
