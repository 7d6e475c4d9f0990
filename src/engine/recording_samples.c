/* A recording's processes, and what its sources add for them. */
#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "engine/command_line.h"
#include "engine/lock_ledger.h"
#include "engine/recording.h"
#include "python/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_NOTES = 6 };

int sb_recording_submit(struct sb_recording *recording, struct sb_job *job)
{
    const struct sb_recording_options *options = &recording->options;

    job->pipeline = options->pipeline;
    return options->post ? options->post(options->context, job) : sb_job_run(job);
}

void sb_recording_cover(struct sb_recording *recording, struct sb_process *process, uint64_t cpu_ns)
{
    recording->window.cpu_ns += cpu_ns;
    if (process)
        process->covered_ns += cpu_ns;
}

void sb_recording_count(struct sb_recording *recording, struct sb_window_counts more)
{
    recording->window.samples += more.samples;
    recording->window.lost_samples += more.lost_samples;
    recording->window.overcharged_ns += more.overcharged_ns;
}

void sb_recording_observe(struct sb_recording *recording, sb_sample_observer *observer,
                          void *context)
{
    recording->observer = observer;
    recording->observer_context = context;
}

int sb_recording_add_snapshot(struct sb_recording *recording, struct sb_job *job)
{
    struct sb_snapshot *snapshot = &job->snapshot;

    if (!snapshot->event && !(job->info.flags & SB_SAMPLE_RELAYED)) {
        sb_recording_cover(recording, job->process, snapshot->value);
        if (job->process)
            job->process->sampled_ns += snapshot->value;
        if (recording->observer)
            job->kept = recording->observer(recording->observer_context, job->process, snapshot);
        recording->window.samples += snapshot->value > 0;
    }
    return snapshot->value ? sb_recording_submit(recording, job) : 0;
}

int sb_recording_note(struct sb_recording *recording, const char *format, ...)
{
    char text[640];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < recording->notes.count; i++)
        if (i + 1 == MAX_NOTES || strcmp(recording->notes.items[i], text) == 0)
            return 0;
    char *note = strdup(text);
    if (note && SB_ARRAY_PUSH(&recording->notes, note) == 0)
        return 0;
    free(note);
    return sb_fail_no_memory();
}

int sb_recording_learn_python(struct sb_recording *recording, const struct sb_snapshot *snapshot)
{
    struct sb_python_head head;
    struct sb_byte_reader words;
    char version[32] = "3.8 or older";

    if (!sb_python_words_open(snapshot, &head, &words))
        return 0;
    if (head.flags & SB_PYTHON_DEFINES)
        return sb_recording_submit(
            recording, &(struct sb_job){ SB_JOB_SITES,
                                         .snapshot = { snapshot->time_ns, .extra = snapshot->extra,
                                                       .extra_bytes = snapshot->extra_bytes } });
    if (!(head.flags & SB_PYTHON_UNKNOWN_VERSION))
        return 0;
    if (head.version)
        snprintf(version, sizeof version, "%u.%u%s", head.version >> 24, head.version >> 16 & 0xff,
                 (head.version & 0xf0) == 0xf0 ? "" : " (a pre-release)");
    return sb_recording_note(recording,
                             "Python %s has native frames only; its own are read from releases "
                             "3.%d to 3.%d",
                             version, SB_PYTHON_FIRST_MINOR, SB_PYTHON_LAST_MINOR);
}

int sb_recording_add_gap(struct sb_recording *recording, struct sb_process *process, uint32_t tid,
                         enum sb_gap gap, uint64_t time_ns, uint64_t weight_ns)
{
    struct sb_job job = { SB_JOB_GAP, .process = process, .gap = gap,
                          .snapshot = { .time_ns = time_ns, .value = weight_ns, .tid = tid } };

    job.snapshot.mode = gap == SB_GAP_SYSTEM_TIME ? SB_MODE_KERNEL : SB_MODE_UNKNOWN;
    return weight_ns ? sb_recording_submit(recording, &job) : 0;
}

void sb_recording_add_shortfall(struct sb_recording *recording, struct sb_process *process,
                                enum sb_gap gap, sb_shortfall *shortfall)
{
    uint64_t added_ns = 0;

    for (size_t i = 0; i < shortfall->count; i++) {
        const struct sb_shortfall_step *step = &shortfall->items[i];

        sb_recording_add_gap(recording, process, 0, gap, step->time_ns,
                             step->missing_ns - added_ns);
        added_ns = step->missing_ns;
    }
    sb_recording_cover(recording, process, added_ns);
    shortfall->count = 0;
}

void sb_process_check_cover(struct sb_recording *recording, struct sb_process *process)
{
    const struct sb_recording_options *options = &recording->options;
    uint64_t cpu_ns;

    if (options->read_process_cpu ? !options->read_process_cpu(options->context, process, &cpu_ns)
                                  : !sb_process_cpu_ns(process->pid, &cpu_ns))
        return;
    if (recording->paused)
        process->covered_ns = SB_MAX(process->covered_ns, cpu_ns);
    process->used_ns = cpu_ns;
    sb_shortfall_note(&process->shortfall, sb_now_ns(), cpu_ns, process->covered_ns);
}

void sb_process_declare_shortfall(struct sb_recording *recording, struct sb_process *process)
{
    bool has_lost = process->gap == SB_GAP_NO_SIGNAL && recording->window.lost_samples > 0;

    /* Samples that came after the last reading may have made up for some of it. */
    if (process->shortfall.count > 0)
        sb_shortfall_note(&process->shortfall, sb_now_ns(), process->used_ns, process->covered_ns);
    if (sb_shortfall_ns(&process->shortfall) >
        (process->owner ? recording->options.tolerance_ns : 0))
        sb_recording_add_shortfall(recording, process, has_lost ? SB_GAP_LOST : process->gap,
                                   &process->shortfall);
}

int sb_process_add(struct sb_recording *recording, int pid, const char *name,
                   const struct sb_source *owner, struct sb_process **out)
{
    struct sb_process *earlier = sb_process_find(recording, pid);
    struct sb_process *process = calloc(1, sizeof *process);

    if (!process)
        return sb_fail_no_memory();
    *process = (struct sb_process){ .pid = pid, .owner = owner, .gap = SB_GAP_NO_SIGNAL };
    snprintf(process->name, sizeof process->name, "%s", name);
    if (earlier) {
        sb_process_declare_shortfall(recording, earlier);
        process->covered_ns = earlier->covered_ns;
        earlier->is_replaced = true;
        sb_process_remove(recording, earlier);
    }
    struct sb_module_cache *modules = recording->options.modules;
    int result = (modules ? sb_address_space_create(modules, &process->space) : 0)
                     ?: SB_ARRAY_PUSH(&recording->processes, process);
    if (result != 0) {
        sb_address_space_destroy(process->space);
        free(process);
        return result;
    }
    *out = process;
    return 0;
}

void sb_process_read_command(const struct sb_recording *recording, struct sb_process *process)
{
    char arguments[SB_ARGUMENTS_MAX_BYTES], name[SB_THREAD_NAME_BYTES + 1] = "";
    int descriptor =
        recording->keeps_commands && process->pid ? sb_procfs_open(process->pid, 0, "cmdline") : -1;

    if (descriptor < 0)
        return;
    ssize_t size_bytes = read(descriptor, arguments, sizeof arguments);
    close(descriptor);
    sb_procfs_read(process->pid, 0, "comm", name, sizeof name);
    if (size_bytes <= 0 || strcmp(name, process->name) != 0)
        return;
    free(process->command);
    process->command = sb_command_line_text(arguments, (size_t)size_bytes);
}

struct sb_process *sb_process_find(const struct sb_recording *recording, int pid)
{
    for (size_t i = recording->processes.count; pid != 0 && i-- > 0;)
        if (recording->processes.items[i]->pid == pid)
            return recording->processes.items[i];
    return NULL;
}

void sb_process_remove(struct sb_recording *recording, struct sb_process *process)
{
    struct sb_process **processes = recording->processes.items;
    size_t index = recording->processes.count - 1;

    for (size_t i = 0; i < recording->sources.count; i++)
        if (recording->sources.items[i]->forget)
            recording->sources.items[i]->forget(recording->sources.items[i], recording, process);
    sb_process_declare_shortfall(recording, process);
    while (processes[index] != process)
        index--;
    memmove(processes + index, processes + index + 1,
            (--recording->processes.count - index) * sizeof(void *));
    sb_lock_ledger_destroy(process->locks);
    sb_address_space_destroy(process->space);
    free(process->shortfall.items);
    free(process->command);
    free(process);
}
