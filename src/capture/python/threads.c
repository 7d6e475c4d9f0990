/* The interpreter's own way to a thread's state is a thread-local variable, which a handler may not
 * read and which is empty while the GIL is released. So the lists of states are searched. */
#include "base/array.h"
#include "capture/python/reading.h"

enum {
    THREAD_BLOCK_MAX_BYTES = 4096,
    MAX_INTERPRETERS = 256,
    MAX_THREADS = 1 << 14,
    NEWEST_THREADS = 8,
};

/* Returns whether the state is the thread's and runs a frame. A new state has its creator's id, and
 * a freed one its last owner's, but neither has a frame. */
static bool read_state(struct sb_python_reading *reading, uint64_t state, uint64_t *out_next,
                       struct sb_python_top *out)
{
    const struct sb_python_request *request = reading->request;
    const struct sb_python_layout *layout = reading->layout;
    size_t last_field = SB_MAX(SB_MAX(layout->thread_next, layout->thread_frame),
                               SB_MAX(layout->thread_pthread, layout->thread_tid));
    const unsigned char *view =
        sb_python_view(&reading->memory, state, last_field + sizeof(uint64_t));

    *out_next = view ? sb_python_u64(view, layout->thread_next) : 0;
    if (!view)
        return false;
    /* A pthread_t is the address of libc's record. */
    if (request->thread_block
            ? request->thread_block - sb_python_u64(view, layout->thread_pthread) >=
                  THREAD_BLOCK_MAX_BYTES
            : !layout->thread_tid || sb_python_u64(view, layout->thread_tid) != request->tid)
        return false;
    *out = (struct sb_python_top){ sb_python_u64(view, layout->thread_frame), 0 };
    if (layout->call_previous) {
        out->call = out->frame;
        out->frame = sb_python_load(&reading->memory, out->call + layout->call_frame);
        /* Only the record of a thread at rest has no outer one. */
        return out->frame || sb_python_load(&reading->memory, out->call + layout->call_previous);
    }
    return out->frame != 0;
}

/* Looks at the newest `*limit` states, and takes those from it. Returns the one found, or 0. */
static uint64_t search(struct sb_python_reading *reading, uint64_t interpreter, uint32_t *limit,
                       struct sb_python_top *out)
{
    uint64_t next =
        sb_python_load(&reading->memory, interpreter + reading->layout->interpreter_threads);

    while (next && *limit > 0) {
        uint64_t state = next;

        --*limit;
        if (read_state(reading, state, &next, out))
            return state;
    }
    return 0;
}

static bool find_in_only_interpreter(struct sb_python_reading *reading, uint64_t interpreter,
                                     struct sb_python_top *out)
{
    __auto_type known =
        &reading->request->cache->threads[reading->request->tid % SB_PYTHON_CACHED_THREADS];
    uint64_t unused;

    if (read_state(reading, known->state, &unused, out))
        return true;
    /* A thread that runs no Python must not pay for all that do. If it begins to, its state is new
     * or is the known one. */
    uint32_t to_skip = reading->request->is_thorough ? 0 : known->searches_to_skip;
    uint32_t limit = to_skip ? NEWEST_THREADS : MAX_THREADS;
    uint64_t state = search(reading, interpreter, &limit, out);

    known->searches_to_skip = state     ? 0
                              : to_skip ? to_skip - 1
                                        : (MAX_THREADS - limit) / NEWEST_THREADS;
    if (state)
        known->state = state;
    return state != 0;
}

size_t sb_python_find_tops(struct sb_python_reading *reading,
                           struct sb_python_top out[SB_PYTHON_MAX_STATES])
{
    const struct sb_python_layout *layout = reading->layout;
    const unsigned char *list =
        sb_python_view(&reading->memory,
                       reading->request->interpreter->head.runtime + layout->runtime_interpreters,
                       2 * sizeof(uint64_t));
    uint64_t interpreter = list ? sb_python_u64(list, 0) : 0;
    uint32_t limit = MAX_THREADS;
    size_t count = 0;

    if (interpreter && interpreter == sb_python_u64(list, sizeof(uint64_t)))
        return find_in_only_interpreter(reading, interpreter, out);
    for (int i = 0; interpreter && i < MAX_INTERPRETERS && count < SB_PYTHON_MAX_STATES; i++) {
        count += search(reading, interpreter, &limit, &out[count]) != 0;
        interpreter = sb_python_load(&reading->memory, interpreter + layout->interpreter_next);
    }
    return count;
}
