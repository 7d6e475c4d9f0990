/* The anonymous memory that the program has mapped itself, in order of address. */
#ifndef SB_HEAP_RANGES_H
#define SB_HEAP_RANGES_H

#include <stdbool.h>
#include <stdint.h>

struct sb_range {
    uintptr_t start, end;
    bool is_reservation; /* it has not been writable since it was mapped or made inaccessible */
    uint64_t id;         /* of its sample, or 0; the parts of a split range share it */
    uint64_t serial;
};

/* Ranges that are added after this call get a higher serial number. */
uint64_t sb_ranges_serial(void);

enum sb_range_choice { SB_RANGES_ALL, SB_RANGES_RESERVED, SB_RANGES_COUNTED };

/* Takes out the lowest part of [start, end) that is in a chosen range with at most this serial
 * number. Returns false if there is none. */
bool sb_ranges_take(uintptr_t start, uintptr_t end, enum sb_range_choice choice, uint64_t serial,
                    struct sb_range *out);

/* Returns false if it overlaps another, or memory is short. */
bool sb_ranges_add(struct sb_range range);

#endif
