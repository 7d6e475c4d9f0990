#include "fleet/listener.h"

#include "base/error.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BACKLOG = 32 };

static bool is_port(const char *text)
{
    size_t digits = strspn(text, "0123456789");

    return digits > 0 && digits <= 5 && !text[digits] && strtol(text, NULL, 10) <= UINT16_MAX;
}

/* Splits HOST[:PORT] or [HOST][:PORT]. Returns the port, which may be empty, or NULL if the text
 * has neither form. */
static const char *split(const char *text, char host[NI_MAXHOST])
{
    bool bracketed = *text == '[';
    const char *start = text + bracketed;
    size_t length = strcspn(start, bracketed ? "]" : ":");

    if (length == 0 || length >= NI_MAXHOST || (bracketed && !start[length]))
        return NULL;
    memcpy(host, start, length);
    host[length] = '\0';
    const char *rest = start + length + bracketed;
    if (!*rest)
        return rest;
    return *rest == ':' && is_port(rest + 1) ? rest + 1 : NULL;
}

static int listen_on(const struct addrinfo *address)
{
    const int on = 1;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return -errno;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, BACKLOG) == 0)
        return fd;
    int error = errno;
    close(fd);
    return -error;
}

static void describe(struct sb_listener *listener)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char port[NI_MAXSERV] = "";
    bool bracketed = strchr(listener->host, ':');

    if (getsockname(listener->socket, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    snprintf(listener->url, sizeof listener->url, "http://%s%s%s:%s/", bracketed ? "[" : "",
             listener->host, bracketed ? "]" : "", port);
}

int sb_listener_open(const char *address, struct sb_listener *out)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    struct addrinfo *candidates;

    *out = (struct sb_listener){ .socket = -1, .host = "127.0.0.1" };
    const char *port = is_port(address) ? address : split(address, out->host);
    if (!port || !*port)
        return sb_fail(EINVAL,
                       "cannot listen on '%s': give PORT or HOST:PORT, such as 6060 for this "
                       "machine alone or 0.0.0.0:6060 for every interface",
                       address);
    int error = getaddrinfo(out->host, port, &hints, &candidates);
    if (error)
        return sb_fail(EINVAL, "cannot listen on %s: %s", address, gai_strerror(error));
    for (const struct addrinfo *next = candidates; next && out->socket < 0; next = next->ai_next)
        out->socket = listen_on(next);
    freeaddrinfo(candidates);
    if (out->socket < 0)
        return sb_fail(-out->socket, "cannot listen on %s: %s", address, strerror(-out->socket));
    describe(out);
    return 0;
}

bool sb_listener_serves_host(const struct sb_listener *listener, const char *header,
                             const char *const *other_names, size_t other_count)
{
    char host[NI_MAXHOST];
    struct in6_addr address;

    if (!header || !split(header, host))
        return false;
    if (inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1)
        return true;
    for (size_t i = 0; i < other_count; i++)
        if (strcasecmp(host, other_names[i]) == 0)
            return true;
    return strcasecmp(host, "localhost") == 0 || strcasecmp(host, listener->host) == 0;
}
