#include "python/unwinder.h"

#include "modules/module_internal.h"
#include "python/frame.h"
#include "python/words.h"

#include <limits.h>
#include <stdlib.h>

#define NAME_GIL_WAIT "[waiting for the GIL]"
#define NAME_MORE_FRAMES "[more Python frames]"

#define NOWHERE SIZE_MAX

/* One walk. */
struct merge {
    struct sb_python_unwinder *python;
    struct sb_cursor *cursor;
    struct sb_python_head head;
    struct sb_module *interpreter;
    uint64_t evaluator;  /* its file address */
    size_t native_count; /* as an index, it is outside the last native frame */
    size_t next_native;  /* the first that may run the frames to come */
};

void sb_python_unwinder_deinit(struct sb_python_unwinder *python)
{
    sb_python_sites_deinit(&python->sites);
    free(python->insertions.items);
}

struct sb_module *sb_python_module(struct sb_module_cache *cache)
{
    static const struct sb_module_identity identity = { .path = SB_PYTHON_MODULE_NAME };

    if (!cache->python)
        sb_module_cache_declare(cache, SB_MODULE_NON_NATIVE, &identity, UINT64_MAX, &cache->python);
    return cache->python;
}

/* GCC moves the evaluator's rare cases into a function of their own, which has no exported name. On
 * x86-64, the one CPU where it does so, that is where most conditional jumps out of it lead. */
static void find_cold_part(const struct merge *merge)
{
    __auto_type cold = &merge->python->cold_part;
    const size_t size_bytes = merge->head.evaluator_bytes, jump_bytes = 6;
    const unsigned char *code =
        sb_elf_image_code(&merge->interpreter->image, merge->evaluator, size_bytes);
    size_t lead = 0;

    *cold = (__typeof__(*cold)){ sb_module_index(merge->interpreter), merge->evaluator, 0, 0 };
    for (size_t at = 0; code && at + jump_bytes <= size_bytes; at++) {
        uint64_t start, limit;
        int32_t distance;

        if (merge->interpreter->image.header.e_machine != EM_X86_64 || code[at] != 0x0f ||
            code[at + 1] >> 4 != 8)
            continue;
        memcpy(&distance, &code[at + 2], sizeof distance);
        uint64_t offset = at + jump_bytes + (uint64_t)distance;
        if (offset < size_bytes ||
            !sb_module_function_bounds(merge->interpreter, merge->evaluator + offset, &start,
                                       &limit))
            continue;
        if (lead == 0) {
            cold->start = start;
            cold->limit = limit;
        }
        lead += start == cold->start ? 1 : -1;
    }
    /* A few such bytes are no jumps at all. */
    if (lead < 8)
        cold->limit = 0;
}

static bool is_evaluator(const struct merge *merge, size_t index)
{
    const struct sb_frame *frame = sb_cursor_frame(merge->cursor, index);
    const __auto_type cold = &merge->python->cold_part;

    if (frame->module != merge->interpreter)
        return false;
    if (frame->address - merge->evaluator < merge->head.evaluator_bytes)
        return true;
    if (cold->evaluator != merge->evaluator ||
        cold->module_index != sb_module_index(merge->interpreter))
        find_cold_part(merge);
    return frame->address >= cold->start && frame->address < cold->limit;
}

static size_t find_next_evaluator(const struct merge *merge, size_t index)
{
    while (index < merge->native_count && !is_evaluator(merge, index))
        index++;
    return index;
}

static uint64_t stack_pointer(const struct merge *merge, size_t index)
{
    return sb_cursor_frame_place(merge->cursor, index).stack_pointer;
}

/* Which native frame holds this address of the stack. It needs no names, and so copes with any way
 * in which the interpreter was compiled. */
static size_t find_holder(const struct merge *merge, uint64_t address)
{
    const size_t last = merge->native_count - 1;

    for (size_t i = merge->next_native; i < last; i++)
        if (stack_pointer(merge, i) <= address && address < stack_pointer(merge, i + 1))
            return sb_cursor_frame(merge->cursor, i)->module == merge->interpreter ? i : NOWHERE;
    return address >= stack_pointer(merge, last) ? merge->native_count : NOWHERE;
}

/* Makes the frames from `first` on the callers of the native frame that the entry means. So that
 * keeps its own time, and the calls that were inlined into it. */
static bool place_run(struct merge *merge, size_t first, uint64_t entry)
{
    __auto_type insertions = &merge->python->insertions;
    size_t index =
        entry ? find_holder(merge, entry) : find_next_evaluator(merge, merge->next_native);

    if (index == NOWHERE)
        return false;
    merge->next_native = SB_MIN(index + 1, merge->native_count);
    for (size_t i = first; i < insertions->count; i++)
        insertions->items[i].index = merge->next_native;
    return true;
}

/* Before 3.11, calls of the evaluator and frames pair off. With one call too many, the innermost
 * has yet to take up its frame, or is done with it. */
static void skip_idle_evaluator(struct merge *merge, struct sb_byte_reader words)
{
    const size_t first = find_next_evaluator(merge, 0);
    size_t unpaired = 0;
    struct sb_python_item item;

    for (size_t i = first; i < merge->native_count; i++)
        unpaired += is_evaluator(merge, i);
    while (sb_python_words_next(&words, &item))
        unpaired -= item.kind == SB_PYTHON_SITE;
    if (unpaired == 1)
        merge->next_native = first + 1;
}

static bool plan_frame(struct merge *merge, uint64_t address, const char *name, size_t index)
{
    const struct sb_python_insertion insertion = { { address, merge->python->module, name },
                                                   index };

    return SB_ARRAY_PUSH(&merge->python->insertions, insertion) == 0;
}

/* Moves past a restart, if there is one. Returns false if what follows it does not hold. */
static bool skip_false_start(const struct merge *merge, struct sb_byte_reader *words)
{
    struct sb_byte_reader rest = *words;
    struct sb_python_item item;

    while (sb_python_words_next(&rest, &item))
        if (item.kind == SB_PYTHON_RESTART) {
            *words = rest;
            return is_evaluator(merge, 0);
        }
    return true;
}

static bool plan_frames(struct merge *merge, struct sb_byte_reader words)
{
    struct sb_python_unwinder *python = merge->python;
    size_t placed_count = python->insertions.count;
    struct sb_python_item item;

    if ((merge->head.version >> 16 & 0xff) <= 10)
        skip_idle_evaluator(merge, words);
    while (sb_python_words_next(&words, &item)) {
        if (item.kind == SB_PYTHON_SITE) {
            const struct sb_python_site *site = sb_python_sites_find(&python->sites, item.value);

            if (!site || !plan_frame(merge, site->address, site->name, 0))
                return false;
        } else if (item.kind == SB_PYTHON_ENTRY) {
            if (!place_run(merge, placed_count, item.value))
                return false;
            placed_count = python->insertions.count;
        }
    }
    if ((merge->head.flags & SB_PYTHON_CUT) && !plan_frame(merge, 0, NAME_MORE_FRAMES, 0))
        return false;
    return placed_count == python->insertions.count || place_run(merge, placed_count, 0);
}

/* The only mutexes and condition variables inside _PyRuntime are the GIL's. The functions that take
 * it have no exported names, so the wait is known by the arguments of its system call. */
static bool waits_for_gil(const struct merge *merge)
{
    enum { FUTEX_COMMAND_MASK = 127, FUTEX_WAIT = 0, FUTEX_WAIT_BITSET = 9 };
    const struct sb_snapshot *snapshot = sb_cursor_snapshot(merge->cursor);
    const uint64_t *registers = snapshot->registers.value;
#if defined(__x86_64__)
    /* A system call leaves its arguments alone, and its return address in rcx. */
    enum { WORD = 5, COMMAND = 4, RCX = 2 };
    bool is_in_call = snapshot->blocked || registers[RCX] == registers[SB_REG_PC];
#else
    enum { WORD = 0, COMMAND = 1 };
    bool is_in_call = snapshot->blocked;
#endif
    uint64_t command = registers[COMMAND] & FUTEX_COMMAND_MASK;

    return is_in_call && registers[WORD] - merge->head.runtime < merge->head.runtime_bytes &&
           (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}

static bool plan_gil_wait(struct merge *merge)
{
    if (!waits_for_gil(merge))
        return true;
    for (size_t i = 0; i < merge->native_count; i++)
        if (sb_cursor_frame(merge->cursor, i)->module == merge->interpreter)
            return plan_frame(merge, 0, NAME_GIL_WAIT, i);
    return true;
}

static void end_walk(void *context, struct sb_cursor *cursor)
{
    struct sb_python_unwinder *python = context;
    struct sb_address_space *space = sb_cursor_space(cursor);
    struct merge merge = { python, cursor, .native_count = sb_cursor_frame_count(cursor) };
    struct sb_byte_reader words;

    if (!sb_python_words_open(sb_cursor_snapshot(cursor), &merge.head, &words) ||
        (merge.head.flags & SB_PYTHON_DOUBTFUL))
        return;
    const struct sb_mapping *mapping = sb_address_space_find(space, merge.head.evaluator);
    if (!mapping || !(python->module = sb_python_module(sb_address_space_cache(space))))
        return;
    merge.interpreter = mapping->module;
    merge.evaluator = merge.head.evaluator - mapping->load_bias;
    python->insertions.count = 0;
    if (!skip_false_start(&merge, &words) || !plan_gil_wait(&merge) || !plan_frames(&merge, words))
        return;
    for (size_t i = 0; i < python->insertions.count; i++) {
        const struct sb_python_insertion *insertion = &python->insertions.items[i];

        sb_cursor_insert_frame(cursor, insertion->index + i, &insertion->frame);
    }
}

struct sb_unwinder sb_python_unwinder(struct sb_python_unwinder *python)
{
    return (struct sb_unwinder){ .priority = INT_MIN, .context = python, .end_walk = end_walk };
}
