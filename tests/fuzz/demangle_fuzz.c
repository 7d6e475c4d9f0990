/* Reads the input as a symbol of each language that we demangle ourselves, or whose library
 * demangler we have to guard. */
#include "symbols/demangle.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *symbol = strndup((const char *)data, size), name[SB_NAME_BYTES];
    const enum sb_mangling mangling = sb_mangling_of(symbol);

    if (mangling != SB_MANGLING_CXX && mangling != SB_MANGLING_RUST)
        sb_demangle_as(symbol, mangling ?: SB_MANGLING_ADA, false, SB_DEMANGLE_SMALL_STACK, name);
    free(symbol);
    return 0;
}
