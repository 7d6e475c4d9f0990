#include "model/heap.h"

#include "base/error.h"
#include "model/inspect.h"

#include <stdlib.h>
#include <string.h>

const struct sb_heap_type_name sb_heap_type_names[SB_HEAP_TYPES] = {
    { "alloc_objects", "count" }, { "alloc_space", "bytes" }, { "inuse_objects", "count" },
    { "inuse_space", "bytes" },   { "peak_space", "bytes" },  { "freed_space", "bytes" },
};

bool sb_heap_find_types(const struct sb_profile *profile, size_t out[SB_HEAP_TYPES])
{
    for (int type = 0; type < SB_HEAP_TYPES; type++) {
        int index = sb_profile_find_type(profile, sb_heap_type_names[type].name);

        if (index < 0)
            return false;
        out[type] = (size_t)index;
    }
    return true;
}

int64_t sb_heap_interval_bytes(const struct sb_profile *profile)
{
    const size_t prefix_length = strlen(SB_HEAP_INTERVAL_PREFIX);
    int64_t largest = 0;

    for (size_t i = 0; i < profile->comments.count; i++) {
        const char *comment = sb_profile_text(profile, profile->comments.items[i]);
        int64_t bytes = strncmp(comment, SB_HEAP_INTERVAL_PREFIX, prefix_length) == 0
                            ? strtoll(comment + prefix_length, NULL, 10)
                            : 0;

        largest = SB_MAX(largest, bytes);
    }
    return largest;
}

enum sb_heap_type sb_heap_type_named(const char *name)
{
    enum sb_heap_type type = 0;

    while (type < SB_HEAP_TYPES && strcmp(name, sb_heap_type_names[type].name) != 0)
        type++;
    return type;
}

/* The functions of C++ and Rust that only pass a request on to the allocator. */
static bool is_allocator(const char *name)
{
    static const char *const starts[] = { "operator new",           "__rust_alloc",
                                          "__rust_realloc",         "__rdl_",
                                          "__rustc::__rdl_",        "__rustc::__rust_alloc",
                                          "__rustc::__rust_realloc" };

    for (size_t i = 0; i < SB_COUNT_OF(starts); i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static bool lies_in_allocator(const struct sb_profile *profile, uint32_t id)
{
    const struct sb_location *location = &profile->locations.items[id];
    char buffer[SB_FRAME_NAME_BYTES];

    return location->line_count > 0 &&
           is_allocator(sb_profile_frame_name(profile, id, location->line_count - 1, buffer));
}

int sb_heap_hide_allocators(struct sb_profile *profile)
{
    size_t types[SB_HEAP_TYPES];

    if (!sb_heap_find_types(profile, types))
        return 0;
    bool *is_hidden = calloc(profile->locations.count, sizeof *is_hidden);
    const struct sb_stack *stacks = profile->stacks.items;

    if (!is_hidden)
        return sb_fail_no_memory();
    for (uint32_t id = 1; id < profile->locations.count; id++)
        is_hidden[id] = lies_in_allocator(profile, id);
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t *stack = &profile->samples.items[i].stack;
        bool is_heap = false;

        for (int type = 0; type < SB_HEAP_TYPES; type++)
            is_heap |= sb_profile_values(profile, i)[types[type]] != 0;
        while (is_heap && is_hidden[stacks[*stack].location] && stacks[*stack].caller)
            *stack = stacks[*stack].caller;
    }
    free(is_hidden);
    return 0;
}
