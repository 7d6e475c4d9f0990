#include "engine/relay.h"

#include "base/byte_reader.h"
#include "base/clock.h"
#include "base/error.h"
#include "python/frame.h"

#include <stdlib.h>

/* The snapshot's extra bytes follow. Then each frame is a runtime address and a NUL-terminated
 * name, which may be empty. A Python frame has its own address instead, with this bit. */
#define PYTHON_FRAME (UINT64_C(1) << 63)

struct relay_head {
    uint64_t time_ns, weight_ns;
    uint32_t tid;
    uint16_t end, mode;
    uint64_t extra_bytes;
    char thread_name[SB_THREAD_NAME_BYTES];
};

static int append(sb_relay_bytes *out, const void *bytes, size_t size_bytes)
{
    if (SB_ARRAY_RESERVE(out, size_bytes) < 0)
        return sb_fail_no_memory();
    if (size_bytes > 0)
        memcpy(out->items + out->count, bytes, size_bytes);
    out->count += size_bytes;
    return 0;
}

int sb_relay_encode(const struct sb_walked_sample *sample, sb_relay_bytes *out)
{
    const struct sb_snapshot *snapshot = sample->snapshot;
    struct relay_head head = { snapshot->time_ns,
                               snapshot->value,
                               snapshot->tid,
                               sample->walk.end,
                               snapshot->mode,
                               snapshot->extra_bytes,
                               "" };

    memcpy(head.thread_name, snapshot->thread_name, sizeof head.thread_name);
    out->count = 0;
    int result = append(out, &head, sizeof head) ?: append(out, snapshot->extra, head.extra_bytes);
    for (size_t i = 0; result == 0 && i < sample->walk.frame_count; i++) {
        const char *name = sample->walk.frames[i].name ?: "";
        uint64_t address = sb_frame_is_python(&sample->walk.frames[i])
                               ? sample->walk.frames[i].address | PYTHON_FRAME
                               : sample->places[i].runtime_address;

        result = append(out, &address, sizeof address) ?: append(out, name, strlen(name) + 1);
    }
    return result;
}

static struct sb_frame read_frame(struct sb_byte_reader *reader, const struct sb_process *process)
{
    uint64_t address = sb_read_unsigned(reader, sizeof address);
    const char *name = (const char *)reader->next;
    const struct sb_mapping *mapping = sb_address_space_find(process->space, address);

    if (!sb_read_bytes(reader, strnlen(name, sb_bytes_left(reader)) + 1) || !*name)
        name = NULL;
    if (name && (address & PYTHON_FRAME))
        return (struct sb_frame){ address & ~PYTHON_FRAME,
                                  sb_python_module(sb_address_space_cache(process->space)), name };
    return mapping ? (struct sb_frame){ address - mapping->load_bias, mapping->module, name }
                   : (struct sb_frame){ 0, NULL, name };
}

int sb_relay_add(struct sb_recording *recording, struct sb_process *process, const void *bytes,
                 size_t size_bytes, uint64_t max_weight_ns)
{
    struct sb_byte_reader reader = sb_byte_reader(bytes, size_bytes);
    const struct relay_head *head = (const void *)sb_read_bytes(&reader, sizeof *head);
    const void *extra = head ? sb_read_bytes(&reader, head->extra_bytes) : NULL;
    SB_ARRAY(struct sb_frame) frames = { 0 };
    int result = 0;

    while (result == 0 && sb_bytes_left(&reader) > 0) {
        struct sb_frame frame = read_frame(&reader, process);

        if (!frame.module || frame.module != process->hidden_module)
            result = SB_ARRAY_PUSH(&frames, frame);
    }
    if (result == 0 && head && !reader.failed && frames.count > 0 &&
        head->end < SB_WALK_END_COUNT && head->weight_ns <= max_weight_ns) {
        struct sb_job job = {
            SB_JOB_WALK,
            .process = process,
            .snapshot = { SB_MIN(head->time_ns, sb_now_ns()), head->weight_ns, .tid = head->tid,
                          .extra = extra, .extra_bytes = head->extra_bytes,
                          .mode = head->mode % SB_MODES },
        };

        job.walk = &(struct sb_walk){ frames.items, frames.count, (enum sb_walk_end)head->end };
        memcpy(job.snapshot.thread_name, head->thread_name, sizeof head->thread_name - 1);
        result = sb_recording_add_snapshot(recording, &job);
    }
    free(frames.items);
    return result;
}
