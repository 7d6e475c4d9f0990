#include "symbols/reader/download.h"

#include "base/clock.h"
#include "base/text.h"
#include "symbols/reader/answer.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define LOAD(library, name) ((__typeof__(name) *)dlsym(library, #name))

static struct {
    debuginfod_client *client;
    __typeof__(debuginfod_find_debuginfo) *find;
    __typeof__(debuginfod_get_url) *get_url;
    /* The download in progress. */
    const struct sb_search *search;
    uint64_t shown_ns;
} server;

static void start_line(const char *verb)
{
    fprintf(stderr, "%sstackbeat: %s debug information for ",
            isatty(STDERR_FILENO) ? "\r\033[K" : "", verb);
    sb_text_print(basename(server.search->module_path), stderr);
}

static int show_progress(debuginfod_client *client, long done_bytes, long total_bytes)
{
    bool on_terminal = isatty(STDERR_FILENO);
    uint64_t now_ns = sb_now_ns(), interval_ns = on_terminal ? SB_NS_PER_S / 10 : 5 * SB_NS_PER_S;

    sb_say_alive();
    /* Without a URL, the client is still waiting for a server, or tidying its cache. */
    if (server.search->options->quiet || !server.get_url(client) ||
        now_ns - server.shown_ns < interval_ns)
        return 0;
    server.shown_ns = now_ns;
    start_line("downloading");
    fprintf(stderr, ": %.1f", (double)done_bytes / 1e6);
    if (total_bytes > 0)
        fprintf(stderr, " of %.1f", (double)total_bytes / 1e6);
    fputs(on_terminal ? " MB" : " MB\n", stderr);
    fflush(stderr);
    return 0;
}

/* The client brings some thirty libraries with it, so it is loaded only when it is needed. */
static bool load_client(char out_warning[SB_WARNING_BYTES])
{
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);

    if (!library) {
        snprintf(out_warning, SB_WARNING_BYTES, "debuginfod cannot be used: %s", dlerror());
        return false;
    }
    server.find = LOAD(library, debuginfod_find_debuginfo);
    server.get_url = LOAD(library, debuginfod_get_url);
    server.client = LOAD(library, debuginfod_begin)();
    if (server.client)
        LOAD(library, debuginfod_set_progressfn)(server.client, show_progress);
    return server.client != NULL;
}

char *sb_download_debug_file(struct sb_search *search, const char *build_id,
                             char out_warning[SB_WARNING_BYTES])
{
    static bool server_failed;
    char *path = NULL;

    if (server_failed || (!server.client && !load_client(out_warning)))
        return NULL;
    server.search = search;
    server.shown_ns = 0;

    int descriptor = server.find(server.client, (const unsigned char *)build_id, 0, &path);

    if (!search->options->quiet &&
        (server.shown_ns != 0 || (descriptor >= 0 && server.get_url(server.client)))) {
        start_line(descriptor >= 0 ? "downloaded" : "could not download");
        fputc('\n', stderr);
    }
    if (descriptor >= 0) {
        close(descriptor);
        return path;
    }
    if (descriptor != -ENOENT)
        snprintf(out_warning, SB_WARNING_BYTES, "debuginfod failed: %s", strerror(-descriptor));
    /* Each further module would wait out the same timeout. */
    server_failed = descriptor == -ETIME || descriptor == -ETIMEDOUT;
    return NULL;
}
