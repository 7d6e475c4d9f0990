/* The two spellings of a symbol that a profile keeps. */
#ifndef SB_SYMBOLS_SYMBOL_TEXT_H
#define SB_SYMBOLS_SYMBOL_TEXT_H

#include "symbols/demangle.h"
#include "symbols/symbol_table.h"

/* Stands between the names, in both spellings, of functions whose code was folded into one. */
#define SB_FOLDED_SEPARATOR " | "

struct sb_symbol_text {
    char name[SB_NAME_BYTES];        /* demangled */
    char system_name[SB_NAME_BYTES]; /* as in the file */
    size_t plain_length;             /* of `name` without what tells it from its namesakes */
};

/* Drops the symbol's version, marks a stub with "@plt", and adds what tells the function from
 * others of its name: "parse(int)", "helper (a.c)". Folded code gets the names of all that share
 * it.
 */
void sb_symbol_spell(struct sb_symbol symbol, enum sb_demangle_stack stack,
                     struct sb_symbol_text *out);

#endif
