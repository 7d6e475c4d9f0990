/* The engine as the command runs it: a recording of other processes, served by a loop that polls,
 * and built into one profile for each window. All of it belongs to the main thread. */
#ifndef SB_RECORD_RECORDER_H
#define SB_RECORD_RECORDER_H
#include "engine/account.h"
#include "engine/builder.h"
#include "engine/throttling.h"
#include "record/family.h"

struct sb_recorder {
    struct sb_recording *recording;
    struct sb_account *account;
    struct sb_family family;
    struct sb_builder *builder; /* of the current window */
    uint64_t window_start_ns;
    struct sb_module_cache *modules;
    struct sb_walker *walker;
    struct sb_pipeline *pipeline;
    struct sb_heap_watch *heap; /* NULL without --heap */
    bool has_locks;
    struct sb_throttling throttling; /* in wall mode */
    struct sb_task throttling_task;
    size_t next_to_check;
};

/* Call sb_recorder_deinit() even if this fails. The recorder must not move. */
int sb_recorder_init(struct sb_recorder *recorder, enum sb_profile_kind kind, uint64_t period_ns);

/* Accepts a zeroed one. */
void sb_recorder_deinit(struct sb_recorder *recorder);

/* Serves the tasks until the recording ends. Returns the first failure of any. */
int sb_recorder_run(struct sb_recorder *recorder);

/* Flushes the sources, squares the profile with the kernel's account, and starts the next window at
 * the same instant. The caller owns *out, whose profile has no names yet. */
int sb_recorder_close_window(struct sb_recorder *recorder, struct sb_builder **out);

#endif
