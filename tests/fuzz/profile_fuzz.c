/* The pprof and folded readers, and then every view and writer on what they accept. */
#include "model/merge.h"
#include "model/pprof.h"
#include "model/read.h"
#include "report/breakdown.h"
#include "report/callers.h"
#include "report/diff.h"
#include "report/filter.h"
#include "report/formats/folded.h"
#include "report/formats/gecko.h"
#include "report/formats/html.h"
#include "report/formats/speedscope.h"
#include "report/formats/svg.h"
#include "report/hide.h"
#include "report/overview.h"
#include "report/rounding.h"
#include "report/terminal.h"
#include "report/tree.h"

#include <stdlib.h>

/* Gecko JSON has a row for every period, up to millions, which would slow the search. */
enum { MAX_GECKO_ROWS = 1000 };

static void view(const struct sb_profile *profile, FILE *stream)
{
    const struct sb_output_options options = { 0 };
    const struct sb_printer printer = sb_text_printer(profile, SIZE_MAX, stream);

    sb_health_print(profile, stream);
    sb_overview_print(&printer);
    sb_breakdown_print(&printer, "file");
    sb_callers_print(&printer, "a");
    sb_tree_print(&printer, 0);
    sb_folded_write(profile, &options, stream);
    sb_html_write(profile, &options, stream);
    sb_svg_write(profile, &options, stream);
    sb_speedscope_write(profile, &options, stream);
    if (sb_total_weight(profile) / sb_rounding_to_periods(profile).unit < MAX_GECKO_ROWS)
        sb_gecko_write(profile, &options, stream);
}

static struct sb_profile *write_and_read(const struct sb_profile *profile)
{
    struct sb_profile *copy;
    struct sb_bytes bytes;

    if (sb_pprof_encode(profile, &bytes, NULL) ||
        sb_profile_read_bytes(bytes.items, bytes.count, &copy) ||
        copy->samples.count != profile->samples.count)
        abort();
    free(bytes.items);
    return copy;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *patterns[] = { "a.*" };
    static const struct sb_filter filter = { .ignore = { patterns, 1, 1 }, .from_ns = 1 };
    static FILE *stream;
    struct sb_profile *profile, *copy;
    struct sb_diff diff;
    const char *name;

    stream = stream ?: fopen("/dev/null", "w");
    if (sb_profile_read_bytes(data, size, &profile))
        return 0;
    view(profile, stream);
    copy = write_and_read(profile);
    sb_profile_merge(copy, profile, NULL);
    sb_filter_apply(&filter, copy, &(struct sb_why_empty){ 0 });
    sb_hiding_apply(&(struct sb_hiding){ .inlined = true, .system = true }, copy);
    if (!sb_diff_init(&diff, profile, copy, size % 2)) {
        sb_diff_print(&diff, SB_TOP_BY_TOTAL, SIZE_MAX, stream);
        sb_diff_largest_growth(&diff, &name);
        sb_svg_write(copy, &(struct sb_output_options){ .baseline = profile, .diff = &diff },
                     stream);
    }
    sb_diff_deinit(&diff);
    sb_profile_destroy(copy);
    sb_profile_destroy(profile);
    return 0;
}
