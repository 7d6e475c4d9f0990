/* Lets go of the modules that nothing uses. */
#include "base/clock.h"
#include "modules/module_internal.h"

/* A program that is run again and again keeps its module from one run to the next. */
#define TRIM_INTERVAL_NS SB_NS_PER_S

/* A new generation costs walkers their cached rules, so indexes are recycled in bulk. */
enum { MIN_RECYCLED_INDEXES = 256 };

bool sb_module_cache_trim_is_due(struct sb_module_cache *cache, uint64_t now_ns)
{
    if (now_ns < cache->next_trim_ns)
        return false;
    cache->next_trim_ns = now_ns + TRIM_INTERVAL_NS;
    return true;
}

static void close_unneeded(struct sb_module_cache *cache)
{
    size_t kept = 0;

    for (size_t i = 0; i < cache->open.count; i++) {
        struct sb_module *module = cache->open.items[i];

        if (module->kind != SB_MODULE_FILE || module->need == SB_NEED_CONTENTS) {
            cache->open.items[kept++] = module;
        } else {
            cache->spare_descriptors += module->image.source == SB_IMAGE_MAPPED;
            sb_module_close(module);
        }
    }
    cache->open.count = kept;
}

/* If this fails, a file that comes back is merely a second module. */
static void index_closed(struct sb_module_cache *cache, struct sb_module *module)
{
    if (module->is_closed && !module->is_indexed && module->identity.build_id_bytes > 0)
        module->is_indexed =
            sb_hash_index_add(&cache->closed, sb_module_identity_hash(&module->identity),
                              module->index) == 0;
}

static void recycle_indexes(struct sb_module_cache *cache)
{
    cache->generation++;
    cache->free_indexes.count = 0;
    sb_hash_index_deinit(&cache->closed);
    for (size_t index = cache->modules.count; index-- > 0;) {
        struct sb_module *module = cache->modules.items[index];

        if (module) {
            module->is_indexed = false;
            index_closed(cache, module);
        } else {
            SB_ARRAY_PUSH(&cache->free_indexes, (uint32_t)index);
        }
    }
}

void sb_module_cache_trim(struct sb_module_cache *cache)
{
    size_t unused_count = 0;

    sb_address_spaces_keep_modules(cache->spaces);
    close_unneeded(cache);
    for (size_t index = 0; index < cache->modules.count; index++) {
        struct sb_module *module = cache->modules.items[index];

        if (module && (!module->is_closed || module->need != SB_NEED_NOTHING)) {
            module->need = SB_NEED_NOTHING;
            index_closed(cache, module);
        } else {
            sb_module_destroy(module);
            cache->modules.items[index] = NULL;
            unused_count++;
        }
    }
    if (unused_count - cache->free_indexes.count >= MIN_RECYCLED_INDEXES)
        recycle_indexes(cache);
}
