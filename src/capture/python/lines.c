/* The three forms of a code object's line table. Each entry covers some instructions, and moves the
 * line by a difference. */
#include "base/array.h"
#include "capture/python/reading.h"

enum { UNIT_BYTES = 2, NO_LINE_DIFFERENCE = -128 };

/* Kinds of entry from 3.11 on. Those below the first keep the line. */
enum { KIND_SAME_LINE = 10, KIND_NO_COLUMNS = 13, KIND_LONG = 14, KIND_NO_LINE = 15 };

struct table {
    struct sb_python_memory *memory;
    struct sb_python_span unread;
    const unsigned char *next, *end;
};

/* Returns -1 at the end, or if the table cannot be read. */
static int next_byte(struct table *table)
{
    if (table->next == table->end) {
        size_t size_bytes =
            SB_MIN(table->unread.end - table->unread.start, (size_t)SB_PYTHON_VIEW_MAX_BYTES);

        table->next = table->end = sb_python_view(table->memory, table->unread.start, size_bytes);
        if (!table->next)
            return -1;
        table->end += size_bytes;
        table->unread.start += size_bytes;
    }
    return *table->next++;
}

/* 3.9: a pair is the distance to the start of a line, and that line's difference. */
static int64_t find_in_starts(struct table *table, int64_t line, int64_t offset_bytes)
{
    for (int distance; (distance = next_byte(table)) >= 0 && (offset_bytes -= distance) >= 0;)
        line += (int8_t)next_byte(table);
    return line;
}

/* 3.10: a pair is the length of a range, and its line's difference. */
static int64_t find_in_ranges(struct table *table, int64_t line, int64_t offset_bytes)
{
    for (int length; (length = next_byte(table)) >= 0;) {
        int difference = (int8_t)next_byte(table); // NOLINT(*-signed-char-misuse, cert-str34-c)

        line += difference == NO_LINE_DIFFERENCE ? 0 : difference;
        if ((offset_bytes -= length) < 0)
            return difference == NO_LINE_DIFFERENCE ? 0 : line;
    }
    return -1;
}

/* Six bits a byte, the lowest first; the lowest bit of all is the sign. */
static int64_t read_difference(struct table *table)
{
    uint64_t value = 0;
    int byte = 64;

    for (unsigned shift = 0; shift < 36 && (byte & 64) && (byte = next_byte(table)) >= 0;
         shift += 6)
        value |= (uint64_t)(byte & 63) << shift;
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only the first byte of an entry has its top bit set. */
static int64_t find_in_locations(struct table *table, int64_t line, int64_t offset_bytes)
{
    for (int byte; (byte = next_byte(table)) >= 0;) {
        int kind = byte >> 3 & 15;

        if (!(byte & 128))
            continue;
        if (kind == KIND_NO_COLUMNS || kind == KIND_LONG)
            line += read_difference(table);
        else if (kind > KIND_SAME_LINE && kind < KIND_NO_COLUMNS)
            line += kind - KIND_SAME_LINE;
        if ((offset_bytes -= (int64_t)((byte & 7) + 1) * UNIT_BYTES) < 0)
            return kind == KIND_NO_LINE ? 0 : line;
    }
    return -1;
}

int64_t sb_python_find_line(struct sb_python_reading *reading, struct sb_python_span span,
                            int64_t first_line, int64_t offset_bytes)
{
    struct table table = { &reading->memory, span, NULL, NULL };

    if (offset_bytes < 0)
        return first_line;
    int64_t line = reading->minor == 9    ? find_in_starts(&table, first_line, offset_bytes)
                   : reading->minor == 10 ? find_in_ranges(&table, first_line, offset_bytes)
                                          : find_in_locations(&table, first_line, offset_bytes);

    /* Generated code may come with a table that is too short. */
    return !table.next && table.unread.start < table.unread.end ? -1 : SB_MAX(line, 0);
}
