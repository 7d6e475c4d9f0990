/* The functions that a user means by the FUNCTION of --callers, --lines and --asm. */
#ifndef SB_REPORT_CHOICE_H
#define SB_REPORT_CHOICE_H

#include "report/printer.h"

struct sb_choice {
    struct sb_frames frames;
    struct sb_frame_sum *sums; /* by frame */
    int64_t *weight_of_stack;  /* of the samples that end there */
    SB_ARRAY(uint32_t) chosen; /* frames, the heaviest first; at most the printer's rows */
    size_t fitting_count;      /* before that cut */
    uint8_t *is_chosen;        /* by frame */
    SB_ARRAY(uint32_t) stacks; /* those with weight and a chosen frame */
};

/* Chooses the functions with exactly that name; failing that, those that have it without their
 * scopes, template arguments and parameters; failing that, those that match it as a pattern.
 * Release with sb_choice_deinit(), even after a failure.
 * Failure: -ENOENT, naming the nearest, if none has weight; -EINVAL for a bad pattern. */
int sb_choice_init(struct sb_choice *choice, const struct sb_printer *printer, const char *name);
void sb_choice_deinit(struct sb_choice *choice);

/* In text, says how many functions were left out, if any. */
void sb_choice_note_rest(const struct sb_choice *choice, const struct sb_printer *printer);

#endif
