#include "symbols/reader/folder_index.h"

#include "symbols/reader/answer.h"
#include "symbols/reader/elf_file.h"
#include "symbols/reader/memory.h"

#include <ftw.h>
#include <stdio.h>

enum { OPEN_FOLDERS = 32 };

struct entry {
    char *build_id, *path;
};

/* nftw() passes no context. */
static SB_ARRAY(struct entry) entries;

static int visit(const char *path, const struct stat *status, int type, struct FTW *place)
{
    struct sb_elf_file *file = NULL;

    (void)status, (void)place;
    sb_say_alive();
    if ((type == FTW_F || type == FTW_SL) && sb_elf_file_open(path, &file) == 0 &&
        file->build_id[0])
        SB_APPEND(&entries, (struct entry){ sb_must_have(strdup(file->build_id)),
                                            sb_must_have(strdup(path)) });
    sb_elf_file_close(file);
    return 0;
}

const char *sb_folder_index_next(char *const *folders, const char *build_id, size_t *position)
{
    static bool indexed;

    for (; !indexed && *folders; folders++) {
        char *folder = realpath(*folders, NULL);

        if (folder)
            nftw(folder, visit, OPEN_FOLDERS, FTW_PHYS);
        free(folder);
    }
    indexed = true;
    while (*position < entries.count) {
        const struct entry *entry = &entries.items[(*position)++];

        if (sb_same_build(entry->build_id, build_id))
            return entry->path;
    }
    return NULL;
}
