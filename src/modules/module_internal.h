#ifndef SB_MODULES_MODULE_INTERNAL_H
#define SB_MODULES_MODULE_INTERNAL_H

#include "base/hash_index.h"
#include "modules/cfi_table.h"
#include "modules/elf_image.h"
#include "modules/go_table.h"

struct sb_module {
    uint32_t index;
    enum sb_module_kind kind;
    struct sb_module_identity identity; /* owns its path */
    struct sb_code_range code;
    struct sb_elf_image image;
    int searched_pid;           /* the last process in which missing contents were sought */
    bool lacks_descriptor;      /* that search failed for want of one */
    enum sb_module_need need;   /* the most that has been asked since the last trim */
    bool is_closed, is_indexed; /* see sb_module_cache.closed */

    /* Unwind data, found on first use: first what the program headers show, then the sections. */
    bool segments_read, sections_read;
    struct sb_cfi_table eh_frame, debug_frame;
    struct sb_go_table go;
};

typedef SB_ARRAY(struct sb_module *) sb_module_list;

struct sb_module_cache {
    sb_module_list modules; /* by index; NULL where one has been freed */
    sb_module_list open;    /* those that are not closed */
    /* Closed modules by build id, to be opened again if they come back. Some entries are stale. */
    struct sb_hash_index closed;
    SB_ARRAY(uint32_t) free_indexes;
    uint32_t generation; /* grows before indexes are used again */
    struct sb_address_space *spaces;
    uint64_t spare_descriptors; /* how many more files may be kept open */
    uint64_t next_trim_ns;
    struct sb_module *python; /* see sb_python_module() */
};

static inline uint32_t sb_module_identity_hash(const struct sb_module_identity *identity)
{
    return sb_hash_bytes(identity->build_id, identity->build_id_bytes);
}

/* Keeps the contents of the modules in `first` and in the spaces that follow it. */
void sb_address_spaces_keep_modules(const struct sb_address_space *first);

/* Releases the contents, and all that was read from them. */
void sb_module_close(struct sb_module *module);

/* Sets what follows from the image: the code range, and the build id if none was given. */
void sb_module_adopt_image(struct sb_module *module);
void sb_module_destroy(struct sb_module *module);

bool sb_address_space_has_non_native(const struct sb_address_space *space);

/* Whether the last attempt to read its process's maps failed for want of a descriptor. */
bool sb_address_space_lacks_descriptor(const struct sb_address_space *space);

/* How a module describes the function at some address. */
struct sb_module_function {
    uint64_t start, limit; /* file addresses */
    bool is_go;
    union {
        struct sb_fde fde;
        struct sb_go_function go;
    };
};

/* The result is valid until the next search in this module. */
bool sb_module_find_function(struct sb_module *module, uint64_t file_address,
                             struct sb_module_function *out);

#endif
