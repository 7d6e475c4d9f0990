/* The file that a profile's mapping was recorded from, and never another build of it. */
#ifndef SB_REPORT_ASSEMBLY_BINARY_H
#define SB_REPORT_ASSEMBLY_BINARY_H

#include "model/profile.h"

#include <libelf.h>
#include <limits.h>

struct sb_binary {
    char path[PATH_MAX];
    int descriptor;
    Elf *elf; /* NULL if it is closed */
    unsigned machine;
};

/* Tries the recorded path, and then every file under `folders`. A file without a build id must be
 * older than the recording. Failure: -ENOENT, or -ESTALE if the file has changed. */
int sb_binary_open(struct sb_binary *binary, const struct sb_profile *profile, uint32_t mapping,
                   const char *const *folders, size_t folder_count);
void sb_binary_close(struct sb_binary *binary);

/* A location's address as the file states it; 0 if that is outside the file's code. */
uint64_t sb_binary_file_address(const struct sb_binary *binary,
                                const struct sb_profile_mapping *mapping, uint64_t address);

/* The code at [start, limit), which lasts until the binary is closed; NULL if it has none there. */
const uint8_t *sb_binary_code(const struct sb_binary *binary, uint64_t start, uint64_t limit);

/* Finds the function symbol whose size covers a file address. */
bool sb_binary_symbol_bounds(const struct sb_binary *binary, uint64_t address, uint64_t *start,
                             uint64_t *limit);

/* What the loader puts in a slot of the global offset table: a symbol, which is returned, or an
 * address in the file, which goes to *target. */
const char *sb_binary_slot_contents(const struct sb_binary *binary, uint64_t slot,
                                    uint64_t *target);

#endif
