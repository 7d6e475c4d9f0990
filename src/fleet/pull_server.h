/* Serves a recording: Go's /debug/pprof/profile, and the page of the last minutes at /. */
#ifndef SB_FLEET_PULL_SERVER_H
#define SB_FLEET_PULL_SERVER_H

#include "fleet/history.h"

struct sb_pull_server;

/* Whatever these point to must outlive the server. */
struct sb_pull_options {
    const char *address;           /* as for sb_listener_open() */
    const char *const *host_names; /* accepted in the Host header, besides the usual ones */
    size_t host_name_count;
    const char *title; /* of the page */
    struct sb_history *history;
};

/* Binds the socket. Starts no thread. */
int sb_pull_server_create(const struct sb_pull_options *options, struct sb_pull_server **out);
int sb_pull_server_start(struct sb_pull_server *server);

/* Close the history first, so that waiting clients get their answers. Accepts NULL. */
void sb_pull_server_destroy(struct sb_pull_server *server);

const char *sb_pull_server_url(const struct sb_pull_server *server);

#endif
