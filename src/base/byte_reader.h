/* Reads little-endian binary data within bounds. A read past the end gives zeros and marks the
 * reader as failed, so a parser may check once after many reads. */
#ifndef SB_BASE_BYTE_READER_H
#define SB_BASE_BYTE_READER_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct sb_byte_reader {
    const unsigned char *next, *end;
    bool failed;
};

static inline struct sb_byte_reader sb_byte_reader(const void *bytes, size_t size)
{
    const unsigned char *start = bytes;

    return (struct sb_byte_reader){ start, size ? start + size : start, false };
}

/* For bytes that may be missing: NULL gives a reader that has failed. */
static inline struct sb_byte_reader sb_byte_reader_or_failed(const unsigned char *bytes,
                                                             size_t size)
{
    return (struct sb_byte_reader){ bytes, bytes ? bytes + size : NULL, !bytes };
}

static inline void sb_byte_reader_fail(struct sb_byte_reader *reader)
{
    reader->next = reader->end;
    reader->failed = true;
}

static inline size_t sb_bytes_left(const struct sb_byte_reader *reader)
{
    return (size_t)(reader->end - reader->next);
}

/* Skips `size` bytes and returns where they start, or NULL if there are fewer. */
static inline const unsigned char *sb_read_bytes(struct sb_byte_reader *reader, uint64_t size)
{
    const unsigned char *start = reader->next;

    if (size > sb_bytes_left(reader)) {
        sb_byte_reader_fail(reader);
        return NULL;
    }
    if (size > 0)
        reader->next += size;
    return start;
}

/* Skips `size` bytes and returns a reader of them. */
static inline struct sb_byte_reader sb_read_part(struct sb_byte_reader *reader, uint64_t size)
{
    const unsigned char *start = sb_read_bytes(reader, size);

    return (struct sb_byte_reader){ start, start ? reader->next : NULL, reader->failed };
}

/* An integer of 1 to 8 bytes. */
static inline uint64_t sb_read_unsigned(struct sb_byte_reader *reader, size_t size)
{
    const unsigned char *bytes = sb_read_bytes(reader, size);
    uint64_t value = 0;

    if (bytes && size <= sizeof value)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint8_t sb_read_byte(struct sb_byte_reader *reader)
{
    return (uint8_t)sb_read_unsigned(reader, 1);
}

static inline int64_t sb_sign_extend(uint64_t value, unsigned bits)
{
    const unsigned spare_bits = (64 - bits) % 64;

    return (int64_t)(value << spare_bits) >> spare_bits;
}

static inline int64_t sb_read_signed(struct sb_byte_reader *reader, size_t size)
{
    return sb_sign_extend(sb_read_unsigned(reader, size), (unsigned)size * 8);
}

static inline uint64_t sb_read_leb128(struct sb_byte_reader *reader, bool is_signed)
{
    uint64_t value = 0, shift = 0, byte;

    do {
        byte = sb_read_unsigned(reader, 1);
        if (shift < 64)
            value |= (byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    if (is_signed && shift < 64 && byte & 0x40)
        value |= UINT64_MAX << shift;
    return value;
}

static inline uint64_t sb_read_uleb128(struct sb_byte_reader *reader)
{
    return sb_read_leb128(reader, false);
}

static inline int64_t sb_read_sleb128(struct sb_byte_reader *reader)
{
    return (int64_t)sb_read_leb128(reader, true);
}

/* Skips a ULEB128 length and that many bytes, and returns a reader of them. */
static inline struct sb_byte_reader sb_read_block(struct sb_byte_reader *reader)
{
    return sb_read_part(reader, sb_read_uleb128(reader));
}

/* A NUL-terminated string; empty on failure. */
static inline const char *sb_read_string(struct sb_byte_reader *reader)
{
    size_t left = sb_bytes_left(reader);
    size_t length = left ? strnlen((const char *)reader->next, left) : 0;
    const unsigned char *text = sb_read_bytes(reader, length + 1);

    return text ? (const char *)text : "";
}

#endif
