/* The options that `report` and `diff` share: what to read, which samples, and how to show them. */
#ifndef SB_CLI_VIEW_OPTIONS_H
#define SB_CLI_VIEW_OPTIONS_H

#include "cli/options/getopt_tables.h"
#include "report/filter.h"
#include "report/formats/output.h"
#include "report/hide.h"
#include "report/load.h"
#include "report/top.h"

struct sb_view_options {
    struct sb_load_options load;
    struct sb_filter filter;
    struct sb_hiding hiding;
    sb_texts outputs;
    struct sb_output_options output;
    enum sb_top_order order;
    size_t rows;
    bool has_rows; /* it was given */
    bool json, help;
    /* The caller does not mind table entries that no sample uses, so loading need not drop them. */
    bool allow_unused;
    struct sb_why_empty why_empty; /* of the last load */
};

/* A command, and what takes the options that it does not share. */
struct sb_own_options {
    enum sb_command_id command;
    int (*apply)(void *context, int option, const char *argument);
    void *context;
};

/* Leaves the operands at argv[optind] onwards. Release with sb_view_options_deinit(), even after a
 * failure. */
int sb_view_options_parse(struct sb_view_options *view, const struct sb_own_options *own, int argc,
                          char **argv);
void sb_view_options_deinit(struct sb_view_options *view);

/* Reads "2.5" or "2.5%". `option` is for the error. */
int sb_parse_percent(const char *option, const char *text, double *out);

/* Reads, merges and filters the profiles, and hides frames. */
int sb_view_load(struct sb_view_options *view, char *const *paths, size_t count,
                 struct sb_profile **out);

/* Fails if there are filters and they left no sample. */
int sb_view_check_not_emptied(const struct sb_view_options *view, size_t sample_count);

/* Tries every output, and complains of each one that fails. */
bool sb_view_write_outputs(const struct sb_view_options *view, const struct sb_profile *profile);

/* Reports a failure to write standard output. */
int sb_view_flush(void);

#endif
