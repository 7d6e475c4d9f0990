/* Decodes the Python part of a snapshot, which may be corrupt. */
#ifndef SB_PYTHON_WORDS_H
#define SB_PYTHON_WORDS_H

#include "base/byte_reader.h"
#include "capture/hooks.h"
#include "capture/python/part.h"

#include <string.h>

struct sb_python_item {
    enum sb_python_word kind;
    uint64_t value;
    struct sb_python_definition definition;
    const char *text; /* of a definition */
};

/* Returns false if the snapshot has no such part. */
static inline bool sb_python_words_open(const struct sb_snapshot *snapshot,
                                        struct sb_python_head *out_head, struct sb_byte_reader *out)
{
    const void *part;
    size_t size_bytes = sb_snapshot_python_part(snapshot, &part);

    if (size_bytes < sizeof *out_head)
        return false;
    *out = sb_byte_reader(part, size_bytes);
    memcpy(out_head, sb_read_bytes(out, sizeof *out_head), sizeof *out_head);
    return true;
}

static inline bool sb_python_words_next(struct sb_byte_reader *words, struct sb_python_item *out)
{
    uint64_t word = sb_read_unsigned(words, sizeof word);

    out->kind = (enum sb_python_word)(word >> 62);
    out->value = word & SB_PYTHON_VALUE_MASK;
    if (out->kind == SB_PYTHON_DEFINITION) {
        uint32_t fields[4];

        for (size_t i = 0; i < 4; i++)
            fields[i] = (uint32_t)sb_read_unsigned(words, sizeof *fields);
        out->definition =
            (struct sb_python_definition){ fields[0], fields[1], fields[2], fields[3] };
        if (fields[2] > SB_PYTHON_NAME_MAX_BYTES || fields[3] > SB_PYTHON_FILE_MAX_BYTES)
            return false;
        out->text = (const char *)sb_read_bytes(words, (fields[2] + fields[3] + 7) & ~7U);
    }
    return !words->failed;
}

#endif
