#include "profile/builder.h"

#include "base/clock.h"
#include "base/error.h"
#include "profile/merge.h"
#include "profile/profile.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Samples keep exact times until their load reaches LOAD_LIMIT. A file repeats the stack for every
 * sample, so a deep one counts as several. Coarsening then leaves the timeline FINE_STEPS steps
 * long, or as few as COARSE_STEPS if that is what it takes. */
enum {
    LOAD_LIMIT = 1 << 19,
    FRAMES_PER_LOAD = 64,
    FINE_STEPS = 2048,
    COARSE_STEPS = 128
};

struct known_frame {
    const struct sb_module *module;
    uint64_t address;
    uint32_t id;
};

struct sb_builder {
    struct sb_profile *profile;
    enum sb_profile_kind kind;
    uint64_t start_ns;
    int64_t latest_time_ns;
    int64_t disorder_ns; /* the most that a sample has been older than one added before it */
    size_t load, load_limit;

    SB_ARRAY(uint32_t) mapping_of_module; /* by module index; 0 until it is used */
    SB_ARRAY(struct known_frame) frames;  /* each with its location */
    struct sb_hash_index frame_index;
    SB_ARRAY(struct known_frame) previous; /* the last complete walk, root first, with its stacks */
    SB_ARRAY(uint32_t) depths;             /* by stack */
    SB_ARRAY(struct sb_label) labels;      /* scratch */
};

static int64_t unix_time_of(uint64_t time_ns)
{
    return (int64_t)(sb_clock_ns(CLOCK_REALTIME) - sb_now_ns() + time_ns);
}

int sb_builder_create(enum sb_profile_kind kind, uint64_t period_ns, uint64_t start_ns,
                      struct sb_builder **out)
{
    struct sb_builder *builder = calloc(1, sizeof *builder);
    struct sb_profile *profile;

    if (!builder || sb_profile_create(&builder->profile) ||
        sb_profile_add_type(builder->profile, "samples", "count") ||
        sb_profile_add_type(builder->profile, kind == SB_PROFILE_CPU ? "cpu" : "wall",
                            "nanoseconds") ||
        SB_ARRAY_PUSH(&builder->depths, 0)) {
        sb_builder_destroy(builder);
        return sb_fail_no_memory();
    }
    builder->kind = kind;
    builder->start_ns = start_ns;
    builder->load_limit = LOAD_LIMIT;
    profile = builder->profile;
    profile->period_type = profile->types.items[profile->weight_type];
    profile->period = (int64_t)period_ns;
    profile->start_unix_ns = unix_time_of(start_ns);
    *out = builder;
    return 0;
}

void sb_builder_destroy(struct sb_builder *builder)
{
    if (!builder)
        return;
    sb_profile_destroy(builder->profile);
    free(builder->mapping_of_module.items);
    free(builder->frames.items);
    sb_hash_index_deinit(&builder->frame_index);
    free(builder->previous.items);
    free(builder->depths.items);
    free(builder->labels.items);
    free(builder);
}

struct sb_profile *sb_builder_profile(struct sb_builder *builder)
{
    return builder->profile;
}

static int64_t since_start(const struct sb_builder *builder, uint64_t time_ns)
{
    return time_ns > builder->start_ns ? (int64_t)SB_MIN(time_ns - builder->start_ns, INT64_MAX)
                                       : 0;
}

void sb_builder_finish(struct sb_builder *builder, uint64_t end_ns)
{
    /* The wall clock may have been stepped meanwhile. */
    builder->profile->start_unix_ns = unix_time_of(builder->start_ns);
    builder->profile->duration_ns = since_start(builder, end_ns);
}

/* ---- Stacks ---- */

static int intern_jit_mapping(struct sb_profile *profile, const char *name, uint32_t *out)
{
    struct sb_profile_mapping mapping = { .limit = UINT64_MAX,
                                          .flags = SB_MAPPING_HAS_FUNCTIONS,
                                          .file_addresses = true };
    char path[NAME_MAX + sizeof SB_JIT_PATH_PREFIX ":]"] = SB_JIT_PATH_PREFIX "]";

    if (name && *name && strcmp(name, path) != 0)
        snprintf(path, sizeof path, SB_JIT_PATH_PREFIX ":%.*s]", NAME_MAX, name);
    return sb_profile_intern_string(profile, path, &mapping.path)
               ?: sb_profile_intern_mapping(profile, &mapping, out);
}

static int intern_native_mapping(struct sb_profile *profile, struct sb_module *module,
                                 uint32_t *out)
{
    const struct sb_module_identity *identity = sb_module_identity(module);
    struct sb_code_range code = sb_module_code_range(module);
    struct sb_profile_mapping mapping = { .start = code.start,
                                          .limit = code.limit,
                                          .file_offset = code.file_offset,
                                          .file_addresses = true,
                                          .module = module };
    char build_id[2 * SB_BUILD_ID_MAX_BYTES + 1] = "";

    for (size_t i = 0; i < identity->build_id_bytes; i++)
        snprintf(&build_id[2 * i], sizeof "00", "%02x", identity->build_id[i]);
    return sb_profile_intern_string(profile, identity->path, &mapping.path)
               ?: sb_profile_intern_string(profile, build_id, &mapping.build_id)
               ?: sb_profile_intern_mapping(profile, &mapping, out);
}

static int intern_mapping(struct sb_builder *builder, struct sb_module *module, uint32_t *out)
{
    uint32_t index = sb_module_index(module), *mapping;
    int error = 0;

    while (!error && builder->mapping_of_module.count <= index)
        error = SB_ARRAY_PUSH(&builder->mapping_of_module, 0);
    if (error)
        return error;
    mapping = &builder->mapping_of_module.items[index];
    if (!*mapping && sb_module_kind(module) == SB_MODULE_NON_NATIVE)
        error = intern_jit_mapping(builder->profile, sb_module_identity(module)->path, mapping);
    else if (!*mapping)
        error = intern_native_mapping(builder->profile, module, mapping);
    *out = *mapping;
    return error;
}

static int intern_location(struct sb_builder *builder, const struct sb_frame *frame, uint32_t *out)
{
    struct sb_profile *profile = builder->profile;
    uint32_t hash = sb_hash_pair((uintptr_t)frame->module, frame->address), mapping, id;
    int error;

    if (frame->name) {
        error = frame->module ? intern_mapping(builder, frame->module, &mapping)
                              : intern_jit_mapping(profile, NULL, &mapping);
        return error
                   ?: sb_profile_intern_named_location(profile, mapping, frame->address,
                                                       frame->name, out);
    }
    /* What lies outside every module may be no address at all, but a secret from the stack. */
    if (!frame->module)
        return sb_profile_intern_location(profile, 0, 0, NULL, 0, out);

    SB_HASH_INDEX_FOR_EACH (candidate, &builder->frame_index, hash) {
        const struct known_frame *known = &builder->frames.items[candidate];

        if (known->address == frame->address && known->module == frame->module) {
            *out = known->id;
            return 0;
        }
    }
    return intern_mapping(builder, frame->module, &mapping)
               ?: sb_profile_intern_location(profile, mapping, frame->address, NULL, 0, out)
               ?: SB_HASH_INDEX_APPEND(&builder->frame_index, hash, &builder->frames,
                                       ((struct known_frame){ frame->module, frame->address, *out }),
                                       &id);
}

static int intern_special_root(struct sb_profile *profile, const char *name, uint32_t *out)
{
    uint32_t location;

    return sb_profile_intern_named_location(profile, 0, 0, name, &location)
               ?: sb_profile_intern_stack(profile, 0, location, out);
}

/* How many outermost frames the walk shares with the previous one. */
static size_t shared_depth(const struct sb_builder *builder, const struct sb_walk *walk)
{
    size_t depth = 0;

    for (; depth < walk->frame_count && depth < builder->previous.count; depth++) {
        const struct sb_frame *frame = &walk->frames[walk->frame_count - 1 - depth];
        const struct known_frame *known = &builder->previous.items[depth];

        if (frame->address != known->address || frame->module != known->module || frame->name ||
            !frame->module)
            break;
    }
    return depth;
}

int sb_builder_intern_stack(struct sb_builder *builder, const struct sb_walk *walk, uint32_t *out)
{
    bool complete = walk->end == SB_WALK_COMPLETE;
    size_t depth = complete ? shared_depth(builder, walk) : 0;
    uint32_t stack = depth ? builder->previous.items[depth - 1].id : 0;
    int error;

    builder->previous.count = depth;
    error = complete ? SB_ARRAY_RESERVE(&builder->previous, walk->frame_count - depth)
                     : intern_special_root(builder->profile, SB_NAME_TRUNCATED, &stack);
    for (size_t i = walk->frame_count - depth; !error && i-- > 0;) {
        const struct sb_frame *frame = &walk->frames[i];
        uint32_t location;

        error = intern_location(builder, frame, &location)
                    ?: sb_profile_intern_stack(builder->profile, stack, location, &stack);
        /* A named frame is never shared: its address may be reused under another name. */
        if (!error && complete)
            builder->previous.items[builder->previous.count++] =
                (struct known_frame){ frame->name ? NULL : frame->module, frame->address, stack };
    }
    if (!error)
        *out = stack;
    return error;
}

/* ---- Labels ---- */

static int intern_label(struct sb_profile *profile, const struct sb_label_value *value,
                        struct sb_label *out)
{
    *out = (struct sb_label){ .number = value->text ? 0 : value->number };
    return sb_profile_intern_string(profile, value->name, &out->name)
               ?: sb_profile_intern_string(profile, value->text, &out->text);
}

/* The program's own label "thread" becomes "user_thread", and so on, to keep one value a name. */
static int intern_user_label(struct sb_builder *builder, struct sb_label_value value,
                             struct sb_label *out)
{
    static const char *const taken[] = { SB_LABEL_THREAD, SB_LABEL_TID,  SB_LABEL_PROCESS,
                                         SB_LABEL_PID,    SB_LABEL_TIME, SB_LABEL_STATE };
    char name[sizeof "user_" SB_LABEL_PROCESS];

    for (size_t i = 0; i < SB_COUNT_OF(taken); i++) {
        if (!strcmp(value.name, taken[i])) {
            snprintf(name, sizeof name, "user_%s", taken[i]);
            value.name = name;
        }
    }
    return intern_label(builder->profile, &value, out);
}

/* There is room for the label. Of two with one name, the later stays; empty text is no label. */
static void put_label(struct sb_builder *builder, const struct sb_label_value *value,
                      struct sb_label label)
{
    size_t i = 0;

    if (value->text && !*value->text)
        return;
    while (i < builder->labels.count && builder->labels.items[i].name != label.name)
        i++;
    builder->labels.items[i] = label;
    builder->labels.count = SB_MAX(builder->labels.count, i + 1);
}

int sb_builder_intern_source(struct sb_builder *builder, const struct sb_sample_source *source,
                             uint32_t *out)
{
    const char *state = source->blocked ? SB_STATE_BLOCKED : SB_STATE_RUNNING;
    const struct sb_label_value standard[] = {
        { SB_LABEL_THREAD, source->thread_name, 0 },
        { SB_LABEL_TID, NULL, source->tid },
        { SB_LABEL_PROCESS, source->process_name, 0 },
        { SB_LABEL_PID, NULL, source->pid },
        { SB_LABEL_STATE, builder->kind == SB_PROFILE_WALL ? state : NULL, 0 },
    };
    struct sb_label label;
    int error;

    builder->labels.count = 0;
    error = SB_ARRAY_RESERVE(&builder->labels, SB_COUNT_OF(standard) + source->label_count);
    for (size_t i = 0; !error && i < SB_COUNT_OF(standard); i++)
        if ((standard[i].text || standard[i].number) &&
            !(error = intern_label(builder->profile, &standard[i], &label)))
            put_label(builder, &standard[i], label);
    for (size_t i = 0; !error && i < source->label_count; i++)
        if (!(error = intern_user_label(builder, source->labels[i], &label)))
            put_label(builder, &source->labels[i], label);
    return error
               ?: sb_profile_intern_label_set(builder->profile, builder->labels.items,
                                              builder->labels.count, out);
}

int sb_builder_label_period(struct sb_builder *builder, uint64_t start_ns, uint64_t end_ns,
                            uint32_t tid, const struct sb_label_value *label)
{
    struct sb_profile *profile = builder->profile;
    int64_t start = since_start(builder, start_ns), end = since_start(builder, end_ns);
    int64_t oldest = start - builder->disorder_ns - profile->time_resolution_ns;
    struct sb_label interned;
    int error = intern_user_label(builder, *label, &interned);

    for (size_t i = profile->samples.count; !error && i-- > 0;) {
        struct sb_sample *sample = &profile->samples.items[i];
        const struct sb_label *thread;

        if (sample->time_ns < oldest)
            break;
        if (sample->time_ns < start || sample->time_ns >= end)
            continue;
        thread = sb_profile_find_label(profile, sample->label_set, SB_LABEL_TID);
        if (!tid || (thread && thread->number == tid))
            error = sb_profile_intern_label_set_with(profile, sample->label_set, &interned,
                                                     &sample->label_set);
    }
    return error;
}

/* ---- Samples ---- */

static int measure_new_stacks(struct sb_builder *builder)
{
    const struct sb_profile *profile = builder->profile;
    int error = SB_ARRAY_RESERVE(&builder->depths, profile->stacks.count - builder->depths.count);

    for (size_t id = builder->depths.count; !error && id < profile->stacks.count; id++)
        builder->depths.items[builder->depths.count++] =
            builder->depths.items[profile->stacks.items[id].caller] + 1;
    return error;
}

static size_t load_of(const struct sb_builder *builder, uint32_t stack)
{
    return 1 + builder->depths.items[stack] / FRAMES_PER_LOAD;
}

/* The newest samples keep their exact times, for labels that are applied retrospectively. */
static int coarsen(struct sb_builder *builder)
{
    struct sb_profile *profile = builder->profile;
    size_t exact_count = profile->samples.count / 8;
    int64_t resolution_ns = SB_MAX(profile->time_resolution_ns, (int64_t)SB_NS_PER_MS);
    int error;

    while (resolution_ns < builder->latest_time_ns / FINE_STEPS)
        resolution_ns *= 2;
    do {
        error = sb_profile_coarsen(profile, profile->samples.count - exact_count, resolution_ns);
        builder->load = 0;
        for (size_t i = 0; i < profile->samples.count; i++)
            builder->load += load_of(builder, profile->samples.items[i].stack);
        resolution_ns *= 4;
    } while (!error && builder->load > LOAD_LIMIT / 2 &&
             resolution_ns <= builder->latest_time_ns / COARSE_STEPS);
    /* Samples that all differ cannot be added up; trying again soon would only waste time. */
    builder->load_limit = SB_MAX(2 * builder->load, LOAD_LIMIT);
    return error;
}

static int add(struct sb_builder *builder, struct sb_sample sample, int64_t count,
               uint64_t weight_ns)
{
    const int64_t values[] = { count, (int64_t)weight_ns };
    int error = measure_new_stacks(builder);

    if (!error && builder->load >= builder->load_limit)
        error = coarsen(builder);
    if (!error)
        error = sb_profile_add_sample(builder->profile, &sample, values);
    if (error)
        return error;
    builder->load += load_of(builder, sample.stack);
    builder->latest_time_ns = SB_MAX(builder->latest_time_ns, sample.time_ns);
    builder->disorder_ns = SB_MAX(builder->disorder_ns, builder->latest_time_ns - sample.time_ns);
    return 0;
}

int sb_builder_add_sample(struct sb_builder *builder, uint32_t stack, uint32_t source,
                          uint64_t time_ns, uint64_t weight_ns)
{
    return add(builder, (struct sb_sample){ stack, source, since_start(builder, time_ns) }, 1,
               weight_ns);
}

int sb_builder_add_unsampled(struct sb_builder *builder, uint32_t source, uint64_t time_ns,
                             uint64_t weight_ns)
{
    struct sb_sample sample = { .label_set = source, .time_ns = since_start(builder, time_ns) };

    return intern_special_root(builder->profile, SB_NAME_UNSAMPLED, &sample.stack)
               ?: add(builder, sample, 0, weight_ns);
}
