/* The interface of the module that holds libcurl. It is loaded only to push, since libcurl brings
 * some thirty libraries with it. */
#ifndef SB_FLEET_HTTP_CLIENT_H
#define SB_FLEET_HTTP_CLIENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SB_HTTP_CLIENT_FILE "stackbeat-http-client.so"

enum { SB_HTTP_TEXT_BYTES = 300 };

struct sb_http_client;

/* The strings are copied; a NULL one is left out. */
struct sb_http_settings {
    const char *url;  /* of the service */
    const char *path; /* appended, unless the URL already ends in it */
    const char *content_type, *tenant, *ca_file;
    uint64_t timeout_ns;
    bool sends_credentials;
    bool allow_plain_credentials; /* to another host, without TLS */
};

struct sb_http_request {
    const void *body;
    size_t body_bytes;
    const char *token, *user, *password;
    /* The request is abandoned within a second of this monotonic time, unless it is 0. */
    const _Atomic uint64_t *deadline_ns;
};

struct sb_http_response {
    long status;    /* 0 if no answer came */
    bool untrusted; /* no answer came because TLS verification failed */
    bool is_page;   /* the answer is HTML */
    uint64_t retry_after_ns;
    /* The start of the answer, or why none came. Arbitrary bytes, but never a credential. */
    char text[SB_HTTP_TEXT_BYTES];
};

struct sb_http_client_module {
    /* Opens no connection. Returns NULL, or a sentence that says what is wrong. */
    const char *(*create)(const struct sb_http_settings *settings, struct sb_http_client **out);
    /* Verifies TLS and follows no redirect. The caller blocks or ignores SIGPIPE. */
    void (*post)(struct sb_http_client *client, const struct sb_http_request *request,
                 struct sb_http_response *response);
    void (*destroy)(struct sb_http_client *client);
};

#endif
