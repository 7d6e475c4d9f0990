#include "symbols/client/advice.h"

#include "base/text.h"
#include "model/inspect.h"
#include "symbols/client/runtime_advice.h"
#include "symbols/table_names.h"

#include <stdlib.h>
#include <string.h>

#define HOT_SHARE 0.05

enum { MAX_MODULES_SHOWN = 3 };

/* Each mapping's share of the samples whose innermost frame has no name. Mapping 0 stands for code
 * outside every module. */
static void weigh_unnamed_code(const struct sb_profile *profile, double *shares)
{
    struct sb_code_place place;
    double total = 0;

    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t location = profile->stacks.items[profile->samples.items[i].stack].location;
        uint32_t mapping = profile->locations.items[location].mapping;
        double weight = (double)sb_profile_weight(profile, i);

        total += weight;
        if (location != 0 && sb_location_lacks_name(profile, location, &place))
            shares[sb_profile_location_kind(profile, location) == SB_FRAME_JIT ? 0 : mapping] +=
                weight;
    }
    for (size_t mapping = 0; mapping < profile->mappings.count && total > 0; mapping++)
        shares[mapping] /= total;
}

/* The vDSO is left out: its symbols are in no file that users could fetch. */
static uint32_t hottest_module(const struct sb_profile *profile, const double *shares)
{
    uint32_t hottest = 0;

    for (uint32_t mapping = 1; mapping < profile->mappings.count; mapping++)
        if (shares[mapping] >= HOT_SHARE && (!hottest || shares[mapping] > shares[hottest]) &&
            strcmp(sb_profile_module_name(profile, mapping), "[vdso]") != 0)
            hottest = mapping;
    return hottest;
}

static void advise_on_modules(const struct sb_profile *profile, double *shares, FILE *stream)
{
    bool any_installed = false, any_built = false, any_without_id = false;
    uint32_t id;

    for (int i = 0; i < MAX_MODULES_SHOWN && (id = hottest_module(profile, shares)); i++) {
        const struct sb_profile_mapping *mapping = &profile->mappings.items[id];
        const char *path = sb_profile_text(profile, mapping->path);
        bool installed = (!strncmp(path, "/usr/", 5) && strncmp(path, "/usr/local/", 11) != 0) ||
                         !strncmp(path, "/lib", 4) || !strncmp(path, "/bin/", 5);

        fprintf(stream, "No symbols for %.0f%% of the time, in ", 100 * shares[id]);
        sb_text_print(path, stream);
        fputs(mapping->build_id ? " (build id " : " (no build id", stream);
        sb_text_print(sb_profile_text(profile, mapping->build_id), stream);
        fputs(")\n", stream);
        any_installed |= installed && mapping->build_id;
        any_built |= !installed && mapping->build_id;
        any_without_id |= !mapping->build_id;
        shares[id] = 0;
    }
    if (any_installed)
        fputs("  Install its debug package and run `stackbeat symbolize PROFILE`, or add "
              "--debuginfod.\n",
              stream);
    if (any_built)
        fputs(
            "  Put its debug file or unstripped build in DIR and run `stackbeat symbolize PROFILE "
            "--debug-dir DIR`.\n",
            stream);
    if (any_without_id)
        fputs("  Record an unstripped build, or link with -Wl,--build-id to add symbols later.\n",
              stream);
}

void sb_print_naming_advice(const struct sb_profile *profile, FILE *stream)
{
    double *shares = calloc(profile->mappings.count, sizeof *shares);

    if (!shares)
        return;
    weigh_unnamed_code(profile, shares);
    advise_on_modules(profile, shares, stream);
    if (shares[0] >= HOT_SHARE) {
        fprintf(stream, "No names for %.0f%% of the time, in generated code.\n", 100 * shares[0]);
        sb_print_runtime_advice(profile, stream);
    }
    free(shares);
}
