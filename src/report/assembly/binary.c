#include "report/assembly/binary.h"

#include "symbols/elf_section.h"

#include <gelf.h>

static bool is_code(const GElf_Phdr *segment)
{
    return segment->p_type == PT_LOAD && segment->p_flags & PF_X;
}

uint64_t sb_binary_file_address(const struct sb_binary *binary,
                                const struct sb_profile_mapping *mapping, uint64_t address)
{
    uint64_t offset = address - mapping->start + mapping->file_offset;
    GElf_Phdr segment;

    if (mapping->file_addresses)
        return address;
    for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++)
        if (is_code(&segment) && offset - segment.p_offset < segment.p_filesz)
            return offset - segment.p_offset + segment.p_vaddr;
    return 0;
}

const uint8_t *sb_binary_code(const struct sb_binary *binary, uint64_t start, uint64_t limit)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++) {
        uint64_t skipped = start - segment.p_vaddr;
        Elf_Data *code;

        if (!is_code(&segment) || skipped >= segment.p_filesz ||
            limit - start > segment.p_filesz - skipped)
            continue;
        code = elf_getdata_rawchunk(binary->elf, (int64_t)(segment.p_offset + skipped),
                                    limit - start, ELF_T_BYTE);
        return code ? code->d_buf : NULL;
    }
    return NULL;
}

bool sb_binary_symbol_bounds(const struct sb_binary *binary, uint64_t address, uint64_t *start,
                             uint64_t *limit)
{
    Elf_Data *symbols = sb_elf_section_data(sb_elf_section_of_type(binary->elf, SHT_SYMTAB)
                                                ?: sb_elf_section_of_type(binary->elf, SHT_DYNSYM));
    GElf_Sym symbol;

    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
            address - symbol.st_value < symbol.st_size) {
            *start = symbol.st_value;
            *limit = symbol.st_value + symbol.st_size;
            return true;
        }
    }
    return false;
}

static const char *symbol_name(Elf *elf, Elf_Scn *table, size_t index)
{
    const Elf64_Shdr *header = sb_elf_section_header(table);
    Elf_Data *symbols = sb_elf_section_data(table);
    GElf_Sym symbol;

    if (!index || !header || !symbols || !gelf_getsym(symbols, (int)index, &symbol))
        return NULL;
    return elf_strptr(elf, header->sh_link, symbol.st_name);
}

const char *sb_binary_slot_contents(const struct sb_binary *binary, uint64_t slot, uint64_t *target)
{
    const Elf64_Shdr *table = sb_elf_section_header(sb_elf_section_named(binary->elf, ".got"));
    Elf_Scn *section = sb_elf_section_named(binary->elf, ".rela.dyn");
    Elf_Data *data = sb_elf_section_data(section);

    /* A pointer anywhere else is a variable, which the program may have changed. */
    if (!table || slot - table->sh_addr >= table->sh_size || !data || data->d_type != ELF_T_RELA)
        return NULL;
    for (const Elf64_Rela *relocation = data->d_buf,
                          *end = relocation + data->d_size / sizeof *relocation;
         relocation < end; relocation++) {
        if (relocation->r_offset != slot)
            continue;
        if (ELF64_R_TYPE(relocation->r_info) == R_X86_64_RELATIVE)
            *target = (uint64_t)relocation->r_addend;
        return symbol_name(binary->elf,
                           elf_getscn(binary->elf, sb_elf_section_header(section)->sh_link),
                           ELF64_R_SYM(relocation->r_info));
    }
    return NULL;
}
