/* The engine decodes Python frames that the profiled program wrote. */
#include "capture/hooks.h"
#include "python/frame.h"
#include "python/unwinder.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct sb_walker *walker;
    static struct sb_module_cache *cache;
    static struct sb_address_space *space;
    struct sb_python_unwinder python = { 0 };
    struct sb_unwinder unwinder = sb_python_unwinder(&python);
    struct sb_parts *parts = calloc(1, sizeof *parts + size);
    struct sb_snapshot snapshot = { .extra = parts, .extra_bytes = sizeof *parts + size };
    struct sb_walk walk;

    if (!walker) {
        struct sb_mapping everything = { 0, UINT64_MAX, 0, NULL };

        if (sb_walker_create(&walker) || sb_module_cache_create(&cache) ||
            sb_address_space_create(cache, &space) ||
            sb_module_cache_declare(cache, SB_MODULE_CUSTOM,
                                    &(struct sb_module_identity){ .path = "python" }, UINT64_MAX,
                                    &everything.module) ||
            sb_address_space_add(space, &everything))
            abort();
    }
    parts->python_offset = sizeof *parts;
    memcpy(parts + 1, data, size);
    snapshot.registers.known = SB_REG_ALL;
    if (sb_python_sites_learn(&python.sites, &snapshot) ||
        sb_walker_walk_chain(walker, space, &(struct sb_unwinder_chain){ &unwinder, 1, 1 },
                             &snapshot, &walk))
        abort();
    for (size_t i = 0; i < walk.frame_count; i++)
        if (walk.frames[i].name && (!sb_frame_is_python(&walk.frames[i]) || !*walk.frames[i].name))
            abort();
    sb_python_unwinder_deinit(&python);
    free(parts);
    return 0;
}
