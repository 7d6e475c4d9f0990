/* Collects walked samples into a profile. One thread at a time. */
#ifndef SB_ENGINE_BUILDER_H
#define SB_ENGINE_BUILDER_H

#include "engine/sample.h"

struct sb_builder;
struct sb_profile;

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
    const char *command;
    enum sb_cpu_mode mode;
    bool runnable;
};

/* `start_ns` is CLOCK_MONOTONIC, as are the times of samples. */
int sb_builder_create(enum sb_profile_kind kind, uint64_t period_ns, uint64_t start_ns,
                      struct sb_builder **out);
void sb_builder_destroy(struct sb_builder *builder);

/* Adds a sample with its labels. Its event becomes a sample type of the profile. */
int sb_builder_add(struct sb_builder *builder, const struct sb_walked_sample *sample);

/* So long after a period, its samples have all come. */
#define SB_LABEL_DELAY_NS UINT64_C(250000000)

/* Labels the samples that the request covers, those of process `pid` unless that is 0. Samples of
 * the period that are added soon afterwards get the label too. */
int sb_builder_label(struct sb_builder *builder, uint32_t pid,
                     const struct sb_item_request *request);

/* Applies now the items of the periods that ended by `before_ns`. */
int sb_builder_apply_periods(struct sb_builder *builder, uint64_t before_ns);

/* Makes the items that `from` has for its whole profile apply to this one too. */
int sb_builder_inherit_items(struct sb_builder *builder, const struct sb_builder *from);

/* Multiplies the times of all samples. */
void sb_builder_scale(struct sb_builder *builder, double factor);

/* ---- The steps of sb_builder_add() ---- */

/* Stores a stack once and returns its id. One that is not complete gets a [truncated] root, and its
 * cause. */
int sb_builder_intern_stack(struct sb_builder *builder, const struct sb_walk *walk, uint32_t *out);

/* Stores a source once and returns its id. */
int sb_builder_intern_source(struct sb_builder *builder, const struct sb_sample_source *source,
                             uint32_t *out);

int sb_builder_add_sample(struct sb_builder *builder, uint32_t stack, uint32_t source,
                          uint64_t time_ns, uint64_t weight_ns);

/* Adds time that no sample covers, under [unsampled]. */
int sb_builder_add_unsampled(struct sb_builder *builder, enum sb_gap gap, uint32_t source,
                             uint64_t time_ns, uint64_t weight_ns);

/* ---- The result ---- */

/* The profile so far, which the builder owns. Its mappings point to their modules, so the module
 * cache must outlive its naming. */
struct sb_profile *sb_builder_profile(struct sb_builder *builder);

/* Sets the duration and applies the labels that wait. No sample may be added afterwards. After a
 * failure the profile lacks some labels. */
int sb_builder_finish(struct sb_builder *builder, uint64_t end_ns);

#endif
