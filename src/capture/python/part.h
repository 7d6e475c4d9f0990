/* The Python frames of a snapshot, as they lie in its extra bytes.
 *
 * A *site* is a line of a function. Its id is a hash of its text, so it means the same in every
 * process. The text itself goes out only when a reader has not been sent it lately. */
#ifndef SB_CAPTURE_PYTHON_PART_H
#define SB_CAPTURE_PYTHON_PART_H

#include <stdint.h>

/* No snapshot refers to a definition that is older than this. */
#define SB_PYTHON_SITE_LIFE_NS (UINT64_C(1) << 35)

enum {
    SB_PYTHON_FIRST_MINOR = 9,
    SB_PYTHON_LAST_MINOR = 14,
    SB_PYTHON_NAME_MAX_BYTES = 500,
    SB_PYTHON_FILE_MAX_BYTES = 1000,
};

enum sb_python_flag {
    SB_PYTHON_UNKNOWN_VERSION = 1,
    SB_PYTHON_DOUBTFUL = 2, /* only its definitions hold */
    SB_PYTHON_CUT = 4,      /* the outermost frames found no room */
    SB_PYTHON_DEFINES = 8,
};

/* Words follow, from the innermost frame outwards. */
struct sb_python_head {
    uint32_t version; /* as PY_VERSION_HEX; 0 for one before 3.9 */
    uint32_t flags;
    uint64_t evaluator, runtime; /* the addresses of _PyEval_EvalFrameDefault and _PyRuntime */
    uint32_t evaluator_bytes, runtime_bytes;
};

/* The top two bits of a word. */
enum sb_python_word {
    SB_PYTHON_SITE, /* a frame, by the id of its site */
    /* The frames since the previous entry are run by one call of the evaluator, whose own frame
     * holds this address. If that is 0, it is the next such call. */
    SB_PYTHON_ENTRY,
    SB_PYTHON_DEFINITION, /* of the site with this id; an sb_python_definition follows */
    /* The frames so far do not count. Those that follow leave out the innermost call of the
     * evaluator, and hold only if that call has just begun. */
    SB_PYTHON_RESTART,
};

/* The name and the file follow, in UTF-8, and then padding up to a word. */
struct sb_python_definition {
    uint32_t first_line, line; /* `line` is 0 for code that belongs to none */
    uint32_t name_bytes, file_bytes;
};

#define SB_PYTHON_VALUE_MASK (UINT64_MAX >> 2)

static inline uint64_t sb_python_word(enum sb_python_word kind, uint64_t value)
{
    return (uint64_t)kind << 62 | (value & SB_PYTHON_VALUE_MASK);
}

#endif
