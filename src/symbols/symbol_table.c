#include "base/array.h"
#include "base/error.h"
#include "symbols/elf_section.h"
#include "symbols/plt.h"
#include "symbols/symbol_table_internal.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SYMBOLS = 1 << 28, MAX_ENTRIES_PER_SYMBOL = 4 };

static uint64_t last_address(const Elf64_Sym *symbol)
{
    return symbol->st_value + (symbol->st_size ? symbol->st_size - 1 : 0);
}

static bool names_code(const struct sb_symbol_table *table, const Elf64_Sym *symbol)
{
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || symbol->st_name == 0 ||
        last_address(symbol) < symbol->st_value)
        return false;
    if (ELF64_ST_TYPE(symbol->st_info) != STT_NOTYPE)
        return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ||
               ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;

    /* Assembly often gives no type. Local ones without a size are marks inside functions. */
    if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL && symbol->st_size == 0)
        return false;
    const Elf64_Shdr *section = sb_elf_section_header(elf_getscn(table->elf, symbol->st_shndx));

    return section && section->sh_flags & SHF_EXECINSTR &&
           symbol->st_value - section->sh_addr < section->sh_size;
}

/* Lists the symbols that name code in `chosen`, and returns their number. */
static size_t choose_symbols(struct sb_symbol_table *table, uint32_t *chosen)
{
    size_t count = 0;

    table->low = UINT64_MAX;
    for (uint32_t i = 0; i < table->symbol_count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];

        if (!names_code(table, symbol))
            continue;
        chosen[count++] = i;
        table->low = SB_MIN(table->low, symbol->st_value);
        table->high = SB_MAX(table->high, last_address(symbol));
        table->has_local_functions |= ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
    }
    return count;
}

static size_t count_entries(const struct sb_symbol_table *table, const uint32_t *chosen,
                            size_t count)
{
    size_t entry_count = 0;

    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *symbol = &table->symbols[chosen[i]];

        entry_count += sb_symbol_bucket(table, last_address(symbol)) + 1;
        entry_count -= sb_symbol_bucket(table, symbol->st_value);
    }
    return entry_count;
}

static int fill_buckets(struct sb_symbol_table *table, const uint32_t *chosen, size_t count)
{
    size_t entry_count;

    while (sb_symbol_bucket(table, table->high) > count)
        table->bucket_shift++;
    /* Symbols that overlap would otherwise take quadratic room. */
    while ((entry_count = count_entries(table, chosen, count)) > count * MAX_ENTRIES_PER_SYMBOL)
        table->bucket_shift++;

    size_t bucket_count = sb_symbol_bucket(table, table->high) + 1;
    uint32_t *starts = table->bucket_starts = calloc(bucket_count + 1, sizeof *starts);

    table->entries = calloc(entry_count + 1, sizeof *table->entries);
    if (!starts || !table->entries)
        return sb_fail_no_memory();

    /* A counting sort: `starts` first holds sizes, then ends, and sinks to the starts. */
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *symbol = &table->symbols[chosen[i]];
        size_t last = sb_symbol_bucket(table, last_address(symbol));

        for (size_t bucket = sb_symbol_bucket(table, symbol->st_value); bucket <= last; bucket++)
            starts[bucket]++;
    }
    for (size_t bucket = 1; bucket <= bucket_count; bucket++)
        starts[bucket] += starts[bucket - 1];
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *symbol = &table->symbols[chosen[i]];
        size_t last = sb_symbol_bucket(table, last_address(symbol));

        for (size_t bucket = sb_symbol_bucket(table, symbol->st_value); bucket <= last; bucket++)
            table->entries[--starts[bucket]] = chosen[i];
    }
    return 0;
}

static bool read_section(struct sb_symbol_table *table, uint32_t type)
{
    Elf_Scn *section = sb_elf_section_of_type(table->elf, type);
    const Elf_Data *data = sb_elf_section_data(section);

    if (!data || data->d_type != ELF_T_SYM)
        return false;
    table->symbols = data->d_buf;
    table->symbol_count = SB_MIN(data->d_size / sizeof(Elf64_Sym), (size_t)MAX_SYMBOLS);
    table->names_section = sb_elf_section_header(section)->sh_link;
    return true;
}

static int build_index(struct sb_symbol_table *table)
{
    uint32_t *chosen = malloc((table->symbol_count + 1) * sizeof *chosen);

    if (!chosen)
        return sb_fail_no_memory();
    size_t count = choose_symbols(table, chosen);
    int result = count > 0 ? fill_buckets(table, chosen, count) : 0;

    free(chosen);
    return result;
}

int sb_symbol_table_create(Elf *elf, struct sb_symbol_table **out)
{
    struct sb_symbol_table *table = calloc(1, sizeof *table);
    int result = 0;

    if (!table || !(table->namesakes = sb_namesakes_create())) {
        free(table);
        return sb_fail_no_memory();
    }
    table->elf = elf;
    if (read_section(table, SHT_SYMTAB) || read_section(table, SHT_DYNSYM))
        result = build_index(table);
    if (result < 0) {
        sb_symbol_table_destroy(table);
        return result;
    }
    *out = table;
    return 0;
}

void sb_symbol_table_destroy(struct sb_symbol_table *table)
{
    if (!table)
        return;
    sb_namesakes_destroy(table->namesakes);
    free(table->bucket_starts);
    free(table->entries);
    free(table);
}

static int visibility_rank(const Elf64_Sym *symbol)
{
    int binding = ELF64_ST_BIND(symbol->st_info);

    return binding == STB_LOCAL ? 0 : binding == STB_WEAK ? 1 : 2;
}

/* Prefers the nearer start and, among aliases, the name that programmers write: malloc to
 * __libc_malloc, strchr to its weak twin index, free to cfree. */
static bool is_better(const struct sb_symbol_table *table, const Elf64_Sym *a, const Elf64_Sym *b)
{
    if (!b || a->st_value != b->st_value)
        return !b || a->st_value > b->st_value;
    if (!a->st_size != !b->st_size)
        return a->st_size != 0;

    const char *a_name = sb_symbol_name(table, a), *b_name = sb_symbol_name(table, b);
    size_t a_length = strcspn(a_name, "@"), b_length = strcspn(b_name, "@");

    if (sb_name_obscurity(a_name) != sb_name_obscurity(b_name))
        return sb_name_obscurity(a_name) < sb_name_obscurity(b_name);
    if (visibility_rank(a) != visibility_rank(b))
        return visibility_rank(a) > visibility_rank(b);
    return a_length != b_length ? a_length < b_length : strcmp(a_name, b_name) < 0;
}

/* The best symbol in a bucket that starts at or before `address` and ends at or after `reach`. */
static const Elf64_Sym *search_bucket(const struct sb_symbol_table *table, size_t bucket,
                                      uint64_t address, uint64_t reach)
{
    const Elf64_Sym *best = NULL;

    for (uint32_t i = table->bucket_starts[bucket]; i < table->bucket_starts[bucket + 1]; i++) {
        const Elf64_Sym *symbol = &table->symbols[table->entries[i]];

        if (symbol->st_value <= address && last_address(symbol) >= reach &&
            is_better(table, symbol, best))
            best = symbol;
    }
    return best;
}

static const Elf64_Sym *find_covering(const struct sb_symbol_table *table, uint64_t address)
{
    if (!table->entries || address < table->low || address > table->high)
        return NULL;
    return search_bucket(table, sb_symbol_bucket(table, address), address, address);
}

/* A symbol without a size reaches to the end of its FDE. Where there is no FDE it reaches to the
 * next symbol of its section, but only if the table has kept the static functions. */
static const Elf64_Sym *find_sizeless(const struct sb_symbol_table *table,
                                      struct sb_code_place place)
{
    const Elf64_Sym *nearest = NULL;

    if (!table->entries || place.address < table->low ||
        (place.function_start == 0 && !table->has_local_functions))
        return NULL;

    size_t first = sb_symbol_bucket(table, SB_MAX(place.function_start, table->low));
    size_t bucket = sb_symbol_bucket(table, SB_MIN(place.address, table->high)) + 1;

    while (!nearest && bucket-- > first)
        nearest = search_bucket(table, bucket, place.address, 0);
    if (!nearest || nearest->st_size != 0)
        return NULL;
    if (place.function_start != 0)
        return nearest->st_value >= place.function_start ? nearest : NULL;

    Elf_Scn *section = sb_elf_code_section_at(table->elf, place.address);

    return section && elf_ndxscn(section) == nearest->st_shndx ? nearest : NULL;
}

bool sb_symbol_table_find(const struct sb_symbol_table *table, struct sb_code_place place,
                          struct sb_symbol *out)
{
    const Elf64_Sym *symbol = find_covering(table, place.address);
    struct sb_plt_target target = { 0 };

    *out = (struct sb_symbol){ 0 };
    /* mold covers each stub with a symbol of its own, such as "puts$plt". */
    out->is_stub =
        (!symbol || symbol->st_size == 0 || strchr(sb_symbol_name(table, symbol), '$')) &&
        sb_plt_find_target(table->elf, place.address, &target);
    if (out->is_stub)
        symbol = target.symbol ? NULL : find_covering(table, target.resolver);
    else if (!symbol)
        symbol = find_sizeless(table, place);
    out->name = symbol ? sb_symbol_name(table, symbol) : target.symbol;
    if (symbol && !out->is_stub) {
        out->table = table;
        out->index = (uint32_t)(symbol - table->symbols);
    }
    return out->name && out->name[0] != '\0';
}
