#include "symbols/reader/split_unit.h"

#include "symbols/reader/die.h"
#include "symbols/reader/memory.h"

#include <dwarf.h>
#include <stdio.h>

/* The DW_SECT_* of a package's index, which older elfutils do not define. */
enum { COLUMN_INFO = 1, COLUMN_ABBREV = 3, COLUMN_STR_OFFSETS = 6, COLUMN_RNGLISTS = 8 };

struct sb_split_unit {
    uint64_t id;
    Dwarf_Addr base_address;
    struct sb_byte_reader addresses; /* its share of the skeleton's .debug_addr */
    struct sb_byte_reader ranges;    /* and of .debug_ranges, in DWARF 4 */
    struct sb_byte_reader range_lists;
    struct sb_elf_file *file; /* NULL in a package */
    struct sb_debug_sections sections;
    Dwarf *dwarf;
    Dwarf_Die root;
    Dwarf_Half version;
    uint8_t offset_bytes;
};

/* Gives libdw the sections, and looks in them for the unit. */
static bool attach(struct sb_split_unit *unit, struct sb_debug_sections sections)
{
    uint8_t type;
    uint64_t id;

    sections.bytes[SB_DEBUG_ADDR] = unit->addresses;
    unit->range_lists = sections.bytes[SB_DEBUG_RNGLISTS];
    unit->dwarf = sb_dwarf_view_create(&sections);
    for (Dwarf_CU *next = NULL;
         dwarf_get_units(unit->dwarf, next, &next, NULL, NULL, NULL, NULL) == 0;)
        if (dwarf_cu_info(next, &unit->version, &type, &unit->root, NULL, &id, NULL,
                          &unit->offset_bytes) == 0 &&
            type == DW_UT_split_compile && id == unit->id)
            return true;
    sb_dwarf_view_destroy(unit->dwarf);
    unit->dwarf = NULL;
    return false;
}

/* The section that a column of a package's index is about, or -1 if it is not needed. */
static int indexed_section(uint64_t column_id, uint64_t index_version)
{
    switch (column_id) {
    case COLUMN_INFO:
        return SB_DEBUG_INFO;
    case COLUMN_ABBREV:
        return SB_DEBUG_ABBREV;
    case COLUMN_STR_OFFSETS:
        return SB_DEBUG_STR_OFFSETS;
    case COLUMN_RNGLISTS:
        return index_version == 5 ? SB_DEBUG_RNGLISTS : -1;
    default:
        return -1;
    }
}

static uint64_t element(struct sb_byte_reader table, uint64_t index, size_t size_bytes)
{
    sb_read_bytes(&table, index * size_bytes);
    return sb_read_unsigned(&table, size_bytes);
}

/* Cuts a package's sections down to those of one unit. See DWARF 5, section 7.3.5.3. */
static bool narrow_to_unit(struct sb_debug_sections *sections, uint64_t id)
{
    struct sb_byte_reader index = sections->bytes[SB_DEBUG_CU_INDEX];
    uint64_t version = sb_read_unsigned(&index, 4) & 0xffff;
    uint64_t columns = sb_read_unsigned(&index, 4), units = sb_read_unsigned(&index, 4);
    uint64_t slots = sb_read_unsigned(&index, 4), row = 0;
    struct sb_byte_reader ids = sb_read_part(&index, slots * 8);
    struct sb_byte_reader rows = sb_read_part(&index, slots * 4);
    struct sb_byte_reader column_ids = sb_read_part(&index, columns * 4);
    struct sb_byte_reader offsets = sb_read_part(&index, units * columns * 4);
    struct sb_byte_reader sizes = sb_read_part(&index, units * columns * 4);

    for (uint64_t probe = 0; probe < slots && row == 0 && !index.failed; probe++) {
        uint64_t slot = (id + probe * (id >> 32 | 1)) & (slots - 1);

        if (element(rows, slot, 4) == 0)
            break;
        if (element(ids, slot, 8) == id)
            row = element(rows, slot, 4);
    }
    for (uint64_t column = 0; column < columns && row != 0; column++) {
        int section = indexed_section(element(column_ids, column, 4), version);
        uint64_t cell = (row - 1) * columns + column;

        if (section < 0)
            continue;
        struct sb_byte_reader whole = sections->bytes[section];

        sb_read_bytes(&whole, element(offsets, cell, 4));
        sections->bytes[section] = sb_read_part(&whole, element(sizes, cell, 4));
    }
    return row != 0;
}

static bool attach_in_package(struct sb_split_unit *unit, struct sb_debug_sections sections)
{
    return narrow_to_unit(&sections, unit->id) && attach(unit, sections);
}

static bool accept_package(struct sb_elf_file *file, void *argument)
{
    struct sb_split_context *context = argument;

    if (sb_debug_sections_init(&context->package_sections, file, true) == 0)
        context->package = file;
    return context->package != NULL;
}

static bool accept_object(struct sb_elf_file *file, void *argument)
{
    struct sb_split_unit *unit = argument;

    if (sb_debug_sections_init(&unit->sections, file, true) == 0 && attach(unit, unit->sections))
        unit->file = file;
    else
        sb_debug_sections_deinit(&unit->sections);
    return unit->file != NULL;
}

static bool find_in_package(struct sb_split_context *context, struct sb_split_unit *unit)
{
    const char *const owners[] = { context->search->module_path, context->skeleton_file->path };
    char name[PATH_MAX];

    for (size_t i = 0; i < SB_COUNT_OF(owners) && !context->package_sought && !context->package;
         i++) {
        snprintf(name, sizeof name, "%s.dwp", basename(owners[i]));
        sb_find_split_file(context->search, context->skeleton_file, NULL, name, accept_package,
                           context);
    }
    context->package_sought = true;
    return context->package && attach_in_package(unit, context->package_sections);
}

struct sb_split_unit *sb_split_unit_open(struct sb_split_context *context, Dwarf_Die *skeleton,
                                         Dwarf_Die *root)
{
    struct sb_split_unit *unit = SB_NEW(struct sb_split_unit);
    const char *name = sb_die_string(skeleton, DW_AT_dwo_name);

    if (!name)
        name = sb_die_string(skeleton, DW_AT_GNU_dwo_name);
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &unit->id, NULL, NULL);
    dwarf_lowpc(skeleton, &unit->base_address);
    unit->addresses = context->skeleton_sections->bytes[SB_DEBUG_ADDR];
    sb_read_bytes(&unit->addresses, sb_die_number(skeleton, DW_AT_addr_base) +
                                        sb_die_number(skeleton, DW_AT_GNU_addr_base));
    unit->ranges = context->skeleton_sections->bytes[SB_DEBUG_RANGES];
    sb_read_bytes(&unit->ranges, sb_die_number(skeleton, DW_AT_GNU_ranges_base));

    if (find_in_package(context, unit) ||
        (name &&
         sb_find_split_file(context->search, context->skeleton_file,
                            sb_die_string(skeleton, DW_AT_comp_dir), name, accept_object, unit))) {
        *root = unit->root;
        return unit;
    }
    sb_search_warn(context->search,
                   "%s is missing or from another build, so inlined functions are not shown",
                   name ? name : "a .dwo file");
    free(unit);
    return NULL;
}

void sb_split_unit_close(struct sb_split_unit *unit)
{
    if (!unit)
        return;
    sb_dwarf_view_destroy(unit->dwarf);
    sb_debug_sections_deinit(&unit->sections);
    sb_elf_file_close(unit->file);
    free(unit);
}

void sb_split_context_deinit(struct sb_split_context *context)
{
    sb_debug_sections_deinit(&context->package_sections);
    sb_elf_file_close(context->package);
}

/* DWARF 4 keeps the lists beside the skeleton, as pairs of addresses. */
static ptrdiff_t next_pair(const struct sb_split_unit *unit, uint64_t position, Dwarf_Addr *base,
                           Dwarf_Addr *start, Dwarf_Addr *end)
{
    struct sb_byte_reader list = unit->ranges;

    sb_read_bytes(&list, position);
    while ((*start = sb_read_unsigned(&list, 8)) == UINT64_MAX)
        *base = sb_read_unsigned(&list, 8);
    *end = sb_read_unsigned(&list, 8);
    if (list.failed || (*start == 0 && *end == 0))
        return list.failed ? -1 : 0;
    *start += *base;
    *end += *base;
    return list.next - unit->ranges.next;
}

/* Where the list that a DW_AT_ranges refers to starts. */
static uint64_t find_list(const struct sb_split_unit *unit, Dwarf_Attribute *ranges)
{
    const uint64_t header_bytes = unit->offset_bytes == 4 ? 12 : 20;
    struct sb_byte_reader offsets = unit->range_lists;
    Dwarf_Word index = 0;

    /* libdw would check this offset against a section that it has not been shown. */
    if (ranges->form != DW_FORM_rnglistx)
        return element(sb_byte_reader(ranges->valp, unit->offset_bytes), 0, unit->offset_bytes);
    dwarf_formudata(ranges, &index);
    sb_read_bytes(&offsets, header_bytes);
    return header_bytes + element(offsets, index, unit->offset_bytes);
}

ptrdiff_t sb_split_unit_ranges(const struct sb_split_unit *unit, Dwarf_Die *die, ptrdiff_t position,
                               Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
    Dwarf_Attribute ranges;

    if (!dwarf_attr(die, DW_AT_ranges, &ranges))
        return dwarf_ranges(die, position, base, start, end);
    if (position == 0) {
        *base = unit->base_address;
        position = (ptrdiff_t)find_list(unit, &ranges);
    }
    return unit->version < 5 ? next_pair(unit, (uint64_t)position, base, start, end)
                             : dwarf_ranges(die, position, base, start, end);
}
