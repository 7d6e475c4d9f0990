/* Keeps the table of loaded modules that the handler sends to the recorder. */
#include "agent/agent.h"
#include "base/clock.h"
#include "capture/cpu.h"
#include "capture/vdso_clock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

/* Changes also go out unasked, so that the recorder opens a file before it can be replaced, but
 * not so often that a program that loads and unloads all the time fills the ring. */
#define UNASKED_INTERVAL_NS (20 * SB_NS_PER_MS)

uint64_t sb_module_tables[2][SB_MODULE_TABLE_BYTES / sizeof(uint64_t)];

struct table_update {
    const unsigned char *old, *old_end;
    unsigned char *start, *end;
    bool nothing_unloaded;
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
        length = SB_SYSCALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", out, PATH_MAX);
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
    const struct sb_module_entry *old = find_old_entry(update, &module, name);
    if (old)
        memcpy(entry, old, old->size_bytes);
    else
        write_entry(&module, name, update->end == update->start, entry);
    update->end += entry->size_bytes;
    return 0;
}

/* Runs as a callback of the loader, whose lock keeps other updates out. */
static int update_if_changed(struct dl_phdr_info *first, size_t size, void *changed)
{
    static unsigned long long loads, unloads;
    uint32_t old = sb_agent.epoch, new = old + 1;

    (void)size;
    if (old != 0 && first->dlpi_adds == loads && first->dlpi_subs == unloads)
        return 1;
    struct table_update update = {
        .old = (unsigned char *)sb_module_tables[old % 2],
        .old_end =
            (unsigned char *)sb_module_tables[old % 2] + sb_agent.module_table_bytes[old % 2],
        .start = (unsigned char *)sb_module_tables[new % 2],
        .end = (unsigned char *)sb_module_tables[new % 2],
        .nothing_unloaded = first->dlpi_subs == unloads,
    };
    loads = first->dlpi_adds;
    unloads = first->dlpi_subs;
    /* The new module is on this thread's stack, so a sample should wait until it is known. */
    uint64_t mask = sb_signal_mask(SIG_SETMASK, UINT64_MAX);
    sb_agent.epoch_being_written = new;
    atomic_thread_fence(memory_order_release);
    dl_iterate_phdr(add_module, &update);
    sb_agent.module_table_bytes[new % 2] = (size_t)(update.end - update.start);
    sb_agent.epoch = new;
    sb_signal_mask(SIG_SETMASK, mask);
    *(bool *)changed = true;
    return 1;
}

void sb_agent_update_modules(void)
{
    static _Atomic uint64_t next_unasked_ns;
    static _Atomic unsigned burst;
    int saved_errno = errno;
    bool changed = false;

    if (!sb_agent.sampling)
        return;
    dl_iterate_phdr(update_if_changed, &changed);
    errno = saved_errno;
    if (!changed)
        return;
    uint64_t now_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC);
    if (now_ns >= next_unasked_ns) {
        next_unasked_ns = now_ns + UNASKED_INTERVAL_NS;
        burst = 0;
    }
    if (burst++ < (sb_agent_settings(&sb_agent.capture.ring)->eager_modules ? 64U : 8U))
        sb_agent_send_image();
}

#ifdef __GLIBC__
/* Wrapping dlopen() would change its caller, and with that its search path. But the start-up code
 * of every shared object calls this function, if anyone defines it, before the object's
 * constructors. That also starts the agent ahead of the constructors of the program's libraries. */
SB_EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
    sb_agent_start();
    sb_agent_update_modules();
}

SB_WRAPS(dlclose);
SB_EXPORT int dlclose(void *handle)
{
    int result = SB_NEXT(dlclose)(handle);

    sb_agent_update_modules();
    return result;
}
#endif
