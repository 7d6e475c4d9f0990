#include "model/namesakes.h"

#include "model/inspect.h"

#include <string.h>

static const char *file_name(const struct sb_profile *profile, const struct sb_function *function)
{
    return sb_path_file_name(sb_profile_text(profile, function->file));
}

static uint32_t hash_of(const struct sb_profile *profile, const struct sb_function *function)
{
    const struct sb_string symbol = profile->strings.items[function->system_name];
    const char *file = file_name(profile, function);

    return sb_hash_pair(sb_hash_bytes(symbol.text, symbol.length),
                        sb_hash_bytes(file, strlen(file)));
}

static bool extends(const char *longer, const char *name)
{
    const size_t length = strlen(name);

    return !strncmp(longer, name, length) &&
           (longer[length] == '(' || !strncmp(longer + length, " (", 2));
}

/* Such a name, "step (a.cc:9)", is for one function among others of that file. */
static bool has_line(const char *name)
{
    const char *colon = strrchr(name, ':');

    return colon && colon[1] >= '0' && colon[1] <= '9';
}

/* Returns the name that `from` has for the function, or NULL if it has none or several. Lines move
 * from build to build, so one decides only among several. */
static const char *find_longer_name(const struct sb_profile *from,
                                    const struct sb_hash_index *index,
                                    const struct sb_profile *into,
                                    const struct sb_function *function)
{
    const char *found = NULL;
    bool has_several = false;

    SB_HASH_INDEX_FOR_EACH (id, index, hash_of(into, function)) {
        const struct sb_function *other = &from->functions.items[id];
        const char *name = sb_profile_text(from, other->name);

        if (!extends(name, sb_profile_text(into, function->name)) ||
            strcmp(sb_profile_text(from, other->system_name),
                   sb_profile_text(into, function->system_name)) != 0 ||
            strcmp(file_name(from, other), file_name(into, function)) != 0)
            continue;
        if (other->start_line == function->start_line)
            return name;
        has_several |= found && found != name;
        found = name;
    }
    return has_several || (found && has_line(found)) ? NULL : found;
}

int sb_profile_adopt_names(struct sb_profile *into, const struct sb_profile *from)
{
    struct sb_hash_index index = { 0 };
    int result = 0;

    for (size_t id = 1; id < from->functions.count && result == 0; id++) {
        const struct sb_function *function = &from->functions.items[id];

        if (function->system_name && function->file &&
            strchr(sb_profile_text(from, function->name), '('))
            result = sb_hash_index_add(&index, hash_of(from, function), id);
    }
    for (size_t id = 1; id < into->functions.count && index.count > 0 && result == 0; id++) {
        struct sb_function *function = &into->functions.items[id];
        const char *name = find_longer_name(from, &index, into, function);

        if (name)
            result = sb_profile_intern_string(into, name, &function->name);
    }
    sb_hash_index_deinit(&index);
    return result;
}
