/* Random profiles, and a text form in which two can be compared whatever their ids. */
#ifndef TESTS_PROFILE_SUPPORT_H
#define TESTS_PROFILE_SUPPORT_H

#include "engine/builder.h"
#include "model/inspect.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, 0)

enum { MS = 1000000, MODULE_COUNT = 3 };

struct modules {
    struct sb_module_cache *cache;
    struct sb_module *items[MODULE_COUNT]; /* this program, a custom one and a non-native one */
};

static inline struct modules open_modules(void)
{
    const struct sb_module_identity custom = { "custom", { 0xab, 0x01 }, 2, 0, 0 };
    const struct sb_module_identity lua = { .path = "lua" };
    struct modules modules;

    OK(sb_module_cache_create(&modules.cache));
    OK(sb_module_cache_open(modules.cache, "/proc/self/exe", &modules.items[0]));
    OK(sb_module_cache_declare(modules.cache, SB_MODULE_CUSTOM, &custom, 1 << 20,
                               &modules.items[1]));
    OK(sb_module_cache_declare(modules.cache, SB_MODULE_NON_NATIVE, &lua, 1 << 20,
                               &modules.items[2]));
    return modules;
}

/* Few distinct frames, so that stacks share callers and repeat. */
static inline struct sb_frame random_frame(const struct modules *modules, unsigned *seed)
{
    static const char *const names[] = { "script", "a;b \"c\"\n", "bad\xff\xc0 utf-8", "é" };
    int kind = rand_r(seed) % 8;

    return (struct sb_frame){ .address = 0x1000 + (uint64_t)(rand_r(seed) % 3),
                              .module = kind < 6 ? modules->items[kind % MODULE_COUNT] : NULL,
                              .name = kind == 2 || kind == 7 ? names[rand_r(seed) % 4] : NULL };
}

static inline int add_random_sample(struct sb_builder *builder, const struct modules *modules,
                                    unsigned *seed)
{
    struct sb_frame frames[6];
    struct sb_walk walk = { frames, 1 + (size_t)rand_r(seed) % SB_COUNT_OF(frames),
                            rand_r(seed) % 5 ? SB_WALK_COMPLETE : SB_WALK_STACK_CUT };
    const struct sb_label_value labels[] = { { "request", NULL, rand_r(seed) % 3 - 1 },
                                             { "route", "/caf\xe9", 0 } };
    struct sb_sample_source source = {
        .pid = 7, .process_name = "app", .thread_name = "worker", .labels = labels
    };
    uint64_t time_ns = (uint64_t)(rand_r(seed) % 5000) * 1000;
    uint64_t weight_ns = (uint64_t)rand_r(seed);
    uint32_t stack, source_id;
    int error;

    source.tid = (uint32_t)rand_r(seed) % 3;
    source.blocked = rand_r(seed) % 2;
    source.label_count = (size_t)rand_r(seed) % 3;
    for (size_t i = 0; i < walk.frame_count; i++)
        frames[i] = random_frame(modules, seed);
    if ((error = sb_builder_intern_source(builder, &source, &source_id)))
        return error;
    if (rand_r(seed) % 10 == 0)
        return sb_builder_add_unsampled(builder, SB_GAP_LOST, source_id, time_ns, weight_ns);
    return sb_builder_intern_stack(builder, &walk, &stack)
               ?: sb_builder_add_sample(builder, stack, source_id, time_ns, weight_ns);
}

static inline void describe_location(const struct sb_profile *profile, uint32_t id, FILE *out)
{
    const struct sb_location *location = &profile->locations.items[id];
    const struct sb_profile_mapping *mapping = &profile->mappings.items[location->mapping];

    fprintf(out, " {%d %" PRIx64 " %s %s %" PRIx64 " %" PRIx64 " %" PRIx64 " %d %u",
            sb_profile_location_kind(profile, id), location->address,
            sb_profile_text(profile, mapping->path), sb_profile_text(profile, mapping->build_id),
            mapping->start, mapping->limit, mapping->file_offset, mapping->file_addresses,
            mapping->flags);
    for (uint32_t i = 0; i < location->line_count; i++) {
        struct sb_line line = profile->lines.items[location->first_line + i];
        const struct sb_function *function = &profile->functions.items[line.function];

        fprintf(out, " %s/%s/%s:%u:%u", sb_profile_text(profile, function->name),
                sb_profile_text(profile, function->system_name),
                sb_profile_text(profile, function->file), function->start_line, line.line);
    }
    fputc('}', out);
}

static inline char *describe_sample(const struct sb_profile *profile, size_t index)
{
    static const char *const names[] = { "thread", "tid",     "process", "pid",
                                         "state",  "request", "route" };
    struct sb_sample sample = profile->samples.items[index];
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    fprintf(out, "%" PRId64 " %" PRId64 " %" PRId64 " %u", profile->start_unix_ns + sample.time_ns,
            sb_profile_values(profile, index)[0], sb_profile_weight(profile, index),
            profile->label_sets.items[sample.label_set].count);
    for (size_t i = 0; i < SB_COUNT_OF(names); i++) {
        const struct sb_label *label = sb_profile_find_label(profile, sample.label_set, names[i]);

        if (label)
            fprintf(out, " %s=%s/%" PRId64 "/%s", names[i], sb_profile_text(profile, label->text),
                    label->number, sb_profile_text(profile, label->unit));
    }
    for (uint32_t s = sample.stack; s; s = profile->stacks.items[s].caller)
        describe_location(profile, profile->stacks.items[s].location, out);
    fclose(out);
    return text;
}

static inline int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static inline void assert_same_samples(const struct sb_profile *a, const struct sb_profile *b)
{
    size_t count = a->samples.count;
    char **texts = calloc(2 * count + 1, sizeof *texts);

    assert_int_equal(count, b->samples.count);
    for (size_t i = 0; i < count; i++) {
        texts[i] = describe_sample(a, i);
        texts[count + i] = describe_sample(b, i);
    }
    qsort(texts, count, sizeof *texts, compare_texts);
    qsort(texts + count, count, sizeof *texts, compare_texts);
    for (size_t i = 0; i < count; i++) {
        assert_string_equal(texts[i], texts[count + i]);
        free(texts[i]);
        free(texts[count + i]);
    }
    free(texts);
}

#endif
