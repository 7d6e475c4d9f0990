/* An argument may be a script, a header, a URL or JSON, whose quoting is not known here. So from
 * where a secret begins, all the rest of its argument is masked. */
#include "engine/command_line.h"

#include "base/array.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MASK "***"
#define SPACES " \t\r\n"

/* Options whose names do not say that they take a credential. */
static const struct terse_option {
    const char *program; /* how its name starts; or a subcommand */
    const char *option;
    bool takes_next; /* otherwise the value can only be attached */
} terse_options[] = {
    { "mysql", "-p", false },
    { "mariadb", "-p", false },
    { "7z", "-p", false },
    { "sshpass", "-p", true },
    { "mongo", "-p", true },
    { "login", "-p", true },
    { "curl", "-u", true },
    { "curl", "-U", true },
    { "curl", "--user", true },
    { "curl", "-b", true },
    { "curl", "--proxy-user", true },
    { "redis-", "-a", true },
    { "ldap", "-w", true },
    { "zip", "-P", true },
    { "unzip", "-P", true },
    { "sqlcmd", "-P", true },
    { "mosquitto_", "-P", true },
    { "ipmitool", "-P", true },
};

struct masker {
    FILE *out;
    bool applies[SB_COUNT_OF(terse_options)]; /* its program has been named */
    bool next_is_secret;
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool ends_with_any(const char *name, size_t length, const char *const ends[])
{
    for (; *ends; ends++)
        if (length >= strlen(*ends) &&
            strncasecmp(name + length - strlen(*ends), *ends, strlen(*ends)) == 0)
            return true;
    return false;
}

static bool names_credential(const char *name, size_t length)
{
    static const char *const anywhere[] = { "password", "passwd",     "passphrase", "secret",
                                            "token",    "credential", NULL };
    static const char *const last[] = { "pass",   "passin", "passout",       "pw",        "pwd",
                                        "key",    "auth",   "bearer",        "signature", "sig",
                                        "cookie", "dsn",    "authorization", NULL };
    static const char *const places[] = { "file", "path", "dir", "stdin", NULL };

    if (ends_with_any(name, length, places))
        return false;
    for (size_t end = 1; end <= length; end++)
        if (ends_with_any(name, end, anywhere))
            return true;
    while (length > 0 && isdigit((unsigned char)name[length - 1]))
        length--;
    return ends_with_any(name, length, last);
}

static size_t name_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("_-.", text[length])))
        length++;
    return length;
}

/* For NAME=VALUE, NAME: VALUE and "NAME": VALUE anywhere in the word. Returns the value, or NULL.
 */
static const char *find_named_secret(const char *word, const char *end)
{
    for (const char *name = word; name < end;) {
        size_t length = name_length(name);
        const char *after = name + length + (length ? strspn(name + length, "\\\"']" SPACES) : 0);

        if ((*after == '=' || *after == ':') && names_credential(name, length))
            return after + 1;
        name += length + 1;
    }
    return NULL;
}

/* Returns where the option's secret value begins, which is `end` if it follows the word; or NULL.
 */
static const char *find_option_secret(const struct masker *masker, const char *word,
                                      const char *end)
{
    size_t length = (size_t)(end - word);

    for (size_t i = 0; i < SB_COUNT_OF(terse_options); i++) {
        const struct terse_option *terse = &terse_options[i];
        const char *value = word + SB_MIN(strlen(terse->option), length);

        if (masker->applies[i] && starts_with(word, terse->option) &&
            (value == end ? terse->takes_next : terse->option[1] != '-' || *value == '='))
            return value;
    }
    /* A compiler's -DUSE_TOKENS is a whole option, and the next argument may be the source. */
    bool is_option = word[0] == '-' && !isupper((unsigned char)word[1]);
    return is_option && name_length(word) == length && names_credential(word, length) ? end : NULL;
}

static void note_program(struct masker *masker, const char *word, const char *end)
{
    const char *name = end;

    while (name > word && !strchr("/;|&(`'\"", name[-1]))
        name--;
    for (size_t i = 0; i < SB_COUNT_OF(terse_options); i++)
        masker->applies[i] |= starts_with(name, terse_options[i].program);
}

/* Writes the word up to `shown`, without the secret of scheme://USER:SECRET@host or
 * user:SECRET@host. A URL's user can be a token, and a careless password can hold '@' or '/'. */
static void put_word(FILE *out, const char *word, const char *shown, const char *end)
{
    const char *colon = memchr(word, ':', (size_t)(shown - word));
    const char *at = colon ? memrchr(colon, '@', (size_t)(end - colon)) : NULL;

    if (at) {
        colon += starts_with(colon, "://") ? strlen("://") : 1;
        /* Past `shown`, the caller's mask follows. */
        fprintf(out, "%.*s%s", (int)(SB_MIN(colon, shown) - word), word, at < shown ? MASK : "");
        word = SB_MIN(at, shown);
    }
    fwrite(word, 1, (size_t)(shown - word), out);
}

static void put_argument(struct masker *masker, const char *word)
{
    bool is_secret = masker->next_is_secret;

    masker->next_is_secret = false;
    while (*word && !is_secret) {
        const char *end = word + strcspn(word, SPACES), *next = end + strspn(end, SPACES);
        const char *secret = find_option_secret(masker, word, end) ?: find_named_secret(word, end);

        note_program(masker, word, end);
        put_word(masker->out, word, secret && secret < end ? secret : end, end);
        if (*next && (!secret || secret >= end))
            fputc(' ', masker->out);
        is_secret = secret && *secret;
        masker->next_is_secret = secret && !*secret;
        word = next;
    }
    if (is_secret)
        fputs(MASK, masker->out);
}

char *sb_command_line_text(const char *arguments, size_t size_bytes)
{
    bool is_cut = size_bytes > 0 && arguments[size_bytes - 1] != '\0';
    struct masker masker = { 0 };
    char *text = NULL;
    size_t length;

    /* Half a word may lack what would have marked it as a secret. */
    while (is_cut && size_bytes > 0 && !strchr(SPACES, arguments[size_bytes - 1]))
        size_bytes--;
    /* A program that sets its title pads it. */
    while (size_bytes > 0 && strchr(SPACES, arguments[size_bytes - 1]))
        size_bytes--;
    char *copy = size_bytes ? calloc(size_bytes + 1, 1) : NULL;

    masker.out = copy ? open_memstream(&text, &length) : NULL;
    if (masker.out) {
        memcpy(copy, arguments, size_bytes);
        for (size_t at = 0; at < size_bytes; at += strlen(copy + at) + 1) {
            fputs(at ? " " : "", masker.out);
            put_argument(&masker, copy + at);
        }
        fputs(is_cut ? " ..." : "", masker.out);
        fclose(masker.out);
    }
    free(copy);
    return text;
}
