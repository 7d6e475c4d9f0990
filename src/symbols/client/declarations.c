#include "symbols/client/declarations.h"

#include "symbols/demangle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int sb_declarations_add(sb_declarations *declarations, struct sb_declaration declaration)
{
    int result = 0;

    while (result == 0 && declarations->count <= declaration.function)
        result = SB_ARRAY_PUSH(declarations, (struct sb_declaration){ 0 });
    if (result == 0)
        declarations->items[declaration.function] = declaration;
    return result;
}

static struct sb_function *function_of(const struct sb_profile *profile,
                                       const struct sb_declaration *declaration)
{
    return &profile->functions.items[declaration->function];
}

static const char *name_of(const struct sb_profile *profile,
                           const struct sb_declaration *declaration)
{
    return sb_profile_text(profile, function_of(profile, declaration)->name);
}

static int compare_numbers(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

static int compare_names(const struct sb_profile *profile, const struct sb_declaration *a,
                         const struct sb_declaration *b)
{
    return compare_numbers(a->plain_length, b->plain_length)
               ?: strncmp(name_of(profile, a), name_of(profile, b), a->plain_length);
}

/* All global functions of one name count as being in one file. */
static int compare_files(const struct sb_declaration *a, const struct sb_declaration *b)
{
    return compare_numbers(a->is_static, b->is_static)
               ?: a->is_static ? strcmp(a->file, b->file)
                               : 0;
}

static int compare_places(const struct sb_profile *profile, const struct sb_declaration *a,
                          const struct sb_declaration *b)
{
    return compare_files(a, b)
               ?: compare_numbers(function_of(profile, a)->start_line,
                                  function_of(profile, b)->start_line);
}

/* At one place, a name that is already told apart comes first. */
static int compare(const void *a, const void *b, void *profile)
{
    return compare_names(profile, a, b)
               ?: compare_places(profile, a, b) ?: strcmp(name_of(profile, b), name_of(profile, a));
}

static bool is_plain(const struct sb_profile *profile, const struct sb_declaration *declaration)
{
    return strlen(name_of(profile, declaration)) == declaration->plain_length;
}

static void spell_with_parameters(const struct sb_profile *profile,
                                  const struct sb_declaration *declaration, char out[SB_NAME_BYTES])
{
    const char *symbol = sb_profile_text(profile, function_of(profile, declaration)->system_name);
    const enum sb_mangling mangling = sb_mangling_of(symbol);

    if (mangling == SB_MANGLING_CXX || mangling == SB_MANGLING_D)
        sb_demangle_as(symbol, mangling, true, SB_DEMANGLE_LARGE_STACK, out);
    else
        snprintf(out, SB_NAME_BYTES, "%.*s", (int)declaration->plain_length,
                 name_of(profile, declaration));
}

static bool parameters_differ(const struct sb_profile *profile,
                              const struct sb_declaration *members, size_t count)
{
    char first[SB_NAME_BYTES], other[SB_NAME_BYTES];

    spell_with_parameters(profile, &members[0], first);
    for (size_t i = 1; i < count; i++) {
        spell_with_parameters(profile, &members[i], other);
        if (strcmp(first, other) != 0)
            return true;
    }
    return false;
}

/* `members` have one name and one file. */
static int rename_in_file(struct sb_profile *profile, const struct sb_declaration *members,
                          size_t count, bool needs_file)
{
    const bool has_lines = compare_places(profile, &members[0], &members[count - 1]) != 0;
    const bool is_overloaded = has_lines && parameters_differ(profile, members, count);
    const struct sb_declaration *first_at_line = members;
    int result = 0;

    for (const struct sb_declaration *member = members; member < members + count && result == 0;
         member++) {
        struct sb_function *function = function_of(profile, member);
        char name[SB_NAME_BYTES + 300];

        if (compare_places(profile, first_at_line, member) != 0)
            first_at_line = member;
        if (!is_plain(profile, member))
            continue;
        /* GCC gives an inlined static function no symbol, but it may have a copy that has one. */
        if (member->is_static && !is_plain(profile, first_at_line)) {
            function->name = function_of(profile, first_at_line)->name;
            continue;
        }
        snprintf(name, sizeof name, "%s", name_of(profile, member));
        if (is_overloaded)
            spell_with_parameters(profile, member, name);

        const size_t length = strnlen(name, SB_NAME_BYTES);

        if (member->is_static && has_lines && length == member->plain_length)
            snprintf(name + length, sizeof name - length, " (%.255s:%u)", member->file,
                     function->start_line);
        else if (member->is_static && needs_file)
            snprintf(name + length, sizeof name - length, " (%.255s)", member->file);
        result = sb_profile_intern_string(profile, name, &function->name);
    }
    return result;
}

static int rename_namesakes(struct sb_profile *profile, const struct sb_declaration *members,
                            size_t count)
{
    const bool needs_file = compare_files(&members[0], &members[count - 1]) != 0;
    int result = 0;

    for (size_t first = 0, end; first < count && result == 0; first = end) {
        for (end = first + 1; end < count && compare_files(&members[first], &members[end]) == 0;)
            end++;
        result = rename_in_file(profile, &members[first], end - first, needs_file);
    }
    return result;
}

int sb_declarations_tell_apart(sb_declarations *declarations, struct sb_profile *profile)
{
    struct sb_declaration *items = declarations->items;
    size_t count = 0;
    int result = 0;

    for (size_t i = 0; i < declarations->count; i++)
        if (items[i].function && function_of(profile, &items[i])->start_line &&
            (items[i].file[0] || !items[i].is_static) &&
            items[i].plain_length <= strlen(name_of(profile, &items[i])))
            items[count++] = items[i];
    if (count > 0)
        qsort_r(items, count, sizeof *items, compare, profile);
    for (size_t first = 0, end; first < count && result == 0; first = end) {
        for (end = first + 1;
             end < count && compare_names(profile, &items[first], &items[end]) == 0;)
            end++;
        if (end - first > 1)
            result = rename_namesakes(profile, &items[first], end - first);
    }
    declarations->count = 0;
    return result;
}
