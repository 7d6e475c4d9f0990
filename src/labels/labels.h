/* Reads live items for a sample. format.h describes and decodes what is written. */
#ifndef SB_LABELS_LABELS_H
#define SB_LABELS_LABELS_H

#include "labels/format.h"

/* A capture hook, without a context. Writes a thread's items, then the process's, and returns the
 * size: 0 if there are none. Items that do not fit are counted in the header. Async-signal-safe. */
size_t sb_metadata_write(void *unused, int32_t tid, void *buffer, size_t room);

/* The same for another process, whose memory is open and has its tables at `address`. */
size_t sb_metadata_write_remote(int memory, uint64_t address, uint32_t tid, void *buffer,
                                size_t room);

/* Each returns the string's length, or fails if an item cannot have it. */
int sb_metadata_check_name(const char *name);
int sb_metadata_check_text(const char *text);

int sb_metadata_check_scope(enum stackbeat_scope scope);

#endif
