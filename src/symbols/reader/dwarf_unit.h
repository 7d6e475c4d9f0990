/* One compilation unit: its line table, and the tree of its functions and inlined calls. Each
 * part of the tree is read once, when an address first falls in it. */
#ifndef SB_SYMBOLS_READER_DWARF_UNIT_H
#define SB_SYMBOLS_READER_DWARF_UNIT_H

#include "symbols/reader/answer.h"
#include "symbols/reader/function_name.h"
#include "symbols/reader/line_table.h"
#include "symbols/reader/split_unit.h"

struct sb_dwarf_unit;

struct sb_declaring_unit {
    Dwarf_CU *unit;
    struct sb_line_table lines;
};

/* What the units of one module share. */
struct sb_unit_context {
    struct sb_split_context split;
    struct sb_name_cache names;
    SB_ARRAY(struct sb_declaring_unit) declaring_units;
    struct sb_hash_index declaring_index;
    uint64_t code_start; /* linkers move what they discard below this address */
    bool corrupt;
};

void sb_unit_context_deinit(struct sb_unit_context *context);

struct sb_dwarf_unit *sb_dwarf_unit_create(struct sb_unit_context *context, Dwarf_Die *root);
void sb_dwarf_unit_destroy(struct sb_dwarf_unit *unit);

/* Returns the number of frames, innermost first. The last has no name if only its line is known. */
size_t sb_dwarf_unit_find(struct sb_dwarf_unit *unit, uint64_t address,
                          struct sb_source_frame frames[SB_MAX_INLINE_DEPTH]);

/* Gives one frame, of the function that the source calls where a call ends at `address`, or none.
 */
size_t sb_dwarf_unit_find_callee(struct sb_dwarf_unit *unit, uint64_t address,
                                 struct sb_source_frame frames[SB_MAX_INLINE_DEPTH]);

#endif
