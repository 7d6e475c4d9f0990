/* The functions that a profile's locations show as. Inlined calls are frames of their own, and all
 * the addresses of a function are one frame. */
#ifndef SB_REPORT_FRAMES_H
#define SB_REPORT_FRAMES_H

#include "model/inspect.h"

/* When two frames are the same. */
enum sb_frame_identity {
    SB_SAME_NAME_AND_MODULE,
    SB_SAME_NAME,
    SB_SAME_STABLE_NAME, /* and they take that name: see sb_name_stable() */
    /* With these, a frame is named after its place. */
    SB_SAME_MODULE,
    SB_SAME_FILE,
};

struct sb_named_frame {
    const char *name, *module; /* the module is a file's name without its folder, or empty */
    enum sb_frame_kind kind;   /* a cause under [truncated] or [unsampled] is of that kind */
    bool is_system;            /* see sb_is_system_code() */
    bool is_interpreter;       /* once sb_frames_mark_interpreter() has run */
};

struct sb_frames {
    SB_ARRAY(struct sb_named_frame) frames;
    /* The frames of a location, innermost first, are ids.items[first[location]] up to
     * ids.items[first[location + 1]]. Location 0 stands for an empty stack, and is "[unknown]". */
    uint32_t *first;
    SB_ARRAY(uint32_t) ids;

    /* Private. */
    struct sb_profile *names;
    struct sb_hash_index index;
};

/* Release with sb_frames_deinit(), even after a failure. */
int sb_frames_init(struct sb_frames *frames, const struct sb_profile *profile,
                   enum sb_frame_identity identity);
void sb_frames_deinit(struct sb_frames *frames);

/* Returns the id of the frame, or -1. The module is empty unless it is part of the identity. */
int64_t sb_frames_find(const struct sb_frames *frames, const char *name, const char *module);

/* The function that really holds a location's address. */
static inline uint32_t sb_outermost_frame(const struct sb_frames *frames, uint32_t location)
{
    return frames->ids.items[frames->first[location + 1] - 1];
}

/* The source file of frame `index` of a location, as a string; 0 if it has none. */
static inline uint32_t sb_frame_file(const struct sb_profile *profile,
                                     const struct sb_location *location, uint32_t index)
{
    if (index >= location->line_count)
        return 0;
    return profile->functions.items[profile->lines.items[location->first_line + index].function]
        .file;
}

/* Gives each stack the marks of all its frames. */
int sb_frames_mark_stacks(const struct sb_frames *frames, const struct sb_profile *profile,
                          const uint8_t *of_frame, uint8_t *of_stack);

/* Adds up one type of value for each stack. Returns NULL without memory; release with free(). */
int64_t *sb_sum_by_stack(const struct sb_profile *profile, size_t type);

/* A sample counts once toward a frame's total, however often the frame recurs in it. */
struct sb_frame_sum {
    int64_t self, total;
};

/* Adds up one type of value for each frame. Release *out with free(). */
int sb_frames_sum(const struct sb_frames *frames, const struct sb_profile *profile, size_t type,
                  struct sb_frame_sum **out);

/* The same for any weights by stack. They may be NULL for lack of memory. */
int sb_frames_sum_stacks(const struct sb_frames *frames, const struct sb_profile *profile,
                         const int64_t *by_stack, struct sb_frame_sum **out);

#endif
