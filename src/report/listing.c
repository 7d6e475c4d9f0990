#include "report/listing.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { TAB_COLUMNS = 8 };

struct sb_source_state sb_source_state(const struct sb_source_file *source,
                                       const struct sb_profile *profile)
{
    if (!source->text)
        return (struct sb_source_state){ "missing",
                                         " (not found; --source-dir says where to look)" };
    if (sb_source_is_newer(source, profile))
        return (struct sb_source_state){
            "changed", " (CHANGED since the recording: weights may be beside the wrong text)"
        };
    return (struct sb_source_state){ "current", "" };
}

void sb_print_source_text(const char *text, FILE *stream)
{
    char *copy = strdup(text), *rest = copy;

    for (size_t column = 0; rest;) {
        column += sb_text_print_within(strsep(&rest, "\t"), SIZE_MAX, stream);
        if (rest)
            column += (size_t)fprintf(stream, "%*s", (int)(TAB_COLUMNS - column % TAB_COLUMNS), "");
    }
    free(copy);
}
