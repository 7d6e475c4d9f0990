/* Reads the live items of a blocked thread of another process, which is not trusted. */
#include "labels/labels.h"
#include "labels/table.h"

#include <stddef.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TABLES_IN_BUCKET = 1024 };

/* A table whose pointers lead into this struct. */
struct table_copy {
    struct sb_metadata_table table;
    struct stackbeat_metadata handles[STACKBEAT_MAX_LIVE_ITEMS];
    char names[STACKBEAT_MAX_LIVE_ITEMS][STACKBEAT_MAX_NAME_BYTES];
};

static bool read_at(int memory, uint64_t address, void *out, size_t size_bytes)
{
    return pread(memory, out, size_bytes, (off_t)address) == (ssize_t)size_bytes;
}

static bool read_head(int memory, uint64_t address, struct sb_metadata_table *out)
{
    return read_at(memory, address, out, offsetof(struct sb_metadata_table, hints)) &&
           out->used_slots <= STACKBEAT_MAX_LIVE_ITEMS;
}

/* A writer fills the spare copy of a slot, so the current one is whole unless it is written twice
 * during one read. */
static bool read_slots(int memory, uint64_t address, struct table_copy *copy)
{
    struct sb_metadata_slot *slots = copy->table.slots;
    uint32_t count = copy->table.used_slots;

    if (count > 0 && !read_at(memory, address + offsetof(struct sb_metadata_table, slots), slots,
                              count * sizeof *slots))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        struct sb_metadata_value *value = &slots[i].copies[slots[i].version % 2];
        struct stackbeat_metadata *handle = &copy->handles[i];
        bool is_read = value->kind != SB_VALUE_REMOVED &&
                       read_at(memory, (uintptr_t)value->metadata, handle, sizeof *handle) &&
                       handle->name_bytes <= STACKBEAT_MAX_NAME_BYTES &&
                       read_at(memory, (uintptr_t)handle->name, copy->names[i], handle->name_bytes);

        handle->name = copy->names[i];
        value->metadata = is_read ? handle : NULL;
    }
    return true;
}

static bool read_thread(int memory, uint64_t tables, uint32_t tid, struct table_copy *out)
{
    uint64_t address = 0;

    read_at(memory,
            tables + offsetof(struct sb_metadata_tables, buckets) +
                tid % SB_METADATA_BUCKETS * sizeof address,
            &address, sizeof address);
    for (int i = 0; i < MAX_TABLES_IN_BUCKET && address && read_head(memory, address, &out->table);
         i++) {
        if (out->table.tid == tid)
            return read_slots(memory, address, out);
        address = (uintptr_t)out->table.next;
    }
    return false;
}

size_t sb_metadata_write_remote(int memory, uint64_t address, uint32_t tid, void *buffer,
                                size_t room)
{
    uint64_t process_address = address + offsetof(struct sb_metadata_tables, process);
    struct table_copy thread, process;

    if (!read_head(memory, process_address, &process.table) ||
        !read_slots(memory, process_address, &process))
        return 0;
    return sb_metadata_write_tables(read_thread(memory, address, tid, &thread) ? &thread.table
                                                                               : NULL,
                                    &process.table, buffer, room);
}
