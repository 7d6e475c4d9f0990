/* A bounds-checked cursor over little-endian bytes. After a read past the end, `failed` stays set
 * and every read gives 0, so a parser may check once, when it has finished. */
#ifndef SB_UNWIND_READER_H
#define SB_UNWIND_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct sb_reader {
    const unsigned char *next, *end;
    bool failed;
};

/* `bytes` may be NULL, which gives a reader that has failed. */
static inline struct sb_reader sb_reader_over(const unsigned char *bytes, size_t size)
{
    return (struct sb_reader){ bytes, bytes ? bytes + size : NULL, !bytes };
}

static inline size_t sb_reader_left(const struct sb_reader *reader)
{
    return (size_t)(reader->end - reader->next);
}

static inline void sb_reader_fail(struct sb_reader *reader)
{
    reader->next = reader->end;
    reader->failed = true;
}

/* Returns the next `size` bytes, or NULL. */
static inline const unsigned char *sb_read_bytes(struct sb_reader *reader, uint64_t size)
{
    const unsigned char *bytes = reader->next;

    if (size > sb_reader_left(reader) || !bytes) {
        sb_reader_fail(reader);
        return NULL;
    }
    reader->next += size;
    return bytes;
}

/* `size` is from 1 to 8. */
static inline uint64_t sb_read_unsigned(struct sb_reader *reader, size_t size)
{
    const unsigned char *bytes = sb_read_bytes(reader, size);
    uint64_t value = 0;

    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline int64_t sb_sign_extend(uint64_t value, unsigned bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline int64_t sb_read_signed(struct sb_reader *reader, size_t size)
{
    return sb_sign_extend(sb_read_unsigned(reader, size), (unsigned)size * 8);
}

static inline uint8_t sb_read_byte(struct sb_reader *reader)
{
    return (uint8_t)sb_read_unsigned(reader, 1);
}

static inline uint64_t sb_read_leb128(struct sb_reader *reader, bool is_signed)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64;) {
        uint8_t byte = sb_read_byte(reader);

        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (!(byte & 0x80))
            return is_signed && shift < 64 ? (uint64_t)sb_sign_extend(value, shift) : value;
    }
    sb_reader_fail(reader);
    return 0;
}

static inline uint64_t sb_read_uleb(struct sb_reader *reader)
{
    return sb_read_leb128(reader, false);
}

static inline int64_t sb_read_sleb(struct sb_reader *reader)
{
    return (int64_t)sb_read_leb128(reader, true);
}

/* Takes a ULEB128 length and that many bytes. */
static inline struct sb_reader sb_read_block(struct sb_reader *reader)
{
    uint64_t size = sb_read_uleb(reader);

    return sb_reader_over(sb_read_bytes(reader, size), size);
}

#endif
