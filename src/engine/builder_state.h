/* What the files of the builder share. */
#ifndef SB_ENGINE_BUILDER_STATE_H
#define SB_ENGINE_BUILDER_STATE_H

#include "engine/builder.h"
#include "model/profile.h"

struct sb_known_frame {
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

    SB_ARRAY(uint32_t) mapping_of_module;   /* by module index; 0 until it is used */
    SB_ARRAY(struct sb_known_frame) frames; /* each with its location */
    struct sb_hash_index frame_index;
    SB_ARRAY(struct sb_known_frame)
    previous;                         /* the last complete walk, root first, with its stacks */
    SB_ARRAY(uint32_t) depths;        /* by stack */
    SB_ARRAY(struct sb_label) labels; /* scratch */
};

static inline int64_t sb_builder_since_start(const struct sb_builder *builder, uint64_t time_ns)
{
    return time_ns > builder->start_ns ? (int64_t)SB_MIN(time_ns - builder->start_ns, INT64_MAX)
                                       : 0;
}

/* The stack of one frame that is not code, such as [truncated]. */
int sb_builder_intern_root(struct sb_profile *profile, const char *name, uint32_t *out);

#endif
