/* A thread profiler starts one profiler for each window of its schedule. A window has a fixed
 * length, so nothing needs to happen when it ends, and an event loop needs only a timer. */
#include "base/clock.h"
#include "base/error.h"
#include "base/schedule.h"
#include "library/families.h"
#include "library/forks.h"
#include "library/profilers.h"
#include "library/sampling_thread.h"

#include <errno.h>
#include <pthread.h>
#include <stackbeat/thread_profiler.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_INTERVAL_NS (100 * SB_NS_PER_MS)
#define DEFAULT_DURATION_NS (30 * SB_NS_PER_S)
#define DEFAULT_DUTY 0.02

enum { ITEM_TRIGGER, ITEM_PROCESS_TYPE, ITEM_THREAD_TYPE, OWN_ITEM_COUNT };

struct stackbeat_thread_profiler {
    struct stackbeat_client client;
    struct stackbeat_profiler_options options;
    struct stackbeat_item *items; /* its own, then the client's */
    size_t item_count;
    bool polled;
    struct sb_process_mark process;
    struct sb_alarm alarm;
    struct stackbeat_thread_profiler *next_of_thread;

    pthread_mutex_t lock; /* on the rest; taken before sb_lock() */
    struct sb_schedule schedule;
    uint64_t due_ns, window_end_ns;
    SB_ARRAY(struct stackbeat_profiler *) profilers; /* oldest first; some may have completed */
    sb_id_list active_workers;
    stackbeat_unwinder_factory *factory;
    void *factory_context;
};

static int create_builder(struct stackbeat_thread_profiler *self, struct stackbeat_builder *out)
{
    const struct stackbeat_client *client = &self->client;
    const struct stackbeat_pprof_options pprof = {
        .size = sizeof pprof,
        .receive = client->receive,
        .context = client->context,
        .items = self->items,
        .item_count = self->item_count,
    };
    const struct stackbeat_builder *standard;
    int result;

    if (client->create_builder) {
        *out = (struct stackbeat_builder){ .size = sizeof *out };
        result = client->create_builder(client->context, self->items, self->item_count, out);
        return result < 0 ? sb_fail(-result, "the client made no builder") : 0;
    }
    result = stackbeat_pprof_builder_create(&pprof, &standard);
    if (result == 0)
        *out = *standard;
    return result;
}

static int add_unwinder(struct stackbeat_thread_profiler *self, struct stackbeat_profiler *profiler)
{
    struct stackbeat_unwinder unwinder = { .size = sizeof unwinder };

    if (!self->factory || self->factory(self->factory_context, &unwinder) != 0)
        return 0;
    int result = stackbeat_profiler_add_unwinder(profiler, &unwinder);
    if (result < 0 && unwinder.destroy)
        unwinder.destroy(unwinder.context);
    return result;
}

/* Also forgets the workers that ended without going idle. */
static void add_active_workers(struct stackbeat_thread_profiler *self,
                               struct stackbeat_profiler *profiler)
{
    sb_id_list *workers = &self->active_workers;

    for (size_t i = workers->count; i-- > 0;)
        if (stackbeat_profiler_add_thread(profiler, (int32_t)workers->items[i]) == -ESRCH)
            workers->items[i] = workers->items[--workers->count];
}

static void destroy_completed(struct stackbeat_thread_profiler *self)
{
    size_t kept = 0;

    for (size_t i = 0; i < self->profilers.count; i++) {
        if (sb_profiler_has_completed(self->profilers.items[i]))
            sb_profiler_free(self->profilers.items[i]);
        else
            self->profilers.items[kept++] = self->profilers.items[i];
    }
    self->profilers.count = kept;
}

static int start_window(struct stackbeat_thread_profiler *self, const char *trigger,
                        uint64_t start_ns)
{
    const struct stackbeat_client *client = &self->client;
    struct stackbeat_profiler_options options = self->options;
    struct stackbeat_profiler *profiler;
    struct stackbeat_builder builder;

    destroy_completed(self);
    if (client->is_enabled &&
        !client->is_enabled(client->context, self->items[ITEM_THREAD_TYPE].text))
        return 0;
    if (SB_ARRAY_RESERVE(&self->profilers, 1) < 0)
        return sb_fail_no_memory();
    self->items[ITEM_TRIGGER].text = trigger;
    int result = create_builder(self, &builder);
    if (result < 0)
        return result;

    options.builder = &builder;
    result = stackbeat_profiler_create(&options, &profiler);
    if (result < 0) {
        if (builder.destroy)
            builder.destroy(builder.context);
        return result;
    }
    add_active_workers(self, profiler);
    result = add_unwinder(self, profiler);
    if (result == 0)
        result = sb_profiler_start_at(profiler, start_ns);
    if (result < 0) {
        stackbeat_profiler_destroy(profiler);
        return result;
    }
    self->profilers.items[self->profilers.count++] = profiler;
    self->window_end_ns = start_ns + options.duration_ns;
    return 0;
}

static int start_due_window(struct stackbeat_thread_profiler *self, uint64_t *next_due_ns)
{
    uint64_t now_ns = sb_now_ns(), duration_ns = self->options.duration_ns;
    int result = 0;

    pthread_mutex_lock(&self->lock);
    if (now_ns >= self->due_ns) {
        /* A window that directly follows another takes over from it, even if it is a little late.
         */
        bool follows =
            self->due_ns == self->window_end_ns && now_ns - self->due_ns < duration_ns / 2;
        uint64_t start_ns = follows ? self->due_ns : now_ns;

        self->due_ns =
            sb_schedule_next(&self->schedule, start_ns + duration_ns, sb_schedule_draw());
        result = start_window(self, "periodic", start_ns);
    }
    *next_due_ns = self->due_ns;
    pthread_mutex_unlock(&self->lock);
    return result;
}

/* A window that fails to start is skipped, unless its thread is gone for good. */
static uint64_t ring(void *self)
{
    uint64_t due_ns;

    return start_due_window(self, &due_ns) == -ESRCH ? 0 : due_ns;
}

static int check_handle(const struct stackbeat_thread_profiler *self)
{
    if (!self)
        return sb_fail_null("the thread profiler");
    if (!sb_is_this_process(self->process))
        return sb_fail(ECHILD, "the thread profiler runs in the process that forked this one");
    return 0;
}

int stackbeat_thread_profiler_poll(struct stackbeat_thread_profiler *self, uint64_t *delay_ns)
{
    int result = check_handle(self);
    uint64_t due_ns;

    if (result < 0)
        return result;
    if (!delay_ns || !self->polled)
        return sb_fail(EINVAL, "polling needs the option `polled`, and a place for the delay");
    result = start_due_window(self, &due_ns);
    uint64_t now_ns = sb_now_ns();
    *delay_ns = due_ns - SB_MIN(due_ns, now_ns);
    return result;
}

int stackbeat_thread_profiler_set_unwinder_factory(struct stackbeat_thread_profiler *self,
                                                   stackbeat_unwinder_factory *factory,
                                                   void *context)
{
    int result = check_handle(self);

    if (result < 0)
        return result;
    pthread_mutex_lock(&self->lock);
    self->factory = factory;
    self->factory_context = context;
    destroy_completed(self);
    for (size_t i = 0; i < self->profilers.count && result == 0; i++)
        result = add_unwinder(self, self->profilers.items[i]);
    pthread_mutex_unlock(&self->lock);
    return result;
}

static int set_active(struct stackbeat_thread_profiler *self, uint32_t tid, bool active)
{
    sb_id_list *workers = &self->active_workers;

    for (size_t i = workers->count; i-- > 0;)
        if (workers->items[i] == tid)
            workers->items[i] = workers->items[--workers->count];
    if (!active)
        return 0;
    if (SB_ARRAY_PUSH(workers, tid) < 0)
        return sb_fail_no_memory();
    if (self->profilers.count == 0 || sb_now_ns() >= self->window_end_ns)
        return 0;
    return stackbeat_profiler_add_thread(self->profilers.items[self->profilers.count - 1],
                                         (int32_t)tid);
}

int stackbeat_thread_profiler_set_active(struct stackbeat_thread_profiler *self, bool active)
{
    int result = check_handle(self);

    if (result < 0)
        return result;
    if (self->options.thread != STACKBEAT_ADDED_THREADS)
        return sb_fail(EINVAL, "only a pool has workers; start it for STACKBEAT_ADDED_THREADS");
    pthread_mutex_lock(&self->lock);
    result = set_active(self, (uint32_t)gettid(), active);
    pthread_mutex_unlock(&self->lock);
    return result;
}

void stackbeat_thread_profiler_destroy(struct stackbeat_thread_profiler *self)
{
    if (!self)
        return;
    /* In a forked child the lists may be half changed. */
    if (sb_is_this_process(self->process)) {
        sb_alarm_remove(&self->alarm);
        for (size_t i = 0; i < self->profilers.count; i++)
            stackbeat_profiler_destroy(self->profilers.items[i]);
        sb_sampling_thread_join_if_idle();
        free(self->profilers.items);
        free(self->active_workers.items);
    }
    free(self->items);
    free(self);
}

/* ---- Starting ---- */

static const char *default_thread_type(int32_t thread)
{
    if (thread < 0)
        return thread == STACKBEAT_ALL_THREADS ? "all" : "pool";
    return thread == getpid() ? "main" : "child";
}

static int copy_items(struct stackbeat_thread_profiler *self, const char *thread_type)
{
    const struct stackbeat_client *client = &self->client;

    if (client->item_count > 0 && !client->items)
        return sb_fail_null("the client's list of items");
    if (client->item_count > STACKBEAT_MAX_LIVE_ITEMS)
        return sb_fail(ENOSPC, "a client can have at most %d items", STACKBEAT_MAX_LIVE_ITEMS);

    struct stackbeat_item items[OWN_ITEM_COUNT + STACKBEAT_MAX_LIVE_ITEMS] = {
        { .name = "trigger" },
        { .name = "process_type",
          .text = client->process_type ? client->process_type : program_invocation_short_name },
        { .name = "thread_type",
          .text = thread_type ? thread_type : default_thread_type(self->options.thread) },
    };
    for (size_t i = 0; i < client->item_count; i++)
        items[OWN_ITEM_COUNT + i] = client->items[i];
    self->item_count = OWN_ITEM_COUNT + client->item_count;
    return sb_items_copy(items, self->item_count, &self->items);
}

static int configure(struct stackbeat_thread_profiler *self,
                     const struct stackbeat_thread_profiler_options *options)
{
    const struct stackbeat_client *client = &self->client;
    int result = SB_OPTIONS_COPY(&self->client, options->client, "the client");

    if (result < 0)
        return result;
    if (!client->receive == !client->create_builder)
        return sb_fail(EINVAL, "the client needs either `receive` or `create_builder`");
    self->polled = options->polled;
    self->options = (struct stackbeat_profiler_options){
        .size = sizeof self->options,
        .thread = options->thread,
        .clock = client->clock,
        .interval_ns = client->interval_ns ? client->interval_ns : DEFAULT_INTERVAL_NS,
        .duration_ns = client->duration_ns ? client->duration_ns : DEFAULT_DURATION_NS,
        .before_sample = client->before_sample,
        .context = client->context,
    };
    result = sb_profiler_check_options(&self->options);
    if (result == 0 && self->options.duration_ns < self->options.interval_ns)
        result = sb_fail(EINVAL, "a profile must last at least one interval");
    return result < 0 ? result : copy_items(self, options->thread_type);
}

static int begin(struct stackbeat_thread_profiler *self)
{
    bool has_startup = self->options.thread != STACKBEAT_ADDED_THREADS;
    uint64_t now_ns = sb_now_ns(), duration_ns = self->options.duration_ns;
    int result = sb_schedule_init(&self->schedule, duration_ns,
                                  self->client.duty != 0 ? self->client.duty : DEFAULT_DUTY,
                                  has_startup ? now_ns + duration_ns : now_ns);

    if (result < 0)
        return result;
    self->due_ns = sb_schedule_next(&self->schedule, now_ns, sb_schedule_draw());
    self->alarm = (struct sb_alarm){ ring, self, self->due_ns, NULL };
    pthread_mutex_lock(&self->lock);
    if (!self->polled)
        result = sb_alarm_add(&self->alarm);
    if (result == 0 && has_startup)
        result = start_window(self, "startup", now_ns);
    pthread_mutex_unlock(&self->lock);
    sb_families_wait_for_new_profiles();
    return result;
}

/* Holds the list of the thread profilers that belong to a thread. */
static pthread_key_t owned_key;
static int owned_key_error;

static void destroy_owned(void *first)
{
    for (struct stackbeat_thread_profiler *self = first, *next; self; self = next) {
        next = self->next_of_thread;
        stackbeat_thread_profiler_destroy(self);
    }
}

static void create_owned_key(void)
{
    owned_key_error = pthread_key_create(&owned_key, destroy_owned);
}

static int give_to_this_thread(struct stackbeat_thread_profiler *self)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, create_owned_key);
    if (owned_key_error)
        return sb_fail(owned_key_error, "no thread-specific key is left");
    self->next_of_thread = pthread_getspecific(owned_key);
    return pthread_setspecific(owned_key, self) == 0 ? 0 : sb_fail_no_memory();
}

int stackbeat_thread_profiler_start(const struct stackbeat_thread_profiler_options *options,
                                    struct stackbeat_thread_profiler **out)
{
    struct stackbeat_thread_profiler_options copy;
    int result = SB_OPTIONS_COPY(&copy, options, "the thread profiler's options");

    if (result == 0 && !out && (copy.polled || copy.thread == STACKBEAT_ADDED_THREADS))
        result = sb_fail(EINVAL, "a thread profiler that is polled, or a pool, needs `out`");
    if (result == 0)
        result = sb_library_prepare();
    if (result < 0)
        return result;

    struct stackbeat_thread_profiler *self = calloc(1, sizeof *self);
    if (!self)
        return sb_fail_no_memory();
    self->process = sb_mark_this_process();
    pthread_mutex_init(&self->lock, NULL);
    result = configure(self, &copy);
    if (result == 0)
        result = begin(self);
    if (result == 0 && !out)
        result = give_to_this_thread(self);
    if (result < 0)
        stackbeat_thread_profiler_destroy(self);
    else if (out)
        *out = self;
    return result;
}
