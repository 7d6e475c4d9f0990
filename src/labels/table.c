/* The life of the tables: first use, the end of a thread, and fork. */
#include "labels/table.h"

#include "base/error.h"
#include "base/stay_loaded.h"
#include "capture/agent_link.h"
#include "capture/cpu.h"
#include "labels/labels.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;

static struct sb_metadata_table *_Atomic *bucket_of(uint32_t tid)
{
    return &sb_metadata_tables.buckets[tid % SB_METADATA_BUCKETS];
}

static void push(struct sb_metadata_table *table, uint32_t tid)
{
    table->tid = tid;
    table->next = *bucket_of(tid);
    while (!atomic_compare_exchange_weak(bucket_of(tid), &table->next, table))
        continue;
}

static void empty(struct sb_metadata_table *table)
{
    table->used_slots = 0;
    table->work_id = 0;
}

static void release(void *argument)
{
    struct sb_metadata_table *table = argument;

    empty(table);
    table->tid = 0;
}

/* The thread that forked keeps its items, under its new id. */
static void after_fork_in_child(void)
{
    struct sb_metadata_table *own = sb_metadata_own_table();

    pthread_mutex_init(&process_lock, NULL);
    for (size_t i = 0; i < SB_METADATA_BUCKETS; i++) {
        struct sb_metadata_table *table = sb_metadata_tables.buckets[i];

        sb_metadata_tables.buckets[i] = NULL;
        for (struct sb_metadata_table *next; table; table = next) {
            next = table->next;
            if (table != own)
                munmap(table, sizeof *table);
        }
    }
    if (own)
        push(own, (uint32_t)gettid());
}

static void create_key(void)
{
    sb_metadata_tables.has_key = pthread_key_create(&sb_metadata_tables.key, release) == 0 &&
                                 pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
}

static size_t write_own(void *buffer, size_t room)
{
    return sb_metadata_write(NULL, (int32_t)SB_SYSCALL(SYS_gettid), buffer, room);
}

static int prepare(void)
{
    if (sb_metadata_tables.has_key)
        return 0;
    /* These take the loader's lock, whose holder may be waiting for `once`. */
    sb_stay_loaded();
    sb_agent_link_carry_labels(write_own, &sb_metadata_tables);
    pthread_once(&once, create_key);
    return sb_metadata_tables.has_key
               ? 0
               : sb_fail(EAGAIN, "no thread-specific key or fork handler is left for labels");
}

static struct sb_metadata_table *take_table(uint32_t tid)
{
    /* An earlier thread of this id left one if it set a label in its very last destructor. */
    struct sb_metadata_table *table = sb_metadata_table_of(tid);

    if (table) {
        empty(table);
        return table;
    }
    for (table = *bucket_of(tid); table; table = table->next) {
        uint32_t free_tid = 0;

        if (atomic_compare_exchange_strong(&table->tid, &free_tid, tid))
            return table;
    }
    /* Of a fresh mapping, only the slots in use take up memory. */
    table = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED)
        return NULL;
    push(table, tid);
    return table;
}

int sb_metadata_table_claim(struct sb_metadata_table **out)
{
    int result = prepare();

    if (result < 0)
        return result;
    struct sb_metadata_table *table = take_table((uint32_t)gettid());
    if (!table)
        return sb_fail_no_memory();
    if (pthread_setspecific(sb_metadata_tables.key, table) != 0) {
        release(table);
        return sb_fail_no_memory();
    }
    *out = table;
    return 0;
}

int sb_metadata_process_lock(void)
{
    int result = prepare();

    if (result == 0)
        pthread_mutex_lock(&process_lock);
    return result;
}

void sb_metadata_process_unlock(void)
{
    pthread_mutex_unlock(&process_lock);
}
