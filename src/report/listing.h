/* What the views that show source text share. */
#ifndef SB_REPORT_LISTING_H
#define SB_REPORT_LISTING_H

#include "report/source.h"

#include <stdio.h>

/* How far a source file can be trusted. */
struct sb_source_state {
    const char *name;    /* "current", "changed" or "missing" */
    const char *warning; /* to follow the file's name; may be empty */
};

struct sb_source_state sb_source_state(const struct sb_source_file *source,
                                       const struct sb_profile *profile);

/* NULL if the file has no such line. */
static inline const char *sb_source_line(const struct sb_source_file *source, uint32_t number)
{
    return number && number <= source->lines.count ? source->lines.items[number - 1] : NULL;
}

/* Prints a line of source with its tabs expanded, and no line break. */
void sb_print_source_text(const char *text, FILE *stream);

#endif
