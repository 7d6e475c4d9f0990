#include "record/span.h"

#include "base/clock.h"
#include "base/error.h"

#include <stdlib.h>

struct alarm {
    struct sb_task task;
    struct sb_recorder *recorder;
};

static int begin(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct sb_recorder *recorder = ((struct alarm *)task)->recorder;
    struct sb_builder *skipped = NULL;
    int result = sb_recorder_close_window(recorder, &skipped);

    (void)recording, (void)now_ns;
    sb_builder_destroy(skipped);
    sb_account_pause(recorder->account, false);
    task->is_spent = true;
    return result;
}

static int end(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    (void)task, (void)now_ns;
    sb_recording_end(recording);
    return 0;
}

static void destroy(struct sb_task *task)
{
    free(task);
}

static int add_alarm(struct sb_recorder *recorder, uint64_t time_ns, __typeof__(end) *serve)
{
    struct alarm *alarm = malloc(sizeof *alarm);

    if (!alarm)
        return sb_fail_no_memory();
    *alarm = (struct alarm){
        { .descriptor = -1, .next_ns = time_ns, .serve = serve, .destroy = destroy }, recorder
    };
    return sb_recording_add_task(recorder->recording, &alarm->task);
}

int sb_span_delay(struct sb_recorder *recorder, uint64_t delay_ns)
{
    sb_account_pause(recorder->account, true);
    return add_alarm(recorder, sb_now_ns() + delay_ns, begin);
}

int sb_span_limit(struct sb_recorder *recorder, uint64_t end_ns)
{
    return add_alarm(recorder, end_ns, end);
}
