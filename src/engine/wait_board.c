#include "engine/wait_board.h"

#include "base/clock.h"
#include "engine/lock_ledger.h"

#include <stdlib.h>
#include <string.h>

/* What gathered charges may hold from before the start. */
#define GATHERED_NS SB_NS_PER_MS

enum { MAX_COUNT = 1 << 24 };

int sb_board_reader_add_charges(const struct sb_board_reader *reader,
                                struct sb_recording *recording, struct sb_process *process,
                                uint64_t time_ns, const void *bytes, size_t size_bytes)
{
    struct sb_lock_charge charges[SB_CHARGES_PER_MESSAGE];
    size_t count = SB_MIN(size_bytes, sizeof charges) / sizeof *charges;

    if (!reader->board || recording->paused || time_ns < reader->start_ns)
        return 0;
    memcpy(charges, bytes, count * sizeof *charges);
    for (size_t i = 0; i < count; i++) {
        struct sb_lock_charge *charge = &charges[i];
        uint64_t most_ns = time_ns - reader->start_ns + GATHERED_NS;

        charge->count = SB_MIN(charge->count, (uint32_t)MAX_COUNT);
        if (charge->is_caused && __builtin_mul_overflow(most_ns, charge->count ?: 1, &most_ns))
            most_ns = SB_EVENT_MAX_VALUE;
        charge->amount_ns = SB_MIN(charge->amount_ns, most_ns);
    }
    return sb_recording_submit(recording,
                               &(struct sb_job){ SB_JOB_LOCK_CHARGES, .process = process,
                                                 .snapshot.time_ns = time_ns, .data = charges,
                                                 .data_bytes = count * sizeof *charges });
}

static bool read_cell(const struct sb_wait_board *board, const struct sb_board_cell *cell,
                      uint32_t image, struct sb_found_wait *out)
{
    uint64_t since_ns = cell->since_ns, owner = cell->owner;

    if (owner >> 32 != image || since_ns == 0)
        return false;
    *out = (struct sb_found_wait){
        { cell->lock, since_ns, cell->stack, cell->kind, cell->is_timed }, (uint32_t)owner, 0
    };
    uint32_t hash = sb_board_hash(image, out->open.lock);
    uint64_t holder = board->holders[hash % SB_BOARD_HOLDERS];

    out->holder = holder >> 32 == hash ? (uint32_t)holder : 0;
    return cell->since_ns == since_ns && cell->owner == owner;
}

int sb_board_reader_look(const struct sb_board_reader *reader, struct sb_recording *recording,
                         const struct sb_image *image, enum sb_board_occasion occasion,
                         uint64_t time_ns)
{
    SB_ARRAY(struct sb_found_wait) waits = { 0 };
    struct sb_found_wait wait;
    int error = 0;

    if (!reader->board)
        return 0;
    for (size_t i = 0; !error && i < SB_BOARD_CELLS; i++)
        if (read_cell(reader->board, &reader->board->cells[i], image->id, &wait))
            error = SB_ARRAY_PUSH(&waits, wait);
    struct sb_job job = { SB_JOB_OPEN_WAITS,
                          .process = image->process,
                          .snapshot.time_ns = time_ns,
                          .data = waits.items,
                          .data_bytes = waits.count * sizeof wait,
                          .open_waits = { recording->paused ? SB_IN_PASSING : occasion,
                                          reader->start_ns } };

    error = error ?: sb_recording_submit(recording, &job);
    free(waits.items);
    return error;
}

void sb_board_reader_forget(const struct sb_board_reader *reader, struct sb_recording *recording,
                            const struct sb_image *image)
{
    sb_board_reader_look(reader, recording, image, SB_AT_END,
                         recording->ended ? sb_now_ns() : reader->alive_ns);
    for (size_t i = 0; reader->board && i < SB_BOARD_CELLS; i++) {
        struct sb_board_cell *cell = &reader->board->cells[i];

        if (cell->owner >> 32 == image->id) {
            cell->since_ns = 0;
            cell->owner = 0;
        }
    }
}
