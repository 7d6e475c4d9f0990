#include "symbols/reader/dwarf_unit.h"

#include "symbols/reader/die.h"
#include "symbols/reader/memory.h"

#include <dwarf.h>

enum { MAX_DIE_DEPTH = 1024, ROOT = 0 };

/* The unit itself, a function, or an inlined call. */
struct scope {
    Dwarf_Die die;
    bool opened; /* the fields below are set */
    struct sb_range_map children;
    struct sb_function_name name;
    const char *declared_in;
    uint32_t call_file, call_line;
};

struct sb_dwarf_unit {
    struct sb_unit_context *context;
    struct sb_split_unit *split;
    struct sb_line_table lines;
    SB_ARRAY(struct scope) scopes;
    unsigned language;
    bool has_scoped_names, searched_everywhere;
};

static void add_scope(struct sb_dwarf_unit *unit, Dwarf_Die *die, struct sb_range_map *map)
{
    size_t range_count = map->count;
    Dwarf_Addr base, start, end;
    ptrdiff_t position = 0;

    if (!dwarf_hasattr(die, DW_AT_high_pc) && !dwarf_hasattr(die, DW_AT_ranges))
        return;
    while ((position = unit->split
                           ? sb_split_unit_ranges(unit->split, die, position, &base, &start, &end)
                           : dwarf_ranges(die, position, &base, &start, &end)) > 0)
        if (start >= unit->context->code_start)
            sb_range_map_add(map, (struct sb_mapped_range){ start, end, unit->scopes.count });
    unit->context->corrupt |= position < 0;
    if (map->count > range_count)
        SB_APPEND(&unit->scopes, (struct scope){ .die = *die });
}

/* Adds the DIEs with the tag `wanted` that are under `parent`. It looks inside namespaces and
 * blocks only, unless told to look everywhere. */
static void collect(struct sb_dwarf_unit *unit, Dwarf_Die *parent, int wanted, bool everywhere,
                    int depth, struct sb_range_map *map)
{
    Dwarf_Die die;
    int end = depth < MAX_DIE_DEPTH ? dwarf_child(parent, &die) : -1;

    for (; end == 0; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);

        if (tag == wanted)
            add_scope(unit, &die, map);
        if (everywhere || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            collect(unit, &die, wanted, everywhere, depth + 1, map);
    }
    unit->context->corrupt |= end < 0;
}

static void list_children(struct sb_dwarf_unit *unit, size_t index, bool everywhere)
{
    struct sb_range_map children = { 0 };
    Dwarf_Die die = unit->scopes.items[index].die;

    collect(unit, &die, index == ROOT ? DW_TAG_subprogram : DW_TAG_inlined_subroutine, everywhere,
            0, &children);
    sb_range_map_seal(&children);
    free(unit->scopes.items[index].children.items);
    unit->scopes.items[index].children = children;
}

static bool init_lines(struct sb_unit_context *context, Dwarf_Die *root, struct sb_line_table *out)
{
    const char *folder = sb_die_string(root, DW_AT_comp_dir);

    return !dwarf_hasattr(root, DW_AT_stmt_list) ||
           sb_line_table_init(out, context->split.skeleton_sections,
                              sb_die_number(root, DW_AT_stmt_list), folder ? folder : "",
                              context->code_start);
}

/* After link-time optimisation, a function is declared in another unit than holds its code. */
static struct sb_line_table *lines_of_other_unit(struct sb_unit_context *context, Dwarf_CU *other)
{
    const uint32_t hash = sb_hash_pair((uintptr_t)other, 0);
    struct sb_declaring_unit added = { .unit = other };
    uint32_t added_id = 0;
    Dwarf_Die root;

    SB_HASH_INDEX_FOR_EACH (id, &context->declaring_index, hash)
        if (context->declaring_units.items[id].unit == other)
            return &context->declaring_units.items[id].lines;
    if (dwarf_cu_die(other, &root, NULL, NULL, NULL, NULL, NULL, NULL) &&
        dwarf_tag(&root) == DW_TAG_compile_unit)
        init_lines(context, &root, &added.lines);
    sb_must(SB_HASH_INDEX_APPEND(&context->declaring_index, hash, &context->declaring_units, added,
                                 &added_id));
    return &context->declaring_units.items[added_id].lines;
}

static const char *declaring_file(struct sb_dwarf_unit *unit, Dwarf_Attribute *file)
{
    Dwarf_CU *own = unit->scopes.items[ROOT].die.cu;
    Dwarf_Word number;

    if (!file->valp || dwarf_formudata(file, &number) != 0)
        return "";
    if (file->cu == own)
        return sb_line_table_path(&unit->lines, number);
    if (unit->split || dwarf_cu_getdwarf(file->cu) != dwarf_cu_getdwarf(own))
        return "";
    return sb_line_table_path(lines_of_other_unit(unit->context, file->cu), number);
}

void sb_unit_context_deinit(struct sb_unit_context *context)
{
    for (size_t i = 0; i < context->declaring_units.count; i++)
        sb_line_table_deinit(&context->declaring_units.items[i].lines);
    free(context->declaring_units.items);
    sb_hash_index_deinit(&context->declaring_index);
    sb_name_cache_deinit(&context->names);
    sb_split_context_deinit(&context->split);
}

static void name_scope(struct sb_dwarf_unit *unit, struct scope *scope)
{
    scope->name = sb_function_name(&unit->context->names, &scope->die, unit->has_scoped_names);
    scope->declared_in = declaring_file(unit, &scope->name.file);
}

static void open_scope(struct sb_dwarf_unit *unit, size_t index)
{
    struct scope *scope = &unit->scopes.items[index];

    if (scope->opened)
        return;
    scope->opened = true;
    name_scope(unit, scope);
    scope->call_file = (uint32_t)sb_die_number(&scope->die, DW_AT_call_file);
    scope->call_line = (uint32_t)sb_die_number(&scope->die, DW_AT_call_line);
    list_children(unit, index, false);
}

static bool is_ada(unsigned language)
{
    enum { LANG_ADA_2005 = 0x2e, LANG_ADA_2012 };

    return language == DW_LANG_Ada83 || language == DW_LANG_Ada95 || language == LANG_ADA_2005 ||
           language == LANG_ADA_2012;
}

static bool is_fortran(unsigned language)
{
    enum { LANG_FORTRAN_18 = 0x2d };

    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08 || language == LANG_FORTRAN_18;
}

static bool has_scoped_names(unsigned language)
{
    enum { LANG_C17 = 0x2c };

    switch (language) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case LANG_C17:
    case DW_LANG_Go:
    case DW_LANG_Mips_Assembler:
        return false;
    default:
        return !is_ada(language);
    }
}

struct sb_dwarf_unit *sb_dwarf_unit_create(struct sb_unit_context *context, Dwarf_Die *root)
{
    struct sb_dwarf_unit *unit = SB_NEW(struct sb_dwarf_unit);
    struct scope scope = { .die = *root };
    uint8_t type = 0;

    unit->context = context;
    context->corrupt |= !init_lines(context, root, &unit->lines);
    dwarf_cu_info(root->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    if (type == DW_UT_skeleton || dwarf_hasattr(root, DW_AT_GNU_dwo_name))
        unit->split = sb_split_unit_open(&context->split, root, &scope.die);
    unit->language = (unsigned)sb_die_number(&scope.die, DW_AT_language);
    unit->has_scoped_names = has_scoped_names(unit->language);
    SB_APPEND(&unit->scopes, scope);
    list_children(unit, ROOT, false);
    return unit;
}

void sb_dwarf_unit_destroy(struct sb_dwarf_unit *unit)
{
    for (size_t i = 0; i < unit->scopes.count; i++)
        free(unit->scopes.items[i].children.items);
    free(unit->scopes.items);
    sb_line_table_deinit(&unit->lines);
    sb_split_unit_close(unit->split);
    free(unit);
}

/* Lists the scopes that hold an address, outermost first. */
static size_t find_scopes(struct sb_dwarf_unit *unit, uint64_t address, size_t *chain)
{
    const struct sb_mapped_range *range =
        sb_range_map_find(&unit->scopes.items[ROOT].children, address);
    size_t depth = 0;

    /* Lambdas and nested functions hide inside other DIEs, most of which describe types. */
    if (!range && !unit->searched_everywhere) {
        unit->searched_everywhere = true;
        list_children(unit, ROOT, true);
        range = sb_range_map_find(&unit->scopes.items[ROOT].children, address);
    }
    while (range && depth < SB_MAX_INLINE_DEPTH) {
        size_t index = chain[depth++] = range->value;

        open_scope(unit, index);
        range = sb_range_map_find(&unit->scopes.items[index].children, address);
    }
    return depth;
}

static struct sb_source_frame frame_of(const struct sb_dwarf_unit *unit, const struct scope *scope,
                                       const char *file, uint32_t line)
{
    return (struct sb_source_frame){ .symbol = { .name = scope->name.text,
                                                 .declared_in = scope->declared_in,
                                                 .closure_name = scope->name.closure_name,
                                                 .is_static = scope->name.is_static,
                                                 .is_ada = is_ada(unit->language) },
                                     .file = file,
                                     .line = line,
                                     .start_line = scope->name.start_line,
                                     .outranks_symbol = is_fortran(unit->language) };
}

size_t sb_dwarf_unit_find(struct sb_dwarf_unit *unit, uint64_t address,
                          struct sb_source_frame frames[SB_MAX_INLINE_DEPTH])
{
    const struct sb_line_row *row = sb_line_table_find(&unit->lines, address);
    const char *file = row ? sb_line_table_path(&unit->lines, row->file) : "";
    uint32_t line = row ? row->line : 0;
    size_t chain[SB_MAX_INLINE_DEPTH], depth = find_scopes(unit, address, chain);

    frames[0] = (struct sb_source_frame){ .file = file, .line = line };
    for (size_t i = 0; i < depth; i++) {
        const struct scope *scope = &unit->scopes.items[chain[depth - 1 - i]];

        frames[i] = frame_of(unit, scope, file, line);
        if (i + 1 < depth) {
            file = sb_line_table_path(&unit->lines, scope->call_file);
            line = scope->call_line;
        }
    }
    return depth > 0 ? depth : row != NULL;
}

/* Looks under `parent` for the call that returns to an address, and finds what it calls. */
static bool find_call_origin(Dwarf_Die *parent, uint64_t return_address, int depth, Dwarf_Die *out)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address;
    Dwarf_Die die;

    for (int end = depth < MAX_DIE_DEPTH ? dwarf_child(parent, &die) : -1; end == 0;
         end = dwarf_siblingof(&die, &die)) {
        const int tag = dwarf_tag(&die);
        const bool is_standard = tag == DW_TAG_call_site;

        if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) {
            if (find_call_origin(&die, return_address, depth + 1, out))
                return true;
        } else if ((is_standard || tag == DW_TAG_GNU_call_site) &&
                   dwarf_formaddr(dwarf_attr(&die,
                                             is_standard ? DW_AT_call_return_pc : DW_AT_low_pc,
                                             &attribute),
                                  &address) == 0 &&
                   address == return_address) {
            return dwarf_formref_die(
                       dwarf_attr(&die, is_standard ? DW_AT_call_origin : DW_AT_abstract_origin,
                                  &attribute),
                       out) != NULL;
        }
    }
    return false;
}

size_t sb_dwarf_unit_find_callee(struct sb_dwarf_unit *unit, uint64_t address,
                                 struct sb_source_frame frames[SB_MAX_INLINE_DEPTH])
{
    size_t chain[SB_MAX_INLINE_DEPTH];
    struct scope callee = { 0 };

    if (find_scopes(unit, address, chain) == 0 ||
        !find_call_origin(&unit->scopes.items[chain[0]].die, address + 1, 0, &callee.die))
        return 0;
    name_scope(unit, &callee);
    frames[0] = frame_of(unit, &callee, callee.declared_in, 0);
    return callee.name.text != NULL;
}
