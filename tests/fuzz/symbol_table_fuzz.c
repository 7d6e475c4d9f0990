/* Reads the input as an ELF file, and names addresses throughout its sections. */
#include "symbols/elf_section.h"
#include "symbols/symbol_text.h"

#include <stdlib.h>
#include <string.h>

static void name_section(const struct sb_symbol_table *table, const Elf64_Shdr *section)
{
    struct sb_symbol_text text;
    struct sb_symbol symbol;

    for (uint64_t offset = 0; section && offset < 64; offset += 7) {
        struct sb_code_place place = { section->sh_addr + offset,
                                       offset % 2 ? section->sh_addr : 0 };

        if (sb_symbol_table_find(table, place, &symbol))
            sb_symbol_spell(symbol, SB_DEMANGLE_SMALL_STACK, &text);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *image = memcpy(malloc(size + 1), data, size);
    struct sb_symbol_table *table = NULL;

    elf_version(EV_CURRENT);

    Elf *elf = elf_memory(image, size);

    if (elf && sb_symbol_table_create(elf, &table) == 0)
        for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
            name_section(table, sb_elf_section_header(section));
    sb_symbol_table_destroy(table);
    elf_end(elf);
    free(image);
    return 0;
}
