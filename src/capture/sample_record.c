#include "capture/sample_record.h"

#include <string.h>

bool sb_sample_record_read(const struct sb_record *header, const void *bytes,
                           struct sb_sample_info *info, struct sb_snapshot *out)
{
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
    if (offset + record.extra_bytes > header->size_bytes)
        return false;
    out->extra = (const unsigned char *)bytes + offset;
    out->extra_bytes = record.extra_bytes;
    out->time_ns = header->time_ns;
    out->weight_ns = record.weight_ns;
    out->tid = record.tid;
    out->blocked = false;
    memcpy(out->thread_name, record.thread_name, sizeof out->thread_name);
    out->thread_name[sizeof out->thread_name - 1] = '\0';
    memcpy(out->registers.value, record.registers, sizeof record.registers);
    out->registers.known = SB_REG_ALL;
    *info = record.info;
    return true;
}

void sb_sample_record_copy_more(const struct sb_ring *ring, const struct sb_snapshot *cut)
{
    uint32_t wanted_bytes = 2 * (uint32_t)cut->stacks[0].size_bytes;

    if (ring->shared->foreign_stack_bytes < wanted_bytes)
        ring->shared->foreign_stack_bytes = wanted_bytes;
}
