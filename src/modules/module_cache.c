#include "base/error.h"
#include "modules/locate.h"
#include "modules/module_internal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

int sb_module_cache_create(struct sb_module_cache **out)
{
    struct sb_module_cache *cache = calloc(1, sizeof *cache);

    if (!cache)
        return sb_fail_no_memory();
    *out = cache;
    return 0;
}

void sb_module_cache_destroy(struct sb_module_cache *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < cache->modules.count; i++)
        sb_module_destroy(cache->modules.items[i]);
    free(cache->modules.items);
    free(cache->open.items);
    free(cache->free_indexes.items);
    sb_hash_index_deinit(&cache->closed);
    free(cache);
}

void sb_module_cache_map_files(struct sb_module_cache *cache)
{
    struct rlimit limit;

    /* Files beyond a quarter of the limit are read as in a host. */
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && sb_elf_image_guard_mappings())
        cache->spare_descriptors = limit.rlim_cur / 4;
}

static enum sb_elf_image_source next_source(const struct sb_module_cache *cache)
{
    return cache->spare_descriptors ? SB_IMAGE_MAPPED : SB_IMAGE_COPIED;
}

static void set_contents(struct sb_module_cache *cache, struct sb_module *module,
                         const struct sb_elf_image *image)
{
    module->image = *image;
    cache->spare_descriptors -= image->source == SB_IMAGE_MAPPED;
    sb_module_adopt_image(module);
}

static struct sb_module *add_module(struct sb_module_cache *cache, enum sb_module_kind kind,
                                    const struct sb_module_identity *identity)
{
    struct sb_module *module = calloc(1, sizeof *module);
    char *path = strdup(identity->path);

    if (!module || !path || SB_ARRAY_RESERVE(&cache->modules, 1) != 0 ||
        SB_ARRAY_PUSH(&cache->open, module) != 0) {
        free(module);
        free(path);
        return NULL;
    }
    module->index = cache->free_indexes.count > 0
                        ? cache->free_indexes.items[--cache->free_indexes.count]
                        : (uint32_t)cache->modules.count++;
    cache->modules.items[module->index] = module;
    module->need = SB_NEED_CONTENTS;
    module->kind = kind;
    module->identity = *identity;
    module->identity.path = path;
    module->identity.build_id_bytes = SB_MIN(identity->build_id_bytes, SB_BUILD_ID_MAX_BYTES);
    module->code.limit = UINT64_MAX;
    module->searched_pid = -1;
    return module;
}

static bool has_build_id(const struct sb_module *module, const struct sb_module_identity *wanted)
{
    const struct sb_module_identity *known = &module->identity;

    return wanted->build_id_bytes > 0 && wanted->build_id_bytes == known->build_id_bytes &&
           memcmp(wanted->build_id, known->build_id, known->build_id_bytes) == 0;
}

static bool is_same(struct sb_module *module, const struct sb_module_identity *wanted)
{
    const struct sb_module_identity *known = &module->identity;

    if (module->kind == SB_MODULE_VDSO)
        return strcmp(wanted->path, known->path) == 0;
    if (module->kind != SB_MODULE_FILE || module->image.changed)
        return false;
    if (wanted->build_id_bytes)
        return has_build_id(module, wanted) && strcmp(wanted->path, known->path) == 0;
    if (wanted->inode != known->inode || wanted->device != known->device ||
        strcmp(wanted->path, known->path) != 0 || sb_module_changed(module))
        return false;
    if (wanted->inode || !sb_module_has_contents(module))
        return true;

    /* Known by its path alone. */
    struct stat status;

    return known->build_id_bytes == 0 && stat(wanted->path, &status) == 0 &&
           status.st_ino == module->image.status.st_ino &&
           status.st_dev == module->image.status.st_dev;
}

/* A file that has gone may have been seen under another path. */
static struct sb_module *with_contents(const struct sb_module_cache *cache,
                                       struct sb_module *module)
{
    for (size_t i = 0; i < cache->open.count && !sb_module_has_contents(module); i++) {
        struct sb_module *twin = cache->open.items[i];

        if (twin->kind == SB_MODULE_FILE && sb_module_has_contents(twin) && !twin->image.changed &&
            has_build_id(twin, &module->identity))
            return twin;
    }
    return module;
}

/* Only a build id shows that a closed module has come back: an inode is soon another file's. */
static struct sb_module *find_module(struct sb_module_cache *cache,
                                     const struct sb_module_identity *wanted)
{
    for (size_t i = 0; i < cache->open.count; i++)
        if (is_same(cache->open.items[i], wanted))
            return cache->open.items[i];
    SB_HASH_INDEX_FOR_EACH (index, &cache->closed, sb_module_identity_hash(wanted)) {
        struct sb_module *module = cache->modules.items[index];

        if (module && module->is_closed && has_build_id(module, wanted) &&
            is_same(module, wanted) && SB_ARRAY_PUSH(&cache->open, module) == 0) {
            module->is_closed = false;
            return module;
        }
    }
    return NULL;
}

static int find_or_add(struct sb_module_cache *cache, const struct sb_wanted_file *wanted,
                       struct sb_module **out)
{
    const bool is_vdso = strcmp(wanted->identity.path, "[vdso]") == 0;
    struct sb_module *module = find_module(cache, &wanted->identity);

    if (!module)
        module = add_module(cache, is_vdso ? SB_MODULE_VDSO : SB_MODULE_FILE, &wanted->identity);
    if (!module)
        return sb_fail_no_memory();

    /* A file that had gone with one process may be within reach through the next. */
    if (!sb_module_has_contents(module) && module->searched_pid != wanted->pid) {
        struct sb_elf_image image;
        int error = is_vdso ? sb_locate_vdso(&image) : sb_locate_file(wanted, &image);

        if (error == -ENOMEM)
            return sb_fail_no_memory();
        if (!error)
            set_contents(cache, module, &image);
        module->lacks_descriptor = error == -EMFILE;
        module->searched_pid = module->lacks_descriptor ? -1 : wanted->pid;
    }
    *out = with_contents(cache, module);
    sb_module_keep(*out, SB_NEED_CONTENTS);
    return 0;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

/* The loader's name for a file may be empty, relative or a link; the maps know the real one. */
static void complete_from_maps(struct sb_wanted_file *wanted, const struct sb_proc_maps *maps)
{
    struct sb_module_identity *identity = &wanted->identity;
    const struct sb_procfs_mapping *region = sb_proc_maps_find(maps, wanted->start);
    struct stat status;

    if (!region)
        return;
    /* Another process may have mapped something else there since it reported this file. */
    if (wanted->pid && identity->path[0] &&
        strcmp(base_name(identity->path), base_name(region->path)) != 0 &&
        !(stat(identity->path, &status) == 0 && status.st_ino == region->inode))
        return;
    if (identity->path[0] != '/')
        identity->path = region->path;
    if (!identity->inode) {
        identity->device = region->device;
        identity->inode = region->inode;
    }
}

int sb_module_cache_get(struct sb_module_cache *cache, const struct sb_module_identity *identity,
                        int pid, uint64_t start, struct sb_module **out)
{
    struct sb_wanted_file wanted = { *identity, pid, start, next_source(cache) };
    struct sb_proc_maps maps = { 0 };
    bool is_vague = identity->path[0] != '/' || (!identity->build_id_bytes && !identity->inode);

    wanted.identity.build_id_bytes = SB_MIN(identity->build_id_bytes, SB_BUILD_ID_MAX_BYTES);
    if (is_vague && strcmp(identity->path, "[vdso]") != 0) {
        if (sb_proc_maps_init(&maps, pid) == -ENOMEM)
            return sb_fail_no_memory();
        complete_from_maps(&wanted, &maps);
    }

    int error = find_or_add(cache, &wanted, out);

    sb_proc_maps_deinit(&maps);
    return error;
}

int sb_module_cache_open(struct sb_module_cache *cache, const char *path, struct sb_module **out)
{
    struct sb_elf_image image;
    int error = sb_elf_image_init_file(&image, path, next_source(cache));

    if (error == -ENOEXEC)
        return sb_fail(ENOEXEC, "%s is not an ELF program or library for this CPU", path);
    if (error)
        return sb_fail(-error, "cannot read %s: %s", path, strerror(-error));

    const struct sb_module_identity identity = { .path = path,
                                                 .device = image.status.st_dev,
                                                 .inode = image.status.st_ino };
    struct sb_module *module = add_module(cache, SB_MODULE_FILE, &identity);

    if (!module) {
        sb_elf_image_deinit(&image);
        return sb_fail_no_memory();
    }
    set_contents(cache, module, &image);
    *out = module;
    return 0;
}

int sb_module_cache_declare(struct sb_module_cache *cache, enum sb_module_kind kind,
                            const struct sb_module_identity *identity, uint64_t size_bytes,
                            struct sb_module **out)
{
    struct sb_module *module = add_module(cache, kind, identity);

    if (!module)
        return sb_fail_no_memory();
    module->code.limit = size_bytes;
    *out = module;
    return 0;
}
