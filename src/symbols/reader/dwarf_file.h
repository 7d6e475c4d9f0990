/* The DWARF of one module: finds the unit that an address belongs to. */
#ifndef SB_SYMBOLS_READER_DWARF_FILE_H
#define SB_SYMBOLS_READER_DWARF_FILE_H

#include "symbols/reader/answer.h"
#include "symbols/reader/search.h"

struct sb_dwarf_file;

/* Returns NULL, with a warning, if the DWARF cannot be used. Both arguments must outlive it. */
struct sb_dwarf_file *sb_dwarf_file_create(struct sb_search *search,
                                           const struct sb_elf_file *file);
void sb_dwarf_file_destroy(struct sb_dwarf_file *dwarf);

/* As sb_dwarf_unit_find(). Once any corruption has shown, it warns and finds nothing more. */
size_t sb_dwarf_file_find(struct sb_dwarf_file *dwarf, uint64_t address,
                          struct sb_source_frame frames[SB_MAX_INLINE_DEPTH]);

/* As sb_dwarf_unit_find_callee(). */
size_t sb_dwarf_file_find_callee(struct sb_dwarf_file *dwarf, uint64_t address,
                                 struct sb_source_frame frames[SB_MAX_INLINE_DEPTH]);

#endif
