#include "capture/hooks.h"

#include "base/array.h"
#include "capture/cpu.h"

#include <errno.h>

enum {
    LABELS_ROOM_BYTES = 24 << 10, /* enough for all of a thread's items at their largest */
    HOOK_ROOM_BYTES = 16 << 10,
};

static size_t run_hook(const struct sb_hook *hook, uint32_t tid, uintptr_t thread_pointer,
                       void *buffer, size_t room)
{
    if (!hook->write)
        return 0;
    if (!hook->is_programs)
        return hook->write(hook->context, (int32_t)tid, buffer, room);
    if (thread_pointer && sb_cpu_untrusted_thread_pointer() != thread_pointer)
        return 0;

    int saved_errno = errno;
    size_t size_bytes = hook->write(hook->context, (int32_t)tid, buffer, room);

    errno = saved_errno;
    return SB_MIN(size_bytes, room);
}

size_t sb_hooks_run(const struct sb_hooks *hooks, uint32_t tid, uintptr_t thread_pointer,
                    void *buffer)
{
    uint32_t count = atomic_load_explicit(&hooks->count, memory_order_acquire);
    struct sb_parts *parts = buffer;
    size_t used_bytes = sizeof *parts;

    if (count == 0)
        return 0;
    parts->count = (uint16_t)count;
    parts->python_offset = 0;
    for (uint32_t part = 0; part < count; part++) {
        size_t room =
            SB_MIN(SB_EXTRA_MAX_BYTES - used_bytes,
                   (size_t)(part == SB_PART_LABELS ? LABELS_ROOM_BYTES : HOOK_ROOM_BYTES));
        size_t size_bytes =
            run_hook(&hooks->items[part], tid, thread_pointer, (char *)buffer + used_bytes, room);

        parts->items[part].offset = (uint16_t)used_bytes;
        parts->items[part].size_bytes = (uint16_t)size_bytes;
        used_bytes += (size_bytes + 7) & ~(size_t)7;
    }
    return used_bytes;
}
