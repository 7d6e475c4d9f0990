/* Adds up weights under keys of two numbers. A zeroed tally is empty. */
#ifndef SB_REPORT_TALLY_H
#define SB_REPORT_TALLY_H

#include "base/hash_index.h"

struct sb_tally_row {
    uint64_t key, subkey;
    int64_t total, part; /* what the part is, such as self or blocked weight, is up to the user */
    int64_t other_part;
    uint32_t members; /* see sb_tally_count_member() */
    uint32_t note;    /* for the user */
};

struct sb_tally {
    SB_ARRAY(struct sb_tally_row) rows;
    struct sb_hash_index index;
};

void sb_tally_deinit(struct sb_tally *tally);

/* Finds or adds a row, which stays in place until the next is added. NULL without memory. */
struct sb_tally_row *sb_tally_row(struct sb_tally *tally, uint64_t key, uint64_t subkey);

/* Adds a stack's weight to the row's total, unless it was the last to be added: a function can
 * recur. Uses the note. */
static inline void sb_tally_add_once(struct sb_tally_row *row, uint32_t stack, int64_t weight)
{
    row->total += row->note != stack + 1 ? weight : 0;
    row->note = stack + 1;
}

/* Counts the different `member`s of a row, such as its threads. `seen` remembers them. */
int sb_tally_count_member(const struct sb_tally *tally, struct sb_tally_row *row, uint64_t member,
                          struct sb_tally *seen);

/* Orders the rows by total, the largest first. No row can be found afterwards. */
void sb_tally_sort(struct sb_tally *tally);

#endif
