#include "fleet/http_client.h"

#include "base/array.h"
#include "base/clock.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define NO_MEMORY "out of memory"

struct sb_http_client {
    CURL *curl;
    CURLU *url;
    struct curl_slist *headers;
    char error[CURL_ERROR_SIZE];
    /* Longer than what is shown, so that a credential across the cut is still recognised. */
    char answer[16384];
    size_t answer_bytes;
};

static bool has_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    bool found = curl_url_get(url, part, &text, 0) == CURLUE_OK;

    curl_free(text);
    return found;
}

static bool has_scheme(CURLU *url, const char *wanted)
{
    char *scheme = NULL;
    bool same =
        curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK && strcmp(scheme, wanted) == 0;

    curl_free(scheme);
    return same;
}

static bool is_loopback(CURLU *url)
{
    char *host = NULL;
    struct in_addr address;
    bool loopback = curl_url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                    (strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
                     (inet_pton(AF_INET, host, &address) == 1 &&
                      ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET));

    curl_free(host);
    return loopback;
}

static bool append_path(CURLU *url, const char *suffix)
{
    char *base, *path;

    if (curl_url_get(url, CURLUPART_PATH, &base, 0) != CURLUE_OK)
        return false;
    size_t length = strlen(base), suffix_length = strlen(suffix);
    while (length > 0 && base[length - 1] == '/')
        length--;
    if (length >= suffix_length && !memcmp(base + length - suffix_length, suffix, suffix_length))
        length -= suffix_length;
    bool done = asprintf(&path, "%.*s%s", (int)length, base, suffix) >= 0;
    curl_free(base);
    if (done) {
        done = curl_url_set(url, CURLUPART_PATH, path, 0) == CURLUE_OK;
        free(path);
    }
    return done;
}

/* No sentence repeats the URL, which may hold a password. */
static const char *parse_url(CURLU *url, const struct sb_http_settings *settings)
{
    if (curl_url_set(url, CURLUPART_URL, settings->url, 0) != CURLUE_OK ||
        !(has_scheme(url, "http") || has_scheme(url, "https")))
        return "the URL must have the form https://HOST[:PORT][/PATH], or the same with http";
    if (has_part(url, CURLUPART_USER) || has_part(url, CURLUPART_PASSWORD) ||
        has_part(url, CURLUPART_QUERY))
        return "the URL cannot hold a user, a password or a query, since every user can read "
               "arguments; set STACKBEAT_PUSH_USER and STACKBEAT_PUSH_PASSWORD, or "
               "STACKBEAT_PUSH_TOKEN";
    if (settings->sends_credentials && !settings->allow_plain_credentials &&
        !has_scheme(url, "https") && !is_loopback(url))
        return "http would send the credentials unencrypted; use https, or set "
               "STACKBEAT_PUSH_ALLOW_HTTP=1 on a network that you trust";
    return append_path(url, settings->path) ? NULL : NO_MEMORY;
}

static bool add_header(struct sb_http_client *client, const char *name, const char *value)
{
    char *line;

    if (!value)
        return true;
    if (asprintf(&line, "%s: %s", name, value) < 0)
        return false;
    struct curl_slist *headers = curl_slist_append(client->headers, line);
    free(line);
    if (headers)
        client->headers = headers;
    return headers != NULL;
}

static size_t keep_answer(char *bytes, size_t item_bytes, size_t count, void *context)
{
    struct sb_http_client *client = context;
    size_t kept = SB_MIN(item_bytes * count, sizeof client->answer - 1 - client->answer_bytes);

    memcpy(client->answer + client->answer_bytes, bytes, kept);
    client->answer_bytes += kept;
    return item_bytes * count;
}

static int is_past_deadline(void *context, curl_off_t to_receive, curl_off_t received,
                            curl_off_t to_send, curl_off_t sent)
{
    uint64_t deadline_ns = *((const struct sb_http_request *)context)->deadline_ns;

    (void)to_receive, (void)received, (void)to_send, (void)sent;
    return deadline_ns && sb_now_ns() >= deadline_ns;
}

static bool configure(struct sb_http_client *client, const struct sb_http_settings *settings)
{
    CURL *curl = client->curl;
    long timeout_ms = (long)SB_MAX(settings->timeout_ns / SB_NS_PER_MS, 1);

    /* An empty Expect saves the round trip that libcurl spends before a large body. */
    if (!add_header(client, "Content-Type", settings->content_type) ||
        !add_header(client, "X-Scope-OrgID", settings->tenant) || !add_header(client, "Expect", ""))
        return false;
    if (settings->ca_file && curl_easy_setopt(curl, CURLOPT_CAINFO, settings->ca_file))
        return false;
    /* A proxy has a loopback of its own, and would see credentials that were sent without TLS. */
    if (is_loopback(client->url) && curl_easy_setopt(curl, CURLOPT_PROXY, ""))
        return false;
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* A name lookup that hangs must not hold up the timeout. Older versions wait for its end. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    return !(curl_easy_setopt(curl, CURLOPT_CURLU, client->url) ||
             curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers) ||
             curl_easy_setopt(curl, CURLOPT_USERAGENT, "stackbeat/" SB_VERSION) ||
             curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 0L) ||
             curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) ||
             curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, timeout_ms) ||
             curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->error) ||
             curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer) ||
             curl_easy_setopt(curl, CURLOPT_WRITEDATA, client) ||
             curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_past_deadline) ||
             curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L));
}

static void destroy(struct sb_http_client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    curl_url_cleanup(client->url);
    curl_slist_free_all(client->headers);
    free(client);
}

static const char *create(const struct sb_http_settings *settings, struct sb_http_client **out)
{
    struct sb_http_client *client = calloc(1, sizeof *client);

    if (!client)
        return NO_MEMORY;
    client->curl = curl_easy_init();
    client->url = curl_url();
    const char *problem = client->url ? parse_url(client->url, settings) : NO_MEMORY;
    if (!problem && !(client->curl && configure(client, settings)))
        problem = "libcurl cannot be set up";
    if (problem)
        destroy(client);
    else
        *out = client;
    return problem;
}

static CURLcode perform(struct sb_http_client *client, const struct sb_http_request *request)
{
    CURL *curl = client->curl;

    if (curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body) ||
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_bytes) ||
        curl_easy_setopt(curl, CURLOPT_XFERINFODATA, request) ||
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH,
                         request->token ? CURLAUTH_BEARER : CURLAUTH_BASIC) ||
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request->token) ||
        curl_easy_setopt(curl, CURLOPT_USERNAME, request->user) ||
        curl_easy_setopt(curl, CURLOPT_PASSWORD, request->password))
        return CURLE_OUT_OF_MEMORY;
    return curl_easy_perform(curl);
}

/* Some proxies repeat the request's headers in their error pages. */
static bool repeats_credentials(const char *answer, const struct sb_http_request *request)
{
    return (request->token && strstr(answer, request->token)) ||
           (request->password && (strstr(answer, request->password) || strstr(answer, "Basic ")));
}

static void post(struct sb_http_client *client, const struct sb_http_request *request,
                 struct sb_http_response *response)
{
    const char *text = client->answer, *content_type = NULL;
    curl_off_t retry_after_s = 0;

    *response = (struct sb_http_response){ 0 };
    client->answer_bytes = 0;
    CURLcode code = perform(client, request);
    client->answer[client->answer_bytes] = '\0';

    if (code != CURLE_OK) {
        text = client->error[0] ? client->error : curl_easy_strerror(code);
        response->untrusted =
            code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    } else {
        curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &response->status);
        curl_easy_getinfo(client->curl, CURLINFO_CONTENT_TYPE, &content_type);
        curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
        response->is_page = content_type && strcasestr(content_type, "text/html");
        if (retry_after_s > 0)
            response->retry_after_ns = (uint64_t)SB_MIN(retry_after_s, INT32_MAX) * SB_NS_PER_S;
        if (repeats_credentials(text, request))
            text = "(withheld, since it repeats the credentials)";
    }
    snprintf(response->text, sizeof response->text, "%.*s", SB_HTTP_TEXT_BYTES - 1, text);
}

__attribute__((visibility("default")))
const struct sb_http_client_module sb_http_module = { create, post, destroy };
