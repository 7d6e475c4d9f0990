/* The reader's view of the images that write to a ring: one program in one process each. */
#ifndef SB_ENGINE_IMAGES_H
#define SB_ENGINE_IMAGES_H

#include "engine/recording.h"

struct sb_image {
    uint32_t id, epoch;
    size_t module_count;
    bool has_unloaded;
    uint64_t proof_address, proof;
    bool in_other_pid_namespace;
    int reserved_signal; /* or 0 for the reader's own */
    bool times_user_only;
    bool takes_no_perf, takes_no_trap;
    uint64_t silence_ns, silence_allowed_ns; /* see find_silent_threads() */
    uint64_t unseen_ns;                      /* see sb_tick_locks_find_unseen() */
    bool relays_samples;
    bool ended; /* it goes after the next drain */
    struct sb_process *process;
};

struct sb_images {
    const struct sb_source *owner;
    uint64_t cookie;
    bool have_no_timers;
    SB_ARRAY(struct sb_image) list;
    SB_ARRAY(unsigned char) record; /* a private copy of the one being read */
};

void sb_images_deinit(struct sb_images *images);

/* The result is NULL, or valid until an image is added or removed. */
struct sb_image *sb_images_find(const struct sb_images *images, uint32_t id);

/* Adds or updates the image of an SB_RECORD_IMAGE. A malformed one is ignored. */
int sb_images_read_record(struct sb_images *images, struct sb_recording *recording,
                          const struct sb_record *header, const void *bytes);

/* Adds this process, which then need send no image. */
int sb_images_add_own(struct sb_images *images, struct sb_recording *recording, uint32_t id,
                      struct sb_process **out);

/* From now on, the time that its samples lack is system time. */
void sb_image_note_user_only(struct sb_image *image);

/* Drop the images of ended processes in two steps, with a drain of the ring between them. */
void sb_images_mark_ended(struct sb_images *images);
void sb_images_remove_ended(struct sb_images *images, struct sb_recording *recording);

void sb_images_forget(struct sb_images *images, const struct sb_process *process);

/* Whether thread `tid` of process `pid` runs this image right now. */
bool sb_image_is_running_in(const struct sb_image *image, int pid, uint32_t tid);

#endif
