#include "report/runs.h"

#include "base/error.h"
#include "model/merge.h"
#include "spool/spool_listing.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A run may have been saved in several forms, so only the first of these that is found counts. */
static const char *const endings[] = { ".pb.gz", ".pprof", ".prof", ".folded" };

/* Takes over the path, which is NULL if memory ran out. */
static int add_file(struct sb_runs *runs, char *path)
{
    int error = path ? SB_ARRAY_PUSH(&runs->files, path) : sb_fail_no_memory();

    if (error)
        free(path);
    return error;
}

static int check_for_spool(struct sb_runs *runs)
{
    sb_spool_listing listing = { 0 };
    int error = sb_spool_list(runs->path, &listing);

    for (size_t i = 0; i < listing.count; i++)
        runs->is_spool |= listing.items[i].sequence > 0;
    sb_spool_listing_deinit(&listing);
    return error;
}

static int add_if_named(struct sb_runs *runs, const char *name, const char *ending)
{
    size_t length = strlen(name), ending_length = strlen(ending);
    bool has_slash = runs->path[strlen(runs->path) - 1] == '/';
    char *path;

    if (name[0] == '.' || length <= ending_length ||
        strcmp(name + length - ending_length, ending) != 0)
        return 0;
    return add_file(
        runs, asprintf(&path, "%s%s%s", runs->path, has_slash ? "" : "/", name) < 0 ? NULL : path);
}

static int list_folder(struct sb_runs *runs)
{
    struct dirent **entries;
    int count = scandir(runs->path, &entries, NULL, versionsort), error;

    if (count < 0)
        return sb_fail(errno, "cannot read the folder %s: %m", runs->path);
    error = check_for_spool(runs);
    for (size_t form = 0; form < SB_COUNT_OF(endings) && !runs->is_spool && !runs->files.count;
         form++)
        for (int i = 0; !error && i < count; i++)
            error = add_if_named(runs, entries[i]->d_name, endings[form]);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    if (!error && !runs->is_spool && !runs->files.count)
        return sb_fail(ENOENT, "the folder %s has no .pb.gz, .pprof, .prof or .folded files",
                       runs->path);
    return error;
}

int sb_runs_find(struct sb_runs *runs, const char *path)
{
    struct stat status;
    int error = 0;

    runs->path = path;
    if (!stat(path, &status) && S_ISDIR(status.st_mode))
        error = list_folder(runs);
    return error || runs->files.count ? error : add_file(runs, strdup(path));
}

void sb_runs_deinit(struct sb_runs *runs)
{
    for (size_t i = 0; i < runs->files.count; i++)
        free(runs->files.items[i]);
    for (size_t i = 0; i < runs->profiles.count; i++)
        sb_profile_destroy(runs->profiles.items[i]);
    free(runs->files.items);
    free(runs->profiles.items);
}

int sb_runs_merge(const struct sb_runs *runs, struct sb_profile **out)
{
    int error = sb_profile_create(out);

    for (size_t i = 0; !error && i < runs->profiles.count; i++)
        error = sb_profile_merge(*out, runs->profiles.items[i], NULL);
    return error;
}
