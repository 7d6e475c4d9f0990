/* The socket of the pull server, and the host names that it answers to. */
#ifndef SB_FLEET_LISTENER_H
#define SB_FLEET_LISTENER_H

#include <netdb.h>
#include <stdbool.h>
#include <stddef.h>

struct sb_listener {
    int socket;
    char host[NI_MAXHOST]; /* as it was given, without brackets */
    char url[NI_MAXHOST + NI_MAXSERV + 16];
};

/* `address` is PORT, which binds 127.0.0.1, or HOST:PORT, or [IPV6]:PORT. Port 0 takes a free one.
 */
int sb_listener_open(const char *address, struct sb_listener *out);

/* Whether to answer a request with this Host header, which may be NULL. A web page can point a name
 * of its own at this machine and so read a private server, but it cannot do that with an address or
 * with a name that the user chose. */
bool sb_listener_serves_host(const struct sb_listener *listener, const char *header,
                             const char *const *other_names, size_t other_count);

#endif
