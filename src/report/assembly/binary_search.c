#include "base/clock.h"
#include "base/error.h"
#include "model/inspect.h"
#include "report/assembly/binary.h"
#include "report/nearest.h"
#include "symbols/elf_section.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_BUILD_ID_BYTES = 64, MAX_FOLDER_DEPTH = 32 };

/* `id` is all zeros, and stays so if the file has no build id. */
static void read_build_id(Elf *elf, char id[2 * MAX_BUILD_ID_BYTES + 1])
{
    GElf_Phdr segment;
    GElf_Nhdr note;
    size_t name, description;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        Elf_Data *notes =
            segment.p_type != PT_NOTE
                ? NULL
                : elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
                                       segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);

        for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &description));) {
            const unsigned char *bytes = notes->d_buf;

            if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof ELF_NOTE_GNU ||
                memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0)
                continue;
            for (size_t j = 0; j < note.n_descsz && j < MAX_BUILD_ID_BYTES; j++)
                sprintf(id + 2 * j, "%02x", bytes[description + j]);
        }
    }
}

/* A debug file has the same build id as its binary, and no code. */
static bool has_code(Elf *elf)
{
    const Elf64_Shdr *text = sb_elf_section_header(sb_elf_section_named(elf, ".text"));

    return !text || text->sh_type != SHT_NOBITS;
}

static int check_identity(const struct sb_binary *binary, const struct sb_profile *profile,
                          const char *wanted_id, const struct stat *status)
{
    int64_t changed_unix_ns =
        status->st_ctim.tv_sec * (int64_t)SB_NS_PER_S + status->st_ctim.tv_nsec;
    char id[2 * MAX_BUILD_ID_BYTES + 1] = "";

    read_build_id(binary->elf, id);
    if (*wanted_id && strcasecmp(id, wanted_id) != 0)
        return sb_fail(ESTALE,
                       "%s has changed since the recording: its build id is %.12s, not %.12s",
                       binary->path, *id ? id : "missing", wanted_id);
    if (!*wanted_id && changed_unix_ns > profile->start_unix_ns)
        return sb_fail(ESTALE,
                       "%s may have changed since the recording: it is newer, and the "
                       "profile has no build id for it",
                       binary->path);
    return 0;
}

/* A profile can name any path, and merely opening a device or a FIFO has effects. */
static int try_file(struct sb_binary *binary, const struct sb_profile *profile,
                    const char *wanted_id, const char *path)
{
    struct stat status;
    GElf_Ehdr header;
    int error;

    *binary = (struct sb_binary){ .descriptor = -1 };
    snprintf(binary->path, sizeof binary->path, "%s", path);
    if (stat(path, &status) ||
        (S_ISREG(status.st_mode) && (binary->descriptor = open(path, O_RDONLY | O_CLOEXEC)) < 0))
        return sb_fail(ENOENT, "cannot read the binary %s: %s", path, strerror(errno));
    binary->elf = elf_begin(binary->descriptor, ELF_C_READ, NULL);
    if (!binary->elf || gelf_getclass(binary->elf) != ELFCLASS64 ||
        !gelf_getehdr(binary->elf, &header) || !has_code(binary->elf) ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64)) {
        error = sb_fail(ESTALE, "%s is not a binary for x86-64 or aarch64", path);
    } else {
        binary->machine = header.e_machine;
        error = check_identity(binary, profile, wanted_id, &status);
    }
    if (error && !binary->elf && binary->descriptor >= 0)
        close(binary->descriptor);
    if (error)
        sb_binary_close(binary);
    return error;
}

/* Follows links to files but not to folders. `depth` is how far down to look. */
static bool try_folder(struct sb_binary *binary, const struct sb_profile *profile,
                       const char *wanted_id, const char *folder, int depth)
{
    DIR *listing = opendir(folder);
    bool found = false;

    for (struct dirent *entry; listing && !found && (entry = readdir(listing));) {
        char path[PATH_MAX];
        struct stat status;

        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
            snprintf(path, sizeof path, "%s/%s", folder, entry->d_name) >= PATH_MAX ||
            lstat(path, &status))
            continue;
        found = S_ISDIR(status.st_mode)
                    ? depth > 0 && try_folder(binary, profile, wanted_id, path, depth - 1)
                    : !try_file(binary, profile, wanted_id, path);
    }
    if (listing)
        closedir(listing);
    return found;
}

static struct sb_nearest nearest_beside(const char *path, const char *name)
{
    struct sb_nearest nearest = { .wanted = name };
    char folder[PATH_MAX];
    DIR *listing;

    snprintf(folder, sizeof folder, "%s", path);
    listing = opendir(dirname(folder));
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        sb_nearest_offer(&nearest, entry->d_name);
    if (listing)
        closedir(listing);
    return nearest;
}

int sb_binary_open(struct sb_binary *binary, const struct sb_profile *profile, uint32_t mapping,
                   const char *const *folders, size_t folder_count)
{
    const char *path = sb_profile_text(profile, profile->mappings.items[mapping].path);
    const char *id = sb_profile_text(profile, profile->mappings.items[mapping].build_id);
    const char *name = sb_profile_module_name(profile, mapping);
    char cause[400];
    int error;

    *binary = (struct sb_binary){ 0 };
    if (!*path || *path == '[')
        return sb_fail(ENOENT, "its code is in no file%s%s", *path ? ", but in " : "", path);
    elf_version(EV_CURRENT);
    if (!(error = try_file(binary, profile, id, path)) || !*id)
        return error;
    snprintf(cause, sizeof cause, "%s%s", sb_last_error(),
             access(path, F_OK) ? nearest_beside(path, name).hint : "");
    for (size_t i = 0; i < folder_count; i++)
        if (try_folder(binary, profile, id, folders[i], MAX_FOLDER_DEPTH))
            return 0;
    return sb_fail(-error, "%s; --debug-dir DIR finds the recorded build under DIR", cause);
}

void sb_binary_close(struct sb_binary *binary)
{
    if (!binary->elf)
        return;
    elf_end(binary->elf);
    close(binary->descriptor);
    binary->elf = NULL;
}
