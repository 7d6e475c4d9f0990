#include "report/tally.h"

#include "base/error.h"

#include <stdlib.h>

void sb_tally_deinit(struct sb_tally *tally)
{
    free(tally->rows.items);
    sb_hash_index_deinit(&tally->index);
}

struct sb_tally_row *sb_tally_row(struct sb_tally *tally, uint64_t key, uint64_t subkey)
{
    struct sb_tally_row row = { .key = key, .subkey = subkey };
    uint32_t hash = sb_hash_pair(key, subkey), added;

    SB_HASH_INDEX_FOR_EACH (id, &tally->index, hash)
        if (tally->rows.items[id].key == key && tally->rows.items[id].subkey == subkey)
            return &tally->rows.items[id];
    if (SB_HASH_INDEX_APPEND(&tally->index, hash, &tally->rows, row, &added))
        return NULL;
    return &tally->rows.items[added];
}

int sb_tally_count_member(const struct sb_tally *tally, struct sb_tally_row *row, uint64_t member,
                          struct sb_tally *seen)
{
    struct sb_tally_row *pair = sb_tally_row(seen, (uint64_t)(row - tally->rows.items), member);

    if (!pair)
        return sb_fail_no_memory();
    row->members += !pair->members;
    pair->members = 1;
    return 0;
}

static int largest_first(const void *first, const void *second)
{
    const struct sb_tally_row *a = first, *b = second;

    if (llabs(a->total) != llabs(b->total))
        return llabs(a->total) > llabs(b->total) ? -1 : 1;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->subkey > b->subkey) - (a->subkey < b->subkey);
}

void sb_tally_sort(struct sb_tally *tally)
{
    if (tally->rows.count)
        qsort(tally->rows.items, tally->rows.count, sizeof *tally->rows.items, largest_first);
    sb_hash_index_deinit(&tally->index);
}
