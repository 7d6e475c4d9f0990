/* The readers: the recorder through the agent, and the program's own library. */
#include "capture/cpu.h"
#include "capture/process_memory.h"
#include "locks/locks.h"

#include <dlfcn.h>

enum { CELL_PROBES = 64, CELLS_PER_CACHE_LINE = 2 };

struct sb_locks_process *_Atomic sb_locks_process;
__thread struct sb_locks_thread sb_locks_thread __attribute__((tls_model("initial-exec")));

static bool connect_reader(enum sb_outlet_slot slot, const struct sb_event_outlet *outlet,
                           struct sb_wait_board *board, uint32_t image)
{
    struct sb_locks_process *process = sb_process_memory(sb_locks_process, sizeof *process);

    sb_locks_prepare();
    if (!process)
        return false;
    process->readers[slot].board = board;
    process->readers[slot].image = image;
    process->readers[slot].outlet = outlet;
    process->generation++;
    process->busy_until_ns[0] = process->busy_until_ns[1] = 0;
    sb_locks_process = process;
    return true;
}

static bool is_reached(void)
{
    Dl_info first, own;

    return dladdr(dlsym(RTLD_DEFAULT, "pthread_rwlock_clockwrlock")
                      ?: dlsym(RTLD_DEFAULT, "pthread_rwlock_timedwrlock"),
                  &first) &&
           dladdr((void *)is_reached, &own) && first.dli_fbase == own.dli_fbase;
}

SB_EXPORT const struct sb_lock_link
    sb_own_lock_link __asm__(SB_LOCK_LINK_SYMBOL) = { connect_reader, is_reached };

uint64_t sb_locks_now_ns(void)
{
    const struct sb_locks_process *process = sb_locks_process;
    uint64_t now_ns = 0;

    for (int slot = 0; process && !now_ns && slot < SB_OUTLET_SLOTS; slot++)
        if (process->readers[slot].outlet)
            now_ns = process->readers[slot].outlet->now_ns(SB_FAMILY_LOCKS);
    return now_ns;
}

/* The reader knows the wrappers' frames by the module of the first one, which is this. */
__attribute__((noinline)) bool sb_locks_write_stack(uint32_t stack, const struct sb_open_wait *wait)
{
    const struct sb_event_subject subject = { (wait ? (uint64_t)wait->kind << 32 : 0) | stack,
                                              { .lock = wait ? wait->lock : 0 },
                                              SB_SUBJECT_LOCK_STACK };
    uint64_t registers[SB_REG_COUNT] = { 0 };
    bool is_taken = false;

    sb_cpu_save_caller(registers);
    for (int slot = 0; slot < SB_OUTLET_SLOTS; slot++) {
        const struct sb_event_outlet *outlet = sb_locks_process->readers[slot].outlet;

        is_taken |= outlet && outlet->write(SB_FAMILY_LOCKS, &sb_locks_thread.known[slot],
                                            registers, &subject, 1);
    }
    return is_taken;
}

bool sb_locks_send(const struct sb_lock_charge *charges, size_t count)
{
    bool is_taken = false;

    for (int slot = 0; slot < SB_OUTLET_SLOTS; slot++) {
        const struct sb_event_outlet *outlet = sb_locks_process->readers[slot].outlet;

        is_taken |= outlet && outlet->send(SB_FAMILY_LOCKS, SB_MESSAGE_LOCK_CHARGES, charges,
                                           count * sizeof *charges);
    }
    return is_taken;
}

/* The outlet learns it with the thread's first stack. Returns 0 until then. */
static uint32_t own_tid(int slot)
{
    const struct sb_locks_reader *reader = &sb_locks_process->readers[slot];

    return reader->outlet && sb_locks_thread.known[slot].image == reader->image
               ? sb_locks_thread.known[slot].tid
               : 0;
}

static struct sb_board_cell *claim_cell(struct sb_wait_board *board, uint64_t owner)
{
    for (uint32_t probe = 0; probe < CELL_PROBES; probe++) {
        struct sb_board_cell *cell =
            &board->cells[((uint32_t)owner * CELLS_PER_CACHE_LINE + probe * 17) % SB_BOARD_CELLS];

        if (!cell->owner && atomic_compare_exchange_strong(&cell->owner, &(uint64_t){ 0 }, owner))
            return cell;
    }
    return NULL;
}

void sb_board_post(const struct sb_open_wait *wait, struct sb_posted_wait out[SB_OUTLET_SLOTS])
{
    for (int slot = 0; slot < SB_OUTLET_SLOTS; slot++) {
        const struct sb_locks_reader *reader = &sb_locks_process->readers[slot];
        uint32_t tid = own_tid(slot);
        uint64_t owner = (uint64_t)reader->image << 32 | tid;
        struct sb_board_cell *cell = tid ? claim_cell(reader->board, owner) : NULL;

        out[slot] = (struct sb_posted_wait){ cell, owner };
        if (!cell)
            continue;
        atomic_store_explicit(&cell->lock, wait->lock, memory_order_relaxed);
        atomic_store_explicit(&cell->stack, wait->stack, memory_order_relaxed);
        atomic_store_explicit(&cell->kind, wait->kind, memory_order_relaxed);
        atomic_store_explicit(&cell->is_timed, wait->is_timed, memory_order_relaxed);
        atomic_store_explicit(&cell->since_ns, wait->since_ns, memory_order_release);
    }
}

/* The board is another if the process has moved to a ring of its own meanwhile. */
void sb_board_withdraw(const struct sb_posted_wait posted[SB_OUTLET_SLOTS])
{
    for (int slot = 0; slot < SB_OUTLET_SLOTS; slot++) {
        struct sb_board_cell *cell = posted[slot].cell;

        if (cell && cell->owner == posted[slot].owner) {
            atomic_store_explicit(&cell->since_ns, 0, memory_order_relaxed);
            atomic_store_explicit(&cell->owner, 0, memory_order_release);
        }
    }
}

void sb_board_name_holder(const void *lock, uint32_t tid)
{
    for (int slot = 0; slot < SB_OUTLET_SLOTS; slot++) {
        const struct sb_locks_reader *reader = &sb_locks_process->readers[slot];

        if (!reader->outlet)
            continue;
        uint64_t hash = sb_board_hash(reader->image, (uintptr_t)lock);

        atomic_store_explicit(&reader->board->holders[hash % SB_BOARD_HOLDERS],
                              hash << 32 | (tid == SB_THIS_THREAD ? own_tid(slot) : tid),
                              memory_order_relaxed);
    }
}
