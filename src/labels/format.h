/* Metadata as the self-contained bytes that travel in a snapshot, and their one decoder.
 *
 * The bytes are a header, then records of: a struct sb_metadata_record, the name, and the text.
 * Nothing is aligned. */
#ifndef SB_LABELS_FORMAT_H
#define SB_LABELS_FORMAT_H

#include <stackbeat/metadata.h>

struct sb_metadata_header {
    uint32_t work_id; /* 0 before the thread's first task */
    uint32_t dropped; /* items that were left out */
};

struct __attribute__((packed)) sb_metadata_record {
    int64_t key; /* or STACKBEAT_NO_KEY */
    int64_t number;
    uint8_t name_bytes, text_bytes;
    uint8_t is_text;
};

enum {
    SB_METADATA_MAX_ITEMS = 2 * STACKBEAT_MAX_LIVE_ITEMS, /* the thread's and the process's */
    SB_LABEL_NAME_BYTES = STACKBEAT_MAX_NAME_BYTES + sizeof "[-9223372036854775808]",
};

/* Large (some 50 KB), so keep one and use it again. */
struct sb_decoded_metadata {
    struct sb_metadata_header header;
    size_t count;
    struct stackbeat_item items[SB_METADATA_MAX_ITEMS];
    struct {
        char name[STACKBEAT_MAX_NAME_BYTES + 1];
        char text[STACKBEAT_MAX_TEXT_BYTES + 1];
    } strings[SB_METADATA_MAX_ITEMS];
};

/* The bytes may be corrupt, or change during the call: each is read once, and decoding ends at the
 * first bad record. Of items with the same name and key, the first is kept. */
void sb_metadata_decode(const void *bytes, size_t size_bytes, struct sb_decoded_metadata *out);

/* Returns the name of the item's pprof label: its own name, or `name[key]` written in `buffer`. */
const char *sb_metadata_label_name(const struct stackbeat_item *item,
                                   char buffer[SB_LABEL_NAME_BYTES]);

#endif
