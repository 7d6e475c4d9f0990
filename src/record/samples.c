/* The path of a snapshot from any source into the current window. */
#include "base/clock.h"
#include "record/recording.h"

#define MIN_MAPS_INTERVAL_NS (20 * SB_NS_PER_MS)
#define MAX_MAPS_INTERVAL_NS (2 * SB_NS_PER_S)

static bool has_unknown_code(const struct sb_walk *walk)
{
    for (size_t i = 0; i < walk->frame_count; i++)
        if (!walk->frames[i].module ||
            sb_module_kind(walk->frames[i].module) == SB_MODULE_NON_NATIVE)
            return true;
    return false;
}

/* For code that the loader did not announce. Generated code is never found, so ask ever less. */
static bool consult_maps(struct sb_process *process, uint64_t time_ns)
{
    if (process->pid == 0 || process->has_unloaded || time_ns < process->next_maps_read_ns)
        return false;
    uint64_t interval_ns = SB_MAX(2 * process->maps_read_interval_ns, MIN_MAPS_INTERVAL_NS);

    process->maps_read_interval_ns = SB_MIN(interval_ns, MAX_MAPS_INTERVAL_NS);
    process->next_maps_read_ns = sb_now_ns() + process->maps_read_interval_ns;
    return sb_address_space_add_from_proc(process->space, process->pid) == 0;
}

static int walk_snapshot(struct sb_recording *recording, struct sb_process *process,
                         const struct sb_snapshot *snapshot, struct sb_walk *out)
{
    sb_jit_select_process(recording->jit, (uint32_t)process->pid);
    int result = sb_walker_walk_chain(recording->walker, process->space, &recording->unwinders,
                                      snapshot, out);

    if (result == 0 && has_unknown_code(out) && consult_maps(process, snapshot->time_ns))
        result = sb_walker_walk_chain(recording->walker, process->space, &recording->unwinders,
                                      snapshot, out);
    return result;
}

/* Adds the labels that the program set through the library. */
static int intern_source(struct sb_recording *recording, struct sb_sample_source source,
                         const struct sb_snapshot *snapshot, uint32_t *out)
{
    struct sb_decoded_metadata *metadata = recording->metadata;

    metadata->count = 0;
    if (snapshot && snapshot->extra_bytes > 0)
        sb_metadata_decode(snapshot->extra, snapshot->extra_bytes, metadata);
    struct sb_label_value labels[metadata->count + 1];
    char names[metadata->count + 1][SB_LABEL_NAME_BYTES];

    for (size_t i = 0; i < metadata->count; i++) {
        const struct stackbeat_item *item = &metadata->items[i];

        labels[source.label_count++] =
            (struct sb_label_value){ sb_metadata_label_name(item, names[i]), item->text,
                                     item->number };
    }
    source.labels = labels;
    return sb_builder_intern_source(recording->builder, &source, out);
}

int sb_recording_walk(struct sb_recording *recording, struct sb_process *process,
                      const struct sb_snapshot *snapshot, struct sb_walked *out)
{
    const struct sb_sample_source source = {
        .pid = (uint32_t)process->pid,
        .tid = snapshot->tid,
        .process_name = process->name,
        .thread_name = snapshot->thread_name,
        .blocked = snapshot->blocked,
    };
    struct sb_walk walk;
    int result = walk_snapshot(recording, process, snapshot, &walk);

    if (result != 0)
        return result;
    out->end = walk.end;
    out->window = recording->window;
    result = sb_builder_intern_stack(recording->builder, &walk, &out->stack);
    return result ? result : intern_source(recording, source, snapshot, &out->source);
}

int sb_recording_add_walked(struct sb_recording *recording, const struct sb_walked *walked,
                            uint64_t time_ns, uint64_t weight_ns)
{
    recording->sample_count++;
    recording->sampled_ns += weight_ns;
    return sb_builder_add_sample(recording->builder, walked->stack, walked->source, time_ns,
                                 weight_ns);
}

int sb_recording_add_snapshot(struct sb_recording *recording, struct sb_process *process,
                              const struct sb_snapshot *snapshot, struct sb_walked *out)
{
    uint64_t weight_ns = snapshot->weight_ns;
    struct sb_walked walked;
    int result = sb_recording_walk(recording, process, snapshot, &walked);

    if (result != 0)
        return result;
    if (out)
        *out = walked;
    if (recording->observer && !snapshot->blocked)
        recording->observer(recording->observer_context, process, snapshot->tid, &walked,
                            &weight_ns);
    return weight_ns ? sb_recording_add_walked(recording, &walked, snapshot->time_ns, weight_ns)
                     : 0;
}

int sb_recording_add_unsampled(struct sb_recording *recording, const struct sb_process *process,
                               uint32_t tid, uint64_t time_ns, uint64_t weight_ns)
{
    const struct sb_sample_source source = {
        .pid = process ? (uint32_t)process->pid : 0,
        .tid = tid,
        .process_name = process ? process->name : NULL,
    };
    uint32_t id;
    int result = intern_source(recording, source, NULL, &id);

    recording->sampled_ns += weight_ns;
    return result ? result : sb_builder_add_unsampled(recording->builder, id, time_ns, weight_ns);
}
