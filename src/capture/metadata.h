/* Reads live items for a sample. metadata_format.h describes and decodes what is written. */
#ifndef SB_CAPTURE_METADATA_H
#define SB_CAPTURE_METADATA_H

#include "capture/metadata_format.h"

/* Each writes a thread's items, then the process's, and returns the size: 0 if there are none.
 * Items that do not fit are counted in the header. Async-signal-safe. */
size_t sb_metadata_write_own(void *buffer, size_t room);
size_t sb_metadata_write_of_thread(uint32_t tid, void *buffer, size_t room);

/* Each returns the string's length, or fails if an item cannot have it. */
int sb_metadata_check_name(const char *name);
int sb_metadata_check_text(const char *text);

int sb_metadata_check_scope(enum stackbeat_scope scope);

#endif
