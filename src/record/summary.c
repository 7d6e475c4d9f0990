#include "record/summary.h"

#include "base/complain.h"
#include "base/text.h"
#include "capture/target.h"
#include "engine/gap.h"
#include "report/heap_overview.h"
#include "report/lock_overview.h"
#include "report/overview.h"
#include "report/rounding.h"
#include "report/top.h"
#include "symbols/client/advice.h"
#include "unwind/walk_end.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_EXPLAINED_SHARE 0.02
#define LEAST_RATE_SHARE 0.6

enum { LEAST_RATED_SAMPLES = 20 };

/* Returns each string's weight as the name of the frame next to a stack's root, where causes are.
 */
static int64_t *weigh_causes(const struct sb_profile *profile)
{
    const struct sb_stack *stacks = profile->stacks.items;
    int64_t *weights = calloc(profile->strings.count, sizeof *weights);
    uint32_t *names = calloc(profile->stacks.count, sizeof *names);

    for (size_t id = 1; names && id < profile->stacks.count; id++) {
        const struct sb_location *location = &profile->locations.items[stacks[id].location];

        names[id] = names[stacks[id].caller];
        if (stacks[id].caller && !stacks[stacks[id].caller].caller && !location->mapping &&
            location->line_count)
            names[id] =
                profile->functions.items[profile->lines.items[location->first_line].function].name;
    }
    for (size_t i = 0; weights && names && i < profile->samples.count; i++)
        weights[names[profile->samples.items[i].stack]] += sb_profile_weight(profile, i);
    free(names);
    return weights;
}

static void print_cause(const struct sb_profile *profile, const int64_t *weights, const char *name,
                        const char *cure)
{
    uint32_t string = name ? sb_profile_find_string(profile, name) : 0;
    double share =
        string && weights[string] ? (double)weights[string] / (double)sb_total_weight(profile) : 0;

    if (share > LEAST_EXPLAINED_SHARE)
        fprintf(stderr, "%.1f%% is under %s: %s\n", 100 * share, name, cure);
}

static void print_causes(const struct sb_profile *profile)
{
    int64_t *weights = weigh_causes(profile);

    for (enum sb_gap gap = 0; weights && gap < SB_GAP_COUNT; gap++)
        print_cause(profile, weights, sb_gap_cause(gap).frame_name, sb_gap_cause(gap).cure);
    for (enum sb_walk_end end = 0; weights && end < SB_WALK_END_COUNT; end++)
        print_cause(profile, weights, sb_walk_end_cause(end).frame_name,
                    sb_walk_end_cause(end).cure);
    free(weights);
}

static void print_low_rate(const struct sb_profile *profile)
{
    struct sb_health health;

    if (!sb_weighs_sampled_time(profile) || sb_profile_health(profile, &health) != 0 ||
        health.samples < LEAST_RATED_SAMPLES ||
        health.real_hz >= LEAST_RATE_SHARE * health.requested_hz)
        return;
    bool is_above_tick = profile->period < (int64_t)sb_tick_ns();

    fprintf(
        stderr, "The rate fell to %.0f of the %.0f Hz asked for, so samples weigh more: %s\n",
        health.real_hz, health.requested_hz,
        strstr(health.clock, "ptrace") ? "ptrace could not stop the threads that often"
        : is_above_tick && !strstr(health.clock, "perf")
            ? "the timer is no faster than the kernel's tick; permit perf"
            : "short or often switched threads stay on the timer, and samples are merged for deep "
              "stacks, for many sleepers and when the recorder falls behind");
}

void sb_summary_print(const struct sb_profile *profile, const char *const *written,
                      size_t written_count)
{
    if (profile->samples.count > 0) {
        fputc('\n', stderr);
        sb_overview_print(&(struct sb_printer){ profile, sb_total_weight(profile), stderr,
                                                .rows = SB_OVERVIEW_ROWS });
        fputc('\n', stderr);
    }
    sb_heap_overview_print(profile, stderr);
    sb_lock_overview_print(&(struct sb_printer){ profile, .stream = stderr });
    sb_health_print(profile, stderr);
    print_low_rate(profile);
    print_causes(profile);
    sb_print_naming_advice(profile, stderr);
    for (size_t i = 0; i < written_count; i++) {
        fputs(i == 0 ? "Wrote " : i + 1 < written_count ? ", " : " and ", stderr);
        sb_text_print(written[i], stderr);
    }
    if (written_count > 0)
        fputc('\n', stderr);
}

void sb_explain_unentered(const struct sb_program *program)
{
    const char *cause = "did not load the agent, which cannot be preloaded into a program with "
                        "file capabilities, or one that ends before it starts";

    if (program->kind == SB_PROGRAM_STATIC)
        cause = "is statically linked, so the agent cannot be preloaded into it";
    else if (program->kind == SB_PROGRAM_SETUID)
        cause = "is setuid or setgid, so the agent cannot be preloaded into it";
    else if (program->kind == SB_PROGRAM_FOREIGN || program->kind == SB_PROGRAM_OTHER_LIBC)
        cause = "is built for another C library or CPU, so the agent cannot be preloaded into it";
    else if (program->kind == SB_PROGRAM_32_BIT)
        cause = "is a 32-bit program, whose stacks cannot be walked";
    else if (program->kind == SB_PROGRAM_EMULATOR)
        cause = "is an emulator, which would pass the agent on to its guest";
    sb_complain("%s %s; its time is under " SB_NAME_UNSAMPLED, program->path, cause);
}

void sb_explain_unentered_children(uint64_t count)
{
    if (count > 0)
        sb_complain("%" PRIu64 " of the programs that it ran could not be sampled (static, setuid, "
                    "32-bit, or run as another user); their time is under " SB_NAME_UNSAMPLED,
                    count);
}

void sb_explain_left_behind(const struct sb_left_behind *left_behind)
{
    if (left_behind->count == 1)
        sb_complain("%s (pid %d) is still running and no longer recorded; --wait waits for it",
                    left_behind->name, left_behind->pid);
    else if (left_behind->count > 1)
        sb_complain("%s (pid %d) and %zu more are still running and no longer recorded; --wait "
                    "waits for them",
                    left_behind->name, left_behind->pid, left_behind->count - 1);
}
