#include "base/hash_index.h"
#include "model/inspect.h"
#include "symbols/symbol_table_internal.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LTO_MARK ".lto_priv."

/* Bounds the demangling for one name. Larger families are the members of a class template, which
 * are told apart only where there is debug information. */
enum { MAX_FAMILY = 256 };
enum { NAMES_AHEAD = 8 };

/* A function symbol. A family is those whose names may turn out equal, by a key that is quick to
 * work out; they are demangled only when one of them is asked about. */
struct member {
    uint32_t key, next; /* the index of the next symbol in its chain, or 0 */
    uint32_t file;      /* the index of its source file's symbol, if it is static */
    uint32_t name_hash, parameters_hash; /* 0 until they are needed */
};

struct sb_namesakes {
    bool is_filled, has_ada;
    struct member *members; /* by the index of the symbol; NULL if memory ran out */
    uint32_t *chains;       /* by key, modulo their number */
    size_t chain_count;
    char stem[SB_NAME_BYTES], name[SB_NAME_BYTES]; /* scratch */
};

struct sb_namesakes *sb_namesakes_create(void)
{
    return calloc(1, sizeof(struct sb_namesakes));
}

void sb_namesakes_destroy(struct sb_namesakes *namesakes)
{
    free(namesakes->members);
    free(namesakes->chains);
    free(namesakes);
}

/* The length without a version, and without the suffixes of a compiler's copies and parts. */
static size_t stem_length(const char *name)
{
    static const char *const marks[] = { ".isra.",        ".constprop.", ".part.",      ".cold",
                                         LTO_MARK,        ".llvm.",      ".localalias", ".__uniq.",
                                         ".specialized.", ".warm",       ".org." };
    const char *end = name;

    if (sb_mangling_of(name) == SB_MANGLING_CXX && !strstr(name, "._omp_fn."))
        return strcspn(name, ".@");
    while (*(end += strcspn(end, ".@")) == '.') {
        for (size_t i = 0; i < SB_COUNT_OF(marks); i++)
            if (!strncmp(end, marks[i], strlen(marks[i])) &&
                strchr("." DIGITS, end[strlen(marks[i])]))
                return (size_t)(end - name);
        end++;
    }
    return (size_t)(end - name);
}

/* C++, Rust and D spell a name as identifiers that each follow their length. This takes the leading
 * ones, but for Rust's hash. */
static uint32_t key_of_identifiers(const char *next)
{
    uint32_t key = 0;

    for (next += strspn(next, "NZrVKRO");;) {
        next += strncmp(next, "St", 2) == 0 ? 2 : *next == 'L';

        size_t length = 0;

        for (; *next >= '0' && *next <= '9' && length < SB_NAME_BYTES; next++)
            length = 10 * length + (size_t)(*next - '0');
        if (length == 0 || strnlen(next, length) < length ||
            (length == 17 && next[0] == 'h' && next[17] == 'E'))
            return key;
        key = sb_hash_pair(key, sb_hash_bytes(next, length));
        next += length;
    }
}

static uint32_t key_of(const char *name)
{
    if (name[0] == '_' &&
        (name[1] == 'Z' || (name[1] == 'D' && name[2] && strchr(DIGITS, name[2]))))
        return key_of_identifiers(name + 2);

    size_t length = stem_length(name);

    /* Ada and OCaml number the functions that share a name. */
    if (!strncmp(name, "caml", 4) || (name[0] != '_' && strstr(name, "__")))
        while (length > 0 && strchr("_." DIGITS, name[length - 1]))
            length--;
    return sb_hash_bytes(name, length);
}

static bool is_ada_file(const char *name)
{
    const char *extension = strrchr(name, '.');

    return extension && (!strcmp(extension, ".adb") || !strcmp(extension, ".ads"));
}

static void fill(const struct sb_symbol_table *table, struct sb_namesakes *namesakes)
{
    uint32_t file = 0;
    bool is_split_off = false;

    namesakes->is_filled = true;
    namesakes->chain_count = table->symbol_count + 1;
    namesakes->chains = calloc(namesakes->chain_count, sizeof *namesakes->chains);
    namesakes->members =
        namesakes->chains ? calloc(table->symbol_count + 1, sizeof *namesakes->members) : NULL;
    for (uint32_t i = 1; namesakes->members && i < table->symbol_count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        const int type = ELF64_ST_TYPE(symbol->st_info);

        /* The names of dynamic symbols are in another order, so each is a miss of the cache. */
        if (i + NAMES_AHEAD < table->symbol_count)
            __builtin_prefetch(sb_symbol_name(table, symbol + NAMES_AHEAD));
        if (type != STT_FILE && type != STT_FUNC)
            continue;

        const char *name = sb_symbol_name(table, symbol);

        namesakes->has_ada |= !strncmp(name, "__gnat_", strlen("__gnat_"));
        /* Linkers list the functions that they have made local under a file without a name. */
        if (type == STT_FILE)
            file = name[0] ? i : 0;
        /* BOLT lists the parts that it splits off under a file of its own. */
        if (type == STT_FILE)
            is_split_off = !strcmp(name, "bolt-pseudo.o");
        if (type == STT_FILE || symbol->st_shndx == SHN_UNDEF ||
            (is_split_off && ELF64_ST_BIND(symbol->st_info) == STB_LOCAL))
            continue;

        const uint32_t key = key_of(name);
        uint32_t *chain = &namesakes->chains[key % namesakes->chain_count];
        const bool is_static = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL &&
                               ELF64_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT;

        namesakes->members[i] = (struct member){ key, *chain, .file = is_static ? file : 0 };
        *chain = i;
    }
}

static const char *file_of(const struct sb_symbol_table *table, uint32_t index)
{
    const uint32_t file = table->namesakes->members[index].file;

    return file ? sb_path_file_name(sb_symbol_name(table, &table->symbols[file])) : "";
}

static enum sb_mangling mangling_of(const struct sb_symbol *symbol)
{
    const enum sb_mangling evident = sb_mangling_of(symbol->name);

    if (evident != SB_MANGLING_NONE)
        return evident;
    if (symbol->declared_in || !symbol->table || !symbol->table->namesakes->members)
        return symbol->is_ada ? SB_MANGLING_ADA : SB_MANGLING_NONE;

    const char *file = file_of(symbol->table, symbol->index);

    return (file[0] ? is_ada_file(file) : symbol->table->namesakes->has_ada) ? SB_MANGLING_ADA
                                                                             : SB_MANGLING_NONE;
}

/* Never 0. */
static uint32_t hash_name(const struct sb_symbol *symbol, bool parameters,
                          enum sb_demangle_stack stack)
{
    struct sb_namesakes *namesakes = symbol->table->namesakes;
    const size_t length = SB_MIN(stem_length(symbol->name), SB_NAME_BYTES - 1u);

    *(char *)mempcpy(namesakes->stem, symbol->name, length) = '\0';
    sb_demangle_as(namesakes->stem, mangling_of(symbol), parameters, stack, namesakes->name);
    return sb_hash_bytes(namesakes->name, strlen(namesakes->name)) | 1;
}

static uint32_t hash_of_member(const struct sb_symbol_table *table, uint32_t index, bool parameters,
                               enum sb_demangle_stack stack)
{
    struct member *member = &table->namesakes->members[index];
    uint32_t *hash = parameters ? &member->parameters_hash : &member->name_hash;

    if (!*hash) {
        const struct sb_symbol symbol = sb_symbol_table_at(table, index);

        *hash = hash_name(&symbol, parameters, stack);
    }
    return *hash;
}

/* Leaves those of `members` that are spelled as the symbol is, and returns their number. */
static size_t keep_alike(const struct sb_symbol *symbol, bool parameters,
                         enum sb_demangle_stack stack, uint32_t *members, size_t count)
{
    const uint32_t hash = hash_name(symbol, parameters, stack);
    size_t kept = 0;

    for (size_t i = 0; i < count; i++)
        if (hash_of_member(symbol->table, members[i], parameters, stack) == hash)
            members[kept++] = members[i];
    return kept;
}

/* Lists the symbols that have the key. Returns 0 if there are too many. */
static size_t list_family(const struct sb_symbol_table *table, uint32_t key, uint32_t *out)
{
    const struct sb_namesakes *namesakes = table->namesakes;
    size_t count = 0;

    for (uint32_t i = namesakes->chains[key % namesakes->chain_count]; i;
         i = namesakes->members[i].next) {
        if (namesakes->members[i].key != key)
            continue;
        if (count == MAX_FAMILY)
            return 0;
        out[count++] = i;
    }
    return count;
}

/* One function of the source, which may have several symbols: clones, cold parts, the variants of a
 * constructor. */
struct source_function {
    uint64_t id, address;
    const char *file; /* empty unless it is static */
};

static struct source_function source_function_of(const struct sb_symbol_table *table,
                                                 uint32_t index, enum sb_mangling mangling)
{
    const char *name = sb_symbol_name(table, &table->symbols[index]),
               *copy = strstr(name, LTO_MARK);
    struct source_function function = { (uint64_t)table->namesakes->members[index].file << 32,
                                        table->symbols[index].st_value, file_of(table, index) };

    if (mangling == SB_MANGLING_ADA || mangling == SB_MANGLING_OCAML ||
        mangling == SB_MANGLING_RUST)
        function.id = sb_hash_bytes(name, stem_length(name));
    /* Link-time optimisation numbers static functions, and forgets their files. */
    if (copy)
        function = (struct source_function){ 1 + strtoul(copy + strlen(LTO_MARK), NULL, 10),
                                             function.address, "" };
    return function;
}

/* The clones and parts of a global function are local symbols, but not functions of their own. */
static bool is_part_of_global(const struct sb_symbol_table *table, const uint32_t *twins,
                              size_t count, uint32_t index)
{
    const struct member *members = table->namesakes->members;
    bool has_global = false;

    for (size_t i = 0; i < count; i++) {
        const char *name = sb_symbol_name(table, &table->symbols[twins[i]]);

        if (name[stem_length(name)] == '.')
            continue;
        if (members[twins[i]].file == members[index].file)
            return false;
        has_global |= members[twins[i]].file == 0;
    }
    return has_global && !strstr(sb_symbol_name(table, &table->symbols[index]), LTO_MARK);
}

/* Each unit that includes a header has its own copy of the header's functions. */
static bool is_header(const char *path)
{
    const char *extension = strrchr(sb_path_file_name(path), '.');

    return !extension || extension[1] == 'h' || !strcmp(extension, ".tcc");
}

/* Any other C++ function is one function, however many files have a copy or a clone of it. */
static bool has_internal_linkage(const char *name)
{
    for (const char *mark = name; (mark = strchr(mark, 'L')); mark++)
        if (mark[1] >= '1' && mark[1] <= '9')
            return true;
    return strstr(name, "_GLOBAL__N_") || strstr(name, "$_");
}

/* `twins` are the symbols that have the name and parameters of this one. */
static void tell_from_twins(const struct sb_symbol *symbol, const uint32_t *twins,
                            size_t twin_count, struct sb_distinction *out)
{
    const struct sb_symbol_table *table = symbol->table;
    struct source_function functions[MAX_FAMILY], own = { .file = "" };
    size_t count = 0, in_own_file = 0, before_own = 0;

    for (size_t i = 0; i < twin_count; i++) {
        if (is_part_of_global(table, twins, twin_count, twins[i]))
            continue;

        const struct source_function function = source_function_of(table, twins[i], out->mangling);
        size_t known = 0;

        while (known < count && functions[known].id != function.id)
            known++;
        if (known == count)
            functions[count++] = function;
        if (twins[i] == symbol->index)
            own = functions[known];
    }
    if (count < 2)
        return;
    for (size_t i = 0; i < count && own.id; i++) {
        in_own_file += !strcmp(functions[i].file, own.file);
        before_own += !strcmp(functions[i].file, own.file) && functions[i].address < own.address;
    }

    const bool is_declared = symbol->declared_in && symbol->declared_in[0];
    const bool is_numbered = out->mangling == SB_MANGLING_ADA || out->mangling == SB_MANGLING_OCAML;

    if (out->mangling == SB_MANGLING_RUST) {
        /* The other functions of one name are the instances of a generic one. */
        out->needs_hash = !symbol->closure_name && strstr(symbol->name, "closure$u7d$$u7d$17h");
    } else if (is_numbered) {
        out->ordinal = in_own_file > 1 ? (uint32_t)before_own + 1 : 0;
    } else if (!is_declared || (symbol->is_static && !is_header(symbol->declared_in))) {
        out->file = is_declared   ? sb_path_file_name(symbol->declared_in)
                    : own.file[0] ? own.file
                                  : NULL;
        if (in_own_file > 1 && (own.file[0] || !is_declared))
            out->ordinal = (uint32_t)before_own + 1;
    }
}

struct sb_distinction sb_symbol_distinction(const struct sb_symbol *symbol,
                                            enum sb_demangle_stack stack)
{
    const struct sb_symbol_table *table = symbol->table;
    struct sb_namesakes *namesakes = table ? table->namesakes : NULL;

    if (namesakes && !namesakes->is_filled)
        fill(table, namesakes);

    struct sb_distinction distinction = { .mangling = mangling_of(symbol) };
    uint32_t family[MAX_FAMILY];
    size_t count =
        namesakes && namesakes->members ? list_family(table, key_of(symbol->name), family) : 0;

    if (count < 2 || (count = keep_alike(symbol, false, stack, family, count)) < 2)
        return distinction;

    const size_t twin_count = keep_alike(symbol, true, stack, family, count);

    distinction.needs_parameters = twin_count < count;
    if (distinction.mangling != SB_MANGLING_CXX || has_internal_linkage(symbol->name))
        tell_from_twins(symbol, family, twin_count, &distinction);
    return distinction;
}
