/* Modules, and where a process has them mapped.
 *
 * A module is code with one identity, shared by every process that maps it. A "file address" is a
 * virtual address as the ELF file states it; a "runtime address" adds the load bias. */
#ifndef SB_MODULES_MODULE_H
#define SB_MODULES_MODULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SB_BUILD_ID_MAX_BYTES = 32 };

struct sb_module;
struct sb_module_cache;  /* owns modules; one thread at a time */
struct sb_address_space; /* the modules of one process at one time */

enum sb_module_kind {
    SB_MODULE_FILE,       /* an ELF file */
    SB_MODULE_VDSO,       /* the kernel's own code */
    SB_MODULE_CUSTOM,     /* native code that the embedder declared; it has no contents */
    SB_MODULE_NON_NATIVE, /* code that only an auxiliary unwinder understands */
};

/* What is known of a file without opening it. A candidate file is accepted if its build id is
 * equal or, where there is none, its device and inode. Given neither, the process's maps decide. */
struct sb_module_identity {
    const char *path; /* as the process sees it; "[vdso]" for the kernel's own */
    uint8_t build_id[SB_BUILD_ID_MAX_BYTES];
    uint32_t build_id_bytes;
    uint64_t device, inode; /* 0 if unknown */
};

/* The span of a module's executable segments: what a pprof mapping states. */
struct sb_code_range {
    uint64_t start, limit; /* file addresses */
    uint64_t file_offset;  /* of `start` */
};

struct sb_mapping {
    uint64_t start, end; /* runtime addresses */
    uint64_t load_bias;  /* runtime address minus file address */
    struct sb_module *module;
};

/* ---- The cache ---- */

/* A new cache is fit to run inside any host: it keeps no descriptor, and reads files by copying,
 * so that one truncated under it raises no signal. */
int sb_module_cache_create(struct sb_module_cache **out);
void sb_module_cache_destroy(struct sb_module_cache *cache);

/* For the command, which owns its process: from now on the cache keeps files open and reads them
 * through mappings, which is faster. Installs a SIGBUS handler under which the lost pages of any
 * truncated file read as zeros. */
void sb_module_cache_map_files(struct sb_module_cache *cache);

/* Finds or adds the module that process `pid` (0: this one) has mapped at runtime address `start`.
 * A new one has its file opened now, before it can be replaced, and parsed only when needed. A file
 * that cannot be found still gives a module, one without contents. */
int sb_module_cache_get(struct sb_module_cache *cache, const struct sb_module_identity *identity,
                        int pid, uint64_t start, struct sb_module **out);

/* Adds the ELF file at `path`, whatever its identity; the caller compares build ids.
 * Failure: the file cannot be read, or is not ELF for this CPU (-ENOEXEC). */
int sb_module_cache_open(struct sb_module_cache *cache, const char *path, struct sb_module **out);

/* Adds a module of kind SB_MODULE_CUSTOM or SB_MODULE_NON_NATIVE, whose file addresses run from 0
 * to size_bytes. The identity's path is its name. */
int sb_module_cache_declare(struct sb_module_cache *cache, enum sb_module_kind kind,
                            const struct sb_module_identity *identity, uint64_t size_bytes,
                            struct sb_module **out);

/* ---- Letting go ----
 *
 * Modules last as long as their cache unless its owner trims it. Before each trim, the owner calls
 * sb_module_keep() for the modules that it still points to. Declared modules, those in an address
 * space, and those handed out since the last trim need no such call. */

enum sb_module_need {
    SB_NEED_NOTHING,
    SB_NEED_IDENTITY, /* the pointer, the index and the identity stay valid; the file is closed */
    SB_NEED_CONTENTS,
};

/* True about once a second. `now_ns` is CLOCK_MONOTONIC. */
bool sb_module_cache_trim_is_due(struct sb_module_cache *cache, uint64_t now_ns);

/* Holds until the end of the next trim. */
void sb_module_keep(struct sb_module *module, enum sb_module_need need);

/* Closes the files that nothing needs, and frees the modules. Not during a walk. */
void sb_module_cache_trim(struct sb_module_cache *cache);

/* ---- One module ---- */

enum sb_module_kind sb_module_kind(const struct sb_module *module);

/* Path and build id. The path is as the process saw it, so it may lead to another file by now. */
const struct sb_module_identity *sb_module_identity(const struct sb_module *module);

/* A small number that no other module of the cache has. A freed module's is used again. */
uint32_t sb_module_index(const struct sb_module *module);

/* For a file without contents: from 0 to UINT64_MAX, at offset 0. */
struct sb_code_range sb_module_code_range(const struct sb_module *module);

bool sb_module_has_contents(const struct sb_module *module);

/* Whether the file has been overwritten in place since it was opened. Ask after reading names from
 * it, and discard them if so. A file that was deleted or renamed over has not changed. */
bool sb_module_changed(struct sb_module *module);

/* Finds the file addresses [*start, *limit) of the FDE that covers `file_address`. */
bool sb_module_function_bounds(struct sb_module *module, uint64_t file_address, uint64_t *start,
                               uint64_t *limit);

/* The name in Go's own table, which stripping keeps, or NULL. It lasts as long as the module. */
const char *sb_module_go_name(struct sb_module *module, uint64_t file_address);

/* A module's contents, for libelf and libdw. */
struct sb_module_elf {
    struct Elf *elf;
    int descriptor; /* -1 if the contents are in `memory` */
    void *memory;
};

/* An image recovered from a process's memory has only the sections .dynsym and .dynstr.
 * Failure: -ENOENT if the module has no contents, or -ENOMEM. */
int sb_module_elf_init(struct sb_module *module, struct sb_module_elf *out);
void sb_module_elf_deinit(struct sb_module_elf *contents);

/* Returns a new descriptor of the file as it was loaded, or -1 if there is none. */
int sb_module_open(struct sb_module *module);

/* ---- Address spaces ---- */

/* A space must be destroyed before its cache. */
int sb_address_space_create(struct sb_module_cache *cache, struct sb_address_space **out);
void sb_address_space_destroy(struct sb_address_space *space);

/* The space of a forked child. */
int sb_address_space_copy(const struct sb_address_space *space, struct sb_address_space **out);

struct sb_module_cache *sb_address_space_cache(const struct sb_address_space *space);

/* Makes `mappings`, in any order, the files and vDSO of the space, in place of those it had.
 * Declared modules stay. */
int sb_address_space_replace(struct sb_address_space *space, const struct sb_mapping *mappings,
                             size_t count);

/* Adds the executable file mappings and the vDSO in /proc/PID/maps that overlap nothing known. */
int sb_address_space_add_from_proc(struct sb_address_space *space, int pid);

/* Makes those in /proc/PID/maps the files and vDSO of the space. */
int sb_address_space_replace_from_proc(struct sb_address_space *space, int pid);

/* Notes an executable mmap() by process `pid`, which displaces the files that it overlaps.
 * `identity` is NULL for anonymous memory, which may be a copy of a file's code, and then does not.
 */
int sb_address_space_map(struct sb_address_space *space, const struct sb_module_identity *identity,
                         int pid, uint64_t start, uint64_t end, uint64_t file_offset);

/* Adds a mapping of a declared module. A non-native one may lie inside a native one, and wins
 * there. Failure: -EEXIST if it overlaps another that is native, or non-native, as it is. */
int sb_address_space_add(struct sb_address_space *space, const struct sb_mapping *mapping);

/* Takes a module out of the space; it stays valid. Failure: -ENOENT. */
int sb_address_space_retire(struct sb_address_space *space, const struct sb_module *module);

/* The result is NULL, or valid until the space changes. */
const struct sb_mapping *sb_address_space_find(const struct sb_address_space *space,
                                               uint64_t runtime_address);

bool sb_address_space_has(const struct sb_address_space *space, const struct sb_module *module);

/* Lists the native mappings by address, then the non-native ones; NULL past the last. */
const struct sb_mapping *sb_address_space_at(const struct sb_address_space *space, size_t index);

#endif
