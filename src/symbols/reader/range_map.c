#include "symbols/reader/range_map.h"

#include "symbols/reader/memory.h"

void sb_range_map_add(struct sb_range_map *map, struct sb_mapped_range range)
{
    if (range.start < range.end)
        SB_APPEND(map, range);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct sb_mapped_range *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

void sb_range_map_seal(struct sb_range_map *map)
{
    uint64_t covered = 0;
    size_t kept = 0;

    if (map->count > 1)
        qsort(map->items, map->count, sizeof *map->items, compare_ranges);
    for (size_t i = 0; i < map->count; i++) {
        struct sb_mapped_range range = map->items[i];

        if (range.end <= covered)
            continue;
        range.start = SB_MAX(range.start, covered);
        covered = range.end;
        map->items[kept++] = range;
    }
    map->count = kept;
}

const struct sb_mapped_range *sb_range_map_find(const struct sb_range_map *map, uint64_t address)
{
    size_t low = 0, high = map->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (address < map->items[middle].start)
            high = middle;
        else if (address >= map->items[middle].end)
            low = middle + 1;
        else
            return &map->items[middle];
    }
    return NULL;
}
