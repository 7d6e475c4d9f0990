#include "library/module_cache.h"

#include "base/error.h"
#include "engine/process.h"
#include "library/options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int follow_loader(struct stackbeat_module_cache *cache)
{
    struct sb_loaded_modules *loaded = cache->loaded;
    int result = loaded ? sb_loaded_modules_look(loaded, false) : 0;

    if (result > 0)
        result = sb_address_space_load(cache->space, 0, loaded->entries.items,
                                       loaded->entries.count, SIZE_MAX);
    if (result < 0)
        loaded->epoch = 0;
    return SB_MIN(result, 0);
}

int stackbeat_module_cache_create(struct stackbeat_module_cache **out)
{
    struct sb_module_cache *files = NULL;
    struct {
        struct stackbeat_module_cache cache;
        struct sb_loaded_modules loaded;
    } * block;

    if (!out)
        return sb_fail_null("`out`");
    block = calloc(1, sizeof *block);
    if (!block)
        return sb_fail_no_memory();
    block->cache.loaded = &block->loaded;
    int result = sb_module_cache_create(&files);
    if (result == 0)
        result = sb_address_space_create(files, &block->cache.space);
    if (result < 0) {
        sb_module_cache_destroy(files);
        free(block);
        return result;
    }
    result = follow_loader(&block->cache);
    if (result < 0)
        stackbeat_module_cache_destroy(&block->cache);
    else
        *out = &block->cache;
    return result;
}

void stackbeat_module_cache_destroy(struct stackbeat_module_cache *cache)
{
    if (!cache || !cache->loaded)
        return;
    struct sb_module_cache *files = sb_address_space_cache(cache->space);

    free(cache->loaded->entries.items);
    sb_address_space_destroy(cache->space);
    sb_module_cache_destroy(files);
    free(cache);
}

static int prepare_lookup(struct stackbeat_module_cache *cache, const struct stackbeat_mapping *out)
{
    if (!cache || !out)
        return sb_fail_null("the module cache or `out`");
    return follow_loader(cache);
}

static int describe(const struct sb_mapping *mapping, struct stackbeat_mapping *out)
{
    *out = (struct stackbeat_mapping){ sb_module_to_public(mapping->module), mapping->start,
                                       mapping->end, mapping->load_bias };
    return 0;
}

int stackbeat_module_cache_find(struct stackbeat_module_cache *cache, uint64_t address,
                                struct stackbeat_mapping *out)
{
    int result = prepare_lookup(cache, out);

    if (result < 0)
        return result;
    const struct sb_mapping *mapping = sb_address_space_find(cache->space, address);
    return mapping ? describe(mapping, out)
                   : sb_fail(ENOENT, "no module covers the address 0x%" PRIx64, address);
}

int stackbeat_module_cache_at(struct stackbeat_module_cache *cache, size_t index,
                              struct stackbeat_mapping *out)
{
    int result = prepare_lookup(cache, out);

    if (result < 0)
        return result;
    const struct sb_mapping *mapping = sb_address_space_at(cache->space, index);
    return mapping ? describe(mapping, out) : sb_fail(ENOENT, "there is no module %zu", index);
}

static int check_module_options(const struct stackbeat_module_options *options)
{
    if (!options->name || !*options->name)
        return sb_fail(EINVAL, "a module needs a name");
    if (options->size_bytes == 0 || options->size_bytes > UINT64_MAX - options->start)
        return sb_fail(EINVAL, "the module \"%s\" is empty or runs past the last address",
                       options->name);
    if (options->build_id_bytes > (options->build_id ? SB_BUILD_ID_MAX_BYTES : 0))
        return sb_fail(EINVAL, "the build id of \"%s\" is NULL or longer than %d bytes",
                       options->name, SB_BUILD_ID_MAX_BYTES);
    return 0;
}

int stackbeat_module_cache_add(struct stackbeat_module_cache *cache,
                               const struct stackbeat_module_options *options,
                               const struct stackbeat_module **out)
{
    struct stackbeat_module_options copy;

    if (!cache)
        return sb_fail_null("the module cache");
    int result = SB_OPTIONS_COPY(&copy, options, "the module's options");
    if (result == 0)
        result = check_module_options(&copy);
    if (result < 0)
        return result;

    struct sb_module_identity identity = { .path = copy.name,
                                           .build_id_bytes = (uint32_t)copy.build_id_bytes };
    struct sb_mapping mapping = { copy.start, copy.start + copy.size_bytes, copy.start, NULL };
    if (copy.build_id)
        memcpy(identity.build_id, copy.build_id, copy.build_id_bytes);
    result = sb_module_cache_declare(sb_address_space_cache(cache->space),
                                     copy.non_native ? SB_MODULE_NON_NATIVE : SB_MODULE_CUSTOM,
                                     &identity, copy.size_bytes, &mapping.module);
    if (result == 0)
        result = sb_address_space_add(cache->space, &mapping);
    if (result == 0 && out)
        *out = sb_module_to_public(mapping.module);
    return result;
}

int stackbeat_module_cache_retire(struct stackbeat_module_cache *cache,
                                  const struct stackbeat_module *module)
{
    if (!cache || !module)
        return sb_fail_null("the module cache or the module");
    enum sb_module_kind kind = sb_module_kind(sb_module_from_public(module));
    if (kind != SB_MODULE_CUSTOM && kind != SB_MODULE_NON_NATIVE)
        return sb_fail(EINVAL, "only a module that was added can be retired");
    return sb_address_space_retire(cache->space, sb_module_from_public(module));
}

const char *stackbeat_module_path(const struct stackbeat_module *module)
{
    return module ? sb_module_identity(sb_module_from_public(module))->path : "";
}

size_t stackbeat_module_build_id(const struct stackbeat_module *module, const uint8_t **out)
{
    if (!module || !out)
        return 0;
    const struct sb_module_identity *identity = sb_module_identity(sb_module_from_public(module));
    *out = identity->build_id;
    return identity->build_id_bytes;
}

bool stackbeat_module_is_native(const struct stackbeat_module *module)
{
    return module && sb_module_kind(sb_module_from_public(module)) != SB_MODULE_NON_NATIVE;
}
