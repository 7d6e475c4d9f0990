#include "modules/locate.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* On overlayfs and btrfs, stat() and the maps disagree about one file's device and inode. So map
 * the candidate, and ask this process's maps. */
static bool is_mapped_as(struct sb_elf_image *image, const struct sb_module_identity *identity)
{
    const void *mapping = image->pin ? image->pin : sb_elf_image_bytes(image, 0, 1);
    struct sb_proc_maps maps;

    if (!mapping || sb_proc_maps_init(&maps, 0) != 0)
        return false;

    const struct sb_procfs_mapping *region = sb_proc_maps_find(&maps, (uintptr_t)mapping);
    bool same = region && region->device == identity->device && region->inode == identity->inode;

    sb_proc_maps_deinit(&maps);
    return same;
}

static bool has_identity(struct sb_elf_image *image, const struct sb_module_identity *identity)
{
    if (identity->build_id_bytes)
        return image->build_id_bytes == identity->build_id_bytes &&
               memcmp(image->build_id, identity->build_id, identity->build_id_bytes) == 0;
    if (!identity->inode) /* the process has gone, and left nothing else to compare */
        return image->build_id_bytes == 0;
    if (image->source == SB_IMAGE_MEMORY)
        return true;
    return (image->status.st_dev == identity->device && image->status.st_ino == identity->inode) ||
           is_mapped_as(image, identity);
}

static int failure_of(int error)
{
    if (sb_is_out_of_descriptors(error))
        return -EMFILE;
    return error == -ENOMEM ? error : -ENOENT;
}

/* Judges the outcome of opening a candidate. */
static int accept(int error, const struct sb_wanted_file *wanted, struct sb_elf_image *image)
{
    if (error)
        return failure_of(error);
    if (has_identity(image, &wanted->identity))
        return 0;
    sb_elf_image_deinit(image);
    return -ENOENT;
}

static int try_path(const struct sb_wanted_file *wanted, const char *path, struct sb_elf_image *out)
{
    return accept(sb_elf_image_init_file(out, path, wanted->source), wanted, out);
}

/* All memfds may have one name. Where the devices agree, so do the inodes of the same file. */
static bool is_another_file(DIR *folder, const char *name, const struct sb_procfs_mapping *region)
{
    struct stat status;

    return fstatat(dirfd(folder), name, &status, 0) == 0 && status.st_dev == region->device &&
           status.st_ino != region->inode;
}

/* A library loaded from a memfd, or since deleted, may still be open in the process. */
static int try_descriptors(const struct sb_wanted_file *wanted,
                           const struct sb_procfs_mapping *region, struct sb_elf_image *out)
{
    char path[PATH_MAX], target[PATH_MAX];
    DIR *folder = opendir(sb_proc_path(path, wanted->pid, "fd"));
    int error = -ENOENT;

    if (!folder)
        return error;
    for (struct dirent *entry; error == -ENOENT && (entry = readdir(folder));) {
        ssize_t length = readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1);

        target[length < 0 ? 0 : length] = '\0';
        sb_path_strip_deleted(target);
        if (strcmp(target, region->path) == 0 && !is_another_file(folder, entry->d_name, region))
            error = try_path(wanted, sb_proc_path(path, wanted->pid, "fd/%s", entry->d_name), out);
    }
    closedir(folder);
    return error;
}

static int try_memory(const struct sb_wanted_file *wanted, const struct sb_proc_maps *maps,
                      const struct sb_procfs_mapping *region, struct sb_elf_image *out)
{
    int error = -ENOENT;

    /* The loader maps a file's segments in order, so its header is in a region at or before. */
    for (size_t i = (size_t)(region - maps->regions.items) + 1; i-- > 0 && error == -ENOENT;) {
        const struct sb_procfs_mapping *header = &maps->regions.items[i];

        if (header->inode != region->inode || header->device != region->device)
            break;
        if (header->file_offset == 0)
            error = accept(sb_locate_in_memory(wanted->pid, header, out), wanted, out);
    }
    return error;
}

static int try_mapped_region(const struct sb_wanted_file *wanted, const struct sb_proc_maps *maps,
                             const struct sb_procfs_mapping *region, struct sb_elf_image *out)
{
    const int pid = wanted->pid;
    char path[PATH_MAX];
    int error = try_path(wanted, region->path, out);

    if (error == -ENOENT)
        error = try_path(wanted, sb_proc_path(path, pid, "root%s", region->path), out);
    if (error == -ENOENT)
        error = try_path(wanted, sb_proc_path(path, pid, "exe"), out);
    if (error == -ENOENT) {
        sb_proc_path(path, pid ? pid : getpid(), "map_files/%" PRIx64 "-%" PRIx64, region->start,
                     region->end);
        error = try_path(wanted, path, out);
    }
    if (error == -ENOENT)
        error = try_descriptors(wanted, region, out);
    if (error == -ENOENT)
        error = try_memory(wanted, maps, region, out);
    return error;
}

/* Such a path means another file in another process, or once the descriptor has been reused. */
static bool names_descriptor(const char *path)
{
    return (strncmp(path, "/proc/", 6) == 0 || strncmp(path, "/dev/", 5) == 0) &&
           strstr(path, "/fd/");
}

int sb_locate_file(const struct sb_wanted_file *wanted, struct sb_elf_image *out)
{
    const struct sb_module_identity *identity = &wanted->identity;
    struct sb_proc_maps maps;
    int error = names_descriptor(identity->path) ? -ENOENT : try_path(wanted, identity->path, out);

    if (error != -ENOENT || (!identity->build_id_bytes && !identity->inode))
        return error;
    error = sb_proc_maps_init(&maps, wanted->pid);
    if (error)
        return failure_of(error);

    const struct sb_procfs_mapping *region = sb_proc_maps_find(&maps, wanted->start);

    /* By now the address may hold another file. Memory has no inode to check afterwards. */
    if (region && (identity->build_id_bytes || region->inode == identity->inode))
        error = try_mapped_region(wanted, &maps, region, out);
    else
        error = -ENOENT;
    sb_proc_maps_deinit(&maps);
    return error;
}

int sb_locate_vdso(struct sb_elf_image *out)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (!header)
        return -ENOENT;

    /* The kernel maps the whole file, which ends with its section headers. */
    size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    void *copy = malloc(size);

    if (!copy)
        return -ENOMEM;

    int error = sb_elf_image_init_memory(out, memcpy(copy, header, size), size);

    return error == -ENOEXEC ? -ENOENT : error;
}
