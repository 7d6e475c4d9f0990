/* The two spellings of a symbol that a profile keeps. */
#ifndef SB_SYMBOLS_SYMBOL_TEXT_H
#define SB_SYMBOLS_SYMBOL_TEXT_H

#include "symbols/demangle.h"
#include "symbols/symbol_table.h"

struct sb_symbol_text {
    char name[SB_NAME_BYTES];        /* demangled */
    char system_name[SB_NAME_BYTES]; /* as in the file */
};

/* Drops the symbol's version, and marks a stub with "@plt". */
void sb_symbol_spell(struct sb_symbol symbol, enum sb_demangle_stack stack,
                     struct sb_symbol_text *out);

#endif
