#include "fleet/credentials.h"

#include "base/array.h"
#include "base/error.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "STACKBEAT_PUSH_"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { MAX_SECRET_BYTES = 8192 };

int sb_credentials_take(struct sb_credentials *out)
{
    const struct {
        const char *name;
        char **field;
    } variables[] = {
        { PREFIX "TOKEN", &out->token.value },
        { PREFIX "TOKEN_FILE", &out->token.path },
        { PREFIX "PASSWORD", &out->password.value },
        { PREFIX "PASSWORD_FILE", &out->password.path },
        { PREFIX "USER", &out->user },
        { PREFIX "TENANT", &out->tenant },
        { PREFIX "CA_FILE", &out->ca_file },
        { PREFIX "ALLOW_HTTP", &out->allow_http },
    };

    *out = (struct sb_credentials){ 0 };
    for (size_t i = 0; i < SB_COUNT_OF(variables); i++) {
        char *text = getenv(variables[i].name);

        if (!text)
            continue;
        if (*text && !(*variables[i].field = strdup(text)))
            return sb_fail_no_memory();
        explicit_bzero(text, strlen(text));
        unsetenv(variables[i].name);
    }
    return 0;
}

void sb_credentials_deinit(struct sb_credentials *credentials)
{
    free(credentials->token.value);
    free(credentials->token.path);
    free(credentials->password.value);
    free(credentials->password.path);
    free(credentials->user);
    free(credentials->tenant);
    free(credentials->ca_file);
    free(credentials->allow_http);
    *credentials = (struct sb_credentials){ 0 };
}

static bool fits_in_header(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)text[i]))
            return false;
    return length > 0 && length <= MAX_SECRET_BYTES;
}

/* Leaves out what editors and `echo` put around a secret. */
static int copy_trimmed(const char *text, size_t length, const char *origin, char **out)
{
    const char *end = text + length;

    if (length >= strlen(BYTE_ORDER_MARK) &&
        !memcmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        text += strlen(BYTE_ORDER_MARK);
    while (text < end && isspace((unsigned char)*text))
        text++;
    while (text < end && isspace((unsigned char)end[-1]))
        end--;
    if (length > MAX_SECRET_BYTES || !fits_in_header(text, (size_t)(end - text)))
        return sb_fail(EINVAL, "the secret in %s must be one line of UTF-8, of 1 to %d bytes",
                       origin, MAX_SECRET_BYTES);
    *out = strndup(text, (size_t)(end - text));
    return *out ? 0 : sb_fail_no_memory();
}

int sb_secret_read(const struct sb_secret *secret, char **out)
{
    char text[MAX_SECRET_BYTES + 1];

    *out = NULL;
    if (secret->value)
        return copy_trimmed(secret->value, strlen(secret->value), "the environment", out);
    if (!secret->path)
        return 0;
    FILE *file = fopen(secret->path, "re");
    if (!file)
        return sb_fail(errno, "cannot read the secret in %s: %m", secret->path);
    size_t length = fread(text, 1, sizeof text, file);
    int result = ferror(file) ? sb_fail(errno, "cannot read the secret in %s: %m", secret->path)
                              : copy_trimmed(text, length, secret->path, out);
    fclose(file);
    return result;
}

static int check_secret(const struct sb_secret *secret, const char *name)
{
    char *text;

    if (secret->value && secret->path)
        return sb_fail(EINVAL, "set either %s or %s_FILE, not both", name, name);
    int result = sb_secret_read(secret, &text);
    free(text);
    return result;
}

int sb_credentials_check(const struct sb_credentials *credentials)
{
    const char *user = credentials->user, *tenant = credentials->tenant;

    if (sb_secret_is_set(&credentials->token) && sb_secret_is_set(&credentials->password))
        return sb_fail(EINVAL, "set either " PREFIX "TOKEN or " PREFIX "PASSWORD, not both");
    if ((user != NULL) != sb_secret_is_set(&credentials->password))
        return sb_fail(EINVAL, PREFIX "USER and " PREFIX "PASSWORD go together; set both");
    if ((user && !fits_in_header(user, strlen(user))) ||
        (tenant && !fits_in_header(tenant, strlen(tenant))))
        return sb_fail(EINVAL, PREFIX "USER and " PREFIX "TENANT cannot hold control characters");
    if (credentials->ca_file && access(credentials->ca_file, R_OK) != 0)
        return sb_fail(errno, "cannot read the certificates in %s: %m", credentials->ca_file);
    int result = check_secret(&credentials->token, PREFIX "TOKEN");
    return result < 0 ? result : check_secret(&credentials->password, PREFIX "PASSWORD");
}
