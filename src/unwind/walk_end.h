/* Why a walk ended, in terms that a user can act on. */
#ifndef SB_UNWIND_WALK_END_H
#define SB_UNWIND_WALK_END_H

enum sb_walk_end {
    SB_WALK_COMPLETE,       /* reached the entry of the thread or fiber */
    SB_WALK_STACK_CUT,      /* needed memory beyond the copy */
    SB_WALK_GENERATED_CODE, /* the last frame is in no native module, and has no frame pointer */
    SB_WALK_UNKNOWN_CODE,   /* its module does not describe it, and the code cannot be followed */
    SB_WALK_BAD_RULES,      /* corrupt unwind data, or a frame that made no progress */
    SB_WALK_OTHER_STACK,    /* its caller is on a stack that was not copied */
    SB_WALK_NO_REGISTERS,   /* it needs a register that the snapshot of a blocked thread lacks */
    SB_WALK_FILE_MISSING,   /* its module's file was not found, or has been overwritten */
    SB_WALK_NO_DESCRIPTORS, /* that file, or the list of modules, could not be opened */
    SB_WALK_END_COUNT,
};

struct sb_walk_cause {
    const char *frame_name; /* of the frame that goes under [truncated] */
    const char *cure;       /* a clause without a capital or a full stop */
};

/* Both are NULL for SB_WALK_COMPLETE. */
struct sb_walk_cause sb_walk_end_cause(enum sb_walk_end end);

#endif
