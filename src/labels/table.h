/* Where live items are kept: one table for each thread that has any, and one for the process.
 *
 * A table has one writer at a time. Its readers are signal handlers, which may interrupt that very
 * writer, and other threads. So each slot has two copies: the writer fills the spare one and then
 * advances `version`, and a reader tries again if the version moved while it was copying. */
#ifndef SB_LABELS_TABLE_H
#define SB_LABELS_TABLE_H

#include "labels/format.h"

#include <pthread.h>
#include <stdatomic.h>

struct stackbeat_metadata {
    const char *name;
    uint8_t name_bytes;
    uint8_t scope;
    uint16_t serial;
};

enum sb_value_kind { SB_VALUE_REMOVED, SB_VALUE_NUMBER, SB_VALUE_TEXT };

/* A removed item keeps its name and key until another item needs the slot. */
struct sb_metadata_value {
    const struct stackbeat_metadata *metadata;
    int64_t key, number;
    uint8_t kind, text_bytes;
    char text[STACKBEAT_MAX_TEXT_BYTES];
};

struct sb_metadata_slot {
    _Atomic uint32_t version; /* copies[version % 2] is current */
    struct sb_metadata_value copies[2];
};

enum { SB_METADATA_HINTS = 256, SB_METADATA_BUCKETS = 256 };

/* A thread's table is never freed: when the thread ends, it waits for another of its bucket. */
struct sb_metadata_table {
    struct sb_metadata_table *next; /* in the bucket */
    _Atomic uint32_t tid;           /* 0 if it is free */
    _Atomic uint32_t work_id;
    _Atomic uint32_t used_slots;
    uint8_t hints[SB_METADATA_HINTS]; /* the slot where an item was last found */
    struct sb_metadata_slot slots[STACKBEAT_MAX_LIVE_ITEMS];
};

struct sb_metadata_tables {
    atomic_bool has_key;
    /* Unlike a thread-local variable of a loaded library, a key is read without allocating. */
    pthread_key_t key;
    struct sb_metadata_table *_Atomic buckets[SB_METADATA_BUCKETS]; /* by tid */
    _Alignas(64) struct sb_metadata_table process;
};

extern struct sb_metadata_tables sb_metadata_tables;

/* The calling thread's table, or NULL. */
static inline struct sb_metadata_table *sb_metadata_own_table(void)
{
    if (!atomic_load_explicit(&sb_metadata_tables.has_key, memory_order_acquire))
        return NULL;
    return pthread_getspecific(sb_metadata_tables.key);
}

/* Thread `tid`'s table, or NULL. Async-signal-safe. */
struct sb_metadata_table *sb_metadata_table_of(uint32_t tid);

/* `thread` may be NULL. Async-signal-safe. */
size_t sb_metadata_write_tables(struct sb_metadata_table *thread, struct sb_metadata_table *process,
                                unsigned char *buffer, size_t room);

/* Gives the calling thread an empty table. */
int sb_metadata_table_claim(struct sb_metadata_table **out);

/* Makes the caller the writer of the process's table. */
int sb_metadata_process_lock(void);
void sb_metadata_process_unlock(void);

#endif
