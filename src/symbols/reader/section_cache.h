/* Keeps large debug sections inflated in the user's cache folder. Nearly every run needs libc's,
 * and inflating them costs more than all else that is done for a short recording. */
#ifndef SB_SYMBOLS_READER_SECTION_CACHE_H
#define SB_SYMBOLS_READER_SECTION_CACHE_H

#include "base/byte_reader.h"

/* Returns the contents, in a mapping of `size_bytes` + 1, or NULL if they have not been kept. */
void *sb_section_cache_find(struct sb_byte_reader packed, size_t size_bytes);

/* Does nothing if the user has no cache folder, or no room there. */
void sb_section_cache_keep(struct sb_byte_reader packed, const void *contents, size_t size_bytes);

#endif
