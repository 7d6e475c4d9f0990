#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* The demangler keeps some 100 bytes of stack for each byte of a symbol. */
enum { LONGEST_SYMBOL_BYTES = 16384, LONGEST_SMALL_STACK_BYTES = 1024 };

/* D's demangler cannot be stopped, and what it writes grows exponentially with these. */
enum { MAX_D_BACK_REFERENCES = 36 };

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define FORTRAN_MODULE_MARK "_MOD_"
#define OCAML_PREFIX "caml"
#define OPENMP_MARK "._omp_fn."

struct name_output {
    char *text;
    size_t length;
    char *allocated; /* what a demangler returned */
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

static void append_text(struct name_output *output, const char *text)
{
    append(text, strlen(text), output);
}

static bool is_between(char c, char first, char last)
{
    return c >= first && c <= last;
}

/* Rust's older symbols are valid C++ symbols that end in a hash. */
static bool has_rust_hash(const char *symbol)
{
    for (const char *hash = symbol; (hash = strstr(hash, "17h")); hash++)
        if (strspn(hash + 3, HEX_DIGITS) == 16 && hash[19] == 'E' && strchr(".@", hash[20]))
            return true;
    return false;
}

enum sb_mangling sb_mangling_of(const char *symbol)
{
    if (strncmp(symbol, OCAML_PREFIX, 4) == 0 && is_between(symbol[4], 'A', 'Z'))
        return strstr(symbol, "__") || strchr(symbol, '.') ? SB_MANGLING_OCAML : SB_MANGLING_NONE;
    if (symbol[0] != '_')
        return SB_MANGLING_NONE;
    switch (symbol[1]) {
    case 'Z':
        return has_rust_hash(symbol) ? SB_MANGLING_RUST : SB_MANGLING_CXX;
    case 'R':
        return SB_MANGLING_RUST;
    case 'D':
        return is_between(symbol[2], '1', '9') || !strcmp(symbol, "_Dmain") ? SB_MANGLING_D
                                                                            : SB_MANGLING_NONE;
    case '_':
        return is_between(symbol[2], 'a', 'z') && strstr(symbol, FORTRAN_MODULE_MARK)
                   ? SB_MANGLING_FORTRAN
                   : SB_MANGLING_NONE;
    default:
        return strncmp(symbol, "_ada_", 5) == 0 ? SB_MANGLING_ADA : SB_MANGLING_NONE;
    }
}

static bool write_cxx(const char *symbol, bool parameters, enum sb_demangle_stack stack,
                      struct name_output *output)
{
    int options = (stack == SB_DEMANGLE_LARGE_STACK ? DMGL_NO_RECURSE_LIMIT : DMGL_NO_OPTS) |
                  (parameters ? DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP : DMGL_NO_OPTS);
    const char *region = strstr(symbol, OPENMP_MARK), *clone;

    if (!cplus_demangle_v3_callback(symbol, options, append, output))
        return false;
    if (parameters && (clone = strstr(output->text, " [clone ")))
        output->text[output->length = (size_t)(clone - output->text)] = '\0';
    if (region)
        append(region, strlen(OPENMP_MARK) + strspn(region + strlen(OPENMP_MARK), DIGITS), output);
    return true;
}

/* Where the last list in parentheses starts, or else the end. */
static size_t length_before_parameters(const char *name)
{
    const char *end = strrchr(name, ')');

    for (size_t depth = 0; end && end > name && !(depth == 0 && strchr(end, '.')); end--) {
        depth += (size_t)(*end == ')') - (*end == '(');
        if (depth == 0)
            return end[-1] == '!' ? strlen(name) : (size_t)(end - name);
    }
    return strlen(name);
}

static size_t count_of(const char *text, const char *letters)
{
    size_t count = 0;

    for (; (text = strpbrk(text, letters)); text++)
        count++;
    return count;
}

static bool write_d(const char *symbol, bool parameters, enum sb_demangle_stack stack,
                    struct name_output *output)
{
    size_t length = strcspn(symbol, ".");

    if ((stack == SB_DEMANGLE_SMALL_STACK && length > LONGEST_SMALL_STACK_BYTES) ||
        count_of(symbol, "Q") > MAX_D_BACK_REFERENCES)
        return false;

    char *without_clone = strndup(symbol, length);
    const char *name = output->allocated = without_clone ? dlang_demangle(without_clone, 0) : NULL;

    free(without_clone);
    if (name)
        append(name, parameters ? strlen(name) : length_before_parameters(name), output);
    return name != NULL;
}

static bool write_ada(const char *symbol, struct name_output *output)
{
    /* The demangler has room for only one of the attributes that these letters stand for. */
    if (count_of(symbol, "SD") > 1)
        return false;
    output->allocated = ada_demangle(symbol, 0);
    if (output->allocated[0] == '<')
        return false;
    append_text(output, output->allocated);
    return true;
}

/* "camlList__map_154" is List.map. The number changes with every edit of the file. */
static void write_ocaml(const char *symbol, struct name_output *output)
{
    const char *end = symbol + strlen(symbol), *stamp = strrchr(symbol, '_');

    if (stamp && stamp[1] && stamp[-1] != '_' && stamp + 1 + strspn(stamp + 1, DIGITS) == end)
        end = stamp;
    for (const char *next = symbol + strlen(OCAML_PREFIX); next < end;) {
        char letter = *next++;

        if (letter == '_' && *next == '_') {
            letter = '.';
            next++;
        } else if (letter == '$' && strspn(next, HEX_DIGITS) >= 2 && next[0] >= '2') {
            letter = (char)strtol((const char[]){ next[0], next[1], '\0' }, NULL, 16);
            next += 2;
        }
        append(&letter, 1, output);
    }
}

/* "__solver_MOD_relax" is solver::relax, as debuggers spell it. */
static void write_fortran(const char *symbol, struct name_output *output)
{
    const char *module = symbol + 2, *mark = strstr(module, FORTRAN_MODULE_MARK);

    append(module, (size_t)(mark - module), output);
    append_text(output, "::");
    append_text(output, mark + strlen(FORTRAN_MODULE_MARK));
}

static bool write_name(const char *symbol, enum sb_mangling mangling, bool parameters,
                       enum sb_demangle_stack stack, struct name_output *output)
{
    switch (strlen(symbol) <= LONGEST_SYMBOL_BYTES ? mangling : SB_MANGLING_NONE) {
    case SB_MANGLING_CXX:
        return write_cxx(symbol, parameters, stack, output);
    case SB_MANGLING_RUST:
        if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, output))
            return true;
        output->length = 0;
        return write_cxx(symbol, false, stack, output);
    case SB_MANGLING_D:
        return write_d(symbol, parameters, stack, output);
    case SB_MANGLING_ADA:
        return write_ada(symbol, output);
    case SB_MANGLING_OCAML:
        write_ocaml(symbol, output);
        return true;
    case SB_MANGLING_FORTRAN:
        write_fortran(symbol, output);
        return true;
    default:
        return false;
    }
}

/* Not inlined, so that `output` is not a local variable of the function that calls setjmp(). */
static __attribute__((noinline)) void write_until_full(const char *symbol,
                                                       enum sb_mangling mangling, bool parameters,
                                                       enum sb_demangle_stack stack,
                                                       struct name_output *output)
{
    if (setjmp(output->full) != 0)
        return;
    if (!write_name(symbol, mangling, parameters, stack, output)) {
        output->length = 0;
        append_text(output, symbol);
    }
}

void sb_demangle_as(const char *symbol, enum sb_mangling mangling, bool parameters,
                    enum sb_demangle_stack stack, char out[SB_NAME_BYTES])
{
    struct name_output output = { .text = out };

    out[0] = '\0';
    write_until_full(symbol, mangling, parameters, stack, &output);
    free(output.allocated);
}

void sb_demangle(const char *symbol, enum sb_demangle_stack stack, char out[SB_NAME_BYTES])
{
    sb_demangle_as(symbol, sb_mangling_of(symbol), false, stack, out);
}
