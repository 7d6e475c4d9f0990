#include "symbols/symbol_text.h"

#include "base/array.h"
#include "symbols/namesakes.h"
#include "symbols/symbol_table_internal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RUST_CLOSURE "{{closure}}"

enum { MAX_FOLDED_SPELLED = 32, MAX_FOLDED_SHOWN = 3, MAX_MARK_BYTES = 288 };

/* The mark displaces the end of a name that leaves it no room. */
__attribute__((format(printf, 2, 3))) static void add_mark(char name[SB_NAME_BYTES],
                                                           const char *format, ...)
{
    char mark[MAX_MARK_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(mark, sizeof mark, format, arguments);
    va_end(arguments);
    memcpy(name + strnlen(name, SB_NAME_BYTES - 1 - strlen(mark)), mark, strlen(mark) + 1);
}

static void number_closure(char name[SB_NAME_BYTES], const char *closure_name)
{
    const size_t length = strlen(name), mark_length = strlen(RUST_CLOSURE);

    if (length >= mark_length && !strcmp(name + length - mark_length, RUST_CLOSURE)) {
        name[length - mark_length] = '\0';
        add_mark(name, "%.*s}", (int)strcspn(closure_name, "}"), closure_name);
    }
}

static void spell_one(struct sb_symbol symbol, enum sb_demangle_stack stack,
                      struct sb_symbol_text *out)
{
    const struct sb_distinction distinction = sb_symbol_distinction(&symbol, stack);
    const size_t length = strcspn(symbol.name, "@");
    const size_t kept = SB_MIN(length, sizeof out->system_name - 1);
    const char *mangled = kept == length ? out->system_name : symbol.name, *hash = NULL;

    *(char *)mempcpy(out->system_name, symbol.name, kept) = '\0';
    sb_demangle_as(mangled, distinction.mangling, false, stack, out->name);
    if (symbol.closure_name)
        number_closure(out->name, symbol.closure_name);
    if (symbol.is_stub) {
        add_mark(out->name, "@plt");
        add_mark(out->system_name, "@plt");
    }
    out->plain_length = strlen(out->name);
    if (distinction.needs_parameters)
        sb_demangle_as(mangled, distinction.mangling, true, stack, out->name);
    for (const char *next = mangled; distinction.needs_hash && (next = strstr(next, "$17h"));
         next++)
        hash = next + strlen("$17");
    if (hash)
        add_mark(out->name, " (%.5s)", hash);
    if (distinction.file && distinction.ordinal)
        add_mark(out->name, " (%.255s #%u)", distinction.file, distinction.ordinal);
    else if (distinction.file)
        add_mark(out->name, " (%.255s)", distinction.file);
    else if (distinction.ordinal)
        add_mark(out->name, " (#%u)", distinction.ordinal);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Adds a name to a list of them, if there is room for all of it. */
static bool join(char list[SB_NAME_BYTES], const char *name)
{
    const char *separator = list[0] ? SB_FOLDED_SEPARATOR : "";
    const size_t length = strlen(list);
    const bool fits = length + strlen(separator) + strlen(name) < SB_NAME_BYTES;

    if (fits)
        stpcpy(stpcpy(list + length, separator), name);
    return fits;
}

/* Stores the different names of the symbols, in order, and returns their number. */
static size_t list_names(const struct sb_symbol_table *table, const uint32_t *indexes, size_t count,
                         enum sb_demangle_stack stack, struct sb_symbol_text *scratch, char **out)
{
    size_t distinct = 0;

    for (size_t i = 0; i < count; i++) {
        size_t known = 0;

        spell_one(sb_symbol_table_at(table, indexes[i]), stack, scratch);
        while (known < distinct && strcmp(out[known], scratch->name) != 0)
            known++;
        if (known == distinct && (out[distinct] = strdup(scratch->name)))
            distinct++;
    }
    qsort(out, distinct, sizeof *out, compare_names);
    return distinct;
}

/* Returns false if the code has only one name. */
static bool spell_folded(struct sb_symbol symbol, enum sb_demangle_stack stack,
                         struct sb_symbol_text *out)
{
    uint32_t indexes[MAX_FOLDED_SPELLED];
    char *names[MAX_FOLDED_SPELLED];
    const size_t count =
        sb_symbol_table_folded(symbol.table, symbol.index, indexes, MAX_FOLDED_SPELLED);
    const size_t spelled = SB_MIN(count, (size_t)MAX_FOLDED_SPELLED);
    const size_t distinct =
        count > 1 ? list_names(symbol.table, indexes, spelled, stack, out, names) : 0;
    size_t shown = 0;

    out->name[0] = out->system_name[0] = '\0';
    for (size_t i = 0; i < distinct; i++) {
        shown += shown < MAX_FOLDED_SHOWN && join(out->name, names[i]);
        free(names[i]);
    }
    if (distinct < 2)
        return false;
    if (shown < distinct || spelled < count)
        add_mark(out->name, SB_FOLDED_SEPARATOR "...");
    for (size_t i = 0; i < spelled; i++)
        join(out->system_name, sb_symbol_table_at(symbol.table, indexes[i]).name);
    out->plain_length = strlen(out->name);
    return true;
}

void sb_symbol_spell(struct sb_symbol symbol, enum sb_demangle_stack stack,
                     struct sb_symbol_text *out)
{
    if (!symbol.index || !spell_folded(symbol, stack, out))
        spell_one(symbol, stack, out);
}
