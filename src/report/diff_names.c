#include "report/diff_names.h"

#include "base/error.h"
#include "model/inspect.h"
#include "model/namesakes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool has_build(const struct sb_profile *profile, const char *build_id)
{
    uint32_t wanted = sb_profile_find_string(profile, build_id);

    for (size_t id = 1; wanted && id < profile->mappings.count; id++)
        if (profile->mappings.items[id].build_id == wanted)
            return true;
    return false;
}

static bool any_has_build(const struct sb_runs *runs, const char *build_id)
{
    for (size_t i = 0; i < runs->profiles.count; i++)
        if (has_build(runs->profiles.items[i], build_id))
            return true;
    return false;
}

/* The length of "module" in "module+0x1234"; 0 for any other name. */
static size_t stripped_module_length(const char *name)
{
    const char *plus = strrchr(name, '+');

    if (!plus || strncmp(plus, "+0x", strlen("+0x")) != 0 ||
        plus[1 + strspn(plus + 1, "x0123456789abcdef")])
        return 0;
    return (size_t)(plus - name);
}

static int pool_stripped_functions(struct sb_profile *profile, const struct sb_runs *others)
{
    int error = 0;

    for (uint32_t id = 1; !error && id < profile->locations.count; id++) {
        uint32_t build_id = profile->mappings.items[profile->locations.items[id].mapping].build_id;
        char buffer[SB_FRAME_NAME_BYTES], *pooled;
        const char *name = sb_profile_frame_name(profile, id, 0, buffer);
        size_t length = stripped_module_length(name);
        struct sb_function function = { 0 };
        struct sb_line line = { 0 };

        if (!length || any_has_build(others, sb_profile_text(profile, build_id)))
            continue;
        if (asprintf(&pooled, "%.*s [unnamed]", (int)length, name) < 0)
            return sb_fail_no_memory();
        error = sb_profile_intern_string(profile, pooled, &function.name)
                    ?: sb_profile_intern_function(profile, &function, &line.function)
                    ?: sb_profile_set_lines(profile, id, &line, 1);
        free(pooled);
    }
    return error;
}

static int copy_text(struct sb_profile *into, const struct sb_profile *from, uint32_t *string)
{
    return sb_profile_intern_string(into, sb_profile_text(from, *string), string);
}

static int collect_functions(struct sb_profile *into, const struct sb_profile *from)
{
    int error = 0;

    for (size_t i = 1; !error && i < from->functions.count; i++) {
        struct sb_function function = from->functions.items[i];
        uint32_t id;

        error = copy_text(into, from, &function.name)
                    ?: copy_text(into, from, &function.system_name)
                    ?: copy_text(into, from, &function.file)
                    ?: sb_profile_intern_function(into, &function, &id);
    }
    return error;
}

int sb_diff_unify_names(const struct sb_runs *before, const struct sb_runs *after)
{
    const struct sb_runs *sides[] = { before, after };
    struct sb_profile *known = NULL;
    int error = sb_profile_create(&known);

    for (size_t side = 0; side < SB_COUNT_OF(sides); side++)
        for (size_t i = 0; !error && i < sides[side]->profiles.count; i++)
            error = collect_functions(known, sides[side]->profiles.items[i]);
    for (size_t side = 0; side < SB_COUNT_OF(sides); side++)
        for (size_t i = 0; !error && i < sides[side]->profiles.count; i++)
            error = sb_profile_adopt_names(sides[side]->profiles.items[i], known)
                        ?: pool_stripped_functions(sides[side]->profiles.items[i], sides[!side]);
    sb_profile_destroy(known);
    return error;
}
