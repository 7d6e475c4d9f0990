#include "capture/module_table.h"

#include "base/array.h"
#include "capture/cpu.h"
#include "capture/python/interpreter.h"
#include "capture/signal_action.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

struct sb_module_table sb_module_table;
SB_SELDOM_TOUCHED uint64_t sb_module_entries[2][SB_MODULE_TABLE_BYTES / sizeof(uint64_t)];

struct table_update {
    const unsigned char *old, *old_end;
    unsigned char *start, *end;
    bool nothing_unloaded, has_python;
    uint32_t count, kept_count, permanent_count;
};

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);

    return length >= end_length && strcmp(text + length - end_length, end) == 0;
}

/* An entry is kept rather than made again, because a relative path was relative to the folder of
 * that time. The loader keeps its modules in order, so the search only moves forward. */
static const struct sb_module_entry *
find_old_entry(struct table_update *update, const struct sb_loaded_module *module, const char *name)
{
    for (const unsigned char *next = update->old; next < update->old_end;) {
        const struct sb_module_entry *entry = (const struct sb_module_entry *)next;

        next += entry->size_bytes;
        if (entry->module.start == module->start && entry->module.end == module->end &&
            entry->module.build_id_bytes == module->build_id_bytes &&
            memcmp(entry->module.build_id, module->build_id, module->build_id_bytes) == 0 &&
            (module->is_vdso || update->nothing_unloaded ||
             ends_with((const char *)(entry + 1), name))) {
            update->old = next;
            return entry;
        }
    }
    return NULL;
}

static void write_path(const char *name, bool is_program, char out[2 * PATH_MAX])
{
    long length = 0;

    if (is_program) {
        length = SB_SYSCALL(SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe", out, PATH_MAX);
        /* Without a loader of its own, that file is the loader, run as a program. */
        if (length > 0 && getauxval(AT_BASE) != 0) {
            out[length] = '\0';
            return;
        }
        name = (const char *)getauxval(AT_EXECFN);
    }
    /* The count includes the NUL, which the slash replaces. */
    length = name[0] == '/' ? 0 : SB_SYSCALL(SYS_getcwd, out, PATH_MAX);
    if (length > 0)
        out[length - 1] = '/';
    *(char *)mempcpy(out + (length > 0 ? length : 0), name, strnlen(name, PATH_MAX - 1)) = '\0';
}

static void write_entry(const struct sb_loaded_module *module, const char *name, bool is_program,
                        struct sb_module_entry *entry)
{
    char *path = (char *)(entry + 1);
    struct stat file;

    *entry = (struct sb_module_entry){ .module = *module };
    if (module->is_vdso)
        memcpy(path, "[vdso]", sizeof "[vdso]");
    else
        write_path(name, is_program, path);
    if (module->build_id_bytes == 0 && SB_SYSCALL(SYS_newfstatat, AT_FDCWD, path, &file, 0) == 0) {
        entry->device = file.st_dev;
        entry->inode = file.st_ino;
    }
    entry->size_bytes = sizeof *entry + (strlen(path) + 8) / 8 * 8;
}

static int add_module(struct dl_phdr_info *info, size_t size, void *context)
{
    struct table_update *update = context;
    struct sb_module_entry *entry = (struct sb_module_entry *)update->end;
    const char *name = info->dlpi_name ? info->dlpi_name : "";
    struct sb_loaded_module module;

    (void)size;
    /* The recorder finds in /proc whatever does not fit. */
    if (update->end + sizeof *entry + 2 * PATH_MAX > update->start + SB_MODULE_TABLE_BYTES)
        return 1;
    if (!sb_loaded_module_read(info, &module))
        return 0;
    const unsigned char *next_old = update->old;
    const struct sb_module_entry *old = find_old_entry(update, &module, name);

    if (update->kept_count == update->count && (const void *)old == next_old)
        update->kept_count++;
    update->count++;
    /* What the executable needs comes first in the list, and is never unloaded. */
    if (module.load_bias == getauxval(AT_BASE) || update->count == 1)
        update->permanent_count = update->count;
    sb_module_table.has_go |= module.is_go;
    sb_module_table.has_liburing |= strstr(name, "liburing") != NULL;
    update->has_python = update->has_python || sb_python_adopt(info, update->count == 1);
    if (old)
        memcpy(entry, old, old->size_bytes);
    else
        write_entry(&module, name, update->end == update->start, entry);
    update->end += entry->size_bytes;
    return 0;
}

/* If the loader counted more loads than there are new modules, some came and went unseen. As many
 * old modules may have been unloaded and loaded again, which puts them at the end of the list. */
static uint32_t count_certain(const struct table_update *update, unsigned long long loads)
{
    unsigned long long unseen = loads - SB_MIN(loads, update->count - update->kept_count);

    if (update->nothing_unloaded)
        return update->count;
    return SB_MAX(update->kept_count - (uint32_t)SB_MIN(unseen, update->kept_count),
                  update->permanent_count);
}

/* Runs as a callback of the loader, whose lock keeps other updates out. */
static int update_if_changed(struct dl_phdr_info *first, size_t size, void *changed)
{
    static unsigned long long loads, unloads;
    struct sb_module_table *table = &sb_module_table;
    uint32_t old = table->epoch, new = old + 1;

    (void)size;
    if (old != 0 && first->dlpi_adds == loads && first->dlpi_subs == unloads)
        return 1;
    struct table_update update = {
        .old = (unsigned char *)sb_module_entries[old % 2],
        .old_end = (unsigned char *)sb_module_entries[old % 2] + table->size_bytes[old % 2],
        .start = (unsigned char *)sb_module_entries[new % 2],
        .end = (unsigned char *)sb_module_entries[new % 2],
        .nothing_unloaded = old == 0 || first->dlpi_subs == unloads,
    };
    /* The new module is on this thread's stack, so a sample should wait until it is known. */
    uint64_t mask = sb_signal_mask(SIG_SETMASK, UINT64_MAX);
    table->epoch_being_written = new;
    atomic_thread_fence(memory_order_release);
    dl_iterate_phdr(add_module, &update);
    table->size_bytes[new % 2] = (size_t)(update.end - update.start);
    table->certain_count[new % 2] = count_certain(&update, first->dlpi_adds - loads);
    if (table->has_python && !update.has_python)
        sb_python_own = NULL;
    table->has_python = update.has_python;
    table->permanent_count = update.permanent_count;
    if (!update.nothing_unloaded)
        table->unload_epoch = new;
    if (first->dlpi_adds != loads)
        table->load_epoch = new;
    table->epoch = new;
    sb_signal_mask(SIG_SETMASK, mask);
    loads = first->dlpi_adds;
    unloads = first->dlpi_subs;
    *(bool *)changed = true;
    return 1;
}

bool sb_module_table_update(void)
{
    int saved_errno = errno;
    bool changed = false;

    dl_iterate_phdr(update_if_changed, &changed);
    errno = saved_errno;
    return changed;
}
