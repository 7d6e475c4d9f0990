#include "report/nearest.h"

#include "report/names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Only so much of the wanted text is compared. */
enum { MAX_WANTED_BYTES = 48 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest insertions, deletions, changes and swaps that make `wanted` a part of `text`. */
static size_t edits_to_part(const char *wanted, size_t length, const char *text)
{
    size_t columns[3][MAX_WANTED_BYTES + 1] = { 0 }, fewest = length;

    for (size_t i = 0; i <= length; i++)
        columns[2][i] = i;
    for (size_t at = 0; text[at]; at++) {
        size_t *now = columns[at % 3], *older = columns[(at + 1) % 3], *old = columns[(at + 2) % 3];

        for (size_t i = 1; i <= length; i++) {
            now[i] = SB_MIN(old[i], now[i - 1]) + 1;
            now[i] = SB_MIN(now[i], old[i - 1] + !same_letter(wanted[i - 1], text[at]));
            if (i > 1 && at && wanted[i - 1] == text[at - 1] && wanted[i - 2] == text[at])
                now[i] = SB_MIN(now[i], older[i - 2] + 1);
        }
        fewest = SB_MIN(fewest, now[length]);
    }
    return fewest;
}

void sb_nearest_offer(struct sb_nearest *nearest, const char *candidate)
{
    size_t length = strnlen(nearest->wanted, MAX_WANTED_BYTES), size = strlen(candidate);
    size_t edits = edits_to_part(nearest->wanted, length, candidate);
    size_t surplus = size > length ? size - length : length - size;
    bool is_better =
        edits < nearest->edits || (edits == nearest->edits && surplus < nearest->surplus);

    if (2 * edits > length || !size || (*nearest->best && !is_better))
        return;
    nearest->edits = edits;
    nearest->surplus = surplus;
    snprintf(nearest->best, sizeof nearest->best, "%s", candidate);
    snprintf(nearest->hint, sizeof nearest->hint, "; the nearest is '%.160s'", candidate);
}

struct sb_nearest sb_nearest_frame(const char *pattern, const struct sb_frames *frames,
                                   const struct sb_frame_sum *sums)
{
    bool of_module = !strncmp(pattern, "module:", strlen("module:"));
    struct sb_nearest nearest = { .wanted = pattern + (of_module ? strlen("module:") : 0) };

    for (size_t id = 0; id < frames->frames.count; id++) {
        const struct sb_named_frame *frame = &frames->frames.items[id];
        char *plain = of_module ? NULL : sb_name_plain(frame->name);

        if (!sums || sums[id].total)
            sb_nearest_offer(&nearest, plain ?: frame->module);
        free(plain);
    }
    return nearest;
}
