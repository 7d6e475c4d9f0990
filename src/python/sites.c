#include "python/sites.h"

#include "base/error.h"
#include "python/frame.h"
#include "python/words.h"

#include <stdio.h>
#include <stdlib.h>

void sb_python_sites_deinit(struct sb_python_sites *sites)
{
    for (size_t i = 0; i < sites->list.count; i++)
        free(sites->list.items[i].name);
    free(sites->list.items);
    sb_hash_index_deinit(&sites->index);
}

struct sb_python_site *sb_python_sites_find(const struct sb_python_sites *sites, uint64_t id)
{
    SB_HASH_INDEX_FOR_EACH (index, &sites->index, (uint32_t)id)
        if (sites->list.items[index].id == id)
            return &sites->list.items[index];
    return NULL;
}

/* Takes over the site's name. */
static int add(struct sb_python_sites *sites, struct sb_python_site site)
{
    uint32_t index;
    int result = SB_HASH_INDEX_APPEND(&sites->index, (uint32_t)site.id, &sites->list, site, &index);

    if (result < 0)
        free(site.name);
    return result;
}

static int sweep(struct sb_python_sites *sites, uint64_t now_ns)
{
    struct sb_python_sites old = *sites;
    int result = 0;

    *sites = (struct sb_python_sites){ .next_sweep_ns = now_ns + SB_PYTHON_SITE_LIFE_NS };
    for (size_t i = 0; i < old.list.count && result == 0; i++) {
        if (old.list.items[i].defined_ns + 2 * SB_PYTHON_SITE_LIFE_NS < now_ns)
            continue;
        result = add(sites, old.list.items[i]);
        old.list.items[i].name = NULL;
    }
    sb_python_sites_deinit(&old);
    return result;
}

static int define(struct sb_python_sites *sites, const struct sb_python_item *item, uint64_t now_ns)
{
    const struct sb_python_definition *definition = &item->definition;
    const struct sb_python_place place = { definition->line, definition->first_line,
                                           definition->name_bytes };
    struct sb_python_site site = { item->value, now_ns, sb_python_pack(place), NULL };
    struct sb_python_site *known = sb_python_sites_find(sites, site.id);

    if (known) {
        known->defined_ns = SB_MAX(known->defined_ns, now_ns);
        return 0;
    }
    if (asprintf(&site.name, "%.*s (%.*s)", (int)definition->name_bytes, item->text,
                 (int)definition->file_bytes, item->text + definition->name_bytes) < 0)
        return sb_fail_no_memory();
    return add(sites, site);
}

int sb_python_sites_learn(struct sb_python_sites *sites, const struct sb_snapshot *snapshot)
{
    struct sb_python_head head;
    struct sb_byte_reader words;
    struct sb_python_item item;

    if (!sb_python_words_open(snapshot, &head, &words))
        return 0;
    int result = snapshot->time_ns < sites->next_sweep_ns ? 0 : sweep(sites, snapshot->time_ns);
    while (result == 0 && sb_python_words_next(&words, &item))
        if (item.kind == SB_PYTHON_DEFINITION)
            result = define(sites, &item, snapshot->time_ns);
    return result;
}
