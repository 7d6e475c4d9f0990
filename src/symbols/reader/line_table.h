/* The line table of one unit, for DWARF 2 to 5.
 *
 * libdw's own merges all sequences into one sorted list, so those of functions that the linker
 * discarded, which start at 0, fall among the real rows. This one keeps sequences apart, and takes
 * a fraction of the time and memory. A zeroed table is empty. */
#ifndef SB_SYMBOLS_READER_LINE_TABLE_H
#define SB_SYMBOLS_READER_LINE_TABLE_H

#include "base/array.h"
#include "symbols/reader/debug_sections.h"
#include "symbols/reader/range_map.h"

struct sb_line_row {
    uint64_t address;
    uint32_t file, line;
};

struct sb_line_table {
    const char *base_folder; /* where the compiler ran */
    SB_ARRAY(struct sb_line_path) folders, files;
    SB_ARRAY(struct sb_line_row) rows;
    SB_ARRAY(size_t) sequence_ends; /* in `rows` */
    struct sb_range_map sequences;
};

/* Reads the table at `offset` of .debug_line, without the sequences that start before `code_start`.
 * Returns false if it is corrupt; the table is then empty. */
bool sb_line_table_init(struct sb_line_table *table, const struct sb_debug_sections *sections,
                        uint64_t offset, const char *base_folder, uint64_t code_start);
void sb_line_table_deinit(struct sb_line_table *table);

const struct sb_line_row *sb_line_table_find(const struct sb_line_table *table, uint64_t address);

/* The path of a file number; empty if there is no such file. It lives as long as the table. */
const char *sb_line_table_path(struct sb_line_table *table, uint64_t file);

#endif
