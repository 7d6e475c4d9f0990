#include "record/ptrace/program.h"

#include "base/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { REST_PER_CHECK = 50 };

bool sb_helper_tell(const struct sb_ring *ring, const struct sb_feed_event *event)
{
    const void *tail = NULL;
    size_t tail_bytes = 0, extra_bytes = 0;
    struct sb_ring_slot slot;

    if (event->kind == SB_FEED_SAMPLE) {
        tail = event->snapshot.stacks[0].bytes;
        tail_bytes = event->snapshot.stacks[0].size_bytes;
        extra_bytes = event->snapshot.extra_bytes;
    } else if (event->kind == SB_FEED_MAPPING) {
        tail = event->mapping.path;
        tail_bytes = strlen(tail) + 1;
    }
    const struct sb_stack_copy other =
        event->kind == SB_FEED_SAMPLE ? event->snapshot.stacks[1] : (struct sb_stack_copy){ 0 };
    size_t size_bytes =
        sizeof(struct sb_helper_record) + extra_bytes + tail_bytes + other.size_bytes;
    uint64_t now_ns = sb_now_ns();
    if (!sb_ring_reserve(ring, size_bytes, now_ns, &slot))
        return false;

    struct sb_helper_record *record = (struct sb_helper_record *)slot.record;
    record->event = *event;
    record->event.time_ns = now_ns;
    if (extra_bytes)
        memcpy(record->tail, event->snapshot.extra, extra_bytes);
    if (tail_bytes)
        memcpy(record->tail + extra_bytes, tail, tail_bytes);
    if (other.size_bytes)
        memcpy(record->tail + extra_bytes + tail_bytes, other.bytes, other.size_bytes);
    sb_ring_commit(ring, &slot, event->kind, size_bytes);
    return true;
}

bool sb_told_program_matches(const struct sb_told_program *program,
                             const struct sb_procfs_stat *stat)
{
    return program->code_start == stat->code_start && program->code_end == stat->code_end &&
           program->stack_start == stat->stack_start;
}

static int compare_address_with_mapping(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct sb_code_mapping *mapping = item;

    return (address >= mapping->end) - (address < mapping->start);
}

static const struct sb_code_mapping *find(const sb_code_mappings *mappings, uint64_t address)
{
    if (mappings->count == 0)
        return NULL;
    return bsearch(&address, mappings->items, mappings->count, sizeof *mappings->items,
                   compare_address_with_mapping);
}

bool sb_told_program_covers(const struct sb_told_program *program, uint64_t runtime_address)
{
    return find(&program->mappings, runtime_address);
}

struct check {
    const struct sb_ring *ring;
    int pid;
    const sb_code_mappings *before;
    sb_code_mappings now;
};

static int tell_if_new(const struct sb_procfs_mapping *mapping, void *context)
{
    struct check *check = context;

    if (!mapping->executable)
        return 0;
    struct sb_code_mapping code = { mapping->start, mapping->end, mapping->inode };
    const struct sb_code_mapping *told = find(check->before, mapping->start);
    if (!told || memcmp(told, &code, sizeof code) != 0) {
        struct sb_feed_event event = { .kind = SB_FEED_MAPPING, .pid = check->pid };

        event.mapping = *mapping;
        if (check->ring && !sb_helper_tell(check->ring, &event))
            return -ENOBUFS;
    }
    return SB_ARRAY_PUSH(&check->now, code);
}

bool sb_told_program_update(struct sb_told_program *program, const struct sb_ring *ring, int pid,
                            uint32_t tid, const struct sb_procfs_stat *stat)
{
    uint64_t start_cpu_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID);

    if (!stat->stack_start || !stat->code_end) /* in the midst of exec or exit */
        return false;
    if (!sb_told_program_matches(program, stat)) {
        struct sb_feed_event event = { .kind = SB_FEED_EXEC, .pid = pid, .tid = tid };

        memcpy(event.name, stat->name, sizeof event.name);
        if (ring && !sb_helper_tell(ring, &event))
            return false;
        program->code_start = stat->code_start;
        program->code_end = stat->code_end;
        program->stack_start = stat->stack_start;
        program->mappings.count = 0;
    }
    struct check check = { .ring = ring, .pid = pid, .before = &program->mappings };
    int result = sb_procfs_visit_mappings(pid, tid, tell_if_new, &check);
    free(program->mappings.items);
    program->mappings = check.now;

    uint64_t cost_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    program->next_check_ns = sb_now_ns() + REST_PER_CHECK * cost_ns;
    return result == 0;
}
