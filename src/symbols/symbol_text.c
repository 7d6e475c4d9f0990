#include "symbols/symbol_text.h"

#include "base/array.h"

#include <string.h>

static void mark_as_stub(char name[SB_NAME_BYTES])
{
    static const char mark[] = "@plt";

    memcpy(name + strnlen(name, SB_NAME_BYTES - sizeof mark), mark, sizeof mark);
}

void sb_symbol_spell(struct sb_symbol symbol, enum sb_demangle_stack stack,
                     struct sb_symbol_text *out)
{
    size_t length = strcspn(symbol.name, "@");
    size_t kept = SB_MIN(length, sizeof out->system_name - 1);

    memcpy(out->system_name, symbol.name, kept);
    out->system_name[kept] = '\0';
    sb_demangle(kept == length ? out->system_name : symbol.name, stack, out->name);
    if (symbol.is_stub) {
        mark_as_stub(out->name);
        mark_as_stub(out->system_name);
    }
}
