/* Modules, and where a process has them mapped.
 *
 * A module is code with one identity, shared by every process that maps it. A "file address" is a
 * virtual address as the ELF file states it; a "runtime address" adds the load bias. */
#ifndef SB_UNWIND_MODULE_H
#define SB_UNWIND_MODULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SB_BUILD_ID_MAX_BYTES = 32 };

struct sb_module;
struct sb_module_cache;  /* owns modules, until it is destroyed; one thread at a time */
struct sb_address_space; /* the modules of one process at one time */

/* What is known of a file without opening it. A candidate file is accepted if its build id is
 * equal or, where there is none, its device and inode. */
struct sb_module_identity {
    const char *path; /* as the process sees it; "[vdso]" for the kernel's own */
    uint8_t build_id[SB_BUILD_ID_MAX_BYTES];
    uint32_t build_id_bytes;
    uint64_t device, inode; /* 0 if unknown */
};

struct sb_mapping {
    uint64_t start, end; /* runtime addresses */
    uint64_t load_bias;  /* runtime address minus file address */
    struct sb_module *module;
};

int sb_module_cache_create(struct sb_module_cache **out);
void sb_module_cache_destroy(struct sb_module_cache *cache);

/* Finds or adds the module that process `pid` (0: this one) has mapped at runtime address `start`.
 * A new one has its file opened now, before it can be replaced, and parsed only when needed. A file
 * that cannot be found still gives a module, one without contents. */
int sb_module_cache_get(struct sb_module_cache *cache, const struct sb_module_identity *identity,
                        int pid, uint64_t start, struct sb_module **out);

int sb_address_space_create(struct sb_module_cache *cache, struct sb_address_space **out);
void sb_address_space_destroy(struct sb_address_space *space);

/* Makes `mappings` the native modules of the space, in place of those it had. */
int sb_address_space_replace(struct sb_address_space *space, const struct sb_mapping *mappings,
                             size_t count);

/* Adds the executable file mappings and the vDSO in /proc/PID/maps that overlap nothing known. */
int sb_address_space_add_from_proc(struct sb_address_space *space, int pid);

/* The result is NULL, or valid until the space changes. */
const struct sb_mapping *sb_address_space_find(const struct sb_address_space *space,
                                               uint64_t runtime_address);

#endif
