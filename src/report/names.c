#include "report/names.h"

#include "base/array.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdef"

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

/* The length of a part in which brackets do not open a list, or 0. */
static size_t verbatim_length(const char *text)
{
    static const char *const parts[] = { "(anonymous namespace)", "operator()", "->" };
    size_t length = strlen("operator");

    for (size_t i = 0; i < SB_COUNT_OF(parts); i++)
        if (starts_with(text, parts[i]))
            return strlen(parts[i]);
    if (!starts_with(text, "operator"))
        return 0;
    length += strspn(text + length, "<=>");
    /* Clang writes "operator<<char>" for what GCC writes as "operator< <char>". */
    return length - (text[length - 1] == '<' && length > strlen("operator<") &&
                     (isalpha((unsigned char)text[length]) || text[length] == '_'));
}

/* Whether `at` is the list of "operator< <char>". */
static bool follows_operator(const char *name, const char *at)
{
    return *at == '<' && at - name > 2 && at[-1] == ' ' && at[-2] == '<';
}

char *sb_name_short(const char *name)
{
    char *shortened = malloc(strlen(name) + 1), *out = shortened;
    const char *in = name;
    size_t depth = 0;

    if (!shortened)
        return NULL;
    while (*in) {
        size_t verbatim = verbatim_length(in);
        /* In Rust's "<T as Trait>::method" and Go's "pkg.(*T).Method" the brackets hold the type.
         */
        bool follows_name = in > name && (!strchr(" .:", in[-1]) || follows_operator(name, in));

        if (verbatim) {
            out = depth ? out : mempcpy(out, in, verbatim);
            in += verbatim;
            continue;
        }
        if (depth && (*in == '>' || *in == ')'))
            depth--;
        if (!depth)
            *out++ = *in;
        if ((*in == '<' || *in == '(') && (depth || follows_name))
            depth++;
        in++;
    }
    *out = '\0';
    return depth ? strcpy(shortened, name) : shortened; /* NOLINT: it has the name's size */
}

void sb_name_drop_empty_arguments(char *name)
{
    char *out = name;

    for (const char *in = name; *in; in++) {
        if (starts_with(in, " <>") || starts_with(in, "<>"))
            in = strchr(in, '>');
        else
            *out++ = *in;
    }
    *out = '\0';
}

char *sb_name_plain(const char *name)
{
    char *plain = sb_name_short(name);

    if (plain)
        sb_name_drop_empty_arguments(plain);
    return plain;
}

bool sb_name_drop_qualifier(char *plain)
{
    char *open = strrchr(plain, '(');
    size_t before = open ? (size_t)(open - plain) : 0, length = strlen("operator");

    if (before && open[-1] == ' ' && !strcmp(open + strcspn(open, ")"), ")"))
        open--;
    else if (!before || open[1] != ')' || strpbrk(open + 2, "):") ||
             (before >= length && starts_with(open - length, "operator")))
        return false;
    *open = '\0';
    return true;
}

/* The length of a part that changes between builds, or 0. */
static size_t unstable_length(const char *text)
{
    static const char *const clones[] = { ".isra.", ".constprop.",   ".part.",     ".cold.",
                                          ".llvm.", ".specialized.", ".lto_priv.", ".__uniq." };
    enum { RUST_HASH_DIGITS = 16, RUST_CRATE_MIN_DIGITS = 12 };
    size_t digits;

    switch (*text) {
    case '.':
        for (size_t i = 0; i < SB_COUNT_OF(clones); i++)
            if (starts_with(text, clones[i]) &&
                (digits = strspn(text + strlen(clones[i]), "0123456789")))
                return strlen(clones[i]) + digits;
        return starts_with(text, ".cold") && strchr(".", text[strlen(".cold")]) ? strlen(".cold")
                                                                                : 0;
    case ' ':
        return starts_with(text, " [clone .") ? strcspn(text, "]") + (strchr(text, ']') != NULL)
                                              : 0;
    case ':':
        return starts_with(text, "::h") &&
                       strspn(text + strlen("::h"), HEX_DIGITS) == RUST_HASH_DIGITS
                   ? strlen("::h") + RUST_HASH_DIGITS
                   : 0;
    case '[':
        digits = strspn(text + 1, HEX_DIGITS);
        return digits >= RUST_CRATE_MIN_DIGITS && text[1 + digits] == ']' ? digits + 2 : 0;
    default:
        return 0;
    }
}

char *sb_name_stable(const char *name)
{
    char *stable = malloc(strlen(name) + 1), *out = stable;

    if (!stable)
        return NULL;
    while (*name) {
        size_t unstable = out > stable ? unstable_length(name) : 0;

        if (unstable)
            name += unstable;
        else
            *out++ = *name++;
    }
    *out = '\0';
    return stable;
}
