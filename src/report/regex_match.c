#include "report/regex_program.h"

#include <ctype.h>

static bool is_word(uint32_t code)
{
    return code < 0x80 && (isalnum((int)code) || code == '_');
}

static bool takes(const struct sb_regex *regex, const struct sb_regex_step *step, uint32_t code)
{
    bool has_twin = regex->ignore_case && code < 0x80 && isalpha((int)code);
    uint32_t twin = has_twin ? code ^ ('a' - 'A') : code;
    bool among = false;

    for (uint32_t i = 0; !among && i < step->range_count; i++) {
        struct sb_regex_range range = regex->ranges.items[step->first_range + i];

        among = (code >= range.first && code <= range.last) ||
                (twin >= range.first && twin <= range.last);
    }
    return among == (step->operation == SB_REGEX_AMONG);
}

/* Follows the `count` pending steps as far as they go between two characters, of which 0 is an end
 * of the text. Returns how many then wait for a character, or -1 at a match. */
static int settle(struct sb_regex *regex, int count, uint32_t before, uint32_t after)
{
    int waiting = 0;

    regex->position++;
    while (count) {
        int32_t at = regex->pending[--count];
        const struct sb_regex_step *step = &regex->steps.items[at];
        enum sb_regex_operation operation = step->operation;

        if (regex->reached_at[at] == regex->position)
            continue;
        regex->reached_at[at] = regex->position;
        if (operation == SB_REGEX_MATCH)
            return -1;
        if (operation == SB_REGEX_AMONG || operation == SB_REGEX_NOT_AMONG)
            regex->waiting[waiting++] = at;
        if (operation == SB_REGEX_FORK || operation == SB_REGEX_JUMP)
            regex->pending[count++] = at + step->distance;
        if (operation == SB_REGEX_FORK || (operation == SB_REGEX_AT_START && !before) ||
            (operation == SB_REGEX_AT_END && !after) ||
            (operation == SB_REGEX_AT_WORD_EDGE && is_word(before) != is_word(after)))
            regex->pending[count++] = at + 1;
    }
    return waiting;
}

bool sb_regex_finds(struct sb_regex *regex, const char *text)
{
    int count = 0;

    for (uint32_t before = 0, code;; before = code) {
        int waiting;

        code = *text ? sb_regex_take_character(&text) : 0;
        regex->pending[count++] = 0; /* a match may start anywhere */
        waiting = settle(regex, count, before, code);
        if (waiting < 0 || !code)
            return waiting < 0;
        count = 0;
        for (int i = 0; i < waiting; i++)
            if (takes(regex, &regex->steps.items[regex->waiting[i]], code))
                regex->pending[count++] = regex->waiting[i] + 1;
    }
}
