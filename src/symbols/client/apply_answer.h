/* Puts one of the reader's answers into a profile. */
#ifndef SB_SYMBOLS_CLIENT_APPLY_ANSWER_H
#define SB_SYMBOLS_CLIENT_APPLY_ANSWER_H

#include "base/byte_reader.h"
#include "symbols/client/declarations.h"

/* What is gathered beside a profile while it is being named. */
struct sb_naming_notes {
    sb_declarations declarations;
    uint32_t *callees; /* see folded_calls.h; while it is set, answers are about callees */
};

/* `locations` are those that were asked about. One that has a real name keeps it unless the answer
 * has source for it. Leaves `answer` at its warning.
 * Failure: -ENOMEM, or -EBADMSG if the answer makes no sense. */
int sb_apply_answer(struct sb_byte_reader *answer, struct sb_profile *profile,
                    const uint32_t *locations, size_t count, struct sb_naming_notes *notes);

#endif
