/* The build ids of all ELF files under the user's folders, so that their names do not matter. */
#ifndef SB_SYMBOLS_READER_FOLDER_INDEX_H
#define SB_SYMBOLS_READER_FOLDER_INDEX_H

#include <stddef.h>

/* Yields the paths that have a build id, then NULL. `*position` starts at 0. The first call reads
 * the folders, a list that ends in NULL. */
const char *sb_folder_index_next(char *const *folders, const char *build_id, size_t *position);

#endif
