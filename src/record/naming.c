#include "record/naming.h"

#include "base/clock.h"
#include "base/complain.h"
#include "base/error.h"
#include "model/heap.h"
#include "symbols/generated_names.h"
#include "unwind/jit.h"

#include <stdlib.h>

#define ADVANCE_INTERVAL_NS (50 * SB_NS_PER_MS)
#define SLOW_ADVANCE_INTERVAL_NS (250 * SB_NS_PER_MS)
#define IDLE_ADVANCE_INTERVAL_NS (500 * SB_NS_PER_MS)

/* Fewer addresses than this are not worth waking the reader for. */
enum { SMALL_BACKLOG = 16 };

struct sb_naming {
    struct sb_source source;
    struct sb_symbolizer *symbolizer;
    const struct sb_recorder *recorder;
    uint64_t interval_ns;
};

/* Naming that fails here is done again at the end, and must not stop the sampling. */
static int advance(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct sb_naming *naming = (struct sb_naming *)task;

    /* At a low rate there is little to name, and waking up is most of what the recorder costs. */
    uint64_t busy_interval_ns = SB_MIN(
        SB_MAX(25 * recording->options.period_ns, ADVANCE_INTERVAL_NS), SLOW_ADVANCE_INTERVAL_NS);

    sb_symbolizer_advance(naming->symbolizer, sb_builder_profile(naming->recorder->builder));
    if (sb_symbolizer_backlog(naming->symbolizer) < SMALL_BACKLOG)
        naming->interval_ns = SB_MIN(naming->interval_ns * 3 / 2, IDLE_ADVANCE_INTERVAL_NS);
    else
        naming->interval_ns = 0;
    naming->interval_ns = SB_MAX(naming->interval_ns, busy_interval_ns);
    task->next_ns = now_ns + naming->interval_ns;
    task->slack_ns = naming->interval_ns;
    return 0;
}

static void follow_pause(struct sb_source *source, struct sb_recording *recording)
{
    source->task.next_ns = recording->paused ? SB_NEVER : sb_now_ns() + ADVANCE_INTERVAL_NS;
}

int sb_naming_create(struct sb_recorder *recorder, const struct sb_symbolizer_options *options,
                     struct sb_naming **out)
{
    struct sb_naming *naming = calloc(1, sizeof *naming);

    if (!naming)
        return sb_fail_no_memory();
    naming->source =
        (struct sb_source){ { -1, sb_now_ns() + ADVANCE_INTERVAL_NS, .serve = advance },
                            .pause = follow_pause };
    naming->recorder = recorder;

    int result = sb_symbolizer_create(options, &naming->symbolizer)
                     ?: sb_recording_add_source(recorder->recording, &naming->source);

    if (result != 0) {
        sb_naming_destroy(naming);
        return result;
    }
    *out = naming;
    return 0;
}

void sb_naming_prepare(struct sb_naming *naming)
{
    sb_symbolizer_prepare(naming->symbolizer);
}

void sb_naming_destroy(struct sb_naming *naming)
{
    if (naming)
        sb_symbolizer_destroy(naming->symbolizer);
    free(naming);
}

int sb_naming_finish(struct sb_naming *naming, struct sb_profile *profile, uint64_t patience_ns)
{
    struct sb_jit *jit = sb_pipeline_jit(naming->recorder->pipeline);
    uint64_t start_ns = naming->recorder->window_start_ns - (uint64_t)profile->duration_ns;
    int result = sb_name_generated_code(profile, jit, start_ns);
    const char *warning;

    result = sb_symbolizer_finish(naming->symbolizer, profile, patience_ns) ?: result;
    result = sb_heap_hide_allocators(profile) ?: result;
    sb_symbolizer_print_warnings(naming->symbolizer);
    while ((warning = sb_jit_take_warning(jit)))
        sb_complain("%s", warning);
    return result;
}
