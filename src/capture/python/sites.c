/* Turns a frame into a site: a function's name and file, and a line.
 *
 * That takes many reads, so the result is cached under the frame's instruction and the fields of
 * its code object. From 3.12 on those include a number that no other code object gets. Before, a
 * freed one may be followed by another with the same fields, pointers and all, so some frames of
 * every sample are read afresh: the innermost, one other in turn, and those that are known to be
 * fleeting.
 */
#include "base/array.h"
#include "capture/python/reading.h"

enum {
    UNIT_BYTES = 2,
    FIRST_MINOR_WITH_CODE_VERSIONS = 12,
    WORDS_AFTER_DEFINITION = 3, /* at most: the site, an entry and a restart */
    MAX_TABLE_BYTES = 16 << 20,
    DEFINITION_MAX_WORDS = 2 + (sizeof(struct sb_python_definition) + SB_PYTHON_NAME_MAX_BYTES +
                                SB_PYTHON_FILE_MAX_BYTES) /
                                   sizeof(uint64_t),
};

/* A cached value is an id, with these above it. */
#define IS_FLEETING (UINT64_C(1) << 63)
#define IS_UNSTARTED (UINT64_C(1) << 62) /* as in a traceback, the frame is left out */

struct code {
    uint64_t name, file, lines, copies;
    int64_t first_line, size_bytes, first_traceable_bytes;
};

/* The type's address is learnt from its name, as a symbol may lead to a copy that is not in use. */
static bool has_type(struct sb_python_reading *reading, uint64_t type, _Atomic uint64_t *known,
                     const char *name)
{
    struct sb_python_memory *memory = &reading->memory;

    if (type && type == *known)
        return true;
    if (!sb_python_has_text(memory, sb_python_load(memory, type + reading->layout->type_name),
                            name))
        return false;
    *known = type;
    return true;
}

/* An allocator puts a pointer, or 0, where a freed object had its reference count. Following such
 * an object could lead to one of the program's own strings. */
static bool is_alive(const struct sb_python_reading *reading, const unsigned char *object)
{
    return reading->request->interpreter->is_free_threaded ||
           (sb_python_u32(object, 0) != 0 && (uint16_t)sb_python_u32(object, 4) == 0);
}

static bool read_code(struct sb_python_reading *reading, uint64_t address, struct code *out)
{
    const struct sb_python_layout *layout = reading->layout;
    const unsigned char *view =
        sb_python_view(&reading->memory, address,
                       layout->code_instructions ?: layout->code_lines + sizeof address);

    if (!view || !is_alive(reading, view))
        return false;
    out->name = sb_python_u64(view, layout->code_name);
    out->file = sb_python_u64(view, layout->code_file);
    out->lines = sb_python_u64(view, layout->code_lines);
    out->copies = layout->code_copies ? sb_python_u64(view, layout->code_copies) : 0;
    out->first_line = (int32_t)sb_python_u32(view, layout->code_first_line);
    out->size_bytes = (int64_t)sb_python_u32(view, layout->object_size) * UNIT_BYTES;
    out->first_traceable_bytes =
        (int64_t)sb_python_u32(view, layout->code_first_traceable) * UNIT_BYTES;
    return has_type(reading, sb_python_u64(view, layout->object_type),
                    &reading->request->cache->code_type, "code");
}

/* It is negative before the first instruction. Returns false if it lies outside the code. */
static bool find_offset(struct sb_python_reading *reading, const struct sb_python_frame *frame,
                        const struct code *code, int64_t *out_bytes)
{
    uint64_t start = frame->code + reading->layout->code_instructions;

    if (reading->minor <= 10) {
        *out_bytes = (int64_t)(int32_t)frame->instruction * (reading->minor == 10 ? UNIT_BYTES : 1);
        return true;
    }
    if (code->copies && frame->instruction - start >= (uint64_t)code->size_bytes)
        start = sb_python_load(&reading->memory,
                               code->copies + (1 + (uint64_t)frame->copy_index) * sizeof start);
    *out_bytes = (int64_t)(frame->instruction - start);
    return *out_bytes >= -UNIT_BYTES && *out_bytes < code->size_bytes;
}

static int64_t read_line(struct sb_python_reading *reading, const struct code *code,
                         int64_t offset_bytes)
{
    const struct sb_python_layout *layout = reading->layout;
    const unsigned char *view = sb_python_view(&reading->memory, code->lines, layout->bytes_data);

    if (!view)
        return -1;
    uint64_t start = code->lines + layout->bytes_data;
    uint64_t size_bytes = sb_python_u64(view, layout->object_size);

    if (size_bytes > MAX_TABLE_BYTES || !has_type(reading, sb_python_u64(view, layout->object_type),
                                                  &reading->request->cache->bytes_type, "bytes"))
        return -1;
    return sb_python_find_line(reading, (struct sb_python_span){ start, start + size_bytes },
                               code->first_line, offset_bytes);
}

static unsigned char *put_utf8(unsigned char *out, uint32_t character)
{
    /* Python keeps each byte of a path that is not UTF-8 as one of these surrogates. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *out = (unsigned char)character ?: '?';
        return out + 1;
    }
    unsigned more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

    *out++ = (unsigned char)(0xff80 >> more | character >> 6 * more);
    while (more-- > 0)
        *out++ = 0x80 | (character >> 6 * more & 63);
    return out;
}

/* Returns the end of what it wrote, or NULL. Text that is too long loses its end. */
static unsigned char *read_text(struct sb_python_reading *reading, uint64_t address,
                                unsigned char *out, size_t room)
{
    enum { KIND_MASK = 7, IS_COMPACT = 8, IS_ASCII = 16, CHARACTER_MAX_BYTES = 4 };
    const struct sb_python_layout *layout = reading->layout;
    const unsigned char *view = sb_python_view(&reading->memory, address, layout->text_ascii_data);
    const unsigned char *last = out + room - CHARACTER_MAX_BYTES;

    if (!view)
        return NULL;
    uint32_t state = sb_python_u32(view, layout->text_state) >> layout->text_kind_shift;
    size_t width = state & KIND_MASK;
    size_t left_bytes = SB_MIN(sb_python_u64(view, layout->object_size), room) * width;

    if (width != 1 && width != 2 && width != 4)
        return NULL;
    if (state & IS_COMPACT) {
        if (!has_type(reading, sb_python_u64(view, layout->object_type),
                      &reading->request->cache->text_type, "str"))
            return NULL;
        address += state & IS_ASCII ? layout->text_ascii_data : layout->text_other_data;
    } else {
        /* An instance of a subclass points to its characters. */
        address = sb_python_load(&reading->memory, address + layout->text_other_data);
    }
    for (size_t size_bytes; left_bytes > 0; left_bytes -= size_bytes, address += size_bytes) {
        size_bytes = SB_MIN(left_bytes, (size_t)SB_PYTHON_VIEW_MAX_BYTES);
        if (!(view = sb_python_view(&reading->memory, address, size_bytes)))
            return NULL;
        for (size_t at = 0; at < size_bytes && out <= last; at += width)
            out = put_utf8(out, width == 1   ? view[at]
                                : width == 2 ? (uint32_t)(view[at] | view[at + 1] << 8)
                                             : sb_python_u32(view, at));
    }
    return out;
}

/* Code that was compiled from a string has a file such as "<string>". */
static bool is_generated(const unsigned char *file, size_t size_bytes)
{
    static const char frozen[] = "<frozen ";

    for (size_t i = 0; i < size_bytes && i < sizeof frozen - 1; i++)
        if (file[i] != (unsigned char)frozen[i])
            return i > 0;
    return false;
}

/* Writes the definition at the end of the output, and returns the value to cache, or 0. */
static uint64_t define(struct sb_python_reading *reading, const struct sb_python_frame *frame)
{
    uint64_t *word = reading->next, id = 0;
    unsigned char *name = (unsigned char *)(word + 1) + sizeof(struct sb_python_definition);
    struct code code;
    int64_t offset_bytes, line;

    if (!read_code(reading, frame->code, &code) ||
        !find_offset(reading, frame, &code, &offset_bytes))
        return 0;
    if (reading->minor >= 11 && !frame->is_generator && offset_bytes < code.first_traceable_bytes)
        return IS_UNSTARTED;
    unsigned char *file = read_text(reading, code.name, name, SB_PYTHON_NAME_MAX_BYTES);
    unsigned char *end =
        file ? read_text(reading, code.file, file, SB_PYTHON_FILE_MAX_BYTES) : NULL;
    if (!end || (line = read_line(reading, &code, offset_bytes)) < 0)
        return 0;

    const struct sb_python_definition definition = { (uint32_t)SB_MAX(code.first_line, 0),
                                                     (uint32_t)line, (uint32_t)(file - name),
                                                     (uint32_t)(end - file) };
    __builtin_memcpy(word + 1, &definition, sizeof definition);
    while ((uintptr_t)end % sizeof *word != 0)
        *(volatile unsigned char *)end++ = 0;
    reading->next = (uint64_t *)end;
    for (const unsigned char *at = (unsigned char *)(word + 1); at < end; at += sizeof *word)
        id = sb_python_mix(id, sb_python_u64(at, 0));
    id = (id & SB_PYTHON_VALUE_MASK) ?: 1;
    *word = sb_python_word(SB_PYTHON_DEFINITION, id);
    return id | (is_generated(file, definition.file_bytes) ? IS_FLEETING : 0);
}

uint64_t sb_python_site_key(const struct sb_python_reading *reading,
                            const struct sb_python_frame *frame, const unsigned char *identity)
{
    uint64_t key = sb_python_mix(sb_python_mix(reading->salt + frame->is_generator, frame->code),
                                 frame->instruction);

    for (size_t at = 0; at < sb_python_identity_bytes(reading->layout); at += sizeof key)
        key = sb_python_mix(key, sb_python_u64(identity, at));
    __builtin_prefetch(&reading->request->cache->sites[key % SB_PYTHON_CACHED_SITES]);
    return key;
}

static bool is_trusted(const struct sb_python_reading *reading, uint64_t value)
{
    return reading->minor >= FIRST_MINOR_WITH_CODE_VERSIONS ||
           !(reading->request->is_thorough || (value & IS_FLEETING) || reading->depth == 0 ||
             reading->depth == reading->depth_to_check);
}

/* Returns the cached value, or 0. */
static uint64_t look_up(const struct sb_python_cache *cache, uint64_t key, uint64_t *out_stamp_ns)
{
    const struct sb_python_cached_site *entry = &cache->sites[key % SB_PYTHON_CACHED_SITES];
    uint64_t check = atomic_load_explicit(&entry->check, memory_order_acquire);
    uint64_t value = atomic_load_explicit(&entry->value, memory_order_relaxed);

    *out_stamp_ns = atomic_load_explicit(&entry->stamp_ns, memory_order_relaxed);
    return (check ^ value ^ *out_stamp_ns) == key ? value : 0;
}

static void remember(const struct sb_python_request *request, uint64_t key, uint64_t value)
{
    struct sb_python_cached_site *entry = &request->cache->sites[key % SB_PYTHON_CACHED_SITES];

    if (request->stamp_ns)
        atomic_store_explicit(sb_python_open_record(request->cache, request->stamp_ns),
                              request->stamp_ns, memory_order_relaxed);
    atomic_store_explicit(&entry->value, value, memory_order_relaxed);
    atomic_store_explicit(&entry->stamp_ns, request->stamp_ns, memory_order_relaxed);
    atomic_store_explicit(&entry->check, key ^ value ^ request->stamp_ns, memory_order_release);
}

/* Records overlap: those of two threads, or an allocation's and that of a signal in its midst. */
static bool may_be_read_later(const struct sb_python_request *request, uint64_t stamp_ns)
{
    return stamp_ns > request->stamp_ns ||
           (stamp_ns < request->stamp_ns &&
            *sb_python_open_record(request->cache, stamp_ns) == stamp_ns);
}

bool sb_python_write_site(struct sb_python_reading *reading, const struct sb_python_frame *frame,
                          uint64_t key)
{
    const struct sb_python_request *request = reading->request;
    uint64_t stamp_ns, value = look_up(request->cache, key, &stamp_ns);
    uint64_t *start = reading->next;

    /* This record then needs the definition too, once, and leaves the other's entry alone. */
    if (value && may_be_read_later(request, stamp_ns)) {
        key = sb_python_mix(key, request->stamp_ns);
        value = look_up(request->cache, key, &stamp_ns);
    }
    if (reading->end - reading->next < DEFINITION_MAX_WORDS + WORDS_AFTER_DEFINITION) {
        reading->flags |= SB_PYTHON_CUT;
        return false;
    }
    if (!value || !is_trusted(reading, value)) {
        uint64_t fresh = define(reading, frame);

        if (!fresh) {
            reading->flags |= SB_PYTHON_DOUBTFUL;
            return false;
        }
        if ((fresh | IS_FLEETING) == (value | IS_FLEETING)) {
            reading->next = start;
        } else {
            value = fresh | (value ? IS_FLEETING : 0);
            remember(request, key, value);
            reading->flags |= SB_PYTHON_DEFINES;
        }
    }
    reading->depth++;
    if (!(value & IS_UNSTARTED))
        *reading->next++ = sb_python_word(SB_PYTHON_SITE, value);
    return true;
}
