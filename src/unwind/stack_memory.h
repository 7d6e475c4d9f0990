/* Reads of a thread's memory, which succeed only within a snapshot's copies. */
#ifndef SB_UNWIND_STACK_MEMORY_H
#define SB_UNWIND_STACK_MEMORY_H

#include "capture/snapshot.h"

#include <string.h>

/* Returns the copy of [address, address + size_bytes), or NULL. */
static inline const unsigned char *sb_stack_bytes(const struct sb_snapshot *snapshot,
                                                  uint64_t address, uint64_t size_bytes)
{
    for (size_t i = 0; i < SB_SNAPSHOT_STACKS; i++) {
        const struct sb_stack_copy *copy = &snapshot->stacks[i];
        const uint64_t offset = address - copy->address;

        if (offset < copy->size_bytes && size_bytes <= copy->size_bytes - offset)
            return copy->bytes + offset;
    }
    return NULL;
}

static inline bool sb_stack_read(const struct sb_snapshot *snapshot, uint64_t address,
                                 size_t size_bytes, void *out)
{
    const unsigned char *bytes = sb_stack_bytes(snapshot, address, size_bytes);

    if (bytes)
        memcpy(out, bytes, size_bytes);
    return bytes != NULL;
}

static inline bool sb_register_is_known(const struct sb_registers *registers, uint64_t number)
{
    return number < SB_REG_COUNT && (registers->known & SB_REG_BIT(number));
}

static inline void sb_register_set(struct sb_registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= SB_REG_BIT(number);
}

#endif
