/* The offsets come from each version's headers, and are the same on x86-64 and aarch64. */
#include "base/array.h"
#include "capture/python/reading.h"

#define OBJECTS .object_type = 8, .object_size = 16, .type_name = 24, .bytes_data = 32
#define TEXTS(ascii_data, other_data)                                                   \
    .text_state = 32, .text_ascii_data = (ascii_data), .text_other_data = (other_data), \
    .text_kind_shift = 2

enum { FIRST_WITH_DEBUG_OFFSETS = 13, LEVEL_CANDIDATE = 0xc, POINTER_BYTES = 8 };

static const struct sb_python_layout fixed_layouts[] = {
    /* 3.9 */
    { OBJECTS, TEXTS(48, 72), .runtime_interpreters = 32, .interpreter_threads = 8,
      .thread_next = 8, .thread_frame = 24, .thread_pthread = 176, .frame_previous = 24,
      .frame_code = 32, .frame_instruction = 104, .code_first_line = 40, .code_file = 104,
      .code_name = 112, .code_lines = 120 },
    /* 3.10 */
    { OBJECTS, TEXTS(48, 72), .runtime_interpreters = 32, .interpreter_threads = 8,
      .thread_next = 8, .thread_frame = 24, .thread_pthread = 176, .frame_previous = 24,
      .frame_code = 32, .frame_instruction = 96, .code_first_line = 40, .code_file = 104,
      .code_name = 112, .code_lines = 120 },
    /* 3.11 */
    { OBJECTS,
      TEXTS(48, 72),
      .runtime_interpreters = 40,
      .interpreter_threads = 16,
      .thread_next = 8,
      .thread_frame = 56,
      .thread_pthread = 152,
      .thread_tid = 160,
      .call_frame = 8,
      .call_previous = 16,
      .frame_previous = 48,
      .frame_code = 32,
      .frame_instruction = 56,
      .frame_owner = 69,
      .code_first_line = 72,
      .code_file = 112,
      .code_name = 128,
      .code_lines = 136,
      .code_first_traceable = 168,
      .code_instructions = 184 },
    /* 3.12 */
    { OBJECTS,
      TEXTS(40, 56),
      .runtime_interpreters = 40,
      .interpreter_threads = 72,
      .thread_next = 8,
      .thread_frame = 56,
      .thread_pthread = 136,
      .thread_tid = 144,
      .call_frame = 0,
      .call_previous = 8,
      .frame_previous = 8,
      .frame_code = 0,
      .frame_instruction = 56,
      .frame_owner = 70,
      .code_first_line = 68,
      .code_file = 112,
      .code_name = 128,
      .code_lines = 136,
      .code_first_traceable = 176,
      .code_instructions = 192 },
};

/* Where _Py_DebugOffsets states each offset: in 3.13 and in 3.14. */
#define FIELD(name) offsetof(struct sb_python_layout, name)
static const struct {
    uint16_t field, places[SB_PYTHON_LAST_MINOR + 1 - FIRST_WITH_DEBUG_OFFSETS];
} debug_offsets[] = {
    { FIELD(runtime_interpreters), { 40, 40 } }, { FIELD(interpreter_next), { 64, 64 } },
    { FIELD(interpreter_threads), { 72, 72 } },  { FIELD(thread_next), { 168, 192 } },
    { FIELD(thread_frame), { 184, 208 } },       { FIELD(thread_pthread), { 192, 216 } },
    { FIELD(thread_tid), { 200, 224 } },         { FIELD(frame_previous), { 232, 256 } },
    { FIELD(frame_code), { 240, 264 } },         { FIELD(frame_instruction), { 248, 272 } },
    { FIELD(frame_owner), { 264, 288 } },        { FIELD(frame_copy_index), { 0, 304 } },
    { FIELD(code_file), { 280, 320 } },          { FIELD(code_name), { 296, 336 } },
    { FIELD(code_lines), { 304, 344 } },         { FIELD(code_first_line), { 312, 352 } },
    { FIELD(code_instructions), { 344, 384 } },  { FIELD(code_copies), { 0, 392 } },
    { FIELD(object_type), { 360, 408 } },        { FIELD(type_name), { 376, 424 } },
    { FIELD(object_size), { 520, 600 } },        { FIELD(bytes_data), { 528, 608 } },
    { FIELD(text_state), { 544, 624 } },         { FIELD(text_ascii_data), { 560, 640 } },
};

/* Fields are read from views of whole objects, and must lie within them. */
static bool fits_views(const struct sb_python_layout *layout)
{
    for (size_t i = 0; i < SB_COUNT_OF(debug_offsets); i++) {
        uint16_t field = debug_offsets[i].field;

        if (field > FIELD(interpreter_threads) &&
            *(const uint16_t *)((const char *)layout + field) >
                SB_PYTHON_VIEW_MAX_BYTES - POINTER_BYTES)
            return false;
    }
    return layout->object_type < layout->object_size &&
           layout->object_size < layout->code_first_line &&
           layout->code_first_line < layout->code_file && layout->code_file < layout->code_name &&
           layout->code_name < layout->code_lines &&
           sb_python_identity_bytes(layout) <= SB_PYTHON_PIECE_MAX_BYTES &&
           layout->code_lines < layout->code_first_traceable &&
           layout->code_first_traceable < layout->code_instructions &&
           layout->code_copies < layout->code_instructions &&
           layout->object_size < layout->text_state &&
           layout->text_state + POINTER_BYTES <= layout->text_ascii_data &&
           layout->object_size + POINTER_BYTES <= layout->bytes_data;
}

static bool read_debug_offsets(struct sb_python_memory *memory,
                               struct sb_python_interpreter *interpreter)
{
    const uint64_t cookie = UINT64_C(0x7970677562656478); /* "xdebugpy" */
    const uint64_t runtime = interpreter->head.runtime;
    struct sb_python_layout *layout = &interpreter->layout;

    if (sb_python_load(memory, runtime) != cookie ||
        sb_python_load(memory, runtime + 8) != interpreter->head.version)
        return false;
    interpreter->is_free_threaded = sb_python_load(memory, runtime + 16);
    for (size_t i = 0; i < SB_COUNT_OF(debug_offsets); i++) {
        uint16_t place = debug_offsets[i].places[interpreter->minor - FIRST_WITH_DEBUG_OFFSETS];
        uint64_t offset = place ? sb_python_load(memory, runtime + place) : 0;

        if (offset > UINT16_MAX)
            return false;
        *(uint16_t *)((char *)layout + debug_offsets[i].field) = (uint16_t)offset;
    }
    /* The table leaves these out. `co_extra` lies between the first and the fields that follow. */
    layout->code_first_traceable =
        (layout->code_copies ?: layout->code_instructions) - 2 * POINTER_BYTES;
    layout->text_other_data = layout->text_ascii_data + 2 * POINTER_BYTES;
    layout->text_kind_shift = interpreter->is_free_threaded && interpreter->minor >= 14 ? 8 : 2;
    return fits_views(layout);
}

bool sb_python_layout_find(struct sb_python_memory *memory,
                           struct sb_python_interpreter *interpreter)
{
    /* Layouts change until the first release candidate. */
    if (interpreter->minor < SB_PYTHON_FIRST_MINOR || interpreter->minor > SB_PYTHON_LAST_MINOR ||
        (interpreter->head.version >> 4 & 0xf) < LEVEL_CANDIDATE)
        return false;
    if (interpreter->minor >= FIRST_WITH_DEBUG_OFFSETS)
        return read_debug_offsets(memory, interpreter);
    interpreter->layout = fixed_layouts[interpreter->minor - SB_PYTHON_FIRST_MINOR];
    return true;
}
