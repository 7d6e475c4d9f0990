#include "engine/heap_rows.h"

#include "base/clock.h"
#include "base/error.h"
#include "engine/builder_state.h"
#include "model/merge.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The builder's own two types come first, and stay 0. */
    FIRST_COLUMN = 2,
    /* Past this many rows, those that are alike and close in time become one. */
    EXACT_ROWS = 1 << 14,
    ROW_LIMIT = 1 << 17,
    TIME_STEPS = 512,
    /* Past this many sets of labels, sizes are rounded to so many binary digits. */
    EXACT_LABEL_SETS = 1 << 16,
    ROUNDED_SIZE_BITS = 4,
    CACHE_SIZE = 1 << 12,
    ALLOCATED_AT_STEP_MS = 20,
};

/* What decides the labels of a sample that has none of the program's. */
struct origin {
    uint64_t size_bytes, kind;
    uint32_t pid, image, tid, unused;
    char thread_name[SB_THREAD_NAME_BYTES];
};

struct sb_heap_rows {
    struct sb_builder *builder;
    struct sb_profile *profile;
    size_t row_limit;
    int64_t latest_ns;
    struct {
        struct origin origin;
        uint32_t label_set;
    } recent_sets[CACHE_SIZE];
    uint32_t recent_rows[CACHE_SIZE];
};

int sb_heap_rows_create(uint64_t start_ns, struct sb_heap_rows **out)
{
    struct sb_heap_rows *rows = calloc(1, sizeof *rows);
    size_t column;

    if (!rows)
        return sb_fail_no_memory();
    int error = sb_builder_create(SB_PROFILE_CPU, 0, start_ns, &rows->builder);

    rows->profile = error ? NULL : sb_builder_profile(rows->builder);
    rows->row_limit = ROW_LIMIT;
    for (int type = 0; !error && type < SB_HEAP_TYPES; type++)
        error = sb_profile_intern_type(rows->profile, sb_heap_type_names[type].name,
                                       sb_heap_type_names[type].unit, &column);
    if (error)
        sb_heap_rows_destroy(rows);
    else
        *out = rows;
    return error;
}

void sb_heap_rows_destroy(struct sb_heap_rows *rows)
{
    if (rows)
        sb_builder_destroy(rows->builder);
    free(rows);
}

struct sb_profile *sb_heap_rows_profile(const struct sb_heap_rows *rows)
{
    return rows->profile;
}

/* A label of the program's with the same name becomes "user_NAME". */
static int add_label(struct sb_profile *profile, const char *name, const char *user_name,
                     struct sb_label label, uint32_t *label_set)
{
    const struct sb_label *found = sb_profile_find_label(profile, *label_set, name);
    struct sb_label users = found ? *found : label;

    return (found ? sb_profile_intern_string(profile, user_name, &users.name)
                        ?: sb_profile_intern_label_set_with(profile, *label_set, &users, label_set)
                  : 0)
               ?: sb_profile_intern_string(profile, name, &label.name)
               ?: sb_profile_intern_label_set_with(profile, *label_set, &label, label_set);
}

#define ADD_LABEL(profile, name, label, label_set) \
    add_label(profile, name, "user_" name, label, label_set)

static int intern_labels(struct sb_heap_rows *rows, const struct sb_walked_sample *sample,
                         const struct origin *origin, uint32_t *out)
{
    const char *kind = origin->kind == SB_SUBJECT_MAPPING       ? "mapping"
                       : origin->kind == SB_SUBJECT_ARENA_BLOCK ? "arena"
                                                                : "heap";
    struct sb_label size = { .number = (int64_t)origin->size_bytes }, memory = { 0 };

    return sb_builder_intern_labels(rows->builder, sample, out)
               ?: sb_profile_intern_string(rows->profile, kind, &memory.text)
               ?: sb_profile_intern_string(rows->profile, "bytes", &size.unit)
               ?: ADD_LABEL(rows->profile, SB_LABEL_MEMORY, memory, out)
               ?: ADD_LABEL(rows->profile, SB_LABEL_BYTES, size, out);
}

static uint64_t labelled_size(const struct sb_heap_rows *rows, uint64_t size_bytes)
{
    int dropped_bits = 64 - __builtin_clzll(size_bytes | 1) - ROUNDED_SIZE_BITS;

    return rows->profile->label_sets.count > EXACT_LABEL_SETS && dropped_bits > 0
               ? size_bytes >> dropped_bits << dropped_bits
               : size_bytes;
}

int sb_heap_rows_intern(struct sb_heap_rows *rows, const struct sb_walked_sample *sample,
                        uint32_t *out_stack, uint32_t *out_label_set)
{
    const struct sb_snapshot *snapshot = sample->snapshot;
    struct origin origin = { labelled_size(rows, snapshot->subject.size_bytes),
                             snapshot->subject.kind, sample->pid,
                             (uint32_t)(sample->info.tag >> 32), .tid = snapshot->tid };
    __auto_type recent =
        &rows->recent_sets[sb_hash_pair(origin.size_bytes, origin.tid) % CACHE_SIZE];
    int error = sample->walk.frame_count > 0
                    ? sb_builder_intern_stack(rows->builder, &sample->walk, out_stack)
                    : sb_builder_intern_root(rows->profile, SB_NAME_UNSAMPLED,
                                             sb_gap_cause(sample->gap).frame_name, out_stack);

    memcpy(origin.thread_name, snapshot->thread_name, sizeof origin.thread_name);
    if (error || sample->item_count > 0)
        return error ?: intern_labels(rows, sample, &origin, out_label_set);
    if (memcmp(&recent->origin, &origin, sizeof origin) != 0) {
        if ((error = intern_labels(rows, sample, &origin, out_label_set)))
            return error;
        recent->origin = origin;
        recent->label_set = *out_label_set;
    }
    *out_label_set = recent->label_set;
    return 0;
}

int sb_heap_rows_label(struct sb_heap_rows *rows, const struct sb_stored_item *item,
                       uint32_t *label_set)
{
    struct stackbeat_item view = sb_item_view(item);
    struct sb_label label;

    if (strcmp(view.name, SB_LABEL_MEMORY) == 0)
        view.name = "user_" SB_LABEL_MEMORY;
    else if (strcmp(view.name, SB_LABEL_BYTES) == 0)
        view.name = "user_" SB_LABEL_BYTES;
    return sb_builder_intern_item(rows->builder, &view, &label)
               ?: sb_profile_intern_label_set_with(rows->profile, *label_set, &label, label_set);
}

static int64_t time_step_ns(const struct sb_heap_rows *rows, int64_t steps)
{
    uint64_t least_ms = (uint64_t)(rows->latest_ns / steps) / SB_NS_PER_MS;

    return (int64_t)(SB_NS_PER_MS << (least_ms ? 64 - __builtin_clzll(least_ms) : 0));
}

static int coarsen(struct sb_heap_rows *rows)
{
    struct sb_profile *profile = rows->profile;
    int error = 0;

    for (int64_t steps = TIME_STEPS;
         !error && steps >= TIME_STEPS / 16 && profile->samples.count > ROW_LIMIT / 2; steps /= 4)
        error = sb_profile_coarsen(profile, profile->samples.count, time_step_ns(rows, steps));
    rows->row_limit = SB_MAX(2 * profile->samples.count, (size_t)ROW_LIMIT);
    return error;
}

int sb_heap_rows_add(struct sb_heap_rows *rows, uint32_t stack, uint32_t label_set,
                     uint64_t time_ns, const int64_t values[SB_HEAP_TYPES])
{
    struct sb_profile *profile = rows->profile;
    const struct sb_sample sample = { stack, label_set,
                                      time_ns < rows->builder->start_ns
                                          ? SB_NO_TIME
                                          : sb_builder_since_start(rows->builder, time_ns) };
    uint32_t *recent = &rows->recent_rows[sb_hash_pair(stack, label_set) % CACHE_SIZE];
    const struct sb_sample *row =
        *recent < profile->samples.count ? &profile->samples.items[*recent] : NULL;
    int64_t columns[FIRST_COLUMN + SB_HEAP_TYPES] = { 0 };

    rows->latest_ns = SB_MAX(rows->latest_ns, sample.time_ns);
    if (profile->samples.count > EXACT_ROWS && row && row->stack == stack &&
        row->label_set == label_set && (row->time_ns < 0) == (sample.time_ns < 0) &&
        llabs(row->time_ns - sample.time_ns) < time_step_ns(rows, TIME_STEPS)) {
        int64_t *sums = sb_profile_values(profile, *recent) + FIRST_COLUMN;

        for (int type = 0; type < SB_HEAP_TYPES; type++)
            if (__builtin_add_overflow(sums[type], values[type], &sums[type]))
                sums[type] = INT64_MAX;
        return 0;
    }
    int error = profile->samples.count >= rows->row_limit ? coarsen(rows) : 0;

    *recent = (uint32_t)profile->samples.count;
    memcpy(columns + FIRST_COLUMN, values, SB_HEAP_TYPES * sizeof *values);
    return error ?: sb_profile_add_sample(profile, &sample, columns);
}

static bool is_from(void *first, const struct sb_profile *profile, size_t sample)
{
    (void)profile;
    return sample >= *(size_t *)first;
}

static void keep_first_rows(struct sb_profile *profile, size_t count)
{
    profile->samples.count = count;
    profile->values.count = count * profile->types.count;
}

static int label_with_time(struct sb_heap_rows *rows, struct sb_sample *sample)
{
    struct sb_profile *profile = rows->profile;
    int64_t unix_ms =
        (profile->start_unix_ns + sample->time_ns - (int64_t)rows->builder->start_ns) /
        (int64_t)SB_NS_PER_MS;
    /* Rounding up keeps it within the profile in which the block was allocated. */
    struct sb_label label = { .number =
                                  (unix_ms / ALLOCATED_AT_STEP_MS + 1) * ALLOCATED_AT_STEP_MS };

    if ((uint64_t)sample->time_ns < rows->builder->start_ns)
        return 0;
    return ADD_LABEL(profile, SB_LABEL_ALLOCATED_AT, label, &sample->label_set);
}

/* The samples travel as rows without values, which neither side keeps. */
int sb_heap_rows_carry(struct sb_heap_rows *rows, struct sb_heap_rows *next,
                       struct sb_sample *samples, size_t count)
{
    static const int64_t nothing[FIRST_COLUMN + SB_HEAP_TYPES];
    size_t first = rows->profile->samples.count;
    int64_t start_unix_ns = next->profile->start_unix_ns;
    int error = 0;

    for (size_t i = 0; !error && i < count; i++)
        error = label_with_time(rows, &samples[i])
                    ?: sb_profile_add_sample(rows->profile, &samples[i], nothing);
    error = error
                ?: sb_profile_merge(next->profile, rows->profile,
                                    &(struct sb_selection){ is_from, NULL, &first });
    if (!error && count > 0)
        memcpy(samples, next->profile->samples.items, count * sizeof *samples);
    keep_first_rows(rows->profile, first);
    keep_first_rows(next->profile, 0);
    next->profile->start_unix_ns = start_unix_ns;
    next->profile->duration_ns = next->profile->time_resolution_ns = 0;
    return error;
}

int sb_heap_rows_deliver(struct sb_heap_rows *rows, struct sb_builder *into)
{
    struct sb_profile *profile = rows->profile, *whole = sb_builder_profile(into);
    struct sb_value_type *time_type = &profile->types.items[profile->weight_type];
    int64_t resolution_ns = whole->time_resolution_ns;
    /* Profiles merge only if they are of one kind, and the rows have no time of either. */
    int error = sb_profile_intern_string(profile, into->kind == SB_PROFILE_WALL ? "wall" : "cpu",
                                         &time_type->name)
                    ?: (profile->samples.count > ROW_LIMIT / 2 ? coarsen(rows) : 0);

    profile->period_type = *time_type;
    profile->start_unix_ns =
        whole->start_unix_ns + sb_builder_since_start(into, rows->builder->start_ns);
    profile->duration_ns = rows->latest_ns;
    error = error ?: sb_profile_append(whole, profile);
    /* The times of its other samples are as exact as before. */
    whole->time_resolution_ns = resolution_ns;
    into->blocks.count = into->covered_count = 0;
    return error;
}
