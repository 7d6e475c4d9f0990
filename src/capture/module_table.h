/* The modules that the loader has loaded, in a form that a signal handler can send. */
#ifndef SB_CAPTURE_MODULE_TABLE_H
#define SB_CAPTURE_MODULE_TABLE_H

#include "capture/protocol.h"

enum { SB_MODULE_TABLE_BYTES = 384 << 10 };

/* Each change begins an epoch, whose entries are at index epoch % 2. */
struct sb_module_table {
    _Atomic uint32_t epoch; /* 0 before the first update */
    atomic_bool has_python; /* beside the epoch, which every sample reads anyway */
    _Atomic uint32_t epoch_being_written;
    _Atomic size_t size_bytes[2];
    /* How many of the first entries nothing else can have been in the place of, at any time since
     * the previous epoch. It matters where updates do not follow every change at once. */
    _Atomic uint32_t certain_count[2];
    _Atomic uint32_t permanent_count; /* of the first entries, which are never unloaded */
    _Atomic uint32_t unload_epoch;    /* the latest that began with an unloading, or 0 */
    _Atomic uint32_t load_epoch;      /* and with a loading */
    bool has_go, has_liburing;
};

extern struct sb_module_table sb_module_table;
extern uint64_t sb_module_entries[2][SB_MODULE_TABLE_BYTES / sizeof(uint64_t)];

/* Returns whether anything has changed. Takes the loader's lock, and allocates nothing. */
bool sb_module_table_update(void);

/* Ask after copying an epoch's entries. Async-signal-safe. */
static inline bool sb_module_table_still_holds(uint32_t epoch)
{
    atomic_thread_fence(memory_order_acquire);
    return sb_module_table.epoch_being_written - epoch <= 1;
}

#endif
