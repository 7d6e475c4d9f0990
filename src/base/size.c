#include "base/size.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool sb_size_parse(const char *text, uint64_t *out_bytes)
{
    static const char prefixes[] = "KMGT";
    char *rest;
    double bytes = strtod(text, &rest);
    const char *prefix = *rest ? strchr(prefixes, toupper((unsigned char)*rest)) : NULL;

    if (prefix) {
        bytes *= (double)(UINT64_C(1) << (10 * (prefix - prefixes + 1)));
        rest += rest[1] == 'i' ? 2 : 1;
    }
    if ((*rest && strcasecmp(rest, "B") != 0) || !(bytes >= 0 && bytes < (double)INT64_MAX))
        return false;
    *out_bytes = (uint64_t)bytes;
    return true;
}
