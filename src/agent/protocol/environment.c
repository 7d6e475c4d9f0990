#include "agent/protocol/environment.h"

#include "capture/agent_link.h"

#include <string.h>

#define PRELOAD "LD_PRELOAD="
#define SANITIZER_OPTIONS "ASAN_OPTIONS="
#define ANY_LINK_ORDER "verify_asan_link_order=0"

enum { MAX_ADDED_ENTRIES = 3 };

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static size_t count_entries(char *const environment[])
{
    size_t count = 0;

    while (environment && environment[count])
        count++;
    return count;
}

/* The loader takes the last of several. Returns an empty value if there is none. */
static const char *value_of(char *const environment[], const char *start)
{
    const char *value = "";

    for (; environment && *environment; environment++)
        if (starts_with(*environment, start))
            value = *environment + strlen(start);
    return value;
}

const char *sb_environment_ring(char *const environment[])
{
    return value_of(environment, SB_RING_VARIABLE "=");
}

size_t sb_environment_size_bytes(char *const environment[], const struct sb_preload *preload)
{
    return (count_entries(environment) + MAX_ADDED_ENTRIES + 1) * sizeof(char *) +
           sizeof PRELOAD ":" + strlen(value_of(environment, PRELOAD)) +
           strlen(preload->agent_path) + sizeof SANITIZER_OPTIONS ":" ANY_LINK_ORDER +
           strlen(value_of(environment, SANITIZER_OPTIONS));
}

/* The agent goes last, as the program's own preloads may insist on being first. */
static char *write_preloads(char *out, const char *others, const char *agent_path, bool with_agent)
{
    char *list = stpcpy(out, PRELOAD), *end = list;

    while (*others) {
        size_t length = strcspn(others, ": ");

        if (length > 0 && !(length == strlen(agent_path) && starts_with(others, agent_path)))
            end = stpcpy(mempcpy(end, others, length), ":");
        others += length + (others[length] != '\0');
    }
    if (with_agent)
        end = stpcpy(end, agent_path);
    else if (end > list)
        *--end = '\0';
    return end;
}

char **sb_environment_build(char *const environment[], const struct sb_preload *preload,
                            enum sb_program_kind kind, void *buffer)
{
    size_t count = count_entries(environment);
    char **entries = buffer, **next = entries;
    char *text = (char *)(entries + count + MAX_ADDED_ENTRIES + 1);
    bool with_agent = sb_program_is_enterable(kind) || kind == SB_PROGRAM_STATIC;
    const char *options = value_of(environment, SANITIZER_OPTIONS);
    bool add_option = kind == SB_PROGRAM_SANITIZED && !strstr(options, ANY_LINK_ORDER);

    for (size_t i = 0; i < count; i++)
        if (!starts_with(environment[i], PRELOAD) &&
            !(add_option && starts_with(environment[i], SANITIZER_OPTIONS)))
            *next++ = environment[i];

    char *end =
        write_preloads(text, value_of(environment, PRELOAD), preload->agent_path, with_agent);
    if (end > text + strlen(PRELOAD))
        *next++ = text;
    if (with_agent && !sb_environment_ring(environment)[0])
        *next++ = (char *)preload->ring_entry;
    if (add_option) {
        *next++ = end + 1;
        stpcpy(stpcpy(end + 1, SANITIZER_OPTIONS ANY_LINK_ORDER ":"), options);
    }
    *next = NULL;
    return entries;
}

void sb_environment_remove_agent(char *const environment[], const struct sb_preload *preload)
{
    /* The entry is the one that the process started with, so it can be written. */
    char *agent = strstr(value_of(environment, PRELOAD), preload->agent_path);

    if (agent)
        memset(agent, ' ', strlen(preload->agent_path));
}
