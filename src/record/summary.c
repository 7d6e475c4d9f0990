#include "record/summary.h"

#include "base/complain.h"
#include "base/text.h"
#include "report/top.h"
#include "symbols/client/advice.h"

#include <inttypes.h>
#include <stdio.h>

enum { TOP_ROWS = 8 };

void sb_summary_print(const struct sb_profile *profile, const char *const *written,
                      size_t written_count)
{
    if (profile->samples.count > 0) {
        fputc('\n', stderr);
        sb_top_print(profile, SB_TOP_BY_SELF, TOP_ROWS, stderr);
        fputc('\n', stderr);
        sb_top_print(profile, SB_TOP_BY_TOTAL, TOP_ROWS, stderr);
        fputc('\n', stderr);
    }
    sb_health_print(profile, stderr);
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
    else if (program->kind == SB_PROGRAM_FOREIGN)
        cause = "is built for another C library or CPU, so the agent cannot be preloaded into it";
    sb_complain("%s %s; its time is under " SB_NAME_UNSAMPLED, program->path, cause);
}

void sb_explain_unentered_children(uint64_t count)
{
    if (count > 0)
        sb_complain("%" PRIu64 " of the programs that it ran could not be sampled (static, setuid, "
                    "or run as another user); their time is under " SB_NAME_UNSAMPLED,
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
