/* All of this may run in a signal handler. */
#include "library/capture_hooks.h"

#include "base/array.h"
#include "capture/cpu.h"
#include "capture/metadata.h"

#include <errno.h>

enum {
    METADATA_ROOM_BYTES = 24 << 10, /* enough for all of a thread's items at their largest */
    HOOK_ROOM_BYTES = 16 << 10,
};

typedef size_t hook_function(void *context, int32_t thread, void *buffer, size_t room);

struct capture {
    struct sb_captured *captured;
    size_t used_bytes, room;
    uint32_t tid; /* in a handler, 0 until a hook needs it */
};

static void *next_part(const struct capture *capture)
{
    return (unsigned char *)capture->captured + capture->used_bytes;
}

static void close_part(struct capture *capture, size_t part, size_t size_bytes)
{
    capture->captured->parts[part].offset = (uint16_t)capture->used_bytes;
    capture->captured->parts[part].size_bytes = (uint16_t)size_bytes;
    capture->used_bytes += (size_bytes + 7) & ~(size_t)7;
}

static void run_hook(struct capture *capture, size_t part, hook_function *hook, void *context)
{
    size_t room = SB_MIN(capture->room - capture->used_bytes, (size_t)HOOK_ROOM_BYTES);
    size_t size_bytes = 0;

    if (hook) {
        int saved_errno = errno;

        if (capture->tid == 0)
            capture->tid = (uint32_t)SB_SYSCALL(SYS_gettid, 0);
        size_bytes = hook(context, (int32_t)capture->tid, next_part(capture), room);
        errno = saved_errno;
    }
    close_part(capture, part, SB_MIN(size_bytes, room));
}

static size_t run_hooks(const struct sb_capture_hooks *hooks, uint32_t tid, void *buffer,
                        size_t room)
{
    struct capture capture = { buffer, sizeof(struct sb_captured), room, tid };
    uint32_t count = atomic_load_explicit(&hooks->unwinder_count, memory_order_acquire);

    capture.captured->unwinder_count = (uint16_t)count;
    close_part(&capture, SB_PART_METADATA,
               tid ? sb_metadata_write_of_thread(tid, next_part(&capture), METADATA_ROOM_BYTES)
                   : sb_metadata_write_own(next_part(&capture), METADATA_ROOM_BYTES));
    for (uint32_t i = 0; i < count; i++)
        run_hook(&capture, SB_PART_FIRST_UNWINDER + i, hooks->unwinders[i].capture,
                 hooks->unwinders[i].context);
    run_hook(&capture, SB_PART_BUILDER, hooks->builder.record_metadata, hooks->builder.context);
    return capture.used_bytes;
}

size_t sb_capture_hooks_run_in_handler(void *hooks, void *buffer, size_t room)
{
    return run_hooks(hooks, 0, buffer, room);
}

size_t sb_capture_hooks_run_for_blocked(const struct sb_capture_hooks *hooks, uint32_t tid,
                                        void *buffer, size_t room)
{
    return run_hooks(hooks, tid, buffer, room);
}
