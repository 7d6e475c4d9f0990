/* How a Python frame looks in a walk. Its module is the non-native SB_PYTHON_MODULE_NAME, its name
 * is "FUNCTION (FILE)", and its address packs the numbers below. So it passes whole through all
 * that carries frames, the program's own builders included. */
#ifndef SB_PYTHON_FRAME_H
#define SB_PYTHON_FRAME_H

#include "base/array.h"
#include "unwind/walker.h"

#include <string.h>

#define SB_PYTHON_MODULE_NAME "[python]"

enum { SB_PYTHON_LINE_BITS = 24, SB_PYTHON_MAX_LINE = (1 << SB_PYTHON_LINE_BITS) - 1 };

struct sb_python_place {
    uint32_t line, first_line;
    uint32_t function_bytes; /* of the name; 0 in a frame that is no function */
};

static inline uint64_t sb_python_pack(struct sb_python_place place)
{
    return (uint64_t)place.function_bytes << 2 * SB_PYTHON_LINE_BITS |
           (uint64_t)SB_MIN(place.first_line, (uint32_t)SB_PYTHON_MAX_LINE) << SB_PYTHON_LINE_BITS |
           SB_MIN(place.line, (uint32_t)SB_PYTHON_MAX_LINE);
}

static inline struct sb_python_place sb_python_unpack(uint64_t address)
{
    return (struct sb_python_place){ address & SB_PYTHON_MAX_LINE,
                                     address >> SB_PYTHON_LINE_BITS & SB_PYTHON_MAX_LINE,
                                     (uint32_t)(address >> 2 * SB_PYTHON_LINE_BITS) };
}

static inline bool sb_frame_is_python(const struct sb_frame *frame)
{
    return frame->name && frame->module &&
           !strcmp(sb_module_identity(frame->module)->path, SB_PYTHON_MODULE_NAME);
}

/* The module of Python frames, which is declared on first use. NULL without memory. */
struct sb_module *sb_python_module(struct sb_module_cache *cache);

#endif
