#include "symbols/plt.h"

#include "symbols/elf_section.h"

#include <string.h>

struct stubs {
    const unsigned char *code;
    size_t size_bytes;
    uint64_t address;
};

static bool matches(const struct stubs *stubs, size_t offset, const char *bytes)
{
    size_t length = strlen(bytes);

    return offset + length <= stubs->size_bytes && !memcmp(stubs->code + offset, bytes, length);
}

/* The 32 bits at `offset`; 0 outside the section. */
static uint32_t word_at(const struct stubs *stubs, size_t offset)
{
    uint32_t word = 0;

    if (offset + sizeof word <= stubs->size_bytes)
        memcpy(&word, stubs->code + offset, sizeof word);
    return word;
}

/* Each find_slot returns the address of the GOT slot that the stub at `offset` reads, or 0. */
static uint64_t find_slot_x86_64(const struct stubs *stubs, size_t offset)
{
    for (size_t stub_bytes = 8; stub_bytes <= 16; stub_bytes *= 2) {
        size_t at = offset - offset % stub_bytes;

        if (matches(stubs, at, "\xf3\x0f\x1e\xfa")) /* endbr64 */
            at += 4;
        if (matches(stubs, at, "\x41\xbb")) /* mold's mov $index, %r11d */
            at += 6;
        if (matches(stubs, at, "\xf2")) /* bnd */
            at += 1;
        if (matches(stubs, at, "\xff\x25")) /* jmp *slot(%rip) */
            return stubs->address + at + 6 + (uint64_t)(int32_t)word_at(stubs, at + 2);
    }
    return 0;
}

static uint64_t find_slot_aarch64(const struct stubs *stubs, size_t offset)
{
    const uint32_t bti_c = 0xd503245f, adrp_x16 = 0x90000010, ldr_x17_from_x16 = 0xf9400211;
    const size_t longest_stub_bytes = 24;
    size_t last = offset - offset % 4;

    if (word_at(stubs, last) == bti_c)
        last += 4;
    for (size_t back = 0; back < longest_stub_bytes && back <= last; back += 4) {
        size_t at = last - back;
        uint32_t adrp = word_at(stubs, at), ldr = word_at(stubs, at + 4);

        if ((adrp & 0x9f00001f) != adrp_x16 || (ldr & 0xffc003ff) != ldr_x17_from_x16)
            continue;
        uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3); /* 21 bits, signed */
        int64_t distance = (int64_t)(int32_t)(pages << 11) * 2;

        return ((stubs->address + at) & ~UINT64_C(0xfff)) + (uint64_t)distance +
               (uint64_t)(ldr >> 10 & 0xfff) * 8;
    }
    return 0;
}

static bool describe(Elf *elf, const Elf64_Shdr *relocations, const Elf64_Rela *relocation,
                     struct sb_plt_target *out)
{
    size_t index = ELF64_R_SYM(relocation->r_info);

    *out = (struct sb_plt_target){ .resolver = (uint64_t)relocation->r_addend };
    if (index == 0)
        return true;

    Elf_Scn *section = elf_getscn(elf, relocations->sh_link);
    const Elf_Data *symbols = sb_elf_section_data(section);

    if (!symbols || symbols->d_type != ELF_T_SYM || index >= symbols->d_size / sizeof(Elf64_Sym))
        return false;
    out->symbol = elf_strptr(elf, sb_elf_section_header(section)->sh_link,
                             ((const Elf64_Sym *)symbols->d_buf)[index].st_name);
    return out->symbol != NULL;
}

/* Searches from the end, where linkers put what binds functions: the many relative relocations
 * that come first are never read. */
static bool find_relocation(Elf *elf, uint64_t slot, struct sb_plt_target *out)
{
    size_t section_count = 0;

    elf_getshdrnum(elf, &section_count);
    while (section_count-- > 0) {
        Elf_Scn *section = elf_getscn(elf, section_count);
        const Elf64_Shdr *header = sb_elf_section_header(section);

        if (!header || header->sh_type != SHT_RELA || !(header->sh_flags & SHF_ALLOC))
            continue;
        const Elf_Data *data = sb_elf_section_data(section);

        if (!data || data->d_type != ELF_T_RELA)
            continue;
        const Elf64_Rela *relocations = data->d_buf;

        for (size_t i = data->d_size / sizeof *relocations; i-- > 0;)
            if (relocations[i].r_offset == slot)
                return describe(elf, header, &relocations[i], out);
    }
    return false;
}

bool sb_plt_find_target(Elf *elf, uint64_t address, struct sb_plt_target *out)
{
    Elf_Scn *section = sb_elf_code_section_at(elf, address);
    const char *name = sb_elf_section_name(elf, section);

    if (strncmp(name, ".plt", 4) != 0 && strcmp(name, ".iplt") != 0)
        return false;
    const Elf_Data *data = sb_elf_section_data(section);

    if (!data)
        return false;
    const struct stubs stubs = { data->d_buf, data->d_size,
                                 sb_elf_section_header(section)->sh_addr };
    uint64_t slot = elf64_getehdr(elf)->e_machine == EM_AARCH64
                        ? find_slot_aarch64(&stubs, address - stubs.address)
                        : find_slot_x86_64(&stubs, address - stubs.address);

    return slot != 0 && find_relocation(elf, slot, out);
}
