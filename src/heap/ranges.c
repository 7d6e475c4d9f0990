#include "heap/ranges.h"

#include "base/array.h"
#include "heap/heap.h"

static _Atomic uint64_t latest_serial;

uint64_t sb_ranges_serial(void)
{
    return latest_serial;
}

/* The index of the first range that ends above the address. */
static size_t search(const struct sb_heap_list *list, uintptr_t address)
{
    const struct sb_range *ranges = list->items;
    size_t low = 0, high = list->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (ranges[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Requires: room. */
static void insert_at(struct sb_heap_list *list, size_t index, struct sb_range range)
{
    struct sb_range *place = (struct sb_range *)list->items + index;

    __builtin_memmove(place + 1, place, (list->count++ - index) * sizeof *place);
    *place = range;
}

static void remove_at(struct sb_heap_list *list, size_t index)
{
    struct sb_range *place = (struct sb_range *)list->items + index;

    __builtin_memmove(place, place + 1, (--list->count - index) * sizeof *place);
}

/* Without room for a split, the upper part goes too, rather than stay live for good. */
static struct sb_range cut(struct sb_heap_list *list, size_t index, uintptr_t start, uintptr_t end)
{
    bool has_room = sb_heap_list_reserve(list, sizeof(struct sb_range), 1);
    struct sb_range *range = (struct sb_range *)list->items + index, part = *range, upper = *range;

    part.start = SB_MAX(range->start, start);
    if (has_room || part.start == range->start)
        upper.start = part.end = SB_MIN(range->end, end);
    if (part.start == range->start && part.end == range->end) {
        remove_at(list, index);
    } else if (part.start == range->start) {
        *range = upper;
    } else {
        range->end = part.start;
        if (part.end < upper.end)
            insert_at(list, index + 1, upper);
    }
    return part;
}

static bool is_chosen(const struct sb_range *range, enum sb_range_choice choice, uint64_t serial)
{
    return range->serial <= serial &&
           (choice == SB_RANGES_ALL || range->is_reservation == (choice == SB_RANGES_RESERVED));
}

bool sb_ranges_take(uintptr_t start, uintptr_t end, enum sb_range_choice choice, uint64_t serial,
                    struct sb_range *out)
{
    if (start >= end)
        return false;
    uint64_t signal_mask = sb_heap_lock();
    struct sb_heap_list *list = &sb_heap_process->ranges;
    const struct sb_range *ranges = list->items;
    size_t index = search(list, start);

    while (index < list->count && ranges[index].start < end &&
           !is_chosen(&ranges[index], choice, serial))
        index++;
    bool is_found = index < list->count && ranges[index].start < end;

    if (is_found)
        *out = cut(list, index, start, end);
    sb_heap_unlock(signal_mask);
    return is_found;
}

bool sb_ranges_add(struct sb_range range)
{
    uint64_t signal_mask = sb_heap_lock();
    struct sb_heap_list *list = &sb_heap_process->ranges;
    size_t index = search(list, range.start);
    bool fits =
        (index == list->count || ((struct sb_range *)list->items)[index].start >= range.end) &&
        sb_heap_list_reserve(list, sizeof range, 1);

    range.serial = ++latest_serial;
    if (fits)
        insert_at(list, index, range);
    sb_heap_unlock(signal_mask);
    return fits;
}
