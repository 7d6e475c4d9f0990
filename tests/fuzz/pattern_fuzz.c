/* The patterns and label tests that a user types. */
#include "report/label_filter.h"
#include "report/nearest.h"
#include "report/pattern.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct sb_pattern pattern;

    /* Whatever else it means, a pattern matches its own text. */
    if (sb_pattern_init(&pattern, text) || !sb_pattern_matches(&pattern, pattern.text))
        abort();
    sb_pattern_matches(&pattern, "größe::operator()<aaaaaaaaaaaaaaaa, 12>");
    sb_pattern_deinit(&pattern);
    sb_label_test_check(text);
    sb_nearest_offer(&(struct sb_nearest){ .wanted = text }, "candidate");
    free(text);
    return 0;
}
