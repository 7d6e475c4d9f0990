#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

/* The demangler keeps some 100 bytes of stack for each byte of a symbol. */
enum { LONGEST_SYMBOL_BYTES = 16384 };

struct name_output {
    char *text;
    size_t length;
    jmp_buf full;
};

/* Leaves by longjmp() when the name is full, since back references let a short symbol stand for
 * gigabytes and the demangler has no other way to be stopped. */
static void append(const char *piece, size_t length, void *context)
{
    static const char ellipsis[] = "...";
    struct name_output *output = context;
    size_t room = SB_NAME_BYTES - sizeof ellipsis - output->length;

    if (length > room) {
        memcpy(mempcpy(output->text + output->length, piece, room), ellipsis, sizeof ellipsis);
        longjmp(output->full, 1);
    }
    memcpy(output->text + output->length, piece, length);
    output->length += length;
    output->text[output->length] = '\0';
}

bool sb_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static void write_name(const char *symbol, enum sb_demangle_stack stack, struct name_output *output)
{
    size_t length = strlen(symbol);

    if (sb_is_mangled(symbol) && length <= LONGEST_SYMBOL_BYTES) {
        int options = stack == SB_DEMANGLE_LARGE_STACK ? DMGL_NO_RECURSE_LIMIT : DMGL_NO_OPTS;

        /* Rust goes first: its older symbols are valid C++ symbols too. */
        if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, output))
            return;
        output->length = 0;
        if (cplus_demangle_v3_callback(symbol, options, append, output))
            return;
        output->length = 0;
    }
    append(symbol, length, output);
}

void sb_demangle(const char *symbol, enum sb_demangle_stack stack, char out[SB_NAME_BYTES])
{
    struct name_output output = { .text = out };

    out[0] = '\0';
    if (setjmp(output.full) == 0)
        write_name(symbol, stack, &output);
}
