#include "report/source.h"

#include "base/clock.h"
#include "base/error.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_SOURCE_BYTES = 64 << 20 };

/* A profile can name any path, and merely opening a device or a FIFO has effects. */
static FILE *open_regular(const char *path, struct stat *status)
{
    if (stat(path, status) || !S_ISREG(status->st_mode) || status->st_size > MAX_SOURCE_BYTES)
        return NULL;
    return fopen(path, "re");
}

static FILE *find(const char *path, const char *folder, struct stat *status)
{
    for (const char *rest = path; folder && rest; rest = strchr(rest + 1, '/')) {
        char candidate[PATH_MAX];
        FILE *file;

        if (snprintf(candidate, sizeof candidate, "%s/%s", folder, rest) < PATH_MAX &&
            (file = open_regular(candidate, status)))
            return file;
    }
    return open_regular(path, status);
}

static int split_lines(struct sb_source_file *source)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *rest = source->text;
    int error = 0;

    if (!strncmp(rest, byte_order_mark, strlen(byte_order_mark)))
        rest += strlen(byte_order_mark);
    while (!error && rest && *rest) {
        char *line = strsep(&rest, "\n");
        size_t length = strlen(line);

        if (length && line[length - 1] == '\r')
            line[length - 1] = '\0';
        error = SB_ARRAY_PUSH(&source->lines, line);
    }
    return error;
}

int sb_source_read(struct sb_source_file *source, const char *path, const char *folder)
{
    struct stat status;
    FILE *file = *path ? find(path, folder, &status) : NULL;

    *source = (struct sb_source_file){ 0 };
    if (!file)
        return sb_fail(ENOENT, "cannot find the source file %s", path);
    /* Unlike the time of modification, this one is not carried over by mv, cp -p or tar. */
    source->changed_unix_ns = status.st_ctim.tv_sec * (int64_t)SB_NS_PER_S + status.st_ctim.tv_nsec;
    size_t size = (size_t)status.st_size;
    source->text = malloc(size + 1);
    if (source->text)
        source->text[fread(source->text, 1, size, file)] = '\0';
    fclose(file);
    return source->text ? split_lines(source) : sb_fail_no_memory();
}

void sb_source_deinit(struct sb_source_file *source)
{
    free(source->lines.items);
    free(source->text);
}

bool sb_source_is_newer(const struct sb_source_file *source, const struct sb_profile *profile)
{
    return profile->start_unix_ns && source->changed_unix_ns > profile->start_unix_ns;
}
