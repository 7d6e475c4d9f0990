/* Finds sections of a 64-bit ELF file. Each function returns NULL if the section is missing or
 * lies outside the file. */
#ifndef SB_SYMBOLS_ELF_SECTION_H
#define SB_SYMBOLS_ELF_SECTION_H

#include <libelf.h>
#include <stdint.h>

/* `section` may be NULL. */
const Elf64_Shdr *sb_elf_section_header(Elf_Scn *section);

/* Never NULL: a section without a readable name has an empty one. */
const char *sb_elf_section_name(Elf *elf, Elf_Scn *section);

Elf_Scn *sb_elf_section_named(Elf *elf, const char *name);
Elf_Scn *sb_elf_section_of_type(Elf *elf, uint32_t type);

/* The executable section that holds a file address. In a debug file it has no contents. */
Elf_Scn *sb_elf_code_section_at(Elf *elf, uint64_t address);

/* The contents, if there are any. `section` may be NULL. */
Elf_Data *sb_elf_section_data(Elf_Scn *section);

#endif
