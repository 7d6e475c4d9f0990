#include "fleet/http_server.h"

#include "base/clock.h"

#include <microhttpd.h>
#include <stdlib.h>

enum {
    IDLE_TIMEOUT_S = 10,
    FAREWELL_MS = 2000,
};

struct sb_http_server {
    struct MHD_Daemon *daemon;
    sb_http_handler *handler;
    void *context;
    _Atomic unsigned unfinished; /* requests whose reply has not gone out */
};

static enum MHD_Result queue_reply(struct MHD_Connection *connection, struct sb_http_reply reply)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(reply.body_bytes, reply.body, free);

    if (!response) {
        free(reply.body);
        return MHD_NO;
    }
    for (const char *const *header = reply.headers; *header; header += 2)
        MHD_add_response_header(response, header[0], header[1]);
    enum MHD_Result result = MHD_queue_response(connection, reply.status, response);
    MHD_destroy_response(response);
    return result;
}

/* Replying before any body is read closes the connection afterwards, which frees its place. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_bytes, void **request_state)
{
    struct sb_http_server *server = context;
    const struct sb_http_query query = {
        .method = method,
        .path = path,
        .host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST),
        .seconds = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds"),
        .socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
    };

    (void)version, (void)upload, (void)upload_bytes;
    *request_state = server;
    server->unfinished++;
    /* The handler's own wait is not the client's idleness. */
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    struct sb_http_reply reply = server->handler(server->context, &query);
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S);
    return queue_reply(connection, reply);
}

static void finish_request(void *context, struct MHD_Connection *connection, void **request_state,
                           enum MHD_RequestTerminationCode reason)
{
    struct sb_http_server *server = context;

    (void)connection, (void)reason;
    if (*request_state)
        server->unfinished--;
    *request_state = NULL;
}

static struct sb_http_server *start(int socket, unsigned max_connections, sb_http_handler *handler,
                                    void *context)
{
    struct sb_http_server *server = calloc(1, sizeof *server);

    if (!server)
        return NULL;
    server->handler = handler;
    server->context = context;
    server->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        answer, server, MHD_OPTION_LISTEN_SOCKET, socket, MHD_OPTION_CONNECTION_LIMIT,
        max_connections, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S,
        MHD_OPTION_NOTIFY_COMPLETED, finish_request, server, MHD_OPTION_END);
    if (server->daemon)
        return server;
    free(server);
    return NULL;
}

static void stop(struct sb_http_server *server)
{
    const struct timespec pause = sb_timespec_from_ns(SB_NS_PER_MS);

    for (int waited_ms = 0; server->unfinished > 0 && waited_ms < FAREWELL_MS; waited_ms++)
        nanosleep(&pause, NULL);
    MHD_stop_daemon(server->daemon);
    free(server);
}

__attribute__((visibility("default")))
const struct sb_http_server_module sb_http_module = { start, stop };
