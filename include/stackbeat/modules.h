/* Modules: which executable, library or piece of generated code an address belongs to. */
#ifndef STACKBEAT_MODULES_H
#define STACKBEAT_MODULES_H

#include <stackbeat/stackbeat.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The modules of this process. One thread at a time may use a cache and its modules. */
struct stackbeat_module_cache;

/* Valid as long as its cache, even after it is unloaded or retired. */
struct stackbeat_module;

struct stackbeat_module_options {
    uint32_t size;
    uint32_t non_native; /* 1: only an auxiliary unwinder can leave this code */
    uint64_t start, size_bytes;
    const char *name;
    const uint8_t *build_id; /* optional; at most 32 bytes */
    size_t build_id_bytes;
};

/* A module and its place in this process. */
struct stackbeat_mapping {
    const struct stackbeat_module *module;
    uint64_t start, end; /* from its first loaded byte to the end of its code */
    uint64_t load_bias;  /* an address here minus the same address in the file */
};

/* Makes a cache that holds what the loader has loaded. Each profiler has a cache of its own, which
 * its unwinders reach through stackbeat_walk_modules(). */
STACKBEAT_API int stackbeat_module_cache_create(struct stackbeat_module_cache **out);
STACKBEAT_API void stackbeat_module_cache_destroy(struct stackbeat_module_cache *cache);

/* Follows dlopen() and dlclose(). Failure: -ENOENT if no module covers the address. */
STACKBEAT_API int stackbeat_module_cache_find(struct stackbeat_module_cache *cache,
                                              uint64_t address, struct stackbeat_mapping *out);

/* Lists the native modules by address, then the others. Failure: -ENOENT past the last. */
STACKBEAT_API int stackbeat_module_cache_at(struct stackbeat_module_cache *cache, size_t index,
                                            struct stackbeat_mapping *out);

/* Adds code that the loader does not know. A non-native module may lie inside a native one, and
 * wins there. `out` may be NULL. Failure: -EEXIST if it overlaps a module of its own kind. */
STACKBEAT_API int stackbeat_module_cache_add(struct stackbeat_module_cache *cache,
                                             const struct stackbeat_module_options *options,
                                             const struct stackbeat_module **out);

/* Takes an added module out of lookups. */
STACKBEAT_API int stackbeat_module_cache_retire(struct stackbeat_module_cache *cache,
                                                const struct stackbeat_module *module);

/* The file's path, or the name of an added module. For NULL, an empty string. */
STACKBEAT_API const char *stackbeat_module_path(const struct stackbeat_module *module);

/* Points *out to the GNU build id and returns its length, which is 0 if there is none. */
STACKBEAT_API size_t stackbeat_module_build_id(const struct stackbeat_module *module,
                                               const uint8_t **out);

STACKBEAT_API bool stackbeat_module_is_native(const struct stackbeat_module *module);

#ifdef __cplusplus
}
#endif
#endif
