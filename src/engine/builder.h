/* Collects walked samples into a profile. One thread at a time. */
#ifndef SB_ENGINE_BUILDER_H
#define SB_ENGINE_BUILDER_H

#include "unwind/walker.h"

struct sb_builder;
struct sb_profile;

enum sb_profile_kind { SB_PROFILE_CPU, SB_PROFILE_WALL };

/* A text label if `text` is set, otherwise a number. The builder copies the strings. */
struct sb_label_value {
    const char *name;
    const char *text;
    int64_t number;
};

struct sb_sample_source {
    uint32_t pid, tid; /* 0 if unknown */
    const char *process_name, *thread_name;
    bool blocked;
    const struct sb_label_value *labels;
    size_t label_count;
};

/* `start_ns` is CLOCK_MONOTONIC, as are the times of samples. */
int sb_builder_create(enum sb_profile_kind kind, uint64_t period_ns, uint64_t start_ns,
                      struct sb_builder **out);
void sb_builder_destroy(struct sb_builder *builder);

/* Stores a stack once and returns its id. One that is not complete gets a [truncated] root. */
int sb_builder_intern_stack(struct sb_builder *builder, const struct sb_walk *walk, uint32_t *out);

/* Stores a source once and returns its id. */
int sb_builder_intern_source(struct sb_builder *builder, const struct sb_sample_source *source,
                             uint32_t *out);

int sb_builder_add_sample(struct sb_builder *builder, uint32_t stack, uint32_t source,
                          uint64_t time_ns, uint64_t weight_ns);

/* Adds time that no sample covers, under [unsampled]. */
int sb_builder_add_unsampled(struct sb_builder *builder, uint32_t source, uint64_t time_ns,
                             uint64_t weight_ns);

/* Gives the label to the samples already added whose times are in [start_ns, end_ns): those of
 * thread `tid`, or of every thread if it is 0. It replaces any label of that name. */
int sb_builder_label_period(struct sb_builder *builder, uint64_t start_ns, uint64_t end_ns,
                            uint32_t tid, const struct sb_label_value *label);

/* The profile so far, which the builder owns. Its mappings point to their modules, so the module
 * cache must outlive its naming. */
struct sb_profile *sb_builder_profile(struct sb_builder *builder);

/* Sets the duration. No sample may be added afterwards. */
void sb_builder_finish(struct sb_builder *builder, uint64_t end_ns);

#endif
