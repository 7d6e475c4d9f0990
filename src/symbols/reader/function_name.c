#include "symbols/reader/function_name.h"

#include "symbols/demangle.h"
#include "symbols/reader/die.h"
#include "symbols/reader/memory.h"

#include <dwarf.h>
#include <stdio.h>
#include <string.h>

enum { MAX_REFERENCES = 16, MAX_SCOPE_DEPTH = 64, LAMBDA_NAME_BYTES = 24 };

/* What has been worked out about one DIE. */
struct sb_named_die {
    const void *address;
    char *qualified_name;
    bool children_listed;
    SB_ARRAY(void *) parents; /* its children that have children, in order */
};

/* What a DIE and the DIEs that it refines say about a function or type. */
struct description {
    const char *name, *linkage_name;
    uint32_t start_line;
    bool is_external;
    Dwarf_Attribute file;
    Dwarf_Die declaration; /* the last of them, which sits in the scopes that it belongs to */
};

/* The result is valid until the next call. */
static struct sb_named_die *entry_of(struct sb_name_cache *cache, const Dwarf_Die *die)
{
    uint32_t hash = sb_hash_pair((uintptr_t)die->addr, 0);

    SB_HASH_INDEX_FOR_EACH (id, &cache->index, hash)
        if (cache->dies.items[id].address == die->addr)
            return &cache->dies.items[id];
    sb_must(sb_hash_index_add(&cache->index, hash, cache->dies.count));
    SB_APPEND(&cache->dies, (struct sb_named_die){ .address = die->addr });
    return &cache->dies.items[cache->dies.count - 1];
}

static bool follow(Dwarf_Attribute *reference, Dwarf_Die *out)
{
    uint32_t offset;

    if (reference->form != DW_FORM_ref_sup4)
        return dwarf_formref_die(reference, out) != NULL;
    /* libdw 0.188 looks for this one in the wrong file. */
    memcpy(&offset, reference->valp, sizeof offset);
    return dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(reference->cu)), offset, out) != NULL;
}

struct attribute_scan {
    struct description *description;
    Dwarf_Attribute origin;
};

static int note_attribute(Dwarf_Attribute *attribute, void *context)
{
    struct attribute_scan *scan = context;
    struct description *description = scan->description;
    Dwarf_Word line;

    switch (attribute->code) {
    case DW_AT_name:
        if (!description->name)
            description->name = dwarf_formstring(attribute);
        break;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        if (!description->linkage_name)
            description->linkage_name = dwarf_formstring(attribute);
        break;
    case DW_AT_decl_line:
        if (!description->start_line && dwarf_formudata(attribute, &line) == 0)
            description->start_line = (uint32_t)line;
        break;
    case DW_AT_decl_file:
        if (!description->file.valp)
            description->file = *attribute;
        break;
    case DW_AT_external:
        description->is_external = true;
        break;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
        scan->origin = *attribute;
        break;
    }
    return DWARF_CB_OK;
}

static struct description describe(const Dwarf_Die *die)
{
    struct description description = { .declaration = *die };
    Dwarf_Die origin;

    for (int i = 0; i < MAX_REFERENCES; i++) {
        struct attribute_scan scan = { .description = &description };

        dwarf_getattrs(&description.declaration, note_attribute, &scan, 0);
        if (!scan.origin.valp || !follow(&scan.origin, &origin))
            break;
        description.declaration = origin;
    }
    return description;
}

static void list_children(struct sb_named_die *entry, Dwarf_Die *die)
{
    Dwarf_Die child;

    for (int end = dwarf_child(die, &child); end == 0; end = dwarf_siblingof(&child, &child))
        if (dwarf_haschildren(&child) > 0)
            SB_APPEND(&entry->parents, child.addr);
    entry->children_listed = true;
}

/* Moves `scope` to its child that holds `target`. Returns false if `target` is itself a child. */
static bool descend(struct sb_name_cache *cache, Dwarf_Die *scope, const Dwarf_Die *target)
{
    struct sb_named_die *entry = entry_of(cache, scope);
    Dwarf_Die child, next;

    if (!entry->children_listed)
        list_children(entry, scope);

    size_t low = 0, high = entry->parents.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (entry->parents.items[middle] < target->addr)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 ||
        !dwarf_die_addr_die(dwarf_cu_getdwarf(scope->cu), entry->parents.items[low - 1], &child))
        return false;
    if (dwarf_siblingof(&child, &next) == 0 && next.addr <= target->addr)
        return false;
    *scope = child;
    return true;
}

/* DIEs do not point to their parents, so this comes down from the root. */
static bool find_scope(struct sb_name_cache *cache, Dwarf_Die *die, Dwarf_Die *out)
{
    bool found = false;
    Dwarf_Die scope;

    if (!dwarf_diecu(die, &scope, NULL, NULL))
        return false;
    while (descend(cache, &scope, die)) {
        if (dwarf_tag(&scope) != DW_TAG_lexical_block) {
            *out = scope;
            found = true;
        }
    }
    return found;
}

/* GCC gives the type of a lambda no name. */
static bool is_lambda(Dwarf_Die *die)
{
    Dwarf_Die member;

    if (dwarf_tag(die) != DW_TAG_structure_type || dwarf_hasattr(die, DW_AT_name))
        return false;
    for (int end = dwarf_child(die, &member); end == 0; end = dwarf_siblingof(&member, &member)) {
        const char *name = sb_die_string(&member, DW_AT_name);

        if (name &&
            (strstr(name, "<lambda>") || !strncmp(name, "operator()", strlen("operator()"))))
            return true;
    }
    return false;
}

static uint64_t source_position(Dwarf_Die *die)
{
    return sb_die_number(die, DW_AT_decl_line) << 32 | sb_die_number(die, DW_AT_decl_column);
}

/* Unlike its line, a lambda's place among those of its scope survives most edits. */
static unsigned count_lambdas_before(Dwarf_Die *scope, Dwarf_Die *lambda, int depth)
{
    unsigned count = 0;
    Dwarf_Die die;

    for (int end = dwarf_child(scope, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_lexical_block && depth < MAX_SCOPE_DEPTH)
            count += count_lambdas_before(&die, lambda, depth + 1);
        else if (is_lambda(&die))
            count += source_position(&die) == source_position(lambda)
                         ? die.addr < lambda->addr
                         : source_position(&die) < source_position(lambda);
    }
    return count;
}

/* `scope` is NULL at the top of a unit. */
static const char *name_of_unnamed(Dwarf_Die *die, Dwarf_Die *scope, char buffer[LAMBDA_NAME_BYTES])
{
    Dwarf_Die root;

    if (!is_lambda(die) || !(scope || (scope = dwarf_diecu(die, &root, NULL, NULL))))
        return dwarf_tag(die) == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";
    snprintf(buffer, LAMBDA_NAME_BYTES, "{lambda#%u}", 1 + count_lambdas_before(scope, die, 0));
    return buffer;
}

static const char *qualify(struct sb_name_cache *cache, struct description *description, int depth)
{
    Dwarf_Die *die = &description->declaration, scope;
    char *text = entry_of(cache, die)->qualified_name, buffer[LAMBDA_NAME_BYTES];

    if (text)
        return text;

    const bool has_scope = depth < MAX_SCOPE_DEPTH && find_scope(cache, die, &scope);
    const char *name = description->name ?: name_of_unnamed(die, has_scope ? &scope : NULL, buffer);

    if (has_scope) {
        struct description outer = describe(&scope);
        /* GCC names an OpenMP region after the symbol of the routine that holds it. */
        const char *region =
            dwarf_tag(&scope) == DW_TAG_subprogram ? strstr(name, "._omp_fn.") : NULL;

        sb_must(asprintf(&text, "%s%s%s", qualify(cache, &outer, depth + 1),
                         region ? "" : "::", region ?: name));
    } else {
        text = sb_must_have(strdup(name));
    }
    /* Corrupt references can lead back to this DIE. */
    free(entry_of(cache, die)->qualified_name);
    return entry_of(cache, die)->qualified_name = text;
}

struct sb_function_name sb_function_name(struct sb_name_cache *cache, Dwarf_Die *die, bool scoped)
{
    struct description description = describe(die);
    struct sb_function_name name = { .text = description.name,
                                     .start_line = description.start_line,
                                     .is_static = !description.is_external,
                                     .file = description.file };

    if (name.text && name.text[0] == '{')
        name.closure_name = name.text;

    /* In C, a linkage name is an internal alias such as __GI_memcpy. */
    if (description.linkage_name && (sb_is_mangled(description.linkage_name) || !name.text))
        name.text = description.linkage_name;
    else if (name.text && scoped)
        name.text = qualify(cache, &description, 0);
    return name;
}

void sb_name_cache_deinit(struct sb_name_cache *cache)
{
    for (size_t i = 0; i < cache->dies.count; i++) {
        free(cache->dies.items[i].qualified_name);
        free(cache->dies.items[i].parents.items);
    }
    free(cache->dies.items);
    sb_hash_index_deinit(&cache->index);
}
