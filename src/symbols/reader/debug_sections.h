/* The DWARF sections that naming needs, decompressed, and libdw's view of them.
 *
 * Left to itself, libdw inflates every section with zlib, one after another, and before 0.189 and
 * 0.191 it knows neither zstd nor .dwp files. So it is shown a made-up ELF file whose sections
 * point to memory prepared here. */
#ifndef SB_SYMBOLS_READER_DEBUG_SECTIONS_H
#define SB_SYMBOLS_READER_DEBUG_SECTIONS_H

#include "symbols/reader/elf_file.h"

#include <elfutils/libdw.h>

enum sb_debug_section {
    SB_DEBUG_INFO,
    SB_DEBUG_ABBREV,
    SB_DEBUG_ADDR,
    SB_DEBUG_ARANGES,
    SB_DEBUG_CU_INDEX,
    SB_DEBUG_LINE,
    SB_DEBUG_LINE_STR,
    SB_DEBUG_RANGES,
    SB_DEBUG_RNGLISTS,
    SB_DEBUG_STR,
    SB_DEBUG_STR_OFFSETS,
    SB_DEBUG_SECTION_COUNT
};

struct sb_debug_sections {
    struct sb_byte_reader bytes[SB_DEBUG_SECTION_COUNT]; /* empty if missing */
    bool owned[SB_DEBUG_SECTION_COUNT];
    bool split; /* they are those of a .dwo or .dwp file */
};

/* The file must outlive the sections. Failure: -EBADMSG, leaving nothing to release. */
int sb_debug_sections_init(struct sb_debug_sections *sections, const struct sb_elf_file *file,
                           bool split);
void sb_debug_sections_deinit(struct sb_debug_sections *sections);

/* The sections' bytes must outlive the view. Returns NULL if libdw refuses them. */
Dwarf *sb_dwarf_view_create(const struct sb_debug_sections *sections);
void sb_dwarf_view_destroy(Dwarf *dwarf);

#endif
