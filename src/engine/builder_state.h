/* What the files of the builder share. */
#ifndef SB_ENGINE_BUILDER_STATE_H
#define SB_ENGINE_BUILDER_STATE_H

#include "engine/builder.h"
#include "labels/format.h"
#include "model/profile.h"

struct sb_known_frame {
    const struct sb_module *module;
    uint64_t address;
    uint32_t id;
};

/* The times of SB_SAMPLES_PER_BLOCK samples in a row, which come only roughly in order. */
struct sb_block_times {
    int64_t earliest_ns;
    int64_t latest_so_far_ns; /* in this block or any before it */
};

enum { SB_SAMPLES_PER_BLOCK = 64 };

struct sb_waiting_item {
    uint32_t pid;
    struct sb_item_request request;
};

struct sb_recent_source {
    uint32_t pid, tid, state;
    uint32_t thread_name, process_name, command; /* strings */
    uint32_t label_set;
};

enum { SB_RECENT_SOURCES = 64 };

struct sb_builder {
    struct sb_profile *profile;
    enum sb_profile_kind kind;
    uint64_t start_ns;
    int64_t latest_time_ns;
    int64_t coarse_until_ns; /* the end of the last step that has been added up */
    size_t load, load_limit;

    SB_ARRAY(uint32_t) mapping_of_module;   /* by module index; 0 until it is used */
    SB_ARRAY(struct sb_known_frame) frames; /* each with its location */
    struct sb_hash_index frame_index;
    SB_ARRAY(struct sb_known_frame)
    previous;                         /* the last complete walk, root first, with its stacks */
    SB_ARRAY(uint32_t) depths;        /* by stack */
    SB_ARRAY(struct sb_label) labels; /* scratch */
    struct sb_recent_source recent_sources[SB_RECENT_SOURCES]; /* by thread id */

    SB_ARRAY(struct sb_block_times) blocks;
    size_t covered_count; /* how many samples the blocks cover */
    SB_ARRAY(struct sb_waiting_item) period_items, profile_items;
    size_t applied_count; /* of the first */
};

static inline int64_t sb_builder_since_start(const struct sb_builder *builder, uint64_t time_ns)
{
    return time_ns > builder->start_ns ? (int64_t)SB_MIN(time_ns - builder->start_ns, INT64_MAX)
                                       : 0;
}

/* The stack of [truncated] or [unsampled], with its cause. */
int sb_builder_intern_root(struct sb_profile *profile, const char *name, const char *cause,
                           uint32_t *out);

int sb_builder_intern_labels(struct sb_builder *builder, const struct sb_walked_sample *sample,
                             uint32_t *out);

/* Interns a label of the program's. */
int sb_builder_intern_item(struct sb_builder *builder, const struct stackbeat_item *item,
                           struct sb_label *out);

int sb_builder_apply_profile_items(struct sb_builder *builder);

#endif
