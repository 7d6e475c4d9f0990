#include "report/pattern.h"

#include "base/error.h"
#include "report/names.h"
#include "report/nearest.h"
#include "report/regex.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* "module::load" is a name, not a prefix and a pattern. */
static bool take_prefix(const char **text, const char *prefix)
{
    bool found = !strncmp(*text, prefix, strlen(prefix)) && (*text)[strlen(prefix)] != ':';

    *text += found ? strlen(prefix) : 0;
    return found;
}

static bool has_capital(const char *text)
{
    for (const char *next = text; *next; next++)
        if (isupper((unsigned char)*next) && (next == text || next[-1] != '\\'))
            return true;
    return false;
}

int sb_pattern_init(struct sb_pattern *pattern, const char *given)
{
    int error;

    *pattern = (struct sb_pattern){ .given = given };
    pattern->of_module = take_prefix(&given, "module:");
    pattern->ignore_case = !take_prefix(&given, "case:") && !has_capital(given);
    pattern->text = strdup(given);
    if (!pattern->text)
        return sb_fail_no_memory();
    sb_name_drop_empty_arguments(pattern->text);
    error = sb_regex_create(pattern->text, pattern->ignore_case, &pattern->regex);
    if (error == -EINVAL)
        snprintf(pattern->flaw, sizeof pattern->flaw, "%s", sb_last_error());
    return error == -EINVAL ? 0 : error;
}

void sb_pattern_deinit(struct sb_pattern *pattern)
{
    free(pattern->text);
    sb_regex_destroy(pattern->regex);
}

static bool occurs_in(const struct sb_pattern *pattern, const char *text)
{
    return pattern->ignore_case ? strcasestr(text, pattern->text) : strstr(text, pattern->text);
}

bool sb_pattern_matches(const struct sb_pattern *pattern, const char *text)
{
    return occurs_in(pattern, text) || (pattern->regex && sb_regex_finds(pattern->regex, text));
}

/* Arguments count only if the pattern asks for them. Otherwise "alloc" would find every template
 * that has std::allocator among its own. Returns 1, 0 or -ENOMEM. */
static int matches_frame(const struct sb_pattern *pattern, const struct sb_named_frame *frame)
{
    bool wants_arguments = strchr(pattern->text, '<') || strstr(pattern->text, "\\(");
    char *plain;
    bool matches;

    if (pattern->of_module)
        return sb_pattern_matches(pattern, frame->module);
    if (!strpbrk(frame->name, "<("))
        return sb_pattern_matches(pattern, frame->name);
    if (!(plain = sb_name_plain(frame->name)))
        return sb_fail_no_memory();
    matches = sb_pattern_matches(pattern, plain) || !strcmp(pattern->given, frame->name) ||
              (wants_arguments ? sb_pattern_matches(pattern, frame->name)
                               : strchr(pattern->text, '(') && occurs_in(pattern, frame->name)) ||
              (sb_name_drop_qualifier(plain) && sb_pattern_matches(pattern, plain));
    free(plain);
    return matches;
}

int sb_pattern_check(const struct sb_pattern *pattern, const char *hint)
{
    if (pattern->regex)
        return 0;
    return sb_fail(EINVAL, "'%.100s' is in no name, and is not a regular expression: %s%s",
                   pattern->given, pattern->flaw, hint);
}

int sb_pattern_mark_frames(const char *given, const struct sb_frames *frames, uint8_t mark,
                           uint8_t *of_frame)
{
    struct sb_pattern pattern;
    int error = sb_pattern_init(&pattern, given);
    bool found = false;

    for (size_t frame = 0; !error && frame < frames->frames.count; frame++) {
        int result = matches_frame(&pattern, &frames->frames.items[frame]);

        error = SB_MIN(result, 0);
        found |= result > 0;
        of_frame[frame] |= result > 0 ? mark : 0;
    }
    if (!error && !found && !pattern.regex)
        error = sb_pattern_check(&pattern, sb_nearest_frame(given, frames, NULL).hint);
    sb_pattern_deinit(&pattern);
    return error;
}
