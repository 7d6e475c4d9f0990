/* Tells the functions that a linker or compiler folded into one from the aliases of one function.
 */
#include "base/array.h"
#include "symbols/symbol_table_internal.h"

/* Such as malloc and je_malloc, free and cfree, or open and open64. */
static bool is_decorated(const char *name, const char *other)
{
    enum { MAX_DECORATION_BYTES = 3 };
    size_t length = strcspn(name, ".@"), other_length = strcspn(other, ".@");

    if (other_length < length || other_length - length > MAX_DECORATION_BYTES)
        return false;
    return !strncmp(other + other_length - length, name, length) ||
           (!strncmp(other, name, length) && !strncmp(other + length, "64", 2));
}

/* C libraries and allocators give these many names. */
static bool is_much_aliased(const char *name)
{
    static const char *const names[] = { "malloc",   "calloc",  "realloc", "free",
                                         "memalign", "memcpy",  "memmove", "memcmp",
                                         "strchr",   "strrchr", "_exit" };

    for (size_t i = 0; i < SB_COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return !strncmp(name, "_IO_", strlen("_IO_"));
}

/* Nothing in the table says whether two names of one address were folded, or are aliases that the
 * programmer made. Those of C go by conventions: they are weak, private or decorated. */
static bool is_folded_with(const struct sb_symbol_table *table, const Elf64_Sym *chosen,
                           const Elf64_Sym *other)
{
    if (other->st_value != chosen->st_value || other->st_size != chosen->st_size ||
        ELF64_ST_TYPE(other->st_info) != STT_FUNC || ELF64_ST_TYPE(chosen->st_info) != STT_FUNC)
        return false;

    const char *name = sb_symbol_name(table, chosen), *other_name = sb_symbol_name(table, other);

    if (sb_is_mangled(name) || sb_is_mangled(other_name))
        return sb_is_mangled(name) && sb_is_mangled(other_name);
    return ELF64_ST_BIND(chosen->st_info) != STB_WEAK &&
           ELF64_ST_BIND(other->st_info) != STB_WEAK &&
           sb_name_obscurity(name) == sb_name_obscurity(other_name) &&
           sb_name_obscurity(name) < 2 && !is_much_aliased(name) && !is_much_aliased(other_name) &&
           !strchr(other_name, '@') && !is_decorated(name, other_name) &&
           !is_decorated(other_name, name);
}

size_t sb_symbol_table_folded(const struct sb_symbol_table *table, uint32_t index, uint32_t *out,
                              size_t capacity)
{
    const Elf64_Sym *chosen = &table->symbols[index];
    const size_t bucket = sb_symbol_bucket(table, chosen->st_value);
    size_t count = 0;

    for (uint32_t i = table->bucket_starts[bucket]; i < table->bucket_starts[bucket + 1]; i++) {
        const uint32_t other = table->entries[i];

        if (other != index &&
            (chosen->st_size == 0 || !is_folded_with(table, chosen, &table->symbols[other])))
            continue;
        if (count < capacity)
            out[count] = other;
        count++;
    }
    return count;
}
