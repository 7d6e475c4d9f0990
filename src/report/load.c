#include "report/load.h"

#include "base/clock.h"
#include "base/error.h"
#include "model/heap.h"
#include "model/inspect.h"
#include "model/namesakes.h"
#include "model/read.h"
#include "model/steps.h"
#include "model/time_range.h"
#include "report/nearest.h"
#include "report/terminal.h"
#include "spool/spool.h"
#include "spool/spool_listing.h"
#include "symbols/demangle.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Past this many samples, a spool's times are coarsened to so many steps. */
enum { SPOOL_EXACT_SAMPLES = 1 << 20, SPOOL_TIME_STEPS = 512 };

struct loader {
    const struct sb_load_options *options;
    struct sb_profile *merged;
    int64_t cutoff_unix_ns; /* 0 if there is none */
    struct sb_steps steps;
    char lack[512]; /* why the last profile that lacks the chosen type was left out */
};

static int choose_type(struct sb_profile *profile, const char *type, const char *path)
{
    int index = sb_profile_find_type(profile, type);
    struct sb_nearest nearest = { .wanted = type };
    char known[256] = "";
    size_t length = 0;

    if (index >= 0) {
        profile->weight_type = (size_t)index;
        return 0;
    }
    for (size_t i = 0; i < profile->types.count && length < sizeof known; i++) {
        const char *name = sb_profile_text(profile, profile->types.items[i].name);

        length +=
            (size_t)snprintf(known + length, sizeof known - length, "%s%s", i ? ", " : "", name);
        sb_nearest_offer(&nearest, name);
    }
    return sb_fail(EINVAL, "%s has no sample type '%s'; it has %s%s", path, type, known,
                   nearest.hint);
}

/* A recording has the type of an event only if the event happened, so some windows may lack it.
 * Call this when choose_type() has failed. */
static bool lacks_only_events(struct loader *loader, const char *type)
{
    if (!strcmp(type, "cpu") || !strcmp(type, "wall"))
        return false;
    snprintf(loader->lack, sizeof loader->lack, "%s", sb_last_error());
    return true;
}

/* Takes over the profile. */
static int add_profile(struct loader *loader, struct sb_profile *profile)
{
    int64_t old_ns = loader->cutoff_unix_ns - profile->start_unix_ns;
    bool is_partly_old = profile->start_unix_ns && old_ns > 0;
    int error;

    if (!loader->merged && !is_partly_old) {
        loader->merged = profile;
        return 0;
    }
    if (is_partly_old)
        sb_profile_cut_to(profile, (struct sb_time_range){ old_ns, INT64_MAX });
    error = loader->merged ? 0 : sb_profile_create(&loader->merged);
    error = error ?: sb_profile_append(loader->merged, profile);
    sb_profile_destroy(profile);
    return error;
}

static int load_file(struct loader *loader, const char *path)
{
    const char *type = loader->options->type;
    struct sb_profile *profile = NULL;
    int error = sb_profile_read_file(path, &profile);

    if (!error && type && (error = choose_type(profile, type, path)) &&
        lacks_only_events(loader, type)) {
        sb_profile_destroy(profile);
        return 0;
    }
    if (!error && loader->cutoff_unix_ns && !profile->start_unix_ns)
        error = sb_fail(EINVAL, "%s does not say when it was recorded, which --since needs", path);
    if (error || profile->start_unix_ns + profile->duration_ns < loader->cutoff_unix_ns) {
        sb_profile_destroy(profile);
        return error;
    }
    error = add_profile(loader, profile);
    return error ? sb_fail(-error, "cannot add %s: %s", path, sb_last_error()) : 0;
}

static int bound_memory(struct loader *loader)
{
    return loader->options->exact_times ? 0 : sb_steps_apply(&loader->steps, loader->merged);
}

struct spool_tally {
    size_t taken, of_other_types;
};

/* With `type` NULL, the first profile decides the type. */
static int load_entry(struct loader *loader, const struct sb_spool_entry *entry, const char *type,
                      struct spool_tally *tally)
{
    struct sb_profile *profile = NULL;
    int error = sb_profile_read_file(entry->path, &profile);

    /* A file may be dropped or uploaded at any moment. */
    if (error && error != -ENOENT && error != -ENOMEM)
        loader->options->warn("%s; skipping it", sb_last_error());
    if (error)
        return error == -ENOMEM ? error : 0;
    if (type && choose_type(profile, type, entry->path)) {
        sb_profile_destroy(profile);
        tally->of_other_types += !lacks_only_events(loader, type);
        return 0;
    }
    if (profile->start_unix_ns)
        profile->start_unix_ns += entry->clock_step_ns;
    error = add_profile(loader, profile);
    if (error == -EINVAL) {
        tally->of_other_types++;
        return 0;
    }
    tally->taken++;
    return error ?: bound_memory(loader);
}

static int load_entries(struct loader *loader, const sb_spool_listing *listing, const char *type,
                        struct spool_tally *tally)
{
    int error = 0;

    *tally = (struct spool_tally){ 0 };
    for (size_t i = 0; !error && i < listing->count; i++)
        if (listing->items[i].written_unix_ns >= loader->cutoff_unix_ns)
            error = load_entry(loader, &listing->items[i], type, tally);
    return error;
}

static int load_folder(struct loader *loader, const char *path)
{
    const struct sb_load_options *options = loader->options;
    struct sb_spool_losses losses = sb_spool_losses(path);
    sb_spool_listing listing = { 0 };
    struct spool_tally tally = { 0 };
    int error = sb_spool_list(path, &listing)
                    ?: load_entries(loader, &listing, options->type ?: "cpu", &tally);

    if (!error && !options->type && !tally.taken && tally.of_other_types)
        error = load_entries(loader, &listing, NULL, &tally);
    if (!error && !listing.count)
        error = sb_fail(ENOENT, "the folder %s has no .pb.gz files", path);
    if (tally.of_other_types)
        options->warn("%s: skipped %zu of another type of profile; try --type wall", path,
                      tally.of_other_types);
    if (losses.dropped || losses.unwritten)
        options->warn("%s: since the spool was made, %" PRIu64 " profiles were dropped by its size "
                      "cap and %" PRIu64 " could not be written",
                      path, losses.dropped, losses.unwritten);
    sb_spool_listing_deinit(&listing);
    return error;
}

/* Some tools leave this to the viewer. */
static int demangle_functions(struct sb_profile *profile)
{
    int error = 0;

    for (size_t id = 1; !error && id < profile->functions.count; id++) {
        struct sb_function *function = &profile->functions.items[id];
        uint32_t symbol = function->name ?: function->system_name;
        char name[SB_NAME_BYTES];

        if (sb_is_mangled(sb_profile_text(profile, symbol))) {
            sb_demangle(sb_profile_text(profile, symbol), SB_DEMANGLE_LARGE_STACK, name);
            function->system_name = symbol;
            error = sb_profile_intern_string(profile, name, &function->name);
        }
    }
    return error;
}

int sb_load_profiles(char *const *paths, size_t count, const struct sb_load_options *options,
                     struct sb_profile **out)
{
    struct loader loader = { .options = options,
                             .steps = { .exact_samples = SPOOL_EXACT_SAMPLES,
                                        .step_count = SPOOL_TIME_STEPS } };
    uint64_t now_ns = sb_clock_ns(CLOCK_REALTIME);
    int error = 0;

    if (options->since_ns && options->since_ns < now_ns)
        loader.cutoff_unix_ns = (int64_t)(now_ns - options->since_ns);
    for (size_t i = 0; !error && i < count; i++) {
        struct stat status;

        if (!stat(paths[i], &status) && S_ISDIR(status.st_mode))
            error = load_folder(&loader, paths[i]);
        else
            error = load_file(&loader, paths[i]);
    }
    if (!error && !loader.merged && *loader.lack)
        return sb_fail(EINVAL, "%s", loader.lack);
    if (!error && !loader.merged && options->since_ns)
        return sb_fail(ENOENT, "found no profile from the last %s",
                       sb_time_text((int64_t)options->since_ns).text);
    if (!error && !loader.merged)
        return sb_fail(ENOENT, "found no profile that can be used");
    error = error ?: demangle_functions(loader.merged) ?: sb_profile_adopt_names(loader.merged, loader.merged);
    if (error)
        sb_profile_destroy(loader.merged);
    else
        *out = loader.merged;
    return error;
}
