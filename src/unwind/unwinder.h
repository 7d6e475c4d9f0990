/* Auxiliary unwinders: code that knows frames which the native unwinder does not.
 *
 * A walk records the interrupted frame, then repeats: the unwinder of the highest priority that
 * accepts the last frame is called to leave it. The native unwinder comes last and accepts all but
 * non-native modules. An unwinder that accepts a frame and fails is not followed by a lower one. */
#ifndef SB_UNWIND_UNWINDER_H
#define SB_UNWIND_UNWINDER_H

#include "unwind/walker.h"

/* A walk in progress; valid during the call that receives it. */
struct sb_cursor;

enum sb_unwind_result {
    SB_UNWIND_COMPLETED,    /* the last frame is the root */
    SB_UNWIND_UNRECOGNISED, /* the last frame is for another unwinder */
    SB_UNWIND_ABORTED,      /* nobody can go on */
};

/* Any function may be NULL, but can_unwind needs try_unwind. */
struct sb_unwinder {
    int priority; /* the higher goes first; among equals, the newer */
    void *context;
    /* Runs before the first frame is recorded: the place to add and retire modules. */
    void (*begin_walk)(void *context, struct sb_cursor *cursor);
    /* `frame` is the last frame, which matches the cursor's registers. It may have no module. */
    bool (*can_unwind)(void *context, struct sb_cursor *cursor, const struct sb_frame *frame);
    /* Steps to one caller or several. The walk ends if it takes no step. */
    enum sb_unwind_result (*try_unwind)(void *context, struct sb_cursor *cursor);
    /* Runs when all frames are known: the place to insert script frames among them. */
    void (*end_walk)(void *context, struct sb_cursor *cursor);
    /* can_unwind never accepts a frame in a native module. Saying so keeps walks fast. */
    bool skips_native_modules;
};

/* A zeroed chain is empty. */
struct sb_unwinder_chain {
    struct sb_unwinder *items; /* in the order they are asked */
    size_t count, capacity;
};

/* Copies `unwinder`. Not during a walk. Failure: -ENOMEM. */
int sb_unwinder_chain_add(struct sb_unwinder_chain *chain, const struct sb_unwinder *unwinder);
void sb_unwinder_chain_deinit(struct sb_unwinder_chain *chain);

/* ---- Reading ---- */

/* Its `extra` holds what the capture hooks saved for this sample. */
const struct sb_snapshot *sb_cursor_snapshot(const struct sb_cursor *cursor);
struct sb_address_space *sb_cursor_space(const struct sb_cursor *cursor);

/* Those of the last frame. Past the first frame, the PC is a return address. */
const struct sb_registers *sb_cursor_registers(const struct sb_cursor *cursor);

/* Copies from the snapshot's stacks. Fails, leaving `out` untouched, unless all of it is there. */
bool sb_cursor_read(const struct sb_cursor *cursor, uint64_t address, size_t size_bytes, void *out);

/* Where a frame was in the running thread. An inserted frame has address 0 and its caller's SP. */
struct sb_frame_place {
    uint64_t runtime_address; /* of the instruction that sb_frame.address means */
    uint64_t stack_pointer;
};

size_t sb_cursor_frame_count(const struct sb_cursor *cursor);

/* Frame 0 is the leaf. The caller may set `name`, and with it `module` and `address`. Valid until
 * the next frame is added. A name must last until the walk's frames have been consumed. */
struct sb_frame *sb_cursor_frame(struct sb_cursor *cursor, size_t index);
struct sb_frame_place sb_cursor_frame_place(const struct sb_cursor *cursor, size_t index);

/* ---- Adding frames. Each returns false, adding nothing, if it cannot. ---- */

/* Moves to the caller that has these registers, whose PC is a return address, and appends its
 * frame. SP must be known, and above the last frame's (or equal to it, from an interrupted one). */
bool sb_cursor_step(struct sb_cursor *cursor, const struct sb_registers *caller);

/* Steps by the frame pointer, if its chain leads to a call in known code. It also copes with an
 * interrupted frame that was called from known code and has not set up its frame pointer. */
bool sb_cursor_step_frame_pointer(struct sb_cursor *cursor);

/* Inserts a frame at `index` (at most the count), so that it appears called by the frame that was
 * there. The registers do not change. `frame->name` or `frame->module` should be set. */
bool sb_cursor_insert_frame(struct sb_cursor *cursor, size_t index, const struct sb_frame *frame);

#endif
