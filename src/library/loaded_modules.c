#include "library/loaded_modules.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fork_guard.h"
#include "capture/module_table.h"
#include "library/loader_lock.h"

#include <string.h>

static bool avoids_loader;

void sb_loaded_modules_avoid_loader(void)
{
    avoids_loader = true;
}

static uint32_t count_certain(uint32_t seen_epoch, uint32_t epoch)
{
    const struct sb_module_table *table = &sb_module_table;

    if (seen_epoch == 0 || table->unload_epoch <= seen_epoch || table->load_epoch <= seen_epoch)
        return UINT32_MAX;
    return epoch == seen_epoch + 1 ? table->certain_count[epoch % 2] : table->permanent_count;
}

int sb_loaded_modules_look(struct sb_loaded_modules *modules, bool for_samples)
{
    uint32_t epoch, certain_count;
    bool asks_loader = !avoids_loader && !sb_loader_is_stuck();

    modules->looked_ns = sb_now_ns();
    sb_fork_guard_enter();
    if (asks_loader)
        sb_module_table_update();
    sb_fork_guard_leave();
    do {
        epoch = sb_module_table.epoch;
        size_t size_bytes = sb_module_table.size_bytes[epoch % 2];

        certain_count = count_certain(modules->epoch, epoch);
        modules->keeps_unloaded = for_samples && !modules->keeps_unloaded &&
                                  epoch != modules->epoch &&
                                  sb_module_table.load_epoch <= modules->epoch;
        if (modules->keeps_unloaded)
            epoch = modules->epoch;
        if (epoch == modules->epoch)
            break;
        modules->entries.count = 0;
        if (SB_ARRAY_RESERVE(&modules->entries, size_bytes) < 0)
            return sb_fail_no_memory();
        memcpy(modules->entries.items, sb_module_entries[epoch % 2], size_bytes);
        modules->entries.count = size_bytes;
    } while (!sb_module_table_still_holds(epoch));

    bool has_changed = epoch != modules->epoch || certain_count != modules->certain_count;
    modules->epoch = epoch;
    modules->certain_count = certain_count;
    modules->has_unloaded = sb_module_table.unload_epoch != 0 && asks_loader;
    return has_changed;
}
