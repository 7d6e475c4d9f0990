#include "fleet/pull_server.h"

#include "base/error.h"
#include "base/worker.h"
#include "fleet/http_module.h"
#include "fleet/http_server.h"
#include "fleet/listener.h"
#include "report/formats/html.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROFILE_PATH "/debug/pprof/profile"
#define HEAP_PATH "/debug/pprof/heap"
#define ALLOCS_PATH "/debug/pprof/allocs"
#define BLOCK_PATH "/debug/pprof/block"
#define MUTEX_PATH "/debug/pprof/mutex"
#define COMMON_HEADERS "Cache-Control", "no-store", "X-Content-Type-Options", "nosniff"

enum {
    DEFAULT_SECONDS = 30,
    MAX_CLIENTS = 8,
    /* More than the clients, so that one too many can still be told why. */
    MAX_CONNECTIONS = 32,
};

struct sb_pull_server {
    struct sb_pull_options options;
    struct sb_listener listener;
    const struct sb_http_server_module *http;
    struct sb_http_server *running;
    _Atomic unsigned clients;
    pthread_mutex_t page_mutex; /* a page takes much memory, so one is made at a time */
};

__attribute__((format(printf, 2, 3))) static struct sb_http_reply refuse(unsigned status,
                                                                         const char *format, ...)
{
    /* pprof shows the text of an error that carries X-Go-Pprof. */
    static const char *const headers[] = {
        COMMON_HEADERS, "Content-Type", "text/plain; charset=utf-8", "X-Go-Pprof", "1", "Allow",
        "GET, HEAD",    NULL,
    };
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return (struct sb_http_reply){ status, headers, NULL, 0 };
    return (struct sb_http_reply){ status, headers, text, (size_t)length };
}

/* Returns 0 for anything but a number within the bounds. */
static unsigned long parse_seconds(const char *text)
{
    if (!text || !*text)
        return DEFAULT_SECONDS;
    unsigned long seconds = text[strspn(text, "0123456789")] ? 0 : strtoul(text, NULL, 10);
    return seconds <= SB_HISTORY_SPAN_S ? seconds : 0;
}

static bool asks_for_heap(const struct sb_http_query *query)
{
    return strcmp(query->path, HEAP_PATH) == 0 || strcmp(query->path, ALLOCS_PATH) == 0;
}

static bool asks_for_locks(const struct sb_http_query *query)
{
    return strcmp(query->path, BLOCK_PATH) == 0 || strcmp(query->path, MUTEX_PATH) == 0;
}

static int capture(struct sb_history *history, const struct sb_http_query *query,
                   uint64_t duration_ns, struct sb_profile **out)
{
    uint64_t given_ns = query->seconds && *query->seconds ? duration_ns : 0;

    if (asks_for_locks(query))
        return sb_history_locks(history, strcmp(query->path, BLOCK_PATH) ? SB_HOLDERS : SB_WAITERS,
                                given_ns, query->socket, out);
    if (!asks_for_heap(query))
        return sb_history_capture(history, duration_ns, query->socket, out);
    return sb_history_heap(history,
                           strcmp(query->path, HEAP_PATH) ? SB_ALLOC_SPACE : SB_INUSE_SPACE,
                           given_ns, query->socket, out);
}

static struct sb_http_reply serve_profile(struct sb_pull_server *server,
                                          const struct sb_http_query *query)
{
    static const char *const headers[] = {
        COMMON_HEADERS,
        "Content-Type",
        "application/octet-stream",
        "Content-Disposition",
        "attachment; filename=\"profile.pb.gz\"",
        NULL,
    };
    unsigned long seconds = parse_seconds(query->seconds);
    struct sb_profile *profile = NULL;
    struct sb_bytes pprof;

    if (seconds == 0)
        return refuse(400, "seconds must be a whole number from 1 to %d\n", SB_HISTORY_SPAN_S);
    int result = capture(server->options.history, query, seconds * SB_NS_PER_S, &profile);
    if (result == 0)
        result = sb_pprof_encode(profile, &pprof, NULL);
    sb_profile_destroy(profile);
    if (result < 0)
        return refuse(result == -ENOENT ? 404 : 500, "%s\n", sb_last_error());
    return (struct sb_http_reply){ 200, headers, pprof.items, pprof.count };
}

static int render(const struct sb_profile *profile, const char *title, struct sb_http_reply *reply)
{
    char *text = NULL;
    FILE *stream = open_memstream(&text, &reply->body_bytes);

    if (!stream)
        return sb_fail_no_memory();
    int result = sb_html_write(profile, &(struct sb_output_options){ .title = title }, stream);
    bool failed = ferror(stream);
    if ((fclose(stream) != 0 || failed) && result == 0)
        result = sb_fail_no_memory();
    if (result < 0)
        free(text);
    else
        reply->body = text;
    return result;
}

static struct sb_http_reply serve_page(struct sb_pull_server *server)
{
    static const char *const headers[] = { COMMON_HEADERS, "Content-Type",
                                           "text/html; charset=utf-8", NULL };
    struct sb_http_reply reply = { .status = 200, .headers = headers };
    struct sb_profile *profile = NULL;

    pthread_mutex_lock(&server->page_mutex);
    int result = sb_history_recent(server->options.history, &profile);
    if (result == 0)
        result = render(profile, server->options.title, &reply);
    sb_profile_destroy(profile);
    pthread_mutex_unlock(&server->page_mutex);
    return result == 0 ? reply : refuse(500, "%s\n", sb_last_error());
}

static struct sb_http_reply handle(void *context, const struct sb_http_query *query)
{
    struct sb_pull_server *server = context;
    bool wants_page = strcmp(query->path, "/") == 0;
    struct sb_http_reply reply;

    if (!sb_listener_serves_host(&server->listener, query->host, server->options.host_names,
                                 server->options.host_name_count))
        return refuse(403, "unknown Host header; use an address, or give stackbeat record "
                           "--allow-host NAME\n");
    if (strcmp(query->method, "GET") != 0 && strcmp(query->method, "HEAD") != 0)
        return refuse(405, "only GET is served\n");
    if (!wants_page && !asks_for_heap(query) && !asks_for_locks(query) &&
        strcmp(query->path, PROFILE_PATH) != 0)
        return refuse(404, "only /, " PROFILE_PATH "?seconds=N, " HEAP_PATH ", " ALLOCS_PATH
                           ", " BLOCK_PATH " and " MUTEX_PATH " are served\n");
    if (++server->clients > MAX_CLIENTS)
        reply = refuse(503, "%d clients are being served already; try again later\n", MAX_CLIENTS);
    else
        reply = wants_page ? serve_page(server) : serve_profile(server, query);
    server->clients--;
    return reply;
}

int sb_pull_server_create(const struct sb_pull_options *options, struct sb_pull_server **out)
{
    struct sb_pull_server *server = calloc(1, sizeof *server);

    if (!server)
        return sb_fail_no_memory();
    server->options = *options;
    pthread_mutex_init(&server->page_mutex, NULL);
    int result = sb_listener_open(options->address, &server->listener);
    if (result == 0 && !(server->http = sb_http_module_load(SB_HTTP_SERVER_FILE)))
        result = -ELIBACC;
    if (result < 0)
        sb_pull_server_destroy(server);
    else
        *out = server;
    return result;
}

int sb_pull_server_start(struct sb_pull_server *server)
{
    sigset_t previous = sb_block_all_signals();

    server->running = server->http->start(server->listener.socket, MAX_CONNECTIONS, handle, server);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return server->running ? 0 : sb_fail(EAGAIN, "cannot start the HTTP server");
}

void sb_pull_server_destroy(struct sb_pull_server *server)
{
    if (!server)
        return;
    if (server->running)
        server->http->stop(server->running);
    else if (server->listener.socket >= 0)
        close(server->listener.socket);
    pthread_mutex_destroy(&server->page_mutex);
    free(server);
}

const char *sb_pull_server_url(const struct sb_pull_server *server)
{
    return server->listener.url;
}
