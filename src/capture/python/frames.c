/* Follows a thread's chain of frames. The interpreter may have been stopped in the midst of
 * changing it, so no pointer is trusted. */
#include "base/array.h"
#include "capture/fault_guard.h"
#include "capture/hooks.h"
#include "capture/python/reading.h"
#include "capture/stack_copy.h"
#include "capture/vdso_clock.h"

enum { MAX_FRAMES = 1 << 13, CODE_TAG_BITS = 3 };

/* From 3.12 on, the last two mark a frame on the C stack that only stands for an entry. */
enum { OWNER_GENERATOR = 1, OWNER_FIRST_ENTRY = 3, OWNER_LAST = 4 };

const struct sb_python_interpreter *_Atomic sb_python_own;
SB_SELDOM_TOUCHED struct sb_python_cache sb_python_own_cache;

/* Frames are gathered, so that their code objects can be fetched together. */
struct gathered {
    struct sb_python_frame frames[SB_PYTHON_BATCH];
    uint64_t identities[SB_PYTHON_BATCH]; /* their addresses, and then the keys */
    uint64_t entries[SB_PYTHON_BATCH];    /* the word that follows each frame, or 0 */
};

/* A handler has little stack, so this lies at the end of the output. */
struct workspace {
    struct sb_python_scratch scratch;
    struct gathered gathered;
};

struct batch {
    size_t count;
    struct gathered *gathered;
};

static bool doubt(struct sb_python_reading *reading)
{
    reading->flags |= SB_PYTHON_DOUBTFUL;
    return false;
}

static bool write_batch(struct sb_python_reading *reading, struct batch *batch)
{
    struct sb_python_memory *memory = &reading->memory;
    struct gathered *gathered = batch->gathered;
    const size_t count = batch->count, size_bytes = sb_python_identity_bytes(reading->layout);
    bool is_fetched = sb_python_fetch(memory, gathered->identities, count, size_bytes);

    batch->count = 0;
    for (size_t i = 0; i < count; i++) {
        const unsigned char *identity =
            is_fetched ? memory->scratch->fetched + i * size_bytes
                       : sb_python_view(memory, gathered->identities[i], size_bytes);

        if (!identity)
            return doubt(reading);
        gathered->identities[i] = sb_python_site_key(reading, &gathered->frames[i], identity);
    }
    for (size_t i = 0; i < count; i++) {
        if (!sb_python_write_site(reading, &gathered->frames[i], gathered->identities[i]))
            return false;
        if (gathered->entries[i])
            *reading->next++ = gathered->entries[i];
    }
    return true;
}

static struct sb_python_frame read_frame(const struct sb_python_reading *reading,
                                         const unsigned char *view, unsigned owner)
{
    const struct sb_python_layout *layout = reading->layout;

    return (struct sb_python_frame){
        .code = sb_python_u64(view, layout->frame_code) & ~(uint64_t)CODE_TAG_BITS,
        .instruction = reading->minor <= 10 ? sb_python_u32(view, layout->frame_instruction)
                                            : sb_python_u64(view, layout->frame_instruction),
        .copy_index = sb_python_u32(view, layout->frame_copy_index),
        .is_generator = owner == OWNER_GENERATOR,
    };
}

static void gather(const struct sb_python_reading *reading, const struct sb_python_frame *frame,
                   struct batch *batch)
{
    uint64_t identity = frame->code + sb_python_identity_offset(reading->layout);

    __builtin_prefetch((const void *)identity);
    __builtin_prefetch((const char *)identity + sb_python_identity_bytes(reading->layout) - 1);
    batch->gathered->frames[batch->count] = *frame;
    batch->gathered->identities[batch->count] = identity;
    batch->gathered->entries[batch->count++] = 0;
}

/* In 3.11 and 3.12 each call of the evaluator has a record on the C stack, which names its
 * innermost frame. */
struct calls {
    uint64_t current, outer, outer_frame;
};

static void step_outwards(struct sb_python_reading *reading, struct calls *calls)
{
    const struct sb_python_layout *layout = reading->layout;

    calls->current = calls->outer;
    calls->outer = sb_python_load(&reading->memory, calls->current + layout->call_previous);
    calls->outer_frame = sb_python_load(&reading->memory, calls->outer + layout->call_frame);
}

static size_t frame_bytes(const struct sb_python_layout *layout)
{
    size_t last_pointer =
        SB_MAX(SB_MAX(layout->frame_previous, layout->frame_code), layout->frame_instruction);

    return SB_MAX(SB_MAX(last_pointer + sizeof(uint64_t), layout->frame_owner + 1U),
                  layout->frame_copy_index + sizeof(uint32_t));
}

/* Notes that the frames gathered last are the outermost of one call of the evaluator. */
static void end_run(struct batch *batch, uint64_t stack_address)
{
    uint64_t *entries = batch->gathered->entries;

    if (batch->count > 0 && !entries[batch->count - 1])
        entries[batch->count - 1] = sb_python_word(SB_PYTHON_ENTRY, stack_address);
}

static bool write_chain(struct sb_python_reading *reading, struct sb_python_top top)
{
    const struct sb_python_layout *layout = reading->layout;
    const size_t size_bytes = frame_bytes(layout);
    struct calls calls = { 0, top.call, 0 };
    struct batch batch = { 0, &((struct workspace *)reading->end)->gathered };
    uint64_t address = top.frame, landmark = 0;

    if (top.call)
        step_outwards(reading, &calls);
    for (unsigned count = 1; address; count++) {
        /* Before 3.11 each frame is an object of its own, anywhere in the heap. */
        const unsigned char *view =
            reading->minor <= 10 ? sb_python_view(&reading->memory, address, size_bytes)
                                 : sb_python_view_downwards(&reading->memory, address, size_bytes);
        unsigned owner = view && layout->frame_owner ? view[layout->frame_owner] : 0;

        if (!view || owner > OWNER_LAST || address == landmark || count > MAX_FRAMES)
            return doubt(reading);
        /* A chain that runs in a circle comes back to one of these. */
        landmark = count & (count - 1) ? landmark : address;
        uint64_t previous = sb_python_u64(view, layout->frame_previous);
        bool leaves_call = top.call && previous == calls.outer_frame;

        if (owner >= OWNER_FIRST_ENTRY) {
            if (top.call && !leaves_call)
                return doubt(reading);
            end_run(&batch, address);
        } else {
            /* A batch is written once the next frame shows whether it ends a run. */
            const struct sb_python_frame frame = read_frame(reading, view, owner);

            if (batch.count == SB_PYTHON_BATCH && !write_batch(reading, &batch))
                return false;
            gather(reading, &frame, &batch);
            if (reading->minor <= 10 || leaves_call)
                end_run(&batch, calls.current);
        }
        if (leaves_call && previous)
            step_outwards(reading, &calls);
        address = previous;
    }
    return calls.outer_frame ? doubt(reading) : write_batch(reading, &batch);
}

/* In 3.11 and 3.12 the evaluator makes its record known before it has filled it in. */
static void retry_from_outer_call(struct sb_python_reading *reading, struct sb_python_top top)
{
    struct calls calls = { 0, top.call, 0 };

    step_outwards(reading, &calls);
    if (!calls.outer_frame)
        return;
    reading->flags &= ~(uint32_t)SB_PYTHON_DOUBTFUL;
    *reading->next++ = sb_python_word(SB_PYTHON_RESTART, 0);
    write_chain(reading, (struct sb_python_top){ calls.outer_frame, calls.outer });
}

static void write_frames(void *context)
{
    struct sb_python_reading *reading = context;
    struct sb_python_cache *cache = reading->request->cache;
    struct sb_python_top tops[SB_PYTHON_MAX_STATES];
    size_t count = sb_python_find_tops(reading, tops);

    if (count == 0)
        return;
    uint64_t period = sb_vdso_clock_ns(CLOCK_MONOTONIC) / SB_PYTHON_SITE_LIFE_NS;
    uint32_t turn = atomic_load_explicit(&cache->sample_count, memory_order_relaxed);

    atomic_store_explicit(&cache->sample_count, turn + 1, memory_order_relaxed);
    reading->salt = sb_python_mix(sb_python_mix(0, reading->request->reader), period);
    reading->depth_to_check = 1 + turn % (cache->latest_depth + 1);
    for (size_t i = 0; i < count && write_chain(reading, tops[i]); i++)
        continue;
    if ((reading->flags & SB_PYTHON_DOUBTFUL) && count == 1 && tops[0].call)
        retry_from_outer_call(reading, tops[0]);
    atomic_store_explicit(&cache->latest_depth, reading->depth, memory_order_relaxed);
}

size_t sb_python_capture(const struct sb_python_request *request, void *extra, size_t used_bytes)
{
    const struct sb_python_interpreter *interpreter = request->interpreter;
    const size_t offset = SB_MAX(used_bytes, sizeof(struct sb_parts));
    const size_t end = SB_EXTRA_MAX_BYTES - sizeof(struct workspace);
    struct sb_python_head *head = (struct sb_python_head *)((char *)extra + offset);
    struct sb_parts *parts = extra;
    struct sb_python_reading reading;

    if (offset + sizeof *head + sizeof *reading.next > end)
        return used_bytes;
    reading.request = request;
    reading.layout = &interpreter->layout;
    reading.minor = interpreter->minor;
    reading.depth = 0;
    reading.flags = interpreter->head.flags;
    reading.next = (uint64_t *)(head + 1);
    reading.end = (uint64_t *)((char *)extra + end);
    sb_python_memory_init(&reading.memory, request->access, request->descriptor,
                          &((struct workspace *)reading.end)->scratch);
    reading.memory.guard = request->guard;
    if (reading.flags & SB_PYTHON_UNKNOWN_VERSION)
        doubt(&reading);
    else if (!request->guard)
        write_frames(&reading);
    else if (!sb_fault_guard_run(request->guard, write_frames, &reading))
        reading.flags |= SB_PYTHON_DOUBTFUL;
    __builtin_memcpy(head, &interpreter->head, sizeof *head);
    head->flags = reading.flags;
    if (used_bytes == 0)
        parts->count = 0;
    parts->python_offset = (uint16_t)offset;
    return (size_t)((char *)reading.next - (char *)extra);
}

uint64_t sb_python_new_reader(void)
{
    static _Atomic uint32_t count;

    return ++count;
}

size_t sb_python_capture_self(_Atomic uint64_t *reader, uint64_t stamp_ns, uint32_t tid,
                              uintptr_t thread_pointer, void *extra, size_t used_bytes)
{
    const struct sb_python_interpreter *interpreter = sb_python_own;

    if (!interpreter)
        return used_bytes;
    if (!*reader)
        *reader = sb_python_new_reader();

    /* The same three ways as for the stack. */
    bool by_kernel = !sb_is_alone() && sb_may_copy_by_kernel();
    struct sb_signal_stack *guard = sb_is_alone() || by_kernel ? NULL : sb_fault_guard_prepare();
    const struct sb_python_request request = {
        .interpreter = interpreter,
        .cache = &sb_python_own_cache,
        .reader = *reader,
        .stamp_ns = stamp_ns,
        .tid = tid,
        .thread_block = thread_pointer,
        .access = by_kernel ? SB_PYTHON_KERNEL
                  : guard   ? SB_PYTHON_GUARDED
                            : SB_PYTHON_TESTED,
        .guard = guard,
        .is_thorough = false,
    };
    return sb_python_capture(&request, extra, used_bytes);
}

void sb_python_note_committed(uint64_t stamp_ns)
{
    _Atomic uint64_t *open = sb_python_open_record(&sb_python_own_cache, stamp_ns);

    if (*open == stamp_ns)
        atomic_compare_exchange_strong(open, &stamp_ns, 0);
}
