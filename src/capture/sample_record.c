#include "capture/sample_record.h"

#include <string.h>

bool sb_sample_record_read(const struct sb_record *header, const void *bytes,
                           struct sb_ring_sample *sample)
{
    struct sb_snapshot *out = &sample->snapshot;
    struct sb_sample_record record;
    size_t offset = sizeof record;

    if (header->type != SB_RECORD_SAMPLE || header->size_bytes < sizeof record)
        return false;
    memcpy(&record, bytes, sizeof record);
    /* The checks below must apply to the copy, not to shared memory read again. */
    __asm__ volatile("" : : "r"(&record) : "memory");

    for (int i = 0; i < SB_SNAPSHOT_STACKS; i++) {
        if (offset + record.stack_bytes[i] > header->size_bytes ||
            record.stack_address[i] > UINT64_MAX - record.stack_bytes[i])
            return false;
        out->stacks[i] = (struct sb_stack_copy){ record.stack_address[i], record.stack_bytes[i],
                                                 (const unsigned char *)bytes + offset };
        offset += sb_ring_align(record.stack_bytes[i]);
    }
    bool is_event = record.info.flags & SB_SAMPLE_EVENT;
    size_t event_bytes = is_event ? sizeof sample->event + sizeof out->subject : 0;
    if (offset + record.extra_bytes + event_bytes > header->size_bytes)
        return false;
    out->event = is_event ? &sample->event : NULL;
    out->subject = (struct sb_event_subject){ 0 };
    if (is_event) {
        const char *event = (const char *)bytes + offset + record.extra_bytes;

        memcpy(&sample->event, event, sizeof sample->event);
        memcpy(&out->subject, event + sizeof sample->event, sizeof out->subject);
    }
    sample->event.name[sizeof sample->event.name - 1] = '\0';
    sample->event.unit[sizeof sample->event.unit - 1] = '\0';
    out->extra = (const unsigned char *)bytes + offset;
    out->extra_bytes = record.extra_bytes;
    out->time_ns = header->time_ns;
    out->value = record.value;
    out->tid = record.tid;
    out->blocked = false;
    out->mode = (record.info.flags >> SB_SAMPLE_MODE_SHIFT) % SB_MODES;
    out->queued_ns = 0;
    out->go = record.go;
    out->caller_count = 0;
    memcpy(out->thread_name, record.thread_name, sizeof out->thread_name);
    out->thread_name[sizeof out->thread_name - 1] = '\0';
    memcpy(out->registers.value, record.registers, sizeof record.registers);
    out->registers.known = SB_REG_ALL;
    sample->info = record.info;
    return true;
}
