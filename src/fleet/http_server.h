/* The interface of the module that holds libmicrohttpd. It is loaded only to listen. */
#ifndef SB_FLEET_HTTP_SERVER_H
#define SB_FLEET_HTTP_SERVER_H

#include <stddef.h>

#define SB_HTTP_SERVER_FILE "stackbeat-http-server.so"

struct sb_http_server;

struct sb_http_query {
    const char *method, *path;
    const char *host;    /* the header; NULL if absent */
    const char *seconds; /* the argument; NULL if absent */
    int socket;          /* only to see whether the client has left */
};

struct sb_http_reply {
    unsigned status;
    const char *const *headers; /* name, value, and so on, then NULL */
    void *body;                 /* the server frees it */
    size_t body_bytes;
};

/* Runs on the connection's own thread, and may block. */
typedef struct sb_http_reply sb_http_handler(void *context, const struct sb_http_query *query);

struct sb_http_server_module {
    /* Takes over a listening socket. Its threads inherit the caller's signal mask.
     * Failure: NULL, and the socket is still the caller's. */
    struct sb_http_server *(*start)(int socket, unsigned max_connections, sb_http_handler *handler,
                                    void *context);
    /* Gives replies in progress a moment to go out, and waits for every handler. */
    void (*stop)(struct sb_http_server *server);
};

#endif
