#include "modules/moved_code.h"

#include "modules/module_internal.h"

#include <string.h>
#include <unistd.h>

/* Code may have been moved in pieces, such as one for the huge pages and one for the remainder. */
enum { MAX_REGIONS_AWAY = 4 };

/* Segments are aligned to at most a huge page. */
enum { MAX_GAP_BYTES = 4 << 20 };

/* Whether `region` holds code of the module, if `neighbour` maps the segment. */
static bool fits(struct sb_module *module, const Elf64_Phdr *segment,
                 const struct sb_procfs_mapping *neighbour, const struct sb_procfs_mapping *region,
                 struct sb_mapping *out)
{
    const uint64_t first_page = segment->p_offset & ~((uint64_t)getpagesize() - 1);
    const uint64_t bias =
        neighbour->start - neighbour->file_offset - (segment->p_vaddr - segment->p_offset);

    /* A file that is mapped as data, or in part, does not follow its segments. */
    if (segment->p_type != PT_LOAD || neighbour->file_offset < first_page ||
        neighbour->file_offset >= segment->p_offset + segment->p_filesz ||
        neighbour->executable != ((segment->p_flags & PF_X) != 0))
        return false;
    *out = (struct sb_mapping){ SB_MAX(region->start, bias + module->code.start),
                                SB_MIN(region->end, bias + module->code.limit), bias, module };
    return out->start < out->end;
}

static int try_neighbour(struct sb_module_cache *cache, int pid,
                         const struct sb_procfs_mapping *neighbour,
                         const struct sb_procfs_mapping *region, struct sb_mapping *out)
{
    const struct sb_module_identity identity = sb_region_identity(neighbour);
    struct sb_module *module;

    if (neighbour->path[0] != '/' || sb_path_is_anonymous(neighbour->path) ||
        strcmp(neighbour->path, region->path) == 0)
        return -ENOENT;
    if (sb_module_cache_get(cache, &identity, pid, neighbour->start, &module) != 0)
        return -ENOMEM;
    for (size_t i = 0; i < module->image.header.e_phnum && module->code.limit != UINT64_MAX; i++)
        if (fits(module, &module->image.segments[i], neighbour, region, out))
            return 0;
    return -ENOENT;
}

/* A file that the loader mapped has data beside its code. */
static bool are_code_and_data(const struct sb_procfs_mapping *a, const struct sb_procfs_mapping *b)
{
    return a->inode == b->inode && a->device == b->device && a->executable != b->executable;
}

int sb_find_moved_code(struct sb_module_cache *cache, int pid, const struct sb_proc_maps *maps,
                       size_t index, struct sb_mapping *out)
{
    const struct sb_procfs_mapping *regions = maps->regions.items, *region = &regions[index];
    int result = -ENOENT;

    if (region->inode != 0 && index + 1 < maps->regions.count &&
        are_code_and_data(region, region + 1))
        return -ENOENT;
    for (size_t i = index; result == -ENOENT && i > 0 && index - i < MAX_REGIONS_AWAY &&
                           regions[i].start - regions[i - 1].end <= MAX_GAP_BYTES;
         i--)
        result = try_neighbour(cache, pid, &regions[i - 1], region, out);
    for (size_t i = index + 1;
         result == -ENOENT && i < maps->regions.count && i - index <= MAX_REGIONS_AWAY &&
         regions[i].start - regions[i - 1].end <= MAX_GAP_BYTES;
         i++)
        result = try_neighbour(cache, pid, &regions[i], region, out);
    return result;
}

bool sb_module_is_program(const struct sb_module *module)
{
    return module->image.header.e_type == ET_EXEC ||
           sb_elf_image_segment(&module->image, PT_INTERP);
}
