#include "engine/process.h"

#include "base/clock.h"
#include "base/procfs.h"

#include <stdlib.h>
#include <string.h>

bool sb_process_exists(int pid)
{
    clockid_t clock;

    return pid > 0 && clock_getcpuclockid(pid, &clock) == 0;
}

bool sb_process_is_running(int pid)
{
    struct sb_procfs_stat stat;

    /* A process whose first thread has ended looks like a zombie too. */
    return sb_process_exists(pid) && (sb_procfs_read_stat(pid, 0, &stat) < 0 || stat.state != 'Z' ||
                                      sb_procfs_count_threads(pid) > 1);
}

bool sb_process_cpu_ns(int pid, uint64_t *out_ns)
{
    clockid_t clock;

    if (pid <= 0 || clock_getcpuclockid(pid, &clock) != 0)
        return false;
    *out_ns = sb_clock_ns(clock);
    return *out_ns != 0;
}

static int find_module(struct sb_module_cache *cache, int pid, const struct sb_module_entry *entry,
                       struct sb_mapping *out)
{
    struct sb_module_identity identity = {
        .path = (const char *)(entry + 1),
        .build_id_bytes = SB_MIN(entry->module.build_id_bytes, SB_BUILD_ID_MAX_BYTES),
        .device = entry->device,
        .inode = entry->inode,
    };

    memcpy(identity.build_id, entry->module.build_id, identity.build_id_bytes);
    *out = (struct sb_mapping){ entry->module.start, entry->module.end, entry->module.load_bias,
                                NULL };
    return sb_module_cache_get(cache, &identity, pid, out->start, &out->module);
}

int sb_address_space_load(struct sb_address_space *space, int pid, const void *entries,
                          size_t size_bytes, size_t max_count)
{
    const char *next = entries, *end = next + size_bytes;
    SB_ARRAY(struct sb_mapping) mappings = { 0 };
    int result = 0;

    while (result == 0 && mappings.count < max_count &&
           (size_t)(end - next) > sizeof(struct sb_module_entry)) {
        const struct sb_module_entry *entry = (const struct sb_module_entry *)next;
        struct sb_mapping mapping;

        if (entry->size_bytes <= sizeof *entry || entry->size_bytes > (size_t)(end - next) ||
            entry->size_bytes % 8 != 0 || entry->module.start >= entry->module.end ||
            !memchr(entry + 1, '\0', entry->size_bytes - sizeof *entry))
            break;
        next += entry->size_bytes;
        result = find_module(sb_address_space_cache(space), pid, entry, &mapping)
                     ?: SB_ARRAY_PUSH(&mappings, mapping);
    }
    if (result == 0)
        result = sb_address_space_replace(space, mappings.items, mappings.count);
    free(mappings.items);
    return result ?: (int)mappings.count;
}
