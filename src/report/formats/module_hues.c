#include "report/formats/module_hues.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

enum { JIT_HUE = 125 };

/* None is near the green of JIT code or the magenta of the page's search. */
static const unsigned ranked_hues[] = { 30, 262, 54, 166, 350, 80, 10, 244, 42, 150 };

static const struct {
    const char *prefix;
    unsigned hue;
} system_libraries[] = {
    { "libc.so", 208 },   { "libc-", 208 },    { "libpthread", 208 }, { "ld-", 222 },
    { "libm.so", 186 },   { "libm-", 186 },    { "[vdso]", 196 },     { "libstdc++", 230 },
    { "libc++.so", 230 }, { "libgcc_s", 230 },
};

/* Returns 0 if the module has none. */
static unsigned fixed_hue(const struct sb_module_hue *module)
{
    if (module->kind == SB_FRAME_JIT)
        return JIT_HUE;
    for (size_t i = 0; i < SB_COUNT_OF(system_libraries); i++) {
        const char *prefix = system_libraries[i].prefix;

        if (!strncmp(module->name, prefix, strlen(prefix)))
            return system_libraries[i].hue;
    }
    return 0;
}

static int intern_module(struct sb_module_hues *hues, struct sb_hash_index *index,
                         const struct sb_named_frame *frame, uint32_t *out)
{
    struct sb_module_hue module = { .name = frame->module, .kind = frame->kind };
    uint32_t hash = sb_hash_bytes(module.name, strlen(module.name));

    SB_HASH_INDEX_FOR_EACH (id, index, hash) {
        if (!strcmp(hues->modules.items[id].name, module.name)) {
            *out = id;
            return 0;
        }
    }
    return SB_HASH_INDEX_APPEND(index, hash, &hues->modules, module, out);
}

static int by_weight(const void *first, const void *second, void *items)
{
    const struct sb_module_hue *modules = items;
    const struct sb_module_hue *a = &modules[*(const uint32_t *)first];
    const struct sb_module_hue *b = &modules[*(const uint32_t *)second];

    return a->self == b->self ? strcmp(a->name, b->name) : a->self > b->self ? -1 : 1;
}

static void add_weights(struct sb_module_hues *hues, const struct sb_profile *profile,
                        const struct sb_frames *frames)
{
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t location = profile->stacks.items[profile->samples.items[i].stack].location;
        uint32_t leaf = frames->ids.items[frames->first[location]];

        hues->modules.items[hues->module_of_frame[leaf]].self += sb_profile_weight(profile, i);
    }
}

static void assign_hues(struct sb_module_hues *hues)
{
    struct sb_module_hue *modules = hues->modules.items;
    size_t count = hues->modules.count, rank = 0;

    for (uint32_t id = 0; id < count; id++)
        hues->heaviest_first[id] = id;
    qsort_r(hues->heaviest_first, count, sizeof(uint32_t), by_weight, modules);
    for (size_t i = 0; i < count; i++) {
        struct sb_module_hue *module = &modules[hues->heaviest_first[i]];

        module->hue = fixed_hue(module) ?: ranked_hues[rank % SB_COUNT_OF(ranked_hues)];
        rank += *module->name && !fixed_hue(module);
    }
}

int sb_module_hues_init(struct sb_module_hues *hues, const struct sb_profile *profile,
                        const struct sb_frames *frames)
{
    size_t frame_count = frames->frames.count;
    struct sb_hash_index index = { 0 };
    int error = 0;

    *hues = (struct sb_module_hues){ .module_of_frame = calloc(frame_count, sizeof(uint32_t)),
                                     .heaviest_first = calloc(frame_count, sizeof(uint32_t)) };
    if (!hues->module_of_frame || !hues->heaviest_first)
        return sb_fail_no_memory();
    for (size_t i = 0; !error && i < frame_count; i++)
        error = intern_module(hues, &index, &frames->frames.items[i], &hues->module_of_frame[i]);
    sb_hash_index_deinit(&index);
    if (error)
        return error;
    add_weights(hues, profile, frames);
    assign_hues(hues);
    return 0;
}

void sb_module_hues_deinit(struct sb_module_hues *hues)
{
    free(hues->modules.items);
    free(hues->module_of_frame);
    free(hues->heaviest_first);
}
