#include "symbols/reader/dwarf_file.h"

#include "symbols/elf_section.h"
#include "symbols/reader/dwarf_unit.h"
#include "symbols/reader/memory.h"

#include <dwarf.h>

struct unit_entry {
    Dwarf_Off offset;           /* of its root DIE */
    struct sb_dwarf_unit *unit; /* NULL until an address falls in it */
};

struct sb_dwarf_file {
    struct sb_debug_sections sections, supplement_sections;
    struct sb_elf_file *supplement_file;
    Dwarf *dwarf, *supplement;
    struct sb_unit_context context;
    struct sb_range_map unit_ranges; /* to offsets */
    bool all_units_listed;
    SB_ARRAY(struct unit_entry) units;
    struct sb_hash_index unit_index;
};

static uint64_t find_code_start(Elf *elf)
{
    uint64_t start = UINT64_MAX;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = sb_elf_section_header(section);

        if (header && header->sh_flags & SHF_EXECINSTR)
            start = SB_MIN(start, header->sh_addr);
    }
    return start;
}

static struct unit_entry *find_entry(struct sb_dwarf_file *dwarf, Dwarf_Off offset)
{
    SB_HASH_INDEX_FOR_EACH (id, &dwarf->unit_index, sb_hash_pair(offset, 0))
        if (dwarf->units.items[id].offset == offset)
            return &dwarf->units.items[id];
    return NULL;
}

static void add_range(struct sb_dwarf_file *dwarf, uint64_t start, uint64_t end, Dwarf_Off offset)
{
    if (!find_entry(dwarf, offset)) {
        sb_must(sb_hash_index_add(&dwarf->unit_index, sb_hash_pair(offset, 0), dwarf->units.count));
        SB_APPEND(&dwarf->units, (struct unit_entry){ offset, NULL });
    }
    if (start >= dwarf->context.code_start)
        sb_range_map_add(&dwarf->unit_ranges, (struct sb_mapped_range){ start, end, offset });
}

/* .debug_aranges is quick to read, but optional: Clang leaves its units out. */
static void list_indexed_units(struct sb_dwarf_file *dwarf)
{
    Dwarf_Aranges *ranges;
    size_t count = 0;

    if (sb_bytes_left(&dwarf->sections.bytes[SB_DEBUG_ARANGES]) == 0 ||
        dwarf_getaranges(dwarf->dwarf, &ranges, &count) < 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size_bytes;
        Dwarf_Off offset;

        if (dwarf_getarangeinfo(dwarf_onearange(ranges, i), &start, &size_bytes, &offset) == 0)
            add_range(dwarf, start, start + size_bytes, offset);
    }
    sb_range_map_seal(&dwarf->unit_ranges);
}

static void list_other_units(struct sb_dwarf_file *dwarf)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die root;
    uint8_t type;
    int end;

    while ((end = dwarf_get_units(dwarf->dwarf, unit, &unit, NULL, &type, &root, NULL)) == 0) {
        Dwarf_Addr base, start, limit;
        ptrdiff_t position = 0;

        if ((type != DW_UT_compile && type != DW_UT_skeleton && type != DW_UT_split_compile) ||
            find_entry(dwarf, dwarf_dieoffset(&root)))
            continue;
        while ((position = dwarf_ranges(&root, position, &base, &start, &limit)) > 0)
            add_range(dwarf, start, limit, dwarf_dieoffset(&root));
        dwarf->context.corrupt |= position < 0 || dwarf_tag(&root) == DW_TAG_invalid;
    }
    dwarf->context.corrupt |= end < 0 || !unit;
    dwarf->all_units_listed = true;
    sb_range_map_seal(&dwarf->unit_ranges);
}

static bool load_supplement(struct sb_dwarf_file *dwarf)
{
    struct sb_debug_sections *sections = &dwarf->supplement_sections;

    if (sb_debug_sections_init(sections, dwarf->supplement_file, false) < 0)
        return false;

    /* A supplement may hold strings alone, but libdw accepts no file without DIEs or lines. */
    struct sb_debug_sections shown = *sections;

    shown.bytes[SB_DEBUG_LINE] = dwarf->sections.bytes[SB_DEBUG_INFO];
    dwarf->supplement = sb_dwarf_view_create(&shown);
    dwarf_setalt(dwarf->dwarf, dwarf->supplement);
    return dwarf->supplement != NULL;
}

static void warn_of_corruption(struct sb_search *search, const struct sb_elf_file *file)
{
    sb_search_warn(search, "the debug information in %s is corrupt", file->path);
}

static bool load(struct sb_dwarf_file *dwarf, struct sb_search *search,
                 const struct sb_elf_file *file)
{
    if (sb_needs_supplement(file) && !(dwarf->supplement_file = sb_find_supplement(search, file)))
        return false;
    if (sb_debug_sections_init(&dwarf->sections, file, false) < 0 ||
        !(dwarf->dwarf = sb_dwarf_view_create(&dwarf->sections))) {
        warn_of_corruption(search, file);
        return false;
    }
    if (dwarf->supplement_file && !load_supplement(dwarf)) {
        warn_of_corruption(search, dwarf->supplement_file);
        return false;
    }
    return true;
}

struct sb_dwarf_file *sb_dwarf_file_create(struct sb_search *search, const struct sb_elf_file *file)
{
    struct sb_dwarf_file *dwarf = SB_NEW(struct sb_dwarf_file);

    if (!load(dwarf, search, file)) {
        sb_dwarf_file_destroy(dwarf);
        return NULL;
    }
    dwarf->context.split.search = search;
    dwarf->context.split.skeleton_file = file;
    dwarf->context.split.skeleton_sections = &dwarf->sections;
    dwarf->context.code_start = find_code_start(file->elf);
    list_indexed_units(dwarf);
    return dwarf;
}

void sb_dwarf_file_destroy(struct sb_dwarf_file *dwarf)
{
    if (!dwarf)
        return;
    for (size_t i = 0; i < dwarf->units.count; i++)
        if (dwarf->units.items[i].unit)
            sb_dwarf_unit_destroy(dwarf->units.items[i].unit);
    free(dwarf->units.items);
    free(dwarf->unit_ranges.items);
    sb_hash_index_deinit(&dwarf->unit_index);
    sb_unit_context_deinit(&dwarf->context);
    sb_dwarf_view_destroy(dwarf->dwarf);
    sb_dwarf_view_destroy(dwarf->supplement);
    sb_debug_sections_deinit(&dwarf->sections);
    sb_debug_sections_deinit(&dwarf->supplement_sections);
    sb_elf_file_close(dwarf->supplement_file);
    free(dwarf);
}

static struct sb_dwarf_unit *find_unit(struct sb_dwarf_file *dwarf, uint64_t address)
{
    const struct sb_mapped_range *range = sb_range_map_find(&dwarf->unit_ranges, address);
    Dwarf_Die root;

    if (!range && !dwarf->all_units_listed) {
        list_other_units(dwarf);
        range = sb_range_map_find(&dwarf->unit_ranges, address);
    }
    if (!range)
        return NULL;
    struct unit_entry *entry = find_entry(dwarf, range->value);

    if (!entry->unit && dwarf_offdie(dwarf->dwarf, entry->offset, &root))
        entry->unit = sb_dwarf_unit_create(&dwarf->context, &root);
    dwarf->context.corrupt |= !entry->unit;
    return entry->unit;
}

size_t sb_dwarf_file_find(struct sb_dwarf_file *dwarf, uint64_t address,
                          struct sb_source_frame frames[SB_MAX_INLINE_DEPTH])
{
    struct sb_unit_context *context = &dwarf->context;
    struct sb_dwarf_unit *unit = context->corrupt ? NULL : find_unit(dwarf, address);
    size_t count = unit ? sb_dwarf_unit_find(unit, address, frames) : 0;

    if (!context->corrupt)
        return count;
    warn_of_corruption(context->split.search, context->split.skeleton_file);
    return 0;
}

size_t sb_dwarf_file_find_callee(struct sb_dwarf_file *dwarf, uint64_t address,
                                 struct sb_source_frame frames[SB_MAX_INLINE_DEPTH])
{
    struct sb_dwarf_unit *unit = dwarf->context.corrupt ? NULL : find_unit(dwarf, address);

    return unit ? sb_dwarf_unit_find_callee(unit, address, frames) : 0;
}
