#include "symbols/reader/line_table.h"

#include "symbols/reader/memory.h"

#include <dwarf.h>
#include <stdio.h>

struct sb_line_path {
    const char *name;
    uint64_t folder;
    char *whole; /* made when first asked for */
};

struct line_header {
    const struct sb_debug_sections *sections;
    size_t offset_bytes;
    unsigned version, instruction_bytes, line_range, first_special_opcode;
    int line_base;
    const unsigned char *operand_counts; /* of the standard opcodes, from 1 */
};

static const char *string_at(const struct line_header *header, enum sb_debug_section section,
                             uint64_t offset)
{
    struct sb_byte_reader strings = header->sections->bytes[section];

    sb_read_bytes(&strings, offset);
    return sb_read_string(&strings);
}

/* Reads one field of a DWARF 5 folder or file. Returns false for a form that cannot be skipped. */
static bool read_field(const struct line_header *header, struct sb_byte_reader *in, uint64_t form,
                       const char **text, uint64_t *number)
{
    switch (form) {
    case DW_FORM_string:
        *text = sb_read_string(in);
        return true;
    case DW_FORM_line_strp:
    case DW_FORM_strp:
        *text = string_at(header, form == DW_FORM_strp ? SB_DEBUG_STR : SB_DEBUG_LINE_STR,
                          sb_read_unsigned(in, header->offset_bytes));
        return true;
    case DW_FORM_udata:
        *number = sb_read_uleb128(in);
        return true;
    case DW_FORM_data1:
    case DW_FORM_data2:
        *number = sb_read_unsigned(in, form == DW_FORM_data1 ? 1 : 2);
        return true;
    case DW_FORM_data4:
    case DW_FORM_data8:
        *number = sb_read_unsigned(in, form == DW_FORM_data4 ? 4 : 8);
        return true;
    case DW_FORM_data16:
        return sb_read_bytes(in, 16) != NULL;
    case DW_FORM_block:
        return !sb_read_block(in).failed;
    default:
        return false;
    }
}

static bool read_paths_v5(const struct line_header *header, struct sb_byte_reader *in,
                          struct sb_line_table *table, bool are_files)
{
    uint64_t field_count = sb_read_unsigned(in, 1);
    const struct sb_byte_reader first_field = *in;

    for (uint64_t i = 0; i < 2 * field_count; i++)
        sb_read_uleb128(in);
    for (uint64_t count = sb_read_uleb128(in); count > 0; count--) {
        struct sb_byte_reader fields = first_field;
        struct sb_line_path path = { .name = "" };

        for (uint64_t i = 0; i < field_count; i++) {
            uint64_t meaning = sb_read_uleb128(&fields), number = 0;
            const char *text = "";

            if (!read_field(header, in, sb_read_uleb128(&fields), &text, &number))
                return false;
            if (meaning == DW_LNCT_path)
                path.name = text;
            else if (meaning == DW_LNCT_directory_index)
                path.folder = number;
        }
        if (in->failed || field_count == 0)
            return false;
        SB_APPEND(are_files ? &table->files : &table->folders, path);
    }
    return true;
}

/* Before DWARF 5, folder 0 is implied and there is no file 0. */
static void read_paths_v4(struct sb_byte_reader *in, struct sb_line_table *table)
{
    const char *name;

    SB_APPEND(&table->folders, (struct sb_line_path){ .name = table->base_folder });
    while (*(name = sb_read_string(in)))
        SB_APPEND(&table->folders, (struct sb_line_path){ .name = name });
    SB_APPEND(&table->files, (struct sb_line_path){ .name = "" });
    while (*(name = sb_read_string(in))) {
        uint64_t folder = sb_read_uleb128(in);

        SB_APPEND(&table->files, (struct sb_line_path){ .name = name, .folder = folder });
        sb_read_uleb128(in); /* time */
        sb_read_uleb128(in); /* size */
    }
}

/* Leaves `unit` at the start of the program. */
static bool read_header(struct sb_byte_reader *unit, struct line_header *header,
                        struct sb_line_table *table)
{
    header->version = (unsigned)sb_read_unsigned(unit, 2);
    if (header->version >= 5)
        sb_read_bytes(unit, 2); /* sizes of an address and a segment selector */

    struct sb_byte_reader in = sb_read_part(unit, sb_read_unsigned(unit, header->offset_bytes));

    header->instruction_bytes = sb_read_byte(&in);
    sb_read_bytes(&in, header->version >= 4 ? 2 : 1); /* operations in an instruction, is_stmt */
    header->line_base = (int)sb_read_signed(&in, 1);
    header->line_range = sb_read_byte(&in);
    header->first_special_opcode = sb_read_byte(&in);
    header->operand_counts = sb_read_bytes(&in, header->first_special_opcode - 1);
    if (in.failed || header->version < 2 || header->version > 5 || header->line_range == 0)
        return false;
    if (header->version < 5)
        read_paths_v4(&in, table);
    else if (!read_paths_v5(header, &in, table, false) || !read_paths_v5(header, &in, table, true))
        return false;
    return !in.failed;
}

static size_t sequence_start(const struct sb_line_table *table, size_t sequence)
{
    return sequence > 0 ? table->sequence_ends.items[sequence - 1] : 0;
}

/* Keeps only the last row of an address, and only rows that change the place. */
static void add_row(struct sb_line_table *table, struct sb_line_row row)
{
    if (table->rows.count > sequence_start(table, table->sequence_ends.count)) {
        struct sb_line_row *last = &table->rows.items[table->rows.count - 1];

        if (last->address == row.address)
            *last = row;
        if (last->file == row.file && last->line == row.line)
            return;
    }
    SB_APPEND(&table->rows, row);
}

static void end_sequence(struct sb_line_table *table, uint64_t end, uint64_t code_start)
{
    size_t sequence = table->sequence_ends.count, first = sequence_start(table, sequence);

    if (first == table->rows.count || table->rows.items[first].address < code_start) {
        table->rows.count = first;
        return;
    }
    sb_range_map_add(&table->sequences,
                     (struct sb_mapped_range){ table->rows.items[first].address, end, sequence });
    SB_APPEND(&table->sequence_ends, table->rows.count);
}

static void run_program(const struct line_header *header, struct sb_byte_reader *in,
                        struct sb_line_table *table, uint64_t code_start)
{
    const struct sb_line_row initial = { .file = 1, .line = 1 };
    struct sb_line_row row = initial;

    while (sb_bytes_left(in) > 0) {
        unsigned opcode = sb_read_byte(in);

        if (opcode >= header->first_special_opcode) {
            unsigned step = opcode - header->first_special_opcode;

            row.address += step / header->line_range * header->instruction_bytes;
            row.line += (uint32_t)header->line_base + step % header->line_range;
            add_row(table, row);
            continue;
        }
        switch (opcode) {
        case 0: {
            struct sb_byte_reader extended = sb_read_block(in);

            opcode = sb_read_byte(&extended);
            if (opcode == DW_LNE_set_address)
                row.address = sb_read_unsigned(&extended, sizeof row.address);
            if (opcode == DW_LNE_end_sequence) {
                end_sequence(table, row.address, code_start);
                row = initial;
            }
            break;
        }
        case DW_LNS_copy:
            add_row(table, row);
            break;
        case DW_LNS_advance_pc:
            row.address += sb_read_uleb128(in) * header->instruction_bytes;
            break;
        case DW_LNS_advance_line:
            row.line += (uint32_t)sb_read_sleb128(in);
            break;
        case DW_LNS_set_file:
            row.file = (uint32_t)sb_read_uleb128(in);
            break;
        case DW_LNS_const_add_pc:
            row.address += (255 - header->first_special_opcode) / header->line_range *
                           header->instruction_bytes;
            break;
        case DW_LNS_fixed_advance_pc:
            row.address += sb_read_unsigned(in, 2);
            break;
        default:
            for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
                sb_read_uleb128(in);
        }
    }
}

bool sb_line_table_init(struct sb_line_table *table, const struct sb_debug_sections *sections,
                        uint64_t offset, const char *base_folder, uint64_t code_start)
{
    struct sb_byte_reader section = sections->bytes[SB_DEBUG_LINE];
    struct line_header header = { .sections = sections, .offset_bytes = 4 };

    *table = (struct sb_line_table){ .base_folder = base_folder };
    sb_read_bytes(&section, offset);

    uint64_t size_bytes = sb_read_unsigned(&section, 4);

    if (size_bytes == DWARF3_LENGTH_64_BIT) {
        header.offset_bytes = 8;
        size_bytes = sb_read_unsigned(&section, 8);
    }
    struct sb_byte_reader unit = sb_read_part(&section, size_bytes);
    bool valid = read_header(&unit, &header, table);

    if (valid)
        run_program(&header, &unit, table, code_start);
    if (!valid || unit.failed) {
        sb_line_table_deinit(table);
        return false;
    }
    sb_range_map_seal(&table->sequences);
    return true;
}

void sb_line_table_deinit(struct sb_line_table *table)
{
    for (size_t i = 0; i < table->files.count; i++)
        free(table->files.items[i].whole);
    free(table->folders.items);
    free(table->files.items);
    free(table->rows.items);
    free(table->sequence_ends.items);
    free(table->sequences.items);
    *table = (struct sb_line_table){ 0 };
}

const struct sb_line_row *sb_line_table_find(const struct sb_line_table *table, uint64_t address)
{
    const struct sb_mapped_range *range = sb_range_map_find(&table->sequences, address);

    if (!range)
        return NULL;
    size_t low = sequence_start(table, range->value);
    size_t high = table->sequence_ends.items[range->value];

    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;

        if (table->rows.items[middle].address <= address)
            low = middle;
        else
            high = middle;
    }
    return &table->rows.items[low];
}

const char *sb_line_table_path(struct sb_line_table *table, uint64_t file)
{
    if (file >= table->files.count)
        return "";
    struct sb_line_path *path = &table->files.items[file];

    if (path->name[0] == '/' || path->name[0] == '\0' || path->folder >= table->folders.count)
        return path->name;
    if (!path->whole) {
        const char *folder = table->folders.items[path->folder].name;
        /* Folder 0 is the base folder itself. */
        const char *base =
            folder[0] == '/' || (path->folder == 0 && *folder) ? "" : table->base_folder;

        sb_must(asprintf(&path->whole, "%s%s%s%s%s", base, *base ? "/" : "", folder,
                         *folder ? "/" : "", path->name));
    }
    return path->whole;
}
