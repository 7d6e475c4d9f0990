/* What a profile's entries mean to a reader. */
#ifndef SB_MODEL_INSPECT_H
#define SB_MODEL_INSPECT_H

#include "model/profile.h"

enum sb_frame_kind {
    SB_FRAME_NATIVE,
    SB_FRAME_JIT, /* generated or interpreted code */
    SB_FRAME_TRUNCATED,
    SB_FRAME_UNSAMPLED,
};

enum sb_frame_kind sb_profile_location_kind(const struct sb_profile *profile, uint32_t location);

/* The last part of a path. Unlike basename(), it is the same with every C library. */
const char *sb_path_file_name(const char *path);

/* The last part of the mapping's path; empty for mapping 0. */
const char *sb_profile_module_name(const struct sb_profile *profile, uint32_t mapping);

/* How many frames a location shows as: its lines, or one if it has none. */
static inline uint32_t sb_location_frame_count(const struct sb_location *location)
{
    return location->line_count ? location->line_count : 1;
}

#define SB_NAME_UNKNOWN "[unknown]"

enum { SB_FRAME_NAME_BYTES = 288 };

/* The name of frame `index` of a location; 0 is the innermost. One that has no name is written to
 * `buffer` as "module+0xADDRESS", or is "[unknown]" outside every mapping. */
const char *sb_profile_frame_name(const struct sb_profile *profile, uint32_t location,
                                  uint32_t index, char buffer[SB_FRAME_NAME_BYTES]);

bool sb_profile_has_label(const struct sb_profile *profile, uint32_t label_set, const char *name,
                          const char *text);
bool sb_profile_is_blocked(const struct sb_profile *profile, uint32_t label_set);
bool sb_profile_is_runnable(const struct sb_profile *profile, uint32_t label_set);

/* Whether the weights are nanoseconds. */
bool sb_profile_weighs_time(const struct sb_profile *profile);

/* The time between samples that was asked for; 0 if the period is unknown or not a time. */
int64_t sb_profile_period_ns(const struct sb_profile *profile);

/* The index of the type with this name, or -1. The type "samples" counts real samples. */
int sb_profile_find_type(const struct sb_profile *profile, const char *name);

/* How far the profile can be trusted. The figures come from its samples, so they stay right
 * through merging and filtering. */
struct sb_health {
    const char *clock; /* empty unless stackbeat recorded the profile */
    uint64_t lost_samples;
    int64_t samples, truncated_samples;
    int64_t total_weight, unsampled_weight;
    double complete_share; /* 0 to 1; 1 if there are no samples */
    double requested_hz;   /* 0 if unknown */
    double real_hz;        /* samples for each second that they stand for; 0 if unknown */
};

int sb_profile_health(const struct sb_profile *profile, struct sb_health *out);

#endif
