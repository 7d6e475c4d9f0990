/* Turns a file's ids into the profile's. */
#include "base/error.h"
#include "model/pprof_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static const struct sb_id_pair *find_pair(const struct sb_id_map *map, uint64_t id)
{
    if (id - 1 < map->pairs.count && map->pairs.items[id - 1].in_file == id)
        return &map->pairs.items[id - 1];
    SB_HASH_INDEX_FOR_EACH (place, &map->index, sb_hash_pair(id, 0))
        if (map->pairs.items[place].in_file == id)
            return &map->pairs.items[place];
    return NULL;
}

int sb_pprof_find_id(const struct sb_id_map *map, uint64_t id, uint32_t *out)
{
    const struct sb_id_pair *pair = find_pair(map, id);

    if (!pair)
        return sb_fail(EINVAL, "it refers to %s id %" PRIu64 ", which it does not define",
                       map->noun, id);
    *out = pair->in_profile;
    return 0;
}

int sb_pprof_define_id(struct sb_id_map *map, uint64_t in_file, uint32_t in_profile)
{
    struct sb_id_pair pair = { in_file, in_profile };
    uint32_t place;

    if (!in_file)
        return sb_fail(EINVAL, "it has a %s with the reserved id 0", map->noun);
    if (find_pair(map, in_file))
        return sb_fail(EINVAL, "it defines %s id %" PRIu64 " twice", map->noun, in_file);
    if (in_file == map->pairs.count + 1)
        return SB_ARRAY_PUSH(&map->pairs, pair);
    return SB_HASH_INDEX_APPEND(&map->index, sb_hash_pair(in_file, 0), &map->pairs, pair, &place);
}

void sb_id_map_deinit(struct sb_id_map *map)
{
    free(map->pairs.items);
    sb_hash_index_deinit(&map->index);
}

int sb_pprof_find_string(const struct sb_pprof_tables *tables, uint64_t index, uint32_t *out)
{
    if (index >= tables->strings.count)
        return sb_fail(EINVAL, "it refers to string %" PRIu64 ", but has only %zu strings", index,
                       tables->strings.count);
    *out = tables->strings.items[index];
    return 0;
}
