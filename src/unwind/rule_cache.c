#include "unwind/rule_cache.h"

#include "base/error.h"
#include "base/mapping.h"

#include <sys/mman.h>

enum { FIRST_CAPACITY = 1 << 11, MAX_CAPACITY = 1 << 19, GROWTH = 4 };

_Static_assert(sizeof(struct sb_rule) == 32, "two rules fill a cache line");

/* Every page is soon touched, and asking for them all at once costs less than a fault for each. */
static struct sb_rule *empty_entries(size_t capacity)
{
    void *entries = sb_map_apart(capacity * sizeof(struct sb_rule), PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);

    return entries == MAP_FAILED ? NULL : entries;
}

int sb_rule_cache_init(struct sb_rule_cache *cache)
{
    *cache = (struct sb_rule_cache){ .entries = empty_entries(FIRST_CAPACITY),
                                     .capacity = FIRST_CAPACITY };
    return cache->entries ? 0 : sb_fail_no_memory();
}

void sb_rule_cache_deinit(struct sb_rule_cache *cache)
{
    munmap(cache->entries, cache->capacity * sizeof *cache->entries);
}

static void clear(struct sb_rule_cache *cache)
{
    memset(cache->entries, 0, cache->capacity * sizeof *cache->entries);
    cache->count = 0;
}

void sb_rule_cache_follow(struct sb_rule_cache *cache, const struct sb_module_cache *modules)
{
    if (cache->generation != modules->generation)
        clear(cache);
    cache->generation = modules->generation;
}

static const struct sb_rule *insert(struct sb_rule_cache *cache, const struct sb_rule *rule)
{
    size_t i = sb_rule_cache_home(cache, rule->key);

    while (cache->entries[i].key)
        i = (i + 1) & (cache->capacity - 1);
    cache->entries[i] = *rule;
    cache->count++;
    return &cache->entries[i];
}

static void make_room(struct sb_rule_cache *cache)
{
    struct sb_rule *old = cache->entries;
    const size_t old_capacity = cache->capacity;
    struct sb_rule *larger =
        old_capacity < MAX_CAPACITY ? empty_entries(old_capacity * GROWTH) : NULL;

    if (!larger) {
        clear(cache);
        return;
    }
    cache->count = 0;
    cache->entries = larger;
    cache->capacity *= GROWTH;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].key)
            insert(cache, &old[i]);
    munmap(old, old_capacity * sizeof *old);
}

const struct sb_rule *sb_rule_cache_add(struct sb_rule_cache *cache, struct sb_module *module,
                                        uint64_t file_address, bool interrupted)
{
    const uint32_t failed_reads = module->image.failed_reads;
    struct sb_rule *rule = &cache->uncached;

    sb_rule_derive(module, file_address, interrupted, rule);
    /* Missing contents may yet be found, and a read that failed may succeed next time. */
    if (module->image.failed_reads != failed_reads) {
        rule->kind = SB_RULE_OPAQUE;
        return rule;
    }
    if (!sb_module_has_contents(module) || file_address >> SB_RULE_ADDRESS_BITS ||
        module->index >> (64 - SB_RULE_ADDRESS_BITS))
        return rule;
    if (cache->count >= cache->capacity / 8 * 5)
        make_room(cache);
    rule->key = sb_rule_key(module, file_address, interrupted);
    return insert(cache, rule);
}
