/* The Host header, which comes from the network, and the values of the always-on options. */
#include "fleet/listener.h"
#include "fleet/options.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = { "every", "duty", "spool-cap", "label" };
    static const struct sb_listener listener = { .host = "127.0.0.1" };
    struct sb_fleet_options options = { 0 };
    char *text = strndup((const char *)data, size);

    /* No name but localhost is served, and an address has only hexadecimal letters. */
    if (sb_listener_serves_host(&listener, text, NULL, 0) && !strcasestr(text, "localhost") &&
        text[strspn(text, "0123456789abcdefABCDEF.:[]")])
        abort();
    for (size_t i = 0; i < SB_COUNT_OF(names); i++)
        sb_fleet_options_set(&options, names[i], text);
    if (!(options.duty >= 0 && options.duty <= 1))
        abort();
    sb_fleet_options_deinit(&options);
    free(text);
    return 0;
}
