/* DWARF expressions (DWARF 5 section 2.5), as far as CFI may use them. */
#ifndef SB_UNWIND_EXPRESSION_H
#define SB_UNWIND_EXPRESSION_H

#include "base/byte_reader.h"
#include "capture/snapshot.h"

enum sb_evaluation {
    SB_EVALUATED,
    SB_NEEDS_MEMORY,   /* beyond the snapshot's copies */
    SB_NEEDS_REGISTER, /* one that is not known */
    SB_MALFORMED,
};

/* If `cfa` is not NULL, the evaluation starts with it on the stack. */
enum sb_evaluation sb_expression_evaluate(struct sb_byte_reader code,
                                          const struct sb_snapshot *snapshot,
                                          const struct sb_registers *registers, const uint64_t *cfa,
                                          uint64_t *out);

#endif
