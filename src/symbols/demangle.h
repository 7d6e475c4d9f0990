/* Turns symbols into the names that their source uses: C++, Rust, D, Ada, OCaml and Fortran. */
#ifndef SB_SYMBOLS_DEMANGLE_H
#define SB_SYMBOLS_DEMANGLE_H

#include <stdbool.h>

enum { SB_NAME_BYTES = 4096 };

enum sb_demangle_stack {
    SB_DEMANGLE_SMALL_STACK, /* uses up to 256 KiB; leaves C++ and D symbols above 1 KiB alone */
    SB_DEMANGLE_LARGE_STACK, /* uses a few MiB */
};

enum sb_mangling {
    SB_MANGLING_NONE,
    SB_MANGLING_CXX,
    SB_MANGLING_RUST,
    SB_MANGLING_D,
    SB_MANGLING_OCAML,
    SB_MANGLING_FORTRAN,
    SB_MANGLING_ADA, /* it looks like C, so a symbol alone seldom shows it */
};

enum sb_mangling sb_mangling_of(const char *symbol);

static inline bool sb_is_mangled(const char *symbol)
{
    return sb_mangling_of(symbol) != SB_MANGLING_NONE;
}

/* Writes the qualified name, without parameters or Rust's hash, cut with "..." if it is too long.
 * A symbol that is not mangled is copied. */
void sb_demangle(const char *symbol, enum sb_demangle_stack stack, char out[SB_NAME_BYTES]);

/* The same for a known mangling. Only C++ and D have `parameters` to add. */
void sb_demangle_as(const char *symbol, enum sb_mangling mangling, bool parameters,
                    enum sb_demangle_stack stack, char out[SB_NAME_BYTES]);

#endif
