/* Turns the samples of allocations, and their releases, into what was allocated, what is in use and
 * what made each process's peak. It outlasts windows. One thread at a time. */
#ifndef SB_ENGINE_HEAP_LEDGER_H
#define SB_ENGINE_HEAP_LEDGER_H

#include "engine/heap_rows.h"
#include "engine/process.h"

struct sb_heap_ledger;

/* Names one program in one process. */
static inline uint64_t sb_heap_key_of(const struct sb_process *process)
{
    return (uint64_t)process->image << 32 | (uint32_t)process->pid;
}

int sb_heap_ledger_create(uint64_t start_ns, struct sb_heap_ledger **out);
void sb_heap_ledger_destroy(struct sb_heap_ledger *ledger);

/* Takes a sample whose snapshot has a subject. */
int sb_heap_ledger_add(struct sb_heap_ledger *ledger, const struct sb_walked_sample *sample);

/* It may come before its sample. */
int sb_heap_ledger_release(struct sb_heap_ledger *ledger, uint64_t key, uint64_t time_ns,
                           const struct sb_release *release);

/* The program is gone. What it still held counts as in use if `leaks`, and otherwise as freed. */
int sb_heap_ledger_end(struct sb_heap_ledger *ledger, uint64_t key, uint64_t time_ns, bool leaks);

/* Gives an item to the blocks that were allocated in its period. One for the whole profile is left
 * to the builder that gets the rows. */
int sb_heap_ledger_label(struct sb_heap_ledger *ledger, uint32_t pid,
                         const struct sb_item_request *request);

/* Ends a window and begins the next. The caller owns *out. */
int sb_heap_ledger_cut(struct sb_heap_ledger *ledger, uint64_t time_ns, struct sb_heap_rows **out);

/* That of the window so far, whose mappings point to the modules that the ledger needs. Its
 * comments last into later windows. */
struct sb_profile *sb_heap_ledger_profile(const struct sb_heap_ledger *ledger);

/* The largest mean interval that any sample has had. */
uint64_t sb_heap_ledger_largest_interval(const struct sb_heap_ledger *ledger);

#endif
