#include "base/duration.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

static const struct {
    const char *name;
    uint64_t ns;
} units[] = {
    { "ns", 1 },
    { "us", SB_NS_PER_US },
    { "ms", SB_NS_PER_MS },
    { "s", SB_NS_PER_S },
    { "m", 60 * SB_NS_PER_S },
    { "h", 3600 * SB_NS_PER_S },
    { "d", 86400 * SB_NS_PER_S },
};

/* strtod() would follow the host's locale, and accept signs, exponents and "inf". */
static bool take_number(const char **text, long double *out)
{
    long double digits = 0, divisor = 1;
    bool in_fraction = false, any = false;

    for (;; ++*text) {
        if (**text >= '0' && **text <= '9') {
            digits = digits * 10 + (**text - '0');
            divisor *= in_fraction ? 10 : 1;
            any = true;
        } else if (**text == '.' && !in_fraction) {
            in_fraction = true;
        } else {
            *out = digits / divisor;
            return any;
        }
    }
}

static uint64_t take_unit(const char **text)
{
    for (size_t i = 0; i < SB_COUNT_OF(units); i++) {
        if (!strncmp(*text, units[i].name, strlen(units[i].name))) {
            *text += strlen(units[i].name);
            return units[i].ns;
        }
    }
    return 0;
}

int sb_duration_parse(const char *text, uint64_t *out_ns)
{
    const char *rest = text;
    long double total_ns = 0;

    do {
        bool first = rest == text;
        long double number;
        uint64_t unit_ns = 0;

        if (take_number(&rest, &number))
            unit_ns = first && !*rest ? SB_NS_PER_S : take_unit(&rest);
        if (!unit_ns)
            return sb_fail(EINVAL, "'%s' is not a duration such as 500ms, 10s, 15m or 2h", text);
        total_ns += number * unit_ns;
    } while (*rest);
    if (!(total_ns < (long double)INT64_MAX))
        return sb_fail(EINVAL, "the duration '%s' is too long", text);
    *out_ns = (uint64_t)(total_ns + 0.5L);
    return 0;
}
