#include "symbols/reader/open_modules.h"

#include "base/clock.h"
#include "base/hash_index.h"
#include "symbols/elf_section.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIN_IDLE_NS (500 * SB_NS_PER_MS)

enum { MAX_OPEN_MODULES = 256, KEY_BYTES = SB_BUILD_ID_TEXT_BYTES };

/* A deleted program may still be running. It stays for this many times as long as it took to load,
 * which bounds what loading it again can cost. */
enum { IDLE_PER_LOAD_TIME = 100 };

struct open_module {
    char key[KEY_BYTES];
    struct sb_module_files *files; /* NULL in an empty slot */
    int descriptor;                /* only to see the file deleted; may be -1 */
    uint64_t used_ns, load_cpu_ns;
    /* Linkers leave the symbol table out of the id, so one without DWARF serves only its own path.
     */
    bool is_of_one_path;
    uint32_t path_hash;
};

static struct open_module modules[MAX_OPEN_MODULES];

/* A module is known by its build id or, without one, by the state of its file. */
static void make_key(const char *build_id, int descriptor, char key[KEY_BYTES])
{
    struct stat status;

    if (build_id[0] || fstat(descriptor, &status) < 0)
        snprintf(key, KEY_BYTES, "%s", build_id);
    else
        snprintf(key, KEY_BYTES, "%ju:%ju:%jd.%ld", (uintmax_t)status.st_dev,
                 (uintmax_t)status.st_ino, (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

static void empty_slot(struct open_module *slot)
{
    if (!slot->files)
        return;
    sb_module_files_destroy(slot->files);
    if (slot->descriptor >= 0)
        close(slot->descriptor);
    *slot = (struct open_module){ 0 };
}

/* The module with this key, or else the slot that has gone unused for longest, emptied. */
static struct open_module *find_slot(const char *key, uint32_t path_hash)
{
    struct open_module *slot = modules;

    for (struct open_module *module = modules; module < modules + MAX_OPEN_MODULES; module++) {
        if (module->files && !strcmp(module->key, key) &&
            (!module->is_of_one_path || module->path_hash == path_hash))
            return module;
        if (module->used_ns < slot->used_ns)
            slot = module;
    }
    empty_slot(slot);
    strcpy(slot->key, key);
    slot->path_hash = path_hash;
    return slot;
}

static void load(struct open_module *slot, const struct sb_search_options *options,
                 const struct sb_name_request *request, int descriptor)
{
    const uint64_t start_ns = sb_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    struct sb_elf_file *binary = NULL;

    sb_elf_file_from_descriptor(descriptor, request->path, &binary);
    /* The file may have been overwritten since it was opened. */
    if (binary && request->build_id[0] && !sb_same_build(binary->build_id, request->build_id)) {
        sb_elf_file_close(binary);
        binary = NULL;
    }
    slot->is_of_one_path =
        binary && !sb_elf_file_has_dwarf(binary) && sb_elf_section_of_type(binary->elf, SHT_SYMTAB);
    slot->files = sb_module_files_create(options, request, binary);
    slot->load_cpu_ns = sb_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
    /* Where descriptors are scarce, they are better spent on debug files. */
    slot->descriptor = descriptor < sysconf(_SC_OPEN_MAX) / 2 ? descriptor : -1;
}

struct sb_module_files *sb_open_modules_get(const struct sb_search_options *options,
                                            const struct sb_name_request *request, int descriptor)
{
    char key[KEY_BYTES];

    make_key(request->build_id, descriptor, key);

    struct open_module *slot = find_slot(key, sb_hash_bytes(request->path, strlen(request->path)));

    if (!slot->files)
        load(slot, options, request, descriptor);
    if (descriptor >= 0 && descriptor != slot->descriptor)
        close(descriptor);
    slot->used_ns = sb_now_ns();
    return slot->files;
}

bool sb_open_modules_sweep(void)
{
    static uint64_t next_ns;
    const uint64_t now_ns = sb_now_ns();
    bool any_left = false;
    struct stat status;

    if (now_ns < next_ns)
        return true;
    next_ns = now_ns + MIN_IDLE_NS / 2;
    for (struct open_module *module = modules; module < modules + MAX_OPEN_MODULES; module++) {
        if (!module->files || module->descriptor < 0)
            continue;
        if (now_ns - module->used_ns > MIN_IDLE_NS + IDLE_PER_LOAD_TIME * module->load_cpu_ns &&
            fstat(module->descriptor, &status) == 0 && status.st_nlink == 0)
            empty_slot(module);
        else
            any_left = true;
    }
    return any_left;
}
