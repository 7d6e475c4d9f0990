#include "symbols/elf_section.h"

#include <string.h>

/* On x86-64, libelf points straight into the file, however it is aligned. */
const Elf64_Shdr *sb_elf_section_header(Elf_Scn *section)
{
    const Elf64_Shdr *header = elf64_getshdr(section);

    return (uintptr_t)header % _Alignof(Elf64_Shdr) == 0 ? header : NULL;
}

const char *sb_elf_section_name(Elf *elf, Elf_Scn *section)
{
    const Elf64_Shdr *header = sb_elf_section_header(section);
    const char *name = NULL;
    size_t names;

    if (header && elf_getshdrstrndx(elf, &names) == 0)
        name = elf_strptr(elf, names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *sb_elf_section_named(Elf *elf, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (!strcmp(sb_elf_section_name(elf, section), name))
            return section;
    return NULL;
}

Elf_Scn *sb_elf_section_of_type(Elf *elf, uint32_t type)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = sb_elf_section_header(section);

        if (header && header->sh_type == type)
            return section;
    }
    return NULL;
}

Elf_Scn *sb_elf_code_section_at(Elf *elf, uint64_t address)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = sb_elf_section_header(section);

        if (header && header->sh_flags & SHF_EXECINSTR &&
            address - header->sh_addr < header->sh_size)
            return section;
    }
    return NULL;
}

Elf_Data *sb_elf_section_data(Elf_Scn *section)
{
    Elf_Data *data = sb_elf_section_header(section) ? elf_getdata(section, NULL) : NULL;

    return data && data->d_buf && data->d_size > 0 ? data : NULL;
}
