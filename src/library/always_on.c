/* The always-on client: a thread profiler of all threads, and a keeper thread that writes its
 * profiles to the spool, so that a slow disk holds up neither the sampling nor the host. */
#include "base/clock.h"
#include "base/error.h"
#include "base/worker.h"
#include "capture/host.h"
#include "library/families.h"
#include "library/forks.h"
#include "library/lock.h"
#include "library/options.h"
#include "library/sampling_thread.h"
#include "spool/spool.h"
#include "spool/spool_tags.h"

#include <errno.h>
#include <stackbeat/always_on.h>
#include <stackbeat/thread_profiler.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_INTERVAL_NS (10 * SB_NS_PER_MS)
#define DEFAULT_WINDOW_NS (10 * SB_NS_PER_S)

/* A new child usually closes and renumbers descriptors, or execs. Sampling opens files, so it waits
 * until that is over. */
#define FORK_DELAY_NS (100 * SB_NS_PER_MS)

/* The host must be able to end even if the disk hangs. */
#define EXIT_WAIT_NS (5 * SB_NS_PER_S)

enum { MAX_QUEUED_BYTES = 8 << 20 };

struct queued_profile {
    struct queued_profile *next;
    size_t size;
    unsigned char bytes[];
};

/* What belongs to one process; a forked child begins with a new one. */
struct keeper {
    struct sb_process_mark process;
    bool forked, has_thread;
    pthread_t thread;
    struct sb_companion companion;
    struct stackbeat_thread_profiler *profiler;

    pthread_mutex_t mutex; /* guards what follows */
    pthread_cond_t changed;
    struct queued_profile *oldest, **end;
    size_t queued_bytes;
    uint64_t overflowed;
    bool parking, stopping, stopped; /* the thread also stops to be parked */
};

struct client {
    struct stackbeat_always_on_options options; /* without its pointers */
    struct sb_spool spool;
    struct sb_tags tags;
    char *process_type, *forked_process_type;
    struct keeper keeper;
};

static struct client *_Atomic current;
static atomic_bool started; /* by a call in this process, rather than by a fork */

static void enqueue(void *context, const struct stackbeat_pprof *profile)
{
    struct keeper *keeper = context;
    struct queued_profile *entry = malloc(sizeof *entry + profile->size_bytes);

    if (entry) {
        *entry = (struct queued_profile){ .size = profile->size_bytes };
        memcpy(entry->bytes, profile->bytes, entry->size);
    }
    pthread_mutex_lock(&keeper->mutex);
    if (entry && keeper->queued_bytes < MAX_QUEUED_BYTES) {
        *keeper->end = entry;
        keeper->end = &entry->next;
        keeper->queued_bytes += entry->size;
    } else {
        keeper->overflowed++;
        free(entry);
    }
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->mutex);
}

/* If `wait`, first waits for a profile or a stop. Returns whether it is time to stop. */
static bool write_queued(struct client *client, bool wait)
{
    struct keeper *keeper = &client->keeper;

    pthread_mutex_lock(&keeper->mutex);
    while (wait && !keeper->oldest && !keeper->stopping)
        pthread_cond_wait(&keeper->changed, &keeper->mutex);
    struct queued_profile *entry = keeper->oldest;
    uint64_t overflowed = keeper->overflowed;
    bool stopping = keeper->stopping;
    keeper->oldest = NULL;
    keeper->end = &keeper->oldest;
    keeper->queued_bytes = keeper->overflowed = 0;
    pthread_mutex_unlock(&keeper->mutex);

    for (struct queued_profile *next; entry; entry = next) {
        next = entry->next;
        sb_spool_write(&client->spool, entry->bytes, entry->size);
        free(entry);
    }
    if (overflowed > 0)
        sb_spool_count_unwritten(&client->spool, overflowed);
    return stopping;
}

static int start_profiler(struct client *client, const char *process_type)
{
    struct stackbeat_item items[SB_TAGS_MAX];
    const struct stackbeat_client policy = {
        .size = sizeof policy,
        .clock = client->options.clock,
        .interval_ns = client->options.interval_ns ?: DEFAULT_INTERVAL_NS,
        .duration_ns = client->options.window_ns ?: DEFAULT_WINDOW_NS,
        .duty = client->options.duty != 0 ? client->options.duty : 1,
        .process_type = process_type,
        .items = items,
        .item_count = client->tags.count,
        .context = &client->keeper,
        .receive = enqueue,
    };
    const struct stackbeat_thread_profiler_options options = {
        .size = sizeof options,
        .thread = STACKBEAT_ALL_THREADS,
        .client = &policy,
    };

    if (client->keeper.forked)
        sb_families_resume_in_child();
    for (size_t i = 0; i < client->tags.count; i++)
        items[i] = (struct stackbeat_item){ .name = client->tags.items[i].name,
                                            .text = client->tags.items[i].value };
    return stackbeat_thread_profiler_start(&options, &client->keeper.profiler);
}

/* Returns whether the flag was set in time. */
static bool wait_for_flag(struct keeper *keeper, const bool *flag, uint64_t deadline_ns)
{
    pthread_mutex_lock(&keeper->mutex);
    while (!*flag && sb_condition_wait_until(&keeper->changed, &keeper->mutex, deadline_ns))
        continue;
    bool is_set = *flag;
    pthread_mutex_unlock(&keeper->mutex);
    return is_set;
}

static void set_flag(struct keeper *keeper, bool *flag)
{
    pthread_mutex_lock(&keeper->mutex);
    *flag = true;
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->mutex);
}

static void finish_keeping(struct client *client)
{
    stackbeat_thread_profiler_destroy(client->keeper.profiler);
    write_queued(client, false);
    sb_sampling_thread_set_companion(NULL);
    set_flag(&client->keeper, &client->keeper.stopped);
}

static void *keep(void *context)
{
    struct client *client = context;
    struct keeper *keeper = &client->keeper;

    sb_worker_introduce("stackbeat-spool");
    if (keeper->forked && !keeper->profiler &&
        !wait_for_flag(keeper, &keeper->stopping, sb_now_ns() + FORK_DELAY_NS) &&
        start_profiler(client, client->forked_process_type ?: client->process_type) < 0)
        sb_spool_count_unwritten(&client->spool, 1);
    while (!write_queued(client, true))
        continue;
    if (!keeper->parking)
        finish_keeping(client);
    return NULL;
}

static void stop_keeping(void *context)
{
    struct keeper *keeper = &((struct client *)context)->keeper;

    set_flag(keeper, &keeper->stopping);
}

static void park_keeper(void *context)
{
    struct keeper *keeper = &((struct client *)context)->keeper;

    keeper->parking = true;
    stop_keeping(context);
    pthread_join(keeper->thread, NULL);
    keeper->parking = keeper->stopping = false;
}

static void resume_keeper(void *context)
{
    struct keeper *keeper = &((struct client *)context)->keeper;

    keeper->has_thread = sb_worker_start(&keeper->thread, keep, context) == 0;
    if (!keeper->has_thread)
        finish_keeping(context);
}

static int start_keeper(struct client *client)
{
    struct keeper *keeper = &client->keeper;
    int result = sb_worker_start(&keeper->thread, keep, client);

    keeper->companion = (struct sb_companion){ stop_keeping, park_keeper, resume_keeper, client };
    keeper->has_thread = result == 0;
    if (keeper->has_thread)
        sb_sampling_thread_set_companion(&keeper->companion);
    return result;
}

static void init_keeper(struct keeper *keeper, bool forked)
{
    *keeper = (struct keeper){ .process = sb_mark_this_process(),
                               .forked = forked,
                               .mutex = PTHREAD_MUTEX_INITIALIZER,
                               .end = &keeper->oldest };
    sb_condition_init(&keeper->changed);
}

static void free_client(struct client *client)
{
    sb_spool_deinit(&client->spool);
    sb_tags_deinit(&client->tags);
    free(client->process_type);
    free(client->forked_process_type);
    free(client);
}

static void stop_client(struct client *client)
{
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    stop_keeping(client);
    if (client->keeper.has_thread)
        pthread_join(client->keeper.thread, NULL);
    free_client(client);
    pthread_setcancelstate(cancel_state, NULL);
}

/* A child that was made without fork handlers has the parent's client, but none of its threads. */
static struct client *take_current(void)
{
    struct client *client = atomic_exchange(&current, NULL);

    return client && sb_is_this_process(client->keeper.process) ? client : NULL;
}

/* Frees nothing: exit() may come from a signal handler that interrupted malloc(). */
static void stop_at_exit(void)
{
    static struct client *volatile ending;

    if (!sb_host.is_retired && (ending = take_current()) && ending->keeper.has_thread) {
        stop_keeping(ending);
        wait_for_flag(&ending->keeper, &ending->keeper.stopped, sb_now_ns() + EXIT_WAIT_NS);
        pthread_detach(ending->keeper.thread);
    }
}

static void restart_in_child(void)
{
    struct client *client = atomic_exchange(&current, NULL);

    started = false;
    if (!client)
        return;
    stackbeat_thread_profiler_destroy(client->keeper.profiler);
    init_keeper(&client->keeper, true);
    if (!client->options.ignore_forks && start_keeper(client) == 0)
        current = client;
    else
        free_client(client);
}

static int handlers_error;

static void register_handlers(void)
{
    handlers_error = pthread_atfork(NULL, NULL, restart_in_child) || atexit(stop_at_exit);
}

static int copy_type(const char *text, char **out)
{
    if (text && strlen(text) > STACKBEAT_MAX_TEXT_BYTES)
        return sb_fail(E2BIG, "a process type is at most %d bytes", STACKBEAT_MAX_TEXT_BYTES);
    return text && !(*out = strdup(text)) ? sb_fail_no_memory() : 0;
}

static int configure(struct client *client, const char *directory,
                     const struct stackbeat_always_on_options *given)
{
    const struct stackbeat_always_on_options *options = &client->options;
    int result = given ? SB_OPTIONS_COPY(&client->options, given, "the options") : 0;

    for (size_t i = 0; result == 0 && i < options->label_count; i++)
        result = options->labels && options->labels[i]
                     ? sb_tags_add(&client->tags, options->labels[i])
                     : sb_fail_null("a label");
    if (result == 0)
        result = copy_type(options->process_type, &client->process_type);
    if (result == 0)
        result = copy_type(options->forked_process_type, &client->forked_process_type);
    return result < 0 ? result : sb_spool_init(&client->spool, directory, options->cap_bytes);
}

static int start_client(struct client *client)
{
    struct keeper *keeper = &client->keeper;

    init_keeper(keeper, false);
    int result = start_profiler(client, client->process_type);
    if (result < 0 || (result = start_keeper(client)) == 0)
        return result;
    stackbeat_thread_profiler_destroy(keeper->profiler);
    write_queued(client, false);
    return result;
}

int stackbeat_always_on_start(const char *spool_directory,
                              const struct stackbeat_always_on_options *options)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* The library's own fork handler has to run before ours. */
    int result = sb_library_prepare();

    if (result < 0)
        return result;
    pthread_once(&once, register_handlers);
    if (atomic_exchange(&started, true))
        return sb_fail(EALREADY, "profiling is on already; call stackbeat_always_on_stop() first");
    struct client *client = handlers_error ? NULL : calloc(1, sizeof *client);
    result = client ? configure(client, spool_directory, options) : sb_fail_no_memory();
    if (result == 0)
        result = start_client(client);
    if (result < 0) {
        if (client)
            free_client(client);
        started = false;
        return result;
    }
    struct client *inherited = take_current();
    current = client;
    if (inherited)
        stop_client(inherited);
    return 0;
}

int stackbeat_always_on_stop(void)
{
    if (sb_is_in_callback())
        return sb_fail(EDEADLK, "a callback cannot wait for the last profile");
    struct client *client = take_current();
    if (!client)
        return sb_fail(EINVAL, "profiling is not on; call stackbeat_always_on_start() first");
    stop_client(client);
    started = false;
    return 0;
}
