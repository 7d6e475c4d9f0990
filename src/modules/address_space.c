#include "base/error.h"
#include "modules/module_internal.h"
#include "modules/moved_code.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Sorted by address, without overlaps. */
struct layer {
    struct sb_mapping *items;
    size_t count, capacity;
};

struct sb_address_space {
    struct sb_module_cache *cache;
    struct sb_address_space *next, **link; /* in the cache's list; `link` points to this one */
    struct layer native, non_native;
    bool lacks_descriptor;
};

/* The index of the first mapping that ends after `address`. */
static inline size_t first_ending_after(const struct layer *layer, uint64_t address)
{
    const struct sb_mapping *item = layer->items;

    if (layer->count == 0)
        return 0;
    /* This compiles without branches. The walker comes here at each change of module. */
    for (size_t count = layer->count; count > 1; count -= count / 2)
        item = item[count / 2].end <= address ? item + count / 2 : item;
    return (size_t)(item - layer->items) + (item->end <= address);
}

static inline const struct sb_mapping *find_overlap(const struct layer *layer, uint64_t first,
                                                    uint64_t last)
{
    size_t index = first_ending_after(layer, first);

    return index < layer->count && layer->items[index].start <= last ? &layer->items[index] : NULL;
}

/* Failure: -EEXIST without a sentence, if it is empty or overlaps another; -ENOMEM. */
static int insert(struct layer *layer, const struct sb_mapping *mapping)
{
    if (mapping->start >= mapping->end || find_overlap(layer, mapping->start, mapping->end - 1))
        return -EEXIST;
    if (SB_ARRAY_RESERVE(layer, 1) != 0)
        return -ENOMEM;

    size_t index = first_ending_after(layer, mapping->start);

    memmove(&layer->items[index + 1], &layer->items[index],
            (layer->count++ - index) * sizeof *mapping);
    layer->items[index] = *mapping;
    return 0;
}

/* Leaves out those that overlap what is there. */
static int insert_all(struct layer *layer, const struct sb_mapping *mappings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (insert(layer, &mappings[i]) == -ENOMEM)
            return -ENOMEM;
    return 0;
}

static void remove_at(struct layer *layer, size_t index)
{
    memmove(&layer->items[index], &layer->items[index + 1],
            (--layer->count - index) * sizeof *layer->items);
}

int sb_address_space_create(struct sb_module_cache *cache, struct sb_address_space **out)
{
    struct sb_address_space *space = calloc(1, sizeof *space);

    if (!space)
        return sb_fail_no_memory();
    *space = (struct sb_address_space){ cache, cache->spaces, .link = &cache->spaces };
    if (space->next)
        space->next->link = &space->next;
    cache->spaces = space;
    *out = space;
    return 0;
}

void sb_address_space_destroy(struct sb_address_space *space)
{
    if (!space)
        return;
    *space->link = space->next;
    if (space->next)
        space->next->link = space->link;
    free(space->native.items);
    free(space->non_native.items);
    free(space);
}

int sb_address_space_copy(const struct sb_address_space *space, struct sb_address_space **out)
{
    struct sb_address_space *copy = NULL;

    if (sb_address_space_create(space->cache, &copy) != 0 ||
        insert_all(&copy->native, space->native.items, space->native.count) != 0 ||
        insert_all(&copy->non_native, space->non_native.items, space->non_native.count) != 0) {
        sb_address_space_destroy(copy);
        return -ENOMEM;
    }
    *out = copy;
    return 0;
}

struct sb_module_cache *sb_address_space_cache(const struct sb_address_space *space)
{
    return space->cache;
}

int sb_address_space_replace(struct sb_address_space *space, const struct sb_mapping *mappings,
                             size_t count)
{
    struct layer layer = { 0 };

    if (SB_ARRAY_RESERVE(&layer, space->native.count + count) != 0)
        return -ENOMEM;
    for (size_t i = 0; i < space->native.count; i++)
        if (space->native.items[i].module->kind == SB_MODULE_CUSTOM)
            insert(&layer, &space->native.items[i]);
    insert_all(&layer, mappings, count);
    free(space->native.items);
    space->native = layer;
    return 0;
}

static uint64_t load_bias_of(const struct sb_elf_image *image,
                             const struct sb_procfs_mapping *region)
{
    const uint64_t page_mask = ~((uint64_t)getpagesize() - 1);

    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];

        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            (segment->p_offset & page_mask) < region->file_offset + (region->end - region->start) &&
            region->file_offset < segment->p_offset + segment->p_filesz)
            return region->start - region->file_offset - (segment->p_vaddr - segment->p_offset);
    }
    return region->start - region->file_offset;
}

/* Adds a region to `layer` unless it overlaps something there. */
static int insert_region(struct sb_module_cache *cache, struct layer *layer,
                         const struct sb_module_identity *identity, int pid,
                         const struct sb_procfs_mapping *region)
{
    struct sb_mapping mapping = { .start = region->start, .end = region->end };

    if (find_overlap(layer, region->start, region->end - 1))
        return 0;
    if (sb_module_cache_get(cache, identity, pid, region->start, &mapping.module) != 0)
        return -ENOMEM;
    if (!sb_module_has_contents(mapping.module) && sb_path_is_anonymous(identity->path))
        return 0;
    mapping.load_bias = load_bias_of(&mapping.module->image, region);
    return insert_all(layer, &mapping, 1);
}

/* A program may have replaced its code with a copy in anonymous memory or huge pages. */
static int insert_moved_code(struct sb_module_cache *cache, struct layer *layer, int pid,
                             const struct sb_proc_maps *maps, size_t index)
{
    const struct sb_procfs_mapping *region = &maps->regions.items[index];
    const struct sb_mapping *known = find_overlap(layer, region->start, region->end - 1);
    struct sb_mapping mapping;

    /* The copy may be in a file of its own, which looks like ELF if it took the header along. */
    if (known && (known->module->kind != SB_MODULE_FILE ||
                  strcmp(known->module->identity.path, region->path) != 0))
        return 0;
    int result = sb_find_moved_code(cache, pid, maps, index, &mapping);

    if (result != 0)
        return result == -ENOENT ? 0 : result;
    if (known)
        remove_at(layer, (size_t)(known - layer->items));
    return insert_all(layer, &mapping, 1);
}

static int insert_from_proc(struct sb_address_space *space, struct layer *layer, int pid)
{
    struct sb_proc_maps maps;
    int error = sb_proc_maps_init(&maps, pid);

    space->lacks_descriptor = sb_is_out_of_descriptors(error);
    for (size_t i = 0; i < maps.regions.count && !error; i++) {
        const struct sb_procfs_mapping *region = &maps.regions.items[i];
        const struct sb_module_identity identity = sb_region_identity(region);

        if (region->executable && region->path[0])
            error = insert_region(space->cache, layer, &identity, pid, region);
        if (region->executable && !error)
            error = insert_moved_code(space->cache, layer, pid, &maps, i);
    }
    sb_proc_maps_deinit(&maps);
    return error;
}

int sb_address_space_add_from_proc(struct sb_address_space *space, int pid)
{
    return insert_from_proc(space, &space->native, pid);
}

int sb_address_space_replace_from_proc(struct sb_address_space *space, int pid)
{
    struct layer layer = { 0 };
    int error = insert_from_proc(space, &layer, pid);

    /* A process that is exiting has empty maps, and samples still to be walked. */
    if (!error && layer.count > 0)
        error = sb_address_space_replace(space, layer.items, layer.count);
    free(layer.items);
    return error;
}

/* Takes [start, end) out of every mapping, as munmap() does. Needs room for one more. */
static void punch_hole(struct layer *layer, uint64_t start, uint64_t end)
{
    for (const struct sb_mapping *found; (found = find_overlap(layer, start, end - 1));) {
        struct sb_mapping rest[2] = { *found, *found };

        remove_at(layer, (size_t)(found - layer->items));
        rest[0].end = start;
        rest[1].start = end;
        insert_all(layer, rest, 2);
    }
}

int sb_address_space_map(struct sb_address_space *space, const struct sb_module_identity *identity,
                         int pid, uint64_t start, uint64_t end, uint64_t file_offset)
{
    const struct sb_procfs_mapping region = { .start = start,
                                              .end = end,
                                              .file_offset = file_offset };
    char path[PATH_MAX];
    struct sb_module_identity cleaned =
        identity ? *identity : (struct sb_module_identity){ .path = "" };

    if (start >= end)
        return 0;
    *(char *)mempcpy(path, cleaned.path, strnlen(cleaned.path, sizeof path - 1)) = '\0';
    sb_path_strip_deleted(path);
    cleaned.path = path;

    const struct sb_mapping *old = find_overlap(&space->native, start, end - 1);
    const bool may_be_copy =
        old && old->module->kind == SB_MODULE_FILE && sb_path_is_anonymous(path);

    /* A program is never unloaded, so what takes the place of its code is that code. */
    if (may_be_copy && sb_module_is_program(old->module))
        return 0;
    if (SB_ARRAY_RESERVE(&space->native, 2) != 0)
        return -ENOMEM;
    punch_hole(&space->native, start, end);

    int error = identity ? insert_region(space->cache, &space->native, &cleaned, pid, &region) : 0;

    /* A library is still there if its data is. */
    if (!error && may_be_copy && sb_address_space_add_from_proc(space, pid) == -ENOMEM)
        return -ENOMEM;
    return error;
}

static struct layer *layer_of(struct sb_address_space *space, const struct sb_module *module)
{
    return module->kind == SB_MODULE_NON_NATIVE ? &space->non_native : &space->native;
}

int sb_address_space_add(struct sb_address_space *space, const struct sb_mapping *mapping)
{
    int error = insert(layer_of(space, mapping->module), mapping);

    if (error == -EEXIST)
        return sb_fail(EEXIST, "module %s at 0x%" PRIx64 " is empty or overlaps another",
                       mapping->module->identity.path, mapping->start);
    return error;
}

int sb_address_space_retire(struct sb_address_space *space, const struct sb_module *module)
{
    struct layer *layer = layer_of(space, module);
    const size_t count = layer->count;

    for (size_t i = count; i-- > 0;)
        if (layer->items[i].module == module)
            remove_at(layer, i);
    if (layer->count == count)
        return sb_fail(ENOENT, "module %s is not active", module->identity.path);
    return 0;
}

const struct sb_mapping *sb_address_space_find(const struct sb_address_space *space,
                                               uint64_t runtime_address)
{
    const struct sb_mapping *mapping =
        find_overlap(&space->non_native, runtime_address, runtime_address);

    return mapping ? mapping : find_overlap(&space->native, runtime_address, runtime_address);
}

const struct sb_mapping *sb_address_space_at(const struct sb_address_space *space, size_t index)
{
    if (index < space->native.count)
        return &space->native.items[index];
    index -= space->native.count;
    return index < space->non_native.count ? &space->non_native.items[index] : NULL;
}

bool sb_address_space_has(const struct sb_address_space *space, const struct sb_module *module)
{
    const struct sb_mapping *mapping;

    for (size_t i = 0; (mapping = sb_address_space_at(space, i)); i++)
        if (mapping->module == module)
            return true;
    return false;
}

bool sb_address_space_has_non_native(const struct sb_address_space *space)
{
    return space->non_native.count > 0;
}

void sb_address_spaces_keep_modules(const struct sb_address_space *first)
{
    for (const struct sb_address_space *space = first; space; space = space->next)
        for (size_t i = 0; i < space->native.count; i++)
            sb_module_keep(space->native.items[i].module, SB_NEED_CONTENTS);
}

bool sb_address_space_lacks_descriptor(const struct sb_address_space *space)
{
    return space->lacks_descriptor;
}
