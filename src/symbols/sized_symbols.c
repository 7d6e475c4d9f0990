#include "symbols/sized_symbols.h"

#include "base/error.h"

#include <errno.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

static Elf_Scn *find_table(Elf *elf, uint32_t type, GElf_Shdr *out)
{
    Elf_Scn *section = NULL;

    while ((section = elf_nextscn(elf, section)))
        if (gelf_getshdr(section, out) && out->sh_type == type)
            break;
    return section;
}

static int compare_addresses(const void *first, const void *second)
{
    const struct sb_sized_symbol *a = first, *b = second;

    return (a->address > b->address) - (a->address < b->address)
               ?: (a->name > b->name) - (a->name < b->name);
}

static int read_table(struct sb_sized_symbols *symbols, Elf *elf)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *table = find_table(elf, SHT_SYMTAB, &header) ?: find_table(elf, SHT_DYNSYM, &header);
    Elf_Data *entries = table ? elf_getdata(table, NULL) : NULL;
    Elf_Data *names = entries ? elf_getdata(elf_getscn(elf, header.sh_link), NULL) : NULL;
    int error = 0;

    if (!names || !names->d_buf)
        return 0;
    if (!(symbols->names = calloc(1, names->d_size + 1)))
        return sb_fail_no_memory();
    memcpy(symbols->names, names->d_buf, names->d_size);
    for (int i = 0; !error && gelf_getsym(entries, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);

        if ((type == STT_OBJECT || type == STT_FUNC) && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_size > 0 && symbol.st_name < names->d_size)
            error = SB_ARRAY_PUSH(
                &symbols->list,
                ((struct sb_sized_symbol){ symbol.st_value, symbol.st_size, symbol.st_name }));
    }
    if (symbols->list.count > 0)
        qsort(symbols->list.items, symbols->list.count, sizeof *symbols->list.items,
              compare_addresses);
    return error;
}

int sb_sized_symbols_init(struct sb_sized_symbols *symbols, struct sb_module *module)
{
    struct sb_module_elf contents;
    GElf_Phdr segment;
    int error = sb_module_elf_init(module, &contents);

    *symbols = (struct sb_sized_symbols){ 0 };
    if (error)
        return error == -ENOMEM ? error : 0;
    for (int i = 0; gelf_getphdr(contents.elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            symbols->limit = SB_MAX(symbols->limit, segment.p_vaddr + segment.p_memsz);
    error = read_table(symbols, contents.elf);
    sb_module_elf_deinit(&contents);
    if (sb_module_changed(module))
        symbols->list.count = 0;
    return error;
}

void sb_sized_symbols_deinit(struct sb_sized_symbols *symbols)
{
    free(symbols->list.items);
    free(symbols->names);
}

const char *sb_sized_symbols_find(const struct sb_sized_symbols *symbols, uint64_t file_address,
                                  uint64_t *out_offset)
{
    size_t low = 0, high = symbols->list.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (symbols->list.items[middle].address <= file_address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    const struct sb_sized_symbol *symbol = &symbols->list.items[low - 1];

    *out_offset = file_address - symbol->address;
    return *out_offset < symbol->size_bytes ? symbols->names + symbol->name : NULL;
}
