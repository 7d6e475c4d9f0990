#include "heap/redirect.h"

#include "capture/cpu.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct tables {
    ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *sysv_hash;
    const ElfW(Rela) * data_relocations, *call_relocations;
    size_t data_bytes, call_bytes, relative_count;
};

/* glibc relocates the addresses in a writable dynamic section; musl does not. */
static void *address_in(const struct dl_phdr_info *module, ElfW(Addr) value)
{
    return (void *)(value < module->dlpi_addr ? value + module->dlpi_addr : value);
}

static struct tables read_tables(const struct dl_phdr_info *module)
{
    const ElfW(Dyn) *entry = NULL;
    struct tables tables = { 0 };

    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (const ElfW(Dyn) *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        void *address = address_in(module, entry->d_un.d_ptr);

        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            tables.sysv_hash = address;
        else if (entry->d_tag == DT_RELA)
            tables.data_relocations = address;
        else if (entry->d_tag == DT_JMPREL)
            tables.call_relocations = address;
        else if (entry->d_tag == DT_RELASZ)
            tables.data_bytes = entry->d_un.d_val;
        else if (entry->d_tag == DT_PLTRELSZ)
            tables.call_bytes = entry->d_un.d_val;
        else if (entry->d_tag == DT_RELACOUNT)
            tables.relative_count = entry->d_un.d_val;
    }
    return tables;
}

static bool is_function_named(const struct tables *tables, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];

    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           strcmp(tables->names + symbol->st_name, name) == 0;
}

static ElfW(Sym) * find_by_gnu_hash(const struct tables *tables, const char *name)
{
    const uint32_t bucket_count = tables->gnu_hash[0], first_index = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + 2 * (size_t)tables->gnu_hash[2];
    uint32_t hash = 5381;

    for (const char *next = name; *next; next++)
        hash = hash * 33 + (unsigned char)*next;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t link = buckets[bucket_count + index - first_index];

        if ((link | 1) == (hash | 1) && is_function_named(tables, index, name))
            return &tables->symbols[index];
        if (link & 1)
            break;
    }
    return NULL;
}

static ElfW(Sym) * find_function(const struct tables *tables, const char *name)
{
    if (tables->gnu_hash)
        return find_by_gnu_hash(tables, name);
    for (uint32_t index = 0; tables->sysv_hash && index < tables->sysv_hash[1]; index++)
        if (is_function_named(tables, index, name))
            return &tables->symbols[index];
    return NULL;
}

bool sb_library_defines(const struct dl_phdr_info *library, const char *name)
{
    const struct tables tables = read_tables(library);

    return find_function(&tables, name) != NULL;
}

static int protection_at(const struct dl_phdr_info *module, uintptr_t address, uintptr_t page_mask)
{
    int protection = 0;
    bool is_sealed = false;

    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;

        if (segment->p_type == PT_LOAD && address >= start && address < end)
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
        /* The loader protects whole pages, and leaves a partial last one alone. */
        if (segment->p_type == PT_GNU_RELRO)
            is_sealed = address >= (start & page_mask) && address < (end & page_mask);
    }
    return is_sealed ? protection & ~PROT_WRITE : protection;
}

static void store(const struct dl_phdr_info *module, uintptr_t *place, uintptr_t value)
{
    const uintptr_t page_bytes = getauxval(AT_PAGESZ), page = (uintptr_t)place & -page_bytes;
    int protection = protection_at(module, (uintptr_t)place, -page_bytes);

    if (protection & PROT_WRITE) {
        *place = value;
    } else if (protection &&
               SB_SYSCALL(SYS_mprotect, page, page_bytes, protection | PROT_WRITE) == 0) {
        *place = value;
        SB_SYSCALL(SYS_mprotect, page, page_bytes, protection);
    }
}

void sb_redirect_symbols(const struct dl_phdr_info *library, struct sb_redirect *redirects,
                         size_t count)
{
    const struct tables tables = read_tables(library);

    for (struct sb_redirect *redirect = redirects; redirect < redirects + count; redirect++) {
        ElfW(Sym) *symbol = redirect->original ? NULL : find_function(&tables, redirect->name);

        if (!symbol)
            continue;
        redirect->original = (void *)(library->dlpi_addr + symbol->st_value);
        store(library, &symbol->st_value, (uintptr_t)redirect->wrapper - library->dlpi_addr);
    }
}

static void redirect_binding(const struct dl_phdr_info *user, const struct tables *tables,
                             const ElfW(Rela) * relocation, const struct sb_redirect *redirect)
{
    const ElfW(Sym) *symbol = &tables->symbols[ELF64_R_SYM(relocation->r_info)];
    uintptr_t *place = (uintptr_t *)(user->dlpi_addr + relocation->r_offset);
    /* The executable may replace operator new, for the library too. */
    bool is_own = user->dlpi_addr + symbol->st_value == (uintptr_t)redirect->wrapper &&
                  redirect->name[0] != '_';

    if (is_own && tables->call_relocations && relocation >= tables->call_relocations)
        store(user, place, (uintptr_t)redirect->original);
    else if (!is_own && *place == (uintptr_t)redirect->original)
        store(user, place, (uintptr_t)redirect->wrapper);
}

static void redirect_table(const struct dl_phdr_info *user, const struct tables *tables,
                           const ElfW(Rela) * relocation, const ElfW(Rela) * end,
                           const struct sb_redirect *redirects, size_t count)
{
    uint64_t letters[4] = { 0 };

    for (size_t i = 0; i < count; i++)
        if (redirects[i].original)
            letters[redirects[i].name[2] % 4] |= UINT64_C(1) << redirects[i].name[2] / 4;
    for (; relocation < end; relocation++) {
        const char *name = tables->names + tables->symbols[ELF64_R_SYM(relocation->r_info)].st_name;

        /* Most names are ruled out by their third letter. */
        if (!name[0] || !name[1] ||
            !(letters[(unsigned char)name[2] % 4] >> (unsigned char)name[2] / 4 & 1))
            continue;
        for (size_t i = 0; i < count; i++)
            if (redirects[i].original && redirects[i].name[0] == name[0] &&
                strcmp(redirects[i].name, name) == 0)
                redirect_binding(user, tables, relocation, &redirects[i]);
    }
}

void sb_redirect_bindings(const struct dl_phdr_info *user, const struct sb_redirect *redirects,
                          size_t count)
{
    const struct tables tables = read_tables(user);
    const ElfW(Rela) *data = tables.data_relocations, *calls = tables.call_relocations;

    if (data)
        redirect_table(user, &tables, data + tables.relative_count,
                       data + tables.data_bytes / sizeof *data, redirects, count);
    if (calls)
        redirect_table(user, &tables, calls, calls + tables.call_bytes / sizeof *calls, redirects,
                       count);
}
