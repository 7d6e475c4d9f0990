/* Rules by module and file address, so that one cache serves every process. */
#ifndef SB_UNWIND_RULE_CACHE_H
#define SB_UNWIND_RULE_CACHE_H

#include "unwind/rule.h"

/* An open-addressed table that grows up to a limit, and is then emptied. */
struct sb_rule_cache {
    struct sb_rule *entries;
    size_t capacity, count;
    uint32_t generation; /* of the module cache, whose indexes are in the keys */
    struct sb_rule uncached;
};

int sb_rule_cache_init(struct sb_rule_cache *cache);
void sb_rule_cache_deinit(struct sb_rule_cache *cache);

/* Forgets all rules if the indexes of modules may have changed hands. */
void sb_rule_cache_follow(struct sb_rule_cache *cache, const struct sb_module_cache *modules);

const struct sb_rule *sb_rule_cache_add(struct sb_rule_cache *cache, struct sb_module *module,
                                        uint64_t file_address, bool interrupted);

/* The low byte, which the block's address leaves free, is never 0. */
static inline uint64_t sb_rule_key(const struct sb_module *module, uint64_t file_address,
                                   bool interrupted)
{
    return (uint64_t)module->index << SB_RULE_ADDRESS_BITS |
           (file_address & ~(uint64_t)(SB_RULE_BLOCK_BYTES - 1)) | (interrupted + 1u);
}

static inline size_t sb_rule_cache_home(const struct sb_rule_cache *cache, uint64_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) & (cache->capacity - 1);
}

/* Always gives a rule, which is valid until the next call. */
static inline const struct sb_rule *sb_rule_cache_get(struct sb_rule_cache *cache,
                                                      struct sb_module *module,
                                                      uint64_t file_address, bool interrupted)
{
    const uint64_t key = sb_rule_key(module, file_address, interrupted);
    const uint8_t within = (uint8_t)file_address;

    for (size_t i = sb_rule_cache_home(cache, key);
         cache->entries[i].key && !(file_address >> SB_RULE_ADDRESS_BITS);
         i = (i + 1) & (cache->capacity - 1)) {
        const struct sb_rule *rule = &cache->entries[i];

        if (rule->key == key && rule->first <= within && within <= rule->last)
            return rule;
    }
    return sb_rule_cache_add(cache, module, file_address, interrupted);
}

#endif
