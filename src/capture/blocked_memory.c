#include "capture/blocked_memory.h"

#include "base/procfs.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

void sb_stack_reader_init(struct sb_stack_reader *reader, int pid)
{
    *reader = (struct sb_stack_reader){ .pid = pid, .memory_descriptor = -1 };
}

static void close_memory(struct sb_stack_reader *reader)
{
    if (reader->memory_descriptor >= 0)
        close(reader->memory_descriptor);
    reader->memory_descriptor = -1;
}

void sb_stack_reader_deinit(struct sb_stack_reader *reader)
{
    close_memory(reader);
    free(reader->writable.items);
    free(reader->copy.items);
}

static int note_if_writable(const struct sb_procfs_mapping *mapping, void *context)
{
    struct sb_stack_reader *reader = context;
    size_t count = reader->writable.count;

    if (!mapping->writable)
        return 0;
    /* mlock and madvise split a stack, and one in .data goes on into .bss. */
    if (count > 0 && mapping->inode == 0 && !reader->writable.items[count - 1].is_shared &&
        reader->writable.items[count - 1].end == mapping->start) {
        reader->writable.items[count - 1].end = mapping->end;
        return 0;
    }
    return SB_ARRAY_PUSH(&reader->writable, (struct sb_address_range){ mapping->start, mapping->end,
                                                                       mapping->is_shared });
}

static int compare_address_with_range(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct sb_address_range *range = item;

    return (address >= range->end) - (address < range->start);
}

static const struct sb_address_range *find_range(const struct sb_stack_reader *reader,
                                                 uint64_t address)
{
    if (reader->writable.count == 0)
        return NULL;
    return bsearch(&address, reader->writable.items, reader->writable.count,
                   sizeof *reader->writable.items, compare_address_with_range);
}

/* Returns the number of bytes read, which is 0 once the descriptor's program has been replaced. */
static ssize_t read_memory(struct sb_stack_reader *reader, uint32_t tid, uint64_t address,
                           size_t size_bytes, void *out)
{
    if (reader->memory_descriptor < 0) {
        int descriptor = sb_procfs_open(reader->pid, tid, "mem");

        if (descriptor < 0)
            return descriptor;
        reader->memory_descriptor = descriptor;
    }
    ssize_t length = pread(reader->memory_descriptor, out, size_bytes, (off_t)address);
    if (length <= 0)
        close_memory(reader);
    return SB_MAX(length, 0);
}

/* /proc/PID/mem reads through guard pages into whatever follows, a device's registers included,
 * so a copy never leaves the mapping that holds SP. */
static int copy_from_known_range(struct sb_stack_reader *reader, uint32_t tid, uint64_t sp,
                                 struct sb_stack_window *window, struct sb_stack_copy *out)
{
    const struct sb_address_range *range = find_range(reader, sp);

    *out = (struct sb_stack_copy){ 0 };
    if (!range)
        return 0;
    uint64_t start = SB_MAX(sp, range->start + SB_RED_ZONE_BYTES) - SB_RED_ZONE_BYTES;
    window->size_bytes = SB_MAX(window->size_bytes, (size_t)SB_STACK_WINDOW_MIN_BYTES);
    size_t size_bytes = SB_MIN(range->end - start, window->size_bytes);
    if (SB_ARRAY_RESERVE(&reader->copy, size_bytes) < 0)
        return -ENOMEM;
    ssize_t length = read_memory(reader, tid, start, size_bytes, reader->copy.items);

    if (reader->pid == 0)
        close_memory(reader);
    if (length < 0)
        return (int)length;
    *out = (struct sb_stack_copy){ start, (size_t)length, reader->copy.items };
    window->end = start + (size_t)length;
    window->filled = (size_t)length == size_bytes && window->end < range->end;
    return 0;
}

static int read_mappings(struct sb_stack_reader *reader, uint32_t tid)
{
    reader->writable.count = 0;
    return sb_procfs_visit_mappings(reader->pid, tid, note_if_writable, reader);
}

int sb_stack_reader_copy(struct sb_stack_reader *reader, uint32_t tid, uint64_t sp,
                         struct sb_stack_window *window, struct sb_stack_copy *out)
{
    int result = copy_from_known_range(reader, tid, sp, window, out);

    if (result < 0 || out->size_bytes > 0)
        return result;
    result = read_mappings(reader, tid);
    return result < 0 ? result : copy_from_known_range(reader, tid, sp, window, out);
}

size_t sb_stack_reader_peek(struct sb_stack_reader *reader, uint32_t tid, uint64_t address,
                            size_t size_bytes, void *out)
{
    const struct sb_address_range *range = find_range(reader, address);

    if (!range && !reader->has_peeked_at_mappings && read_mappings(reader, tid) == 0) {
        reader->has_peeked_at_mappings = true;
        range = find_range(reader, address);
    }
    /* A device's registers are mapped shared. */
    if (!range || range->is_shared)
        return 0;
    ssize_t length =
        read_memory(reader, tid, address, SB_MIN(size_bytes, range->end - address), out);

    return (size_t)SB_MAX(length, 0);
}

void sb_stack_reader_end_peeks(struct sb_stack_reader *reader)
{
    reader->has_peeked_at_mappings = false;
    if (reader->pid == 0)
        close_memory(reader);
}

bool sb_stack_reader_widen(struct sb_stack_reader *reader, struct sb_stack_window *window)
{
    if (window->filled) {
        if (window->size_bytes >= SB_STACK_WINDOW_MAX_BYTES)
            return false;
        window->size_bytes *= 2;
        return true;
    }
    if (window->checked_end == window->end)
        return false;
    /* A larger mapping may have taken the place of the one that ended the copy. */
    window->checked_end = window->end;
    reader->writable.count = 0;
    return true;
}
