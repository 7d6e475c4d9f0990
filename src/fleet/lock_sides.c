#include "fleet/lock_sides.h"

#include "model/inspect.h"
#include "model/locks.h"
#include "model/merge.h"

#include <string.h>

struct columns {
    size_t types[2], count;
};

static bool has_values(void *context, const struct sb_profile *from, size_t sample)
{
    const struct columns *columns = context;
    const int64_t *values = sb_profile_values(from, sample);

    return values[columns->types[0]] || values[columns->types[columns->count - 1]];
}

/* Other labels, such as a thread's id, could make the total grow without bound. */
static bool is_bounded(void *unused, const struct sb_profile *from, const struct sb_label *label)
{
    const char *name = sb_profile_text(from, label->name);

    (void)unused;
    return !strcmp(name, SB_LABEL_PROCESS) || !strcmp(name, SB_LABEL_LOCK);
}

static int reduce(const struct sb_profile *profile, enum sb_lock_side side, struct sb_profile *out)
{
    struct columns columns = { 0 };

    if (side == SB_WAITERS)
        columns.types[columns.count++] = (size_t)sb_profile_find_type(profile, SB_TYPE_CONTENTIONS);
    columns.types[columns.count++] = (size_t)sb_profile_find_type(
        profile, side == SB_WAITERS ? SB_TYPE_DELAY : SB_TYPE_CAUSED_DELAY);
    int error =
        sb_profile_merge(out, profile, &(struct sb_selection){ has_values, is_bounded, &columns });

    if (error)
        return error;
    sb_profile_keep_types(out, columns.types, columns.count);
    out->clock = 0;
    out->lost_samples = 0;
    return sb_locks_name_as_go(out);
}

int sb_lock_side_add(struct sb_profile **total, const struct sb_profile *profile,
                     enum sb_lock_side side)
{
    struct sb_profile *reduced = NULL;

    if (!sb_profile_has_locks(profile))
        return 0;
    int error = (*total ? 0 : sb_profile_create(total))
                    ?: sb_profile_create(&reduced)
                    ?: reduce(profile, side, reduced)
                    ?: sb_profile_merge(*total, reduced, NULL)
                    ?: sb_profile_coarsen(*total, (*total)->samples.count, SB_NO_TIME);

    sb_profile_destroy(reduced);
    return error;
}
