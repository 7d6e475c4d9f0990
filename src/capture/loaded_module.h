/* What the loader's description of an object says about its identity and place. */
#ifndef SB_CAPTURE_LOADED_MODULE_H
#define SB_CAPTURE_LOADED_MODULE_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SB_LOADED_BUILD_ID_MAX_BYTES = 32 }; /* a longer id is cut to this */

struct sb_loaded_module {
    uint64_t start, end; /* runtime addresses: the first loaded byte, and the end of the code */
    uint64_t load_bias;
    uint8_t build_id[SB_LOADED_BUILD_ID_MAX_BYTES];
    uint32_t build_id_bytes; /* 0 if there is none */
    bool is_vdso, is_go;
};

/* Returns false for an object without code. Allocates nothing and makes no system call.
 * Requires: the object stays loaded, as it does inside a dl_iterate_phdr() callback. */
bool sb_loaded_module_read(const struct dl_phdr_info *info, struct sb_loaded_module *out);

/* Copies the GNU build id out of the bytes of a PT_NOTE segment, which may be corrupt.
 * Returns its length, or 0. */
uint32_t sb_notes_build_id(const void *notes, size_t size_bytes, uint64_t alignment,
                           uint8_t out[SB_LOADED_BUILD_ID_MAX_BYTES]);

#endif
