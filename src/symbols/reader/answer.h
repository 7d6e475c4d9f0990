/* Writes the reader's messages, in the form that protocol.h states. A zeroed answer is empty. */
#ifndef SB_SYMBOLS_READER_ANSWER_H
#define SB_SYMBOLS_READER_ANSWER_H

#include "base/array.h"
#include "base/hash_index.h"
#include "symbols/symbol_table.h"

/* One function at one place. Its strings must last until the answer is sent. */
struct sb_source_frame {
    struct sb_symbol symbol;
    const char *file; /* empty if unknown */
    uint32_t line, start_line;
    bool outranks_symbol; /* its symbol says less than this name does */
};

struct sb_answer {
    SB_ARRAY(unsigned char) bytes;
    SB_ARRAY(struct sb_source_frame) functions;
    struct sb_hash_index function_index;
};

void sb_answer_add_place(struct sb_answer *answer, const struct sb_source_frame *frames,
                         size_t frame_count);

/* Sends the answer and leaves it empty. Ends the process if nobody is listening. */
void sb_answer_send(struct sb_answer *answer, const char *warning);

/* To be called often during long work; it speaks at most once a second. */
void sb_say_alive(void);

#endif
