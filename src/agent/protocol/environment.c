#include "agent/protocol/environment.h"

#include "agent/protocol/twin.h"
#include "capture/agent_link.h"

#include <stdlib.h>
#include <string.h>

#define PRELOAD "LD_PRELOAD="
#define SANITIZER_OPTIONS "ASAN_OPTIONS="
#define ANY_LINK_ORDER "verify_asan_link_order=0"

enum { MAX_ADDED_ENTRIES = 4 };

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

bool sb_environment_hides_filter(char *const environment[])
{
    const char *known = value_of(environment, SB_FILTERS_VARIABLE "=");

    return known[0] && sb_count_filters(0) > strtoul(known, NULL, 10);
}

size_t sb_environment_size_bytes(char *const environment[], const struct sb_preload *preload)
{
    size_t leading_bytes = (SB_EVENT_FAMILIES + 1) * strlen(SB_MUSL_FOLDER);

    for (int i = 0; i < SB_EVENT_FAMILIES; i++)
        leading_bytes += preload->leading_paths[i] ? strlen(preload->leading_paths[i]) + 1 : 0;
    return leading_bytes + (count_entries(environment) + MAX_ADDED_ENTRIES + 1) * sizeof(char *) +
           sizeof PRELOAD ":" + strlen(value_of(environment, PRELOAD)) +
           strlen(preload->agent_path) + sizeof SANITIZER_OPTIONS ":" ANY_LINK_ORDER +
           strlen(value_of(environment, SANITIZER_OPTIONS));
}

static bool is_path(const char *text, size_t length, const char *path)
{
    return path && length == strlen(path) && starts_with(text, path);
}

static bool is_ours(const char *text, size_t length, const struct sb_preload *preload)
{
    for (int i = 0; i < SB_EVENT_FAMILIES; i++)
        if (is_path(text, length, preload->leading_paths[i]))
            return true;
    return is_path(text, length, preload->agent_path);
}

static char *write_path(char *out, const char *path, const struct sb_preload *preload)
{
    return preload->uses_twins ? sb_twin_write_path(out, path) : stpcpy(out, path);
}

/* The agent goes last, as the program's own preloads may insist on being first. A sanitizer knows
 * some of its allocator's callers by their address, so nothing is put in between. */
static char *write_preloads(char *out, const char *others, const struct sb_preload *preload,
                            bool with_agent, bool is_sanitized)
{
    char *list = stpcpy(out, PRELOAD), *end = list;

    for (int i = 0; with_agent && !is_sanitized && i < SB_EVENT_FAMILIES; i++)
        if (preload->leading_paths[i])
            end = stpcpy(write_path(end, preload->leading_paths[i], preload), ":");
    while (*others) {
        size_t length = strcspn(others, ": ");

        if (length > 0 && !is_ours(others, length, preload))
            end = stpcpy(mempcpy(end, others, length), ":");
        others += length + (others[length] != '\0');
    }
    if (with_agent)
        end = write_path(end, preload->agent_path, preload);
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
            !starts_with(environment[i], SB_FILTERS_VARIABLE "=") &&
            !(add_option && starts_with(environment[i], SANITIZER_OPTIONS)))
            *next++ = environment[i];

    char *end = write_preloads(text, value_of(environment, PRELOAD), preload, with_agent,
                               kind == SB_PROGRAM_SANITIZED);
    if (end > text + strlen(PRELOAD))
        *next++ = text;
    if (with_agent && !sb_environment_ring(environment)[0])
        *next++ = (char *)preload->ring_entry;
    if (kind == SB_PROGRAM_STATIC)
        *next++ = (char *)preload->filters_entry;
    if (add_option) {
        *next++ = end + 1;
        stpcpy(stpcpy(end + 1, SANITIZER_OPTIONS ANY_LINK_ORDER ":"), options);
    }
    *next = NULL;
    return entries;
}

static void blank_out(char *const environment[], const char *path)
{
    /* The entry is the one that the process started with, so it can be written. */
    char *found = path ? strstr(value_of(environment, PRELOAD), path) : NULL;

    if (found)
        memset(found, ' ', strlen(path));
}

void sb_environment_remove_agent(char *const environment[], const struct sb_preload *preload)
{
    blank_out(environment, preload->agent_path);
    for (int i = 0; i < SB_EVENT_FAMILIES; i++)
        blank_out(environment, preload->leading_paths[i]);
}
