/* Split DWARF: the part of a unit that -gsplit-dwarf leaves in a .dwo file, or that dwp gathers
 * into a package. */
#ifndef SB_SYMBOLS_READER_SPLIT_UNIT_H
#define SB_SYMBOLS_READER_SPLIT_UNIT_H

#include "symbols/reader/debug_sections.h"
#include "symbols/reader/range_map.h"
#include "symbols/reader/search.h"

struct sb_split_unit;

/* What the split units of one module share. */
struct sb_split_context {
    struct sb_search *search;
    const struct sb_elf_file *skeleton_file;
    const struct sb_debug_sections *skeleton_sections;
    /* Start as zeros. */
    bool package_sought;
    struct sb_elf_file *package;
    struct sb_debug_sections package_sections;
};

void sb_split_context_deinit(struct sb_split_context *context);

/* Finds the unit that a skeleton stands for, and its root. Returns NULL, with a warning, if there
 * is none with the skeleton's id. */
struct sb_split_unit *sb_split_unit_open(struct sb_split_context *context, Dwarf_Die *skeleton,
                                         Dwarf_Die *root);
void sb_split_unit_close(struct sb_split_unit *unit);

/* dwarf_ranges() for a DIE of the unit: libdw does not know its skeleton, on which they depend. */
ptrdiff_t sb_split_unit_ranges(const struct sb_split_unit *unit, Dwarf_Die *die, ptrdiff_t position,
                               Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end);

#endif
