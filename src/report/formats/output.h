/* The output files of `record -o` and `report -o`.
 *
 * An output is a path whose extension picks the format, or FORMAT:PATH for a path without one, as
 * in folded:/dev/stdout. "-" in place of that PATH is standard output. */
#ifndef SB_REPORT_FORMATS_OUTPUT_H
#define SB_REPORT_FORMATS_OUTPUT_H

#include "model/profile.h"

#include <stdio.h>

struct sb_diff;
struct sb_symbolizer_options;

struct sb_output_options {
    const char *title;         /* NULL for none */
    bool embed_source;         /* put the text of hot source lines in the page */
    bool shows_interpreter;    /* see report/interpreter.h */
    const char *source_folder; /* for sb_source_read(); may be NULL */
    const struct sb_symbolizer_options *debug_files; /* for sb_disassembler_create(); may be NULL */
    /* For a differential flame graph: the earlier profile. The written one is the later. */
    const struct sb_profile *baseline;
    const struct sb_diff *diff; /* how the two compare; set together with `baseline` */
};

/* A format's writer. `options` is never NULL. The caller checks the stream for write errors. */
typedef int sb_writer(const struct sb_profile *profile, const struct sb_output_options *options,
                      FILE *stream);

/* The formats, as lines for --help. */
void sb_output_print_formats(FILE *stream);

/* Refuses an unknown format or a path that cannot be written. Changes nothing. */
int sb_output_check(const char *output);

/* The same for a differential flame graph, which only some formats can hold. */
int sb_output_check_differential(const char *output);

/* Whether the output goes where standard output does. */
bool sb_output_is_stdout(const char *output);

/* Writes atomically. `options` may be NULL. */
int sb_output_write(const char *output, const struct sb_profile *profile,
                    const struct sb_output_options *options);

#endif
