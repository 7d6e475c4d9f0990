/* A file is named after a hash of the packed section, and ends with one of its contents. */
#include "symbols/reader/section_cache.h"

#include "base/array.h"
#include "base/atomic_file.h"
#include "base/hash_index.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { LEAST_BYTES = 256 << 10, MOST_BYTES = 32 << 20, FOLDER_MAX_BYTES = 128 << 20 };

/* Under sudo, HOME may be another user's, who must not be left with folders of root's. */
static bool enter_own_folder(char path[PATH_MAX], const char *name)
{
    size_t length = strlen(path);
    struct stat status;

    if (stat(path, &status) != 0 || status.st_uid != geteuid() ||
        length + strlen(name) + NAME_MAX + 2 >= PATH_MAX)
        return false;
    stpcpy(stpcpy(path + length, "/"), name);
    mkdir(path, 0700);
    return true;
}

static bool find_folder(size_t size_bytes, char path[PATH_MAX])
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool has_cache = cache && cache[0] == '/';

    snprintf(path, PATH_MAX, "%s", has_cache ? cache : home ?: "");
    return size_bytes >= LEAST_BYTES && size_bytes <= MOST_BYTES &&
           (has_cache || enter_own_folder(path, ".cache")) && enter_own_folder(path, "stackbeat") &&
           enter_own_folder(path, "sections");
}

static void append_name(struct sb_byte_reader packed, char path[PATH_MAX])
{
    XXH128_hash_t hash = XXH3_128bits(packed.next, sb_bytes_left(&packed));

    snprintf(path + strlen(path), NAME_MAX, "/%016llx%016llx", (unsigned long long)hash.high64,
             (unsigned long long)hash.low64);
}

void *sb_section_cache_find(struct sb_byte_reader packed, size_t size_bytes)
{
    char path[PATH_MAX];
    struct stat status;
    uint32_t hash;
    void *contents = MAP_FAILED;

    if (!find_folder(size_bytes, path))
        return NULL;
    append_name(packed, path);
    int file = open(path, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return NULL;
    if (fstat(file, &status) == 0 && (size_t)status.st_size == size_bytes + sizeof hash &&
        pread(file, &hash, sizeof hash, (off_t)size_bytes) == sizeof hash)
        contents = mmap(NULL, size_bytes + 1, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    futimens(file, NULL);
    close(file);
    if (contents == MAP_FAILED)
        return NULL;
    if (sb_hash_bytes(contents, size_bytes) == hash)
        return contents;
    munmap(contents, size_bytes + 1);
    return NULL;
}

/* Removes the file that has gone unused the longest, if the folder has no room for so much more. */
static bool evict_one(DIR *folder, size_t wanted_bytes)
{
    char oldest[NAME_MAX + 1] = "";
    time_t oldest_time = 0;
    struct stat status;

    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        wanted_bytes += (size_t)status.st_size;
        if (!oldest[0] || status.st_mtime < oldest_time) {
            snprintf(oldest, sizeof oldest, "%s", entry->d_name);
            oldest_time = status.st_mtime;
        }
    }
    return wanted_bytes > FOLDER_MAX_BYTES && unlinkat(dirfd(folder), oldest, 0) == 0;
}

void sb_section_cache_keep(struct sb_byte_reader packed, const void *contents, size_t size_bytes)
{
    char path[PATH_MAX];
    struct sb_atomic_file file;
    DIR *folder = find_folder(size_bytes, path) ? opendir(path) : NULL;

    if (!folder)
        return;
    while (evict_one(folder, size_bytes))
        continue;
    closedir(folder);
    append_name(packed, path);
    if (sb_atomic_file_open(&file, path, SB_FILE_PRIVATE) != 0)
        return;
    uint32_t hash = sb_hash_bytes(contents, size_bytes);

    if (sb_atomic_file_append(&file, contents, size_bytes) == 0 &&
        sb_atomic_file_append(&file, &hash, sizeof hash) == 0)
        sb_atomic_file_commit(&file, false);
    else
        sb_atomic_file_discard(&file);
}
