/* Walks protobuf messages in memory, through nanopb's decoder, without copying them.
 * Each function returns 0 or -EINVAL, unless it says otherwise. */
#ifndef SB_MODEL_WIRE_H
#define SB_MODEL_WIRE_H

#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>

struct sb_span {
    const uint8_t *start, *end;
};

/* A number, or a span: a string, a message or packed numbers. The other of the two is 0. */
struct sb_field {
    uint32_t id;
    uint64_t number;
    struct sb_span span;
};

typedef SB_ARRAY(uint64_t) sb_numbers;

static inline size_t sb_span_size(struct sb_span span)
{
    return (size_t)(span.end - span.start);
}

/* Takes the first field off a message that is not empty. */
int sb_wire_take_field(struct sb_span *message, struct sb_field *out);

/* Stores the number in field i of the message in numbers[i], for each i < count; 0 if absent. */
int sb_wire_read_numbers(struct sb_span message, uint64_t *numbers, size_t count);

/* Appends the numbers of one occurrence of a repeated field, packed or not. Also -ENOMEM. */
int sb_wire_append_numbers(const struct sb_field *field, sb_numbers *numbers);

#endif
