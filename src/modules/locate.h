/* Finds the contents of a file that a process has mapped, wherever they are by now. */
#ifndef SB_MODULES_LOCATE_H
#define SB_MODULES_LOCATE_H

#include "modules/elf_image.h"
#include "modules/proc_maps.h"

struct sb_wanted_file {
    struct sb_module_identity identity;
    int pid;        /* 0: this process */
    uint64_t start; /* a runtime address within the mapping */
    enum sb_elf_image_source source;
};

/* Each returns 0, -ENOENT, -EMFILE or -ENOMEM, without a sentence. */

/* Accepts only a file with the wanted identity. */
int sb_locate_file(const struct sb_wanted_file *wanted, struct sb_elf_image *out);

/* Every 64-bit process has the same vDSO as this one. */
int sb_locate_vdso(struct sb_elf_image *out);

/* Rebuilds the loaded parts of a file from the memory where `header` maps its beginning. */
int sb_locate_in_memory(int pid, const struct sb_procfs_mapping *header, struct sb_elf_image *out);

#endif
