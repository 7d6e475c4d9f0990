#include "symbols/reader/search.h"

#include "base/text.h"
#include "symbols/elf_section.h"
#include "symbols/reader/download.h"
#include "symbols/reader/folder_index.h"
#include "symbols/reader/memory.h"

#include <errno.h>
#include <libdeflate.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

/* The search for one file. */
struct hunt {
    struct sb_search *search;
    const char *build_id; /* what the file must have, unless it is empty */
    bool has_checksum;    /* else, the CRC that a debug link states */
    uint32_t checksum;
    /* Judges a file of the right build; takes it over by returning true. */
    bool (*accept)(struct sb_elf_file *file, void *context);
    void *context;
    bool done;
    char rejection[SB_WARNING_BYTES]; /* why the first near miss was no good */
};

void sb_search_init(struct sb_search *search, const struct sb_search_options *options,
                    const char *module_path, uint32_t pid)
{
    *search = (struct sb_search){ options, sb_must_have(strdup(module_path)), "", "" };
    if (pid != 0)
        snprintf(search->root, sizeof search->root, "/proc/%u/root", pid);
}

void sb_search_deinit(struct sb_search *search)
{
    free(search->module_path);
}

void sb_search_warn(struct sb_search *search, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!search->warning[0])
        vsnprintf(search->warning, sizeof search->warning, format, arguments);
    va_end(arguments);
}

/* A supplement in the form of DWARF 5 has no build id, but a checksum that serves as one. */
static const char *read_supplement_link(const struct sb_elf_file *file,
                                        char id[SB_BUILD_ID_TEXT_BYTES])
{
    struct sb_byte_reader link = sb_elf_file_section(file, ".gnu_debugaltlink");
    const char *name = sb_read_string(&link);

    if (link.failed) {
        link = sb_elf_file_section(file, ".debug_sup");
        sb_read_bytes(&link, 3); /* the version, and whether this is the supplement */
        name = sb_read_string(&link);
        link = sb_read_block(&link);
    }
    sb_spell_build_id(link, id);
    return name;
}

static bool is_right_build(const struct hunt *hunt, const struct sb_elf_file *file)
{
    char checksum[SB_BUILD_ID_TEXT_BYTES];

    if (hunt->build_id[0] && file->build_id[0])
        return sb_same_build(hunt->build_id, file->build_id);
    if (hunt->has_checksum)
        return libdeflate_crc32(0, file->image, file->image_bytes) == hunt->checksum;
    if (!hunt->build_id[0])
        return true;
    return !*read_supplement_link(file, checksum) && !strcmp(hunt->build_id, checksum);
}

static void try_file(struct hunt *hunt, const char *path)
{
    struct sb_elf_file *file = NULL;
    const char *fault = NULL;

    if (hunt->done || !path)
        return;
    int result = sb_elf_file_open(path, &file);

    if (result < 0 && result != -ENOENT)
        fault = "is truncated or corrupt";
    else if (file && !is_right_build(hunt, file))
        fault = "is from another build";
    else if (file)
        hunt->done = hunt->accept(file, hunt->context);
    if (!hunt->done)
        sb_elf_file_close(file);

    if (fault && !hunt->rejection[0])
        snprintf(hunt->rejection, sizeof hunt->rejection, "%.900s %s", path, fault);
    if (hunt->search->options->list_files) {
        fputs("stackbeat: tried ", stderr);
        sb_text_print(path, stderr);
        fprintf(stderr, ": %s\n", fault ? fault : result < 0 ? "not there" : "read");
    }
}

/* Tries a path as we see it, and as the profiled process does. */
__attribute__((format(printf, 2, 3))) static void try_path(struct hunt *hunt, const char *format,
                                                           ...)
{
    char rooted[2 * PATH_MAX];
    char *path = stpcpy(rooted, hunt->search->root);
    struct stat ours, theirs;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path, PATH_MAX + 1, format, arguments);
    va_end(arguments);
    try_file(hunt, path);
    if (hunt->done || path == rooted || path[0] != '/' || stat(rooted, &theirs) < 0)
        return;
    if (stat(path, &ours) < 0 || ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino)
        try_file(hunt, rooted);
}

static void try_build_id_trees(struct hunt *hunt, const char *suffix)
{
    const char *id = hunt->build_id;

    if (strlen(id) < 3)
        return;
    for (char *const *folder = hunt->search->options->folders; *folder; folder++)
        try_path(hunt, "%s/.build-id/%.2s/%s%s", *folder, id, id + 2, suffix);
    try_path(hunt, SYSTEM_FOLDER "/.build-id/%.2s/%s%s", id, id + 2, suffix);
}

static void try_anywhere_in_folders(struct hunt *hunt)
{
    size_t position = 0;
    const char *path;

    while (!hunt->done && hunt->build_id[0] &&
           (path = sb_folder_index_next(hunt->search->options->folders, hunt->build_id, &position)))
        try_file(hunt, path);
}

static void try_servers(struct hunt *hunt)
{
    if (hunt->done || !hunt->build_id[0] || !hunt->search->options->debuginfod)
        return;
    char warning[SB_WARNING_BYTES] = "";
    char *path = sb_download_debug_file(hunt->search, hunt->build_id, warning);

    sb_search_warn(hunt->search, "%s", warning);
    try_file(hunt, path);
    free(path);
}

/* The length of a path's folder, with the final slash. */
static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

/* The places where GDB looks for the target of a debug link, and the user's folders. */
static void try_near_module(struct hunt *hunt, const char *module, const char *name)
{
    int length = folder_length(module);

    try_path(hunt, "%.*s%s", length, module, name);
    try_path(hunt, "%.*s.debug/%s", length, module, name);
    for (char *const *folder = hunt->search->options->folders; *folder; folder++) {
        try_path(hunt, "%s/%s", *folder, name);
        try_path(hunt, "%s/%.*s%s", *folder, length, module, name);
    }
    try_path(hunt, SYSTEM_FOLDER "%.*s%s", length, module, name);
}

/* Reports a near miss only if nothing better was found. */
static struct sb_elf_file *conclude(struct hunt *hunt, struct sb_elf_file *found)
{
    if (!found && hunt->rejection[0])
        sb_search_warn(hunt->search, "%s, so it is not used", hunt->rejection);
    return found;
}

static bool accept_binary(struct sb_elf_file *file, void *context)
{
    if (!sb_elf_file_has_code(file))
        return false;
    *(struct sb_elf_file **)context = file;
    return true;
}

struct sb_elf_file *sb_find_binary(struct sb_search *search, const char *build_id)
{
    struct sb_elf_file *found = NULL;
    struct hunt hunt = {
        .search = search, .build_id = build_id, .accept = accept_binary, .context = &found
    };

    if (!build_id[0])
        return NULL;
    try_path(&hunt, "%s", search->module_path);
    try_build_id_trees(&hunt, "");
    try_anywhere_in_folders(&hunt);
    return found;
}

struct debug_files {
    struct sb_elf_file *with_dwarf, *with_symbols;
};

static bool accept_debug_file(struct sb_elf_file *file, void *context)
{
    struct debug_files *found = context;

    if (sb_elf_file_has_dwarf(file))
        found->with_dwarf = file;
    else if (!found->with_symbols && sb_elf_section_of_type(file->elf, SHT_SYMTAB))
        sb_elf_file_open(file->path, &found->with_symbols);
    return found->with_dwarf != NULL;
}

struct sb_elf_file *sb_find_debug_file(struct sb_search *search, const char *build_id,
                                       const struct sb_elf_file *binary)
{
    struct debug_files found = { 0 };
    struct hunt hunt = {
        .search = search, .build_id = build_id, .accept = accept_debug_file, .context = &found
    };
    struct sb_byte_reader link = sb_elf_file_section(binary, ".gnu_debuglink");
    const char *link_name = sb_read_string(&link);
    char name[PATH_MAX];

    sb_read_bytes(&link, 3 - strlen(link_name) % 4); /* padding */
    hunt.checksum = (uint32_t)sb_read_unsigned(&link, 4);
    hunt.has_checksum = !link.failed;
    if (!build_id[0] && !hunt.has_checksum)
        return NULL;

    try_build_id_trees(&hunt, ".debug");
    if (hunt.has_checksum)
        snprintf(name, sizeof name, "%s", basename(link_name));
    else
        snprintf(name, sizeof name, "%s.debug", basename(search->module_path));
    try_near_module(&hunt, search->module_path, name);

    /* A library is often loaded through a symbolic link in another folder. */
    char *real_path = realpath(search->module_path, NULL);

    if (real_path && strcmp(real_path, search->module_path) != 0)
        try_near_module(&hunt, real_path, name);
    free(real_path);
    try_anywhere_in_folders(&hunt);
    try_servers(&hunt);
    if (found.with_dwarf)
        sb_elf_file_close(found.with_symbols);
    return conclude(&hunt, found.with_dwarf ? found.with_dwarf : found.with_symbols);
}

bool sb_needs_supplement(const struct sb_elf_file *file)
{
    char id[SB_BUILD_ID_TEXT_BYTES];

    return *read_supplement_link(file, id) != '\0';
}

static bool accept_any(struct sb_elf_file *file, void *context)
{
    *(struct sb_elf_file **)context = file;
    return true;
}

struct sb_elf_file *sb_find_supplement(struct sb_search *search, const struct sb_elf_file *file)
{
    char id[SB_BUILD_ID_TEXT_BYTES];
    const char *name = read_supplement_link(file, id);
    struct sb_elf_file *found = NULL;
    struct hunt hunt = {
        .search = search, .build_id = id, .accept = accept_any, .context = &found
    };
    /* A relative name counts from the real file, not from its link in a .build-id tree. */
    char *real_path = realpath(file->path, NULL);
    const char *from = real_path ? real_path : file->path;

    if (id[0]) {
        try_path(&hunt, "%.*s%s", name[0] == '/' ? 0 : folder_length(from), from, name);
        try_build_id_trees(&hunt, ".debug");
        try_near_module(&hunt, from, basename(name));
        try_anywhere_in_folders(&hunt);
        try_servers(&hunt);
    }
    free(real_path);
    if (!conclude(&hunt, found))
        sb_search_warn(search, "%s, which holds part of its debug information, is missing", name);
    return found;
}

bool sb_find_split_file(struct sb_search *search, const struct sb_elf_file *skeleton,
                        const char *build_folder, const char *name,
                        bool (*accept)(struct sb_elf_file *file, void *context), void *context)
{
    struct hunt hunt = { .search = search, .build_id = "", .accept = accept, .context = context };

    if (name[0] == '/')
        try_path(&hunt, "%s", name);
    else if (build_folder)
        try_path(&hunt, "%s/%s", build_folder, name);
    if (name[0] != '/' && strchr(name, '/'))
        try_near_module(&hunt, skeleton->path, name);
    try_near_module(&hunt, skeleton->path, basename(name));
    if (strcmp(skeleton->path, search->module_path) != 0)
        try_near_module(&hunt, search->module_path, basename(name));
    return hunt.done;
}
