/* What a regular expression compiles to. */
#ifndef SB_REPORT_REGEX_PROGRAM_H
#define SB_REPORT_REGEX_PROGRAM_H

#include "base/array.h"
#include "report/regex.h"

#include <stdint.h>

enum { SB_REGEX_MAX_STEPS = 4000 };

enum sb_regex_operation {
    SB_REGEX_AMONG,     /* takes a character that is in one of the ranges */
    SB_REGEX_NOT_AMONG, /* or in none */
    SB_REGEX_FORK,      /* goes on both to the next step and by `distance` */
    SB_REGEX_JUMP,
    SB_REGEX_AT_START,
    SB_REGEX_AT_END,
    SB_REGEX_AT_WORD_EDGE,
    SB_REGEX_MATCH,
};

/* Distances are relative, so that a run of steps can be moved and copied. */
struct sb_regex_step {
    enum sb_regex_operation operation;
    int32_t distance;
    uint32_t first_range, range_count;
};

struct sb_regex_range {
    uint32_t first, last; /* code points */
};

struct sb_regex {
    SB_ARRAY(struct sb_regex_step) steps;
    SB_ARRAY(struct sb_regex_range) ranges;
    bool ignore_case;

    /* For matching. */
    uint64_t position, reached_at[SB_REGEX_MAX_STEPS];
    int32_t pending[3 * SB_REGEX_MAX_STEPS], waiting[SB_REGEX_MAX_STEPS];
};

/* Takes one code point from text that is not at its end. */
static inline uint32_t sb_regex_take_character(const char **text)
{
    uint32_t code = (unsigned char)*(*text)++;

    if (code >= 0xc0)
        for (code &= code >= 0xf0 ? 0x07 : code >= 0xe0 ? 0x0f : 0x1f; (**text & 0xc0) == 0x80;)
            code = code << 6 | (*(*text)++ & 0x3f);
    return code;
}

#endif
