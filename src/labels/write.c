/* The readers of live items. All of this may run in a signal handler. */
#include "labels/labels.h"
#include "labels/table.h"

enum { READ_ATTEMPTS = 16 };

struct sb_metadata_tables sb_metadata_tables;

struct output {
    unsigned char *next;
    size_t room;
    struct sb_metadata_header header;
};

/* The source may change meanwhile, which a sanitizer's memcpy() would report. */
static unsigned char *copy_racing(unsigned char *to, const volatile char *from, size_t size_bytes)
{
    for (size_t i = 0; i < size_bytes; i++)
        to[i] = (unsigned char)from[i];
    return to + size_bytes;
}

/* Returns the record's size, and writes it if there is room. */
static size_t write_value(const volatile struct sb_metadata_value *value, const struct output *out)
{
    const struct stackbeat_metadata *metadata = value->metadata;
    uint8_t kind = value->kind;

    if (kind == SB_VALUE_REMOVED || !metadata)
        return 0;
    struct sb_metadata_record record = {
        .key = value->key,
        .number = value->number,
        .name_bytes = metadata->name_bytes,
        .text_bytes = value->text_bytes,
        .is_text = kind == SB_VALUE_TEXT,
    };
    size_t size_bytes = sizeof record + record.name_bytes + record.text_bytes;

    if (size_bytes <= out->room) {
        __builtin_memcpy(out->next, &record, sizeof record);
        copy_racing(copy_racing(out->next + sizeof record, metadata->name, record.name_bytes),
                    value->text, record.text_bytes);
    }
    return size_bytes;
}

static bool write_slot(struct sb_metadata_slot *slot, struct output *out)
{
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        uint32_t version = atomic_load_explicit(&slot->version, memory_order_acquire);
        size_t size_bytes = write_value(&slot->copies[version % 2], out);

        atomic_thread_fence(memory_order_acquire);
        if (atomic_load_explicit(&slot->version, memory_order_relaxed) != version)
            continue;
        if (size_bytes > out->room)
            return false;
        out->next += size_bytes;
        out->room -= size_bytes;
        return true;
    }
    return false;
}

static void write_table(struct sb_metadata_table *table, struct output *out)
{
    uint32_t count = atomic_load_explicit(&table->used_slots, memory_order_acquire);

    for (uint32_t i = 0; i < count; i++)
        out->header.dropped += !write_slot(&table->slots[i], out);
}

size_t sb_metadata_write_tables(struct sb_metadata_table *thread, struct sb_metadata_table *process,
                                unsigned char *buffer, size_t room)
{
    if ((!thread && process->used_slots == 0) || room < sizeof(struct sb_metadata_header))
        return 0;
    struct output out = { buffer + sizeof out.header, room - sizeof out.header, { 0, 0 } };
    if (thread) {
        out.header.work_id = atomic_load_explicit(&thread->work_id, memory_order_relaxed);
        write_table(thread, &out);
    }
    write_table(process, &out);
    __builtin_memcpy(buffer, &out.header, sizeof out.header);
    return room - out.room;
}

struct sb_metadata_table *sb_metadata_table_of(uint32_t tid)
{
    struct sb_metadata_table *table = sb_metadata_tables.buckets[tid % SB_METADATA_BUCKETS];

    while (table && table->tid != tid)
        table = table->next;
    return table;
}

size_t sb_metadata_write(void *unused, int32_t tid, void *buffer, size_t room)
{
    (void)unused;
    return sb_metadata_write_tables(sb_metadata_table_of((uint32_t)tid),
                                    &sb_metadata_tables.process, buffer, room);
}
