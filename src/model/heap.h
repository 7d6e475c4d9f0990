/* The heap's sample types, and what follows from their meaning. */
#ifndef SB_MODEL_HEAP_H
#define SB_MODEL_HEAP_H

#include "model/profile.h"

/* The first four are Go's, in its order. A sample of the last has the time of the free, and the
 * others that of the allocation. */
enum sb_heap_type {
    SB_ALLOC_OBJECTS,
    SB_ALLOC_SPACE,
    SB_INUSE_OBJECTS,
    SB_INUSE_SPACE,
    SB_PEAK_SPACE,
    SB_FREED_SPACE,
    SB_HEAP_TYPES,
};

extern const struct sb_heap_type_name {
    const char *name, *unit;
} sb_heap_type_names[SB_HEAP_TYPES];

#define SB_LABEL_BYTES "bytes"   /* number: the size of the block */
#define SB_LABEL_MEMORY "memory" /* text: "heap", "mapping" or "arena" */
/* On a block that is older than its profile, and so has no time: Unix time in milliseconds. */
#define SB_LABEL_ALLOCATED_AT "allocated_at"

/* The whole stack of the freed_space that a process still held when it ended. */
#define SB_NAME_EXIT "[exit]"

/* A comment that begins with this says why the heap samples are incomplete. */
#define SB_HEAP_NOTE_PREFIX "heap: "

/* A comment of this and a number gives the mean interval in bytes that the samples had. */
#define SB_HEAP_INTERVAL_PREFIX "heap interval: "

/* The largest that the profile states, or 0. */
int64_t sb_heap_interval_bytes(const struct sb_profile *profile);

/* Finds the index of each type. Returns false unless the profile has them all. */
bool sb_heap_find_types(const struct sb_profile *profile, size_t out[SB_HEAP_TYPES]);

/* Returns SB_HEAP_TYPES for any other name. */
enum sb_heap_type sb_heap_type_named(const char *name);

/* sb_profile_merge() for profiles that follow each other. What is in use and the peak are states,
 * which do not add up over time: each process keeps its latest of the one, and its highest of the
 * other. */
int sb_profile_append(struct sb_profile *into, const struct sb_profile *from);

/* Once the profile has names, makes heap samples end at the caller of operator new and the like. */
int sb_heap_hide_allocators(struct sb_profile *profile);

#endif
