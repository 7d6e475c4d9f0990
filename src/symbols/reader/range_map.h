/* Maps ranges of addresses to numbers: add them all, seal, then look up. A zeroed map is empty;
 * release it with free(map.items). */
#ifndef SB_SYMBOLS_READER_RANGE_MAP_H
#define SB_SYMBOLS_READER_RANGE_MAP_H

#include <stddef.h>
#include <stdint.h>

struct sb_mapped_range {
    uint64_t start, end, value;
};

struct sb_range_map {
    struct sb_mapped_range *items;
    size_t count, capacity;
};

void sb_range_map_add(struct sb_range_map *map, struct sb_mapped_range range);

/* Where ranges overlap, the one that starts first wins, and then the lower value. More may be
 * added afterwards, if the map is sealed again. */
void sb_range_map_seal(struct sb_range_map *map);

const struct sb_mapped_range *sb_range_map_find(const struct sb_range_map *map, uint64_t address);

#endif
