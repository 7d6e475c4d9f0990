#include "symbols/table_names.h"

#include "base/error.h"
#include "model/inspect.h"
#include "modules/module.h"
#include "symbols/symbol_text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PLACEHOLDER_MARK "+0x"

struct sb_module_names {
    struct sb_module *module;
    struct sb_module_elf contents;
    struct sb_symbol_table *table; /* NULL if the module has no contents */
    struct sb_symbol_text text;    /* scratch */
};

/* The functions made during one call, so that each symbol is demangled once. */
struct known_function {
    struct sb_symbol symbol;
    uint32_t function;
};

struct known_functions {
    SB_ARRAY(struct known_function) list;
    struct sb_hash_index index;
};

int sb_module_names_create(struct sb_module *module, struct sb_module_names **out)
{
    struct sb_module_names *names = calloc(1, sizeof *names);

    if (!names)
        return sb_fail_no_memory();
    names->module = module;

    int result = sb_module_elf_init(module, &names->contents);

    if (result == 0 && (result = sb_symbol_table_create(names->contents.elf, &names->table)) < 0)
        sb_module_elf_deinit(&names->contents);
    if (result == -ENOMEM) {
        free(names);
        return result;
    }
    *out = names;
    return 0;
}

void sb_module_names_destroy(struct sb_module_names *names)
{
    if (names && names->table) {
        sb_symbol_table_destroy(names->table);
        sb_module_elf_deinit(&names->contents);
    }
    free(names);
}

struct sb_code_place sb_module_code_place(struct sb_module *module, uint64_t file_address)
{
    uint64_t start, limit;
    bool found = sb_module_function_bounds(module, file_address, &start, &limit);

    return (struct sb_code_place){ file_address, found ? start : 0 };
}

static int intern_function(struct sb_profile *profile, const char *name, const char *system_name,
                           uint32_t *out)
{
    struct sb_function function = { 0 };
    int result = sb_profile_intern_string(profile, name, &function.name);

    if (result == 0)
        result = sb_profile_intern_string(profile, system_name, &function.system_name);
    return result < 0 ? result : sb_profile_intern_function(profile, &function, out);
}

static int intern_symbol(struct sb_module_names *names, struct known_functions *known,
                         struct sb_profile *profile, struct sb_symbol symbol, uint32_t *out)
{
    uint32_t hash = sb_hash_pair((uintptr_t)symbol.name, symbol.is_stub);

    SB_HASH_INDEX_FOR_EACH (id, &known->index, hash) {
        const struct known_function *entry = &known->list.items[id];

        if (entry->symbol.name == symbol.name && entry->symbol.is_stub == symbol.is_stub &&
            entry->symbol.index == symbol.index) {
            *out = entry->function;
            return 0;
        }
    }
    sb_symbol_spell(symbol, SB_DEMANGLE_SMALL_STACK, &names->text);

    int result = intern_function(profile, names->text.name, names->text.system_name, out);

    if (result == 0)
        result = SB_ARRAY_PUSH(&known->list, (struct known_function){ symbol, *out });
    return result < 0 ? result : sb_hash_index_add(&known->index, hash, known->list.count - 1);
}

static int intern_placeholder(struct sb_profile *profile, uint32_t mapping,
                              struct sb_code_place place, uint32_t *out)
{
    char name[SB_FRAME_NAME_BYTES];

    snprintf(name, sizeof name, "%.255s" PLACEHOLDER_MARK "%" PRIx64,
             sb_profile_module_name(profile, mapping),
             place.function_start ? place.function_start : place.address);
    return intern_function(profile, name, NULL, out);
}

static bool find_symbol(const struct sb_module_names *names, struct sb_code_place place,
                        struct sb_symbol *out)
{
    if (sb_symbol_table_find(names->table, place, out))
        return true;
    /* A stripped Go program still has the names that its own runtime needs. */
    *out = (struct sb_symbol){ .name = sb_module_go_name(names->module, place.address) };
    return out->name != NULL;
}

static int name_locations(struct sb_module_names *names, bool trust_file,
                          struct sb_profile *profile, const uint32_t *locations, size_t count)
{
    struct known_functions known = { 0 };
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        const struct sb_location location = profile->locations.items[locations[i]];
        struct sb_code_place place = { .address = location.address };
        struct sb_line line = { 0 };
        struct sb_symbol symbol;

        if (trust_file)
            place = sb_module_code_place(names->module, location.address);
        if (trust_file && find_symbol(names, place, &symbol))
            result = intern_symbol(names, &known, profile, symbol, &line.function);
        else
            result = intern_placeholder(profile, location.mapping, place, &line.function);
        if (result == 0)
            result = sb_profile_set_lines(profile, locations[i], &line, 1);
        profile->mappings.items[location.mapping].flags |= SB_MAPPING_HAS_FUNCTIONS;
    }
    free(known.list.items);
    sb_hash_index_deinit(&known.index);
    return result;
}

int sb_module_names_apply(struct sb_module_names *names, struct sb_profile *profile,
                          const uint32_t *locations, size_t count)
{
    bool trust_file = names->table && !sb_module_changed(names->module);
    int result = name_locations(names, trust_file, profile, locations, count);

    if (trust_file && sb_module_changed(names->module))
        result = name_locations(names, false, profile, locations, count);
    return result;
}

static int name_in_module(struct sb_profile *profile, struct sb_module *module,
                          const uint32_t *locations, size_t count)
{
    struct sb_module_names *names = NULL;
    int result = sb_module_names_create(module, &names);

    if (names)
        result = sb_module_names_apply(names, profile, locations, count);
    sb_module_names_destroy(names);
    return result;
}

/* Goes module by module, so that only one file is open and in memory at a time. */
static int name_by_module(struct sb_profile *profile)
{
    struct location_list {
        SB_ARRAY(uint32_t) ids;
    } *unnamed = calloc(profile->mappings.count, sizeof *unnamed);
    int result = 0;

    if (!unnamed)
        return sb_fail_no_memory();
    for (uint32_t id = 1; id < profile->locations.count && result == 0; id++) {
        const struct sb_location *location = &profile->locations.items[id];

        if (location->line_count == 0 && profile->mappings.items[location->mapping].module)
            result = SB_ARRAY_PUSH(&unnamed[location->mapping].ids, id);
    }
    for (size_t mapping = 0; mapping < profile->mappings.count; mapping++) {
        if (result == 0 && unnamed[mapping].ids.count > 0)
            result = name_in_module(profile, profile->mappings.items[mapping].module,
                                    unnamed[mapping].ids.items, unnamed[mapping].ids.count);
        free(unnamed[mapping].ids.items);
    }
    free(unnamed);
    return result;
}

int sb_name_profile(struct sb_profile *profile)
{
    int result = name_by_module(profile);

    for (size_t mapping = 1; mapping < profile->mappings.count; mapping++)
        profile->mappings.items[mapping].module = NULL;
    return result;
}

void sb_profile_keep_modules(const struct sb_profile *profile)
{
    const struct sb_profile_mapping *mappings = profile->mappings.items;

    for (size_t id = 1; id < profile->mappings.count; id++)
        if (mappings[id].module)
            sb_module_keep(mappings[id].module, SB_NEED_IDENTITY);
    for (size_t id = 1; id < profile->locations.count; id++) {
        const struct sb_location *location = &profile->locations.items[id];

        if (location->line_count == 0 && mappings[location->mapping].module)
            sb_module_keep(mappings[location->mapping].module, SB_NEED_CONTENTS);
    }
}

bool sb_location_lacks_name(const struct sb_profile *profile, uint32_t location,
                            struct sb_code_place *out)
{
    const struct sb_location *entry = &profile->locations.items[location];

    *out = (struct sb_code_place){ .address = entry->address };
    if (entry->line_count != 1)
        return entry->line_count == 0;

    uint32_t function = profile->lines.items[entry->first_line].function;
    const char *name = sb_profile_text(profile, profile->functions.items[function].name);
    const char *module = sb_profile_module_name(profile, entry->mapping);
    size_t length = strlen(module), mark_length = strlen(PLACEHOLDER_MARK);

    if (strncmp(name, module, length) != 0 ||
        strncmp(name + length, PLACEHOLDER_MARK, mark_length) != 0)
        return false;
    uint64_t start = strtoull(name + length + mark_length, NULL, 16);

    out->function_start = start < entry->address ? start : 0;
    return true;
}

bool sb_location_has_source(const struct sb_profile *profile, uint32_t location)
{
    const struct sb_location *entry = &profile->locations.items[location];

    if (entry->line_count != 1)
        return entry->line_count > 1;
    return profile->functions.items[profile->lines.items[entry->first_line].function].file != 0;
}
