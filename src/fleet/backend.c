#include "fleet/backend.h"

#include "base/error.h"
#include "base/own_runtime.h"
#include "fleet/http_client.h"
#include "fleet/http_module.h"
#include "fleet/push_request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct sb_backend {
    const struct sb_http_client_module *http;
    struct sb_http_client *client;
    const struct sb_credentials *credentials;
};

int sb_backend_create(const char *url, const struct sb_credentials *credentials,
                      uint64_t timeout_ns, struct sb_backend **out)
{
    char certificates[PATH_MAX];
    const struct sb_http_settings settings = {
        .url = url,
        .path = SB_PUSH_PATH,
        .content_type = SB_PUSH_CONTENT_TYPE,
        .tenant = credentials->tenant,
        .ca_file = credentials->ca_file ?: sb_runtime_certificates(certificates),
        .timeout_ns = timeout_ns,
        .sends_credentials = sb_secret_is_set(&credentials->token) || credentials->user,
        .allow_plain_credentials = credentials->allow_http && !strcmp(credentials->allow_http, "1"),
    };
    int result = sb_credentials_check(credentials);

    if (result < 0)
        return result;
    const struct sb_http_client_module *http = sb_http_module_load(SB_HTTP_CLIENT_FILE);
    if (!http)
        return -ELIBACC;
    struct sb_backend *backend = malloc(sizeof *backend);
    if (!backend)
        return sb_fail_no_memory();
    *backend = (struct sb_backend){ .http = http, .credentials = credentials };
    const char *problem = http->create(&settings, &backend->client);
    if (problem) {
        free(backend);
        return sb_fail(EINVAL, "%s", problem);
    }
    *out = backend;
    return 0;
}

void sb_backend_destroy(struct sb_backend *backend)
{
    if (backend)
        backend->http->destroy(backend->client);
    free(backend);
}

static enum sb_backend_verdict explain(enum sb_backend_verdict verdict,
                                       const struct sb_http_response *response, const char *advice)
{
    size_t length = strlen(response->text);

    while (length > 0 && (unsigned char)response->text[length - 1] <= ' ')
        length--;
    if (response->is_page)
        length = 0;
    sb_fail(EIO, "the backend answered %ld%s%s%.*s", response->status, advice, length ? ": " : "",
            (int)length, response->text);
    return verdict;
}

static enum sb_backend_verdict judge(const struct sb_http_response *response)
{
    long status = response->status;

    if (status == 0) {
        sb_fail(EIO, "no answer from the backend: %s%s", response->text,
                response->untrusted ? " (STACKBEAT_PUSH_CA_FILE names a private authority)" : "");
        return response->untrusted ? SB_VERDICT_MISCONFIGURED : SB_VERDICT_UNAVAILABLE;
    }
    /* Dashboards and login portals answer 200 to any path, and store nothing. */
    if (status < 300 && response->is_page)
        return explain(SB_VERDICT_MISCONFIGURED, response, " with a web page; check the URL");
    if (status < 300)
        return SB_VERDICT_ACCEPTED;
    if (status < 400)
        return explain(SB_VERDICT_MISCONFIGURED, response,
                       ", a redirect, which is never followed; give the final URL");
    switch (status) {
    case 401:
    case 403:
    case 407:
        return explain(SB_VERDICT_MISCONFIGURED, response, "; check the credentials and tenant");
    case 404:
    case 405:
    case 415:
        return explain(SB_VERDICT_MISCONFIGURED, response, "; check the URL");
    case 408:
    case 429:
    case 499: /* the Connect protocol's "canceled" */
    case 502:
    case 503:
    case 504:
        return explain(SB_VERDICT_UNAVAILABLE, response, "");
    default:
        return explain(status < 500 ? SB_VERDICT_REFUSED : SB_VERDICT_FAULT, response, "");
    }
}

enum sb_backend_verdict sb_backend_post(struct sb_backend *backend, const void *body, size_t size,
                                        const _Atomic uint64_t *deadline_ns,
                                        uint64_t *retry_after_ns)
{
    const struct sb_credentials *credentials = backend->credentials;
    enum sb_backend_verdict verdict = SB_VERDICT_MISCONFIGURED;
    char *token = NULL, *password = NULL;

    *retry_after_ns = 0;
    if (sb_secret_read(&credentials->token, &token) == 0 &&
        sb_secret_read(&credentials->password, &password) == 0) {
        const struct sb_http_request request = {
            body, size, token, credentials->user, password, deadline_ns,
        };
        struct sb_http_response response;

        backend->http->post(backend->client, &request, &response);
        *retry_after_ns = response.retry_after_ns;
        verdict = judge(&response);
    }
    free(token);
    free(password);
    return verdict;
}
