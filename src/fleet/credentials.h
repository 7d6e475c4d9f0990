/* How to authenticate to a backend, from the STACKBEAT_PUSH_* variables. */
#ifndef SB_FLEET_CREDENTIALS_H
#define SB_FLEET_CREDENTIALS_H

#include <stdbool.h>

/* Given directly, or as the path of a file. Both are NULL if it is not set. */
struct sb_secret {
    char *value, *path;
};

struct sb_credentials {
    struct sb_secret token, password;
    char *user, *tenant, *ca_file, *allow_http;
};

/* Moves the variables out of the environment and erases their text, so that no program started
 * later inherits them or finds them in /proc.
 * Context: before any thread starts. Call sb_credentials_deinit() even after a failure. */
int sb_credentials_take(struct sb_credentials *out);
void sb_credentials_deinit(struct sb_credentials *credentials);

/* Refuses contradictory settings, unreadable files and text that cannot go in a header. */
int sb_credentials_check(const struct sb_credentials *credentials);

static inline bool sb_secret_is_set(const struct sb_secret *secret)
{
    return secret->value || secret->path;
}

/* A file is read anew each time, as secrets get rotated. Gives NULL for one that is not set;
 * release any other with free(). */
int sb_secret_read(const struct sb_secret *secret, char **out);

#endif
