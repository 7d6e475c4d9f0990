#include "engine/account.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"

#include <stdlib.h>
#include <string.h>

/* Checks are frequent while a recording is young, so that a short one has some too. */
enum { CHECKS_PER_AGE = 16, REST_PER_CHECK = 500 };
#define MIN_INTERVAL_NS (10 * SB_NS_PER_MS)
#define MAX_INTERVAL_NS (500 * SB_NS_PER_MS)

struct sb_account {
    struct sb_source source;
    struct sb_recording *recording;
    uint64_t start_ns;
    uint64_t settled_ns;    /* of the total: in earlier windows, or spent while paused */
    uint64_t total_ns;      /* as last read */
    sb_shortfall shortfall; /* beyond those of the processes */
    /* Its pid, name and command, while there has been one process; after that the pid is -1. */
    struct sb_process only_process;
};

static void note_process(struct sb_account *account, const struct sb_process *process)
{
    struct sb_process *only = &account->only_process;

    only->pid = process->pid && (only->pid == 0 || only->pid == process->pid) ? process->pid : -1;
    memcpy(only->name, process->name, sizeof only->name);
    if (only->pid > 0 && strcmp(only->command ?: "", process->command ?: "") != 0) {
        free(only->command);
        only->command = process->command ? strdup(process->command) : NULL;
    }
}

/* Nothing else tells of a process that no source samples. */
static bool has_ended_unsampled(struct sb_process *process)
{
    if (process->owner)
        return false;
    sb_procfs_read(process->pid, 0, "comm", process->name, sizeof process->name);
    return !sb_process_exists(process->pid);
}

static uint64_t check_processes(struct sb_account *account)
{
    struct sb_recording *recording = account->recording;
    uint64_t missing_ns = 0;

    for (size_t i = recording->processes.count; i-- > 0;) {
        struct sb_process *process = recording->processes.items[i];

        if (has_ended_unsampled(process)) {
            sb_process_remove(recording, process);
            continue;
        }
        note_process(account, process);
        sb_process_check_cover(recording, process);
        if (sb_shortfall_ns(&process->shortfall) > recording->options.tolerance_ns)
            missing_ns += sb_shortfall_ns(&process->shortfall);
    }
    return missing_ns;
}

static void check_total(struct sb_account *account, uint64_t known_missing_ns)
{
    const struct sb_recording *recording = account->recording;

    if (!recording->options.read_total_cpu)
        return;
    uint64_t total_ns = recording->options.read_total_cpu(recording->options.context);
    if (recording->paused && total_ns > account->total_ns)
        account->settled_ns += total_ns - account->total_ns;
    account->total_ns = total_ns;
    sb_shortfall_note(&account->shortfall, sb_now_ns(), total_ns,
                      account->settled_ns + recording->window.cpu_ns + known_missing_ns);
}

void sb_account_check(struct sb_account *account)
{
    sb_recording_catch_up(account->recording);
    check_total(account, check_processes(account));
}

uint64_t sb_account_settle(struct sb_account *account)
{
    struct sb_recording *recording = account->recording;

    check_processes(account);
    for (size_t i = 0; i < recording->processes.count; i++)
        sb_process_declare_shortfall(recording, recording->processes.items[i]);
    check_total(account, 0);
    sb_recording_add_shortfall(recording,
                               account->only_process.pid > 0 ? &account->only_process : NULL,
                               SB_GAP_ENDS, &account->shortfall);

    /* The kernel's total can be the one that is short: it omits children that nobody waited for. So
     * only what the sources know they overcharged counts as too much. */
    uint64_t charged_ns = account->settled_ns + recording->window.cpu_ns;
    return SB_MIN(charged_ns - SB_MIN(charged_ns, account->total_ns),
                  recording->window.overcharged_ns);
}

void sb_account_next_window(struct sb_account *account, uint64_t kept_ns)
{
    account->settled_ns += kept_ns;
}

void sb_account_pause(struct sb_account *account, bool paused)
{
    sb_account_check(account);
    sb_recording_set_paused(account->recording, paused);
}

static int serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct sb_account *account = (struct sb_account *)task;
    uint64_t interval_ns = (now_ns - account->start_ns) / CHECKS_PER_AGE;

    sb_recording_catch_up(recording);
    uint64_t start_cpu_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t missing_ns = check_processes(account);

    check_total(account, missing_ns);
    /* What a process uses after its last reading loses its cause, and a silent one wakes nobody. */
    task->slack_ns = missing_ns ? 0 : MAX_INTERVAL_NS;
    interval_ns = SB_MAX(SB_MIN(SB_MAX(interval_ns, MIN_INTERVAL_NS), MAX_INTERVAL_NS),
                         REST_PER_CHECK * (sb_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns));
    task->next_ns = now_ns + interval_ns;
    return 0;
}

static void forget(struct sb_source *source, struct sb_recording *recording,
                   struct sb_process *process)
{
    (void)recording;
    note_process((struct sb_account *)source, process);
}

static void destroy(struct sb_task *task)
{
    free(((struct sb_account *)task)->shortfall.items);
    free(((struct sb_account *)task)->only_process.command);
    free(task);
}

int sb_account_add(struct sb_recording *recording, struct sb_account **out)
{
    struct sb_account *account = malloc(sizeof *account);

    if (!account)
        return sb_fail_no_memory();
    /* It rides on the wake-ups of the sources. */
    *account = (struct sb_account){
        .source = { { -1, sb_now_ns() + MIN_INTERVAL_NS, MAX_INTERVAL_NS, serve, destroy, false },
                    .forget = forget },
        .recording = recording,
        .start_ns = sb_now_ns(),
    };
    int result = sb_recording_add_source(recording, &account->source);
    if (result == 0)
        *out = account;
    return result;
}
