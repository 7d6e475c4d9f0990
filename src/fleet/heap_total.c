#include "fleet/heap_total.h"

#include "capture/heap_link.h"
#include "model/merge.h"

#include <string.h>

/* Beyond this many samples, new ones go without their size. */
enum { MAX_SIZED_SAMPLES = 100 * 1000, GO_TYPES = SB_INUSE_SPACE + 1 };

struct choice {
    size_t types[SB_HEAP_TYPES];
    bool keeps_sizes;
};

static bool has_go_values(void *context, const struct sb_profile *from, size_t sample)
{
    const struct choice *choice = context;

    for (int type = 0; type < GO_TYPES; type++)
        if (sb_profile_values(from, sample)[choice->types[type]])
            return true;
    return false;
}

/* Other labels, such as a thread's id, could make the total grow without bound. */
static bool is_bounded(void *context, const struct sb_profile *from, const struct sb_label *label)
{
    const char *name = sb_profile_text(from, label->name);

    return !strcmp(name, SB_LABEL_PROCESS) || !strcmp(name, SB_LABEL_MEMORY) ||
           (((const struct choice *)context)->keeps_sizes && !strcmp(name, SB_LABEL_BYTES));
}

static int reduce(const struct sb_profile *slice, struct choice *choice, struct sb_profile *out)
{
    int error =
        sb_profile_merge(out, slice, &(struct sb_selection){ has_go_values, is_bounded, choice });

    if (error)
        return error;
    sb_profile_keep_types(out, choice->types, GO_TYPES);
    out->period = sb_heap_interval_bytes(slice) ?: SB_HEAP_DEFAULT_INTERVAL_BYTES;
    out->clock = 0;
    out->lost_samples = 0;
    return sb_profile_intern_string(out, "space", &out->period_type.name)
               ?: sb_profile_intern_string(out, "bytes", &out->period_type.unit);
}

static void forget_use(struct sb_profile *total)
{
    for (size_t i = 0; i < total->samples.count; i++) {
        int64_t *values = sb_profile_values(total, i);

        total->magnitude -= values[SB_INUSE_OBJECTS] + values[SB_INUSE_SPACE];
        values[SB_INUSE_OBJECTS] = values[SB_INUSE_SPACE] = 0;
    }
}

int sb_heap_total_add(struct sb_profile **total, const struct sb_profile *slice)
{
    struct choice choice = { .keeps_sizes =
                                 !*total || (*total)->samples.count < MAX_SIZED_SAMPLES };
    struct sb_profile *reduced = NULL;

    if (!sb_heap_find_types(slice, choice.types))
        return 0;
    int error = (*total ? 0 : sb_profile_create(total))
                    ?: sb_profile_create(&reduced)
                    ?: reduce(slice, &choice, reduced);

    if (!error) {
        forget_use(*total);
        (*total)->period = 0;
        error = sb_profile_merge(*total, reduced, NULL)
                    ?: sb_profile_coarsen(*total, (*total)->samples.count, SB_NO_TIME);
    }
    sb_profile_destroy(reduced);
    return error;
}

int sb_heap_total_export(const struct sb_profile *total, enum sb_heap_type shown,
                         struct sb_profile **out)
{
    int error = sb_profile_create(out) ?: sb_profile_merge(*out, total, NULL);

    if (!error)
        (*out)->weight_type = shown;
    return error;
}

int sb_heap_total_subtract(struct sb_profile *later, struct sb_profile *earlier)
{
    int64_t start_unix_ns = earlier->start_unix_ns + earlier->duration_ns;
    int64_t end_unix_ns = later->start_unix_ns + later->duration_ns;
    static const int64_t nothing[GO_TYPES];
    size_t kept = 0;

    for (size_t i = 0; i < earlier->values.count; i++)
        earlier->values.items[i] = -earlier->values.items[i];
    int error = sb_profile_merge(later, earlier, NULL)
                    ?: sb_profile_coarsen(later, later->samples.count, SB_NO_TIME);

    for (size_t i = 0; i < later->samples.count; i++) {
        if (memcmp(sb_profile_values(later, i), nothing, sizeof nothing) == 0)
            continue;
        later->samples.items[kept] = later->samples.items[i];
        memmove(sb_profile_values(later, kept++), sb_profile_values(later, i), sizeof nothing);
    }
    later->samples.count = kept;
    later->values.count = kept * GO_TYPES;
    later->start_unix_ns = start_unix_ns;
    later->duration_ns = end_unix_ns - start_unix_ns;
    return error;
}
