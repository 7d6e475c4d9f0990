#ifndef SB_MODULES_MODULE_INTERNAL_H
#define SB_MODULES_MODULE_INTERNAL_H

#include "modules/cfi_table.h"
#include "modules/elf_image.h"
#include "modules/go_table.h"

struct sb_module {
    uint32_t index;
    enum sb_module_kind kind;
    struct sb_module_identity identity; /* owns its path */
    struct sb_code_range code;
    struct sb_elf_image image;
    int searched_pid; /* the last process in which missing contents were sought */

    /* Unwind data, found on first use: first what the program headers show, then the sections. */
    bool segments_read, sections_read;
    struct sb_cfi_table eh_frame, debug_frame;
    struct sb_go_table go;
};

/* Sets what follows from the image: the code range, and the build id if none was given. */
void sb_module_adopt_image(struct sb_module *module);
void sb_module_destroy(struct sb_module *module);

bool sb_address_space_has_non_native(const struct sb_address_space *space);

/* How a module describes the function at some address. */
struct sb_function {
    uint64_t start, limit; /* file addresses */
    bool is_go;
    union {
        struct sb_fde fde;
        struct sb_go_function go;
    };
};

/* The result is valid until the next search in this module. */
bool sb_module_find_function(struct sb_module *module, uint64_t file_address,
                             struct sb_function *out);

#endif
