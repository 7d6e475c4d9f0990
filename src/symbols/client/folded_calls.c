#include "symbols/client/folded_calls.h"

#include "base/error.h"
#include "symbols/reader/protocol.h"
#include "symbols/symbol_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What a stack becomes. */
struct unfolded_stack {
    uint32_t id;
    /* Its innermost code is folded, and the debug information there may be another function's. */
    bool is_doubtful;
};

/* The function that really holds a location. */
static const struct sb_function *holder_of(const struct sb_profile *profile, uint32_t location)
{
    const struct sb_location *entry = &profile->locations.items[location];
    const uint32_t last = entry->first_line + entry->line_count - 1;

    return &profile->functions.items[entry->line_count ? profile->lines.items[last].function : 0];
}

static bool is_folded(const struct sb_profile *profile, uint32_t location)
{
    return strstr(sb_profile_text(profile, holder_of(profile, location)->system_name),
                  SB_FOLDED_SEPARATOR) != NULL;
}

static bool has_folded_code(const struct sb_profile *profile)
{
    for (size_t id = 1; id < profile->functions.count; id++)
        if (strstr(sb_profile_text(profile, profile->functions.items[id].system_name),
                   SB_FOLDED_SEPARATOR))
            return true;
    return false;
}

int sb_find_folded_calls(const struct sb_profile *profile, uint32_t **out)
{
    const struct sb_stack *stacks = profile->stacks.items;

    *out = NULL;
    if (!has_folded_code(profile))
        return 0;
    if (!(*out = calloc(profile->locations.count, sizeof **out)))
        return sb_fail_no_memory();
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const uint32_t caller = stacks[stacks[id].caller].location;

        if (holder_of(profile, caller)->file && is_folded(profile, stacks[id].location))
            (*out)[caller] = SB_CALLEE_UNKNOWN;
    }
    return 0;
}

/* It may not be, if the function that was called jumped here. GCC gives the static functions of C++
 * no symbol in its debug information, so names are compared too. */
static bool is_among(const char *symbols, const char *callee)
{
    char symbol[SB_NAME_BYTES], name[SB_NAME_BYTES];

    for (const char *next = symbols; next;) {
        const char *end = strstr(next, SB_FOLDED_SEPARATOR);

        snprintf(symbol, sizeof symbol, "%.*s", (int)(end ? (size_t)(end - next) : strlen(next)),
                 next);
        symbol[strcspn(symbol, ".")] = '\0';
        if (!strcmp(symbol, callee))
            return true;
        sb_demangle(symbol, SB_DEMANGLE_LARGE_STACK, name);
        if (!strcmp(name, callee))
            return true;
        next = end ? end + strlen(SB_FOLDED_SEPARATOR) : NULL;
    }
    return false;
}

/* Replaces `*location` with one in `callee`. Its lines and inlined calls stay only if they are that
 * function's own. */
static int unfold(struct sb_profile *profile, uint32_t callee, uint32_t *location,
                  bool *is_doubtful)
{
    const struct sb_location old = profile->locations.items[*location];
    const struct sb_function *folded = holder_of(profile, *location);
    const struct sb_function *function = &profile->functions.items[callee];
    struct sb_line lines[SB_MAX_INLINE_DEPTH] = { 0 };
    size_t count = 1;

    if (!is_among(sb_profile_text(profile, folded->system_name),
                  sb_profile_text(profile, function->system_name)))
        return 0;
    if (folded->file && folded->file == function->file &&
        folded->start_line == function->start_line && old.line_count <= SB_MAX_INLINE_DEPTH) {
        count = old.line_count;
        memcpy(lines, &profile->lines.items[old.first_line], count * sizeof *lines);
        *is_doubtful = false;
    }
    lines[count - 1].function = callee;
    return sb_profile_intern_location(profile, old.mapping, old.address, lines, count, location);
}

int sb_name_folded_calls(struct sb_profile *profile, const uint32_t *callees)
{
    const size_t count = profile->stacks.count;
    struct unfolded_stack *unfolded = calloc(count, sizeof *unfolded);
    int result = 0;

    if (!unfolded)
        return sb_fail_no_memory();
    for (size_t id = 1; id < count && result == 0; id++) {
        struct sb_stack stack = profile->stacks.items[id];
        const struct unfolded_stack caller = unfolded[stack.caller];
        const uint32_t callee = callees[profile->stacks.items[stack.caller].location];
        bool *is_doubtful = &unfolded[id].is_doubtful;

        *is_doubtful = is_folded(profile, stack.location);
        if (*is_doubtful && !caller.is_doubtful && callee && callee != SB_CALLEE_UNKNOWN)
            result = unfold(profile, callee, &stack.location, is_doubtful);
        result =
            result ?: sb_profile_intern_stack(profile, caller.id, stack.location, &unfolded[id].id);
    }
    for (size_t i = 0; i < profile->samples.count && result == 0; i++)
        profile->samples.items[i].stack = unfolded[profile->samples.items[i].stack].id;
    free(unfolded);
    return result;
}
