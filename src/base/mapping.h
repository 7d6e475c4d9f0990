/* Memory for the library's threads. The kernel would put it in the highest gap that fits, which may
 * be one that the host has just made, and expects to stay empty or is about to map again. */
#ifndef SB_BASE_MAPPING_H
#define SB_BASE_MAPPING_H

#include <stddef.h>
#include <sys/mman.h>

/* As mmap() from the start of the file, but far from the host's mappings where there is room. */
void *sb_map_apart(size_t size_bytes, int protection, int flags, int descriptor);

#endif
