/* Finds CPython by the symbols that it exports, and knows how each version lays out its data. */
#ifndef SB_CAPTURE_PYTHON_INTERPRETER_H
#define SB_CAPTURE_PYTHON_INTERPRETER_H

#include "capture/python/memory.h"
#include "capture/python/part.h"

#include <link.h>

/* Offsets of fields. One that a version lacks is 0. */
struct sb_python_layout {
    uint16_t runtime_interpreters; /* the newest; the main one follows it */
    uint16_t interpreter_next, interpreter_threads;
    uint16_t thread_next, thread_frame, thread_pthread, thread_tid;
    /* In 3.11 and 3.12 a thread leads to its frame through a record on the C stack. */
    uint16_t call_frame, call_previous;
    uint16_t frame_previous, frame_code, frame_instruction, frame_owner, frame_copy_index;
    uint16_t code_first_line, code_file, code_name, code_lines;
    uint16_t code_first_traceable, code_copies, code_instructions;
    uint16_t object_type, object_size, type_name, bytes_data;
    uint16_t text_state, text_ascii_data, text_other_data;
    uint16_t text_kind_shift; /* in the state, where `compact` and `ascii` follow its three bits */
};

struct sb_python_interpreter {
    struct sb_python_head head;
    struct sb_python_layout layout;
    unsigned minor;
    bool is_free_threaded;
    uint64_t dynamic; /* the address of its module's dynamic section */
};

/* Whether a module is searched: the program itself is, too. */
#define SB_PYTHON_LIBRARY_NAME "libpython"

/* Returns whether the module is CPython, of any version. */
bool sb_python_interpreter_read(struct sb_python_memory *memory, uint64_t load_bias,
                                uint64_t dynamic, struct sb_python_interpreter *out);

/* That of this process, or NULL. */
extern const struct sb_python_interpreter *_Atomic sb_python_own;

/* Returns whether the module is an interpreter, which is then this process's.
 * Context: a callback of dl_iterate_phdr(). */
bool sb_python_adopt(const struct dl_phdr_info *module, bool is_program);

/* Fills in `layout` and `is_free_threaded` from the rest. Returns false for an unknown version. */
bool sb_python_layout_find(struct sb_python_memory *memory,
                           struct sb_python_interpreter *interpreter);

#endif
