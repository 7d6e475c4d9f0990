/* The recorder decodes metadata that the profiled program wrote. */
#include "labels/format.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct sb_decoded_metadata decoded;
    char buffer[SB_LABEL_NAME_BYTES];

    sb_metadata_decode(data, size, &decoded);
    for (size_t i = 0; i < decoded.count; i++) {
        const struct stackbeat_item *item = &decoded.items[i];
        const char *label = sb_metadata_label_name(item, buffer);

        if (!*label || (item->has_key && label[strlen(label) - 1] != ']') ||
            strlen(item->name) > STACKBEAT_MAX_NAME_BYTES ||
            (item->text && strlen(item->text) > STACKBEAT_MAX_TEXT_BYTES))
            abort();
    }
    return 0;
}
