#include "model/locks.h"

#include "model/inspect.h"

#include <string.h>

bool sb_profile_has_locks(const struct sb_profile *profile)
{
    return sb_profile_find_type(profile, SB_TYPE_CONTENTIONS) >= 0 &&
           sb_profile_find_type(profile, SB_TYPE_DELAY) >= 0 &&
           sb_profile_find_type(profile, SB_TYPE_CAUSED_DELAY) >= 0;
}

int sb_profile_add_lock_types(struct sb_profile *profile)
{
    size_t unused;

    return sb_profile_intern_type(profile, SB_TYPE_CONTENTIONS, "count", &unused)
               ?: sb_profile_intern_type(profile, SB_TYPE_DELAY, "nanoseconds", &unused)
               ?: sb_profile_intern_type(profile, SB_TYPE_CAUSED_DELAY, "nanoseconds", &unused);
}

int sb_locks_name_as_go(struct sb_profile *profile)
{
    int caused = sb_profile_find_type(profile, SB_TYPE_CAUSED_DELAY);

    profile->period = 1;
    return sb_profile_intern_string(profile, SB_TYPE_CONTENTIONS, &profile->period_type.name)
               ?: sb_profile_intern_string(profile, "count", &profile->period_type.unit)
               ?: (caused < 0 ? 0 : sb_profile_intern_string(profile, SB_TYPE_DELAY, &profile->types.items[caused].name));
}

bool sb_is_locking_code(const char *function)
{
    static const char *const libraries[] = { "std::",       "core::",   "__gthread", "__glibcxx",
                                             "parking_lot", "lock_api", "absl::",    "boost::" };
    static const char *const classes[] = { "Mutex::", "MutexLock::", "RWLock::", "RwLock::" };

    function += *function == '<';
    for (size_t i = 0; i < SB_COUNT_OF(libraries); i++)
        if (strncmp(function, libraries[i], strlen(libraries[i])) == 0)
            return true;
    for (size_t i = 0; i < SB_COUNT_OF(classes); i++) {
        const char *found = strstr(function, classes[i]);

        if (found && !memchr(function, '<', (size_t)(found - function)))
            return true;
    }
    return false;
}
