/* Turns the symbols of C++ and Rust into the names that their source uses. */
#ifndef SB_SYMBOLS_DEMANGLE_H
#define SB_SYMBOLS_DEMANGLE_H

#include <stdbool.h>

enum { SB_NAME_BYTES = 4096 };

enum sb_demangle_stack {
    SB_DEMANGLE_SMALL_STACK, /* uses up to 256 KiB; leaves C++ symbols above 1 KiB as they are */
    SB_DEMANGLE_LARGE_STACK, /* uses a few MiB */
};

bool sb_is_mangled(const char *symbol);

/* Writes the qualified name, without parameters or Rust's hash, cut with "..." if it is too long.
 * A symbol that is not mangled is copied. */
void sb_demangle(const char *symbol, enum sb_demangle_stack stack, char out[SB_NAME_BYTES]);

#endif
