/* Reads the input as .debug_line, and as the strings that it refers to. */
#include "symbols/reader/line_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sb_debug_sections sections = { 0 };
    struct sb_line_table table;

    sections.bytes[SB_DEBUG_LINE] = sections.bytes[SB_DEBUG_LINE_STR] = sb_byte_reader(data, size);
    sb_line_table_init(&table, &sections, 0, "/source", 0);
    for (size_t i = 0; i < table.rows.count; i++) {
        const struct sb_line_row *row = sb_line_table_find(&table, table.rows.items[i].address + 1);

        sb_line_table_path(&table, row ? row->file : i);
    }
    sb_line_table_deinit(&table);
    return 0;
}
