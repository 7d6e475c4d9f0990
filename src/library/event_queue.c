#include "library/event_queue.h"

#include "base/clock.h"
#include "library/sampling_thread.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_QUEUED_BYTES = 32 << 20, DATA_ALIGNMENT = 16 };
#define MAX_WAIT_NS (200 * SB_NS_PER_MS)

struct node {
    struct node *next;
    size_t size_bytes;
    struct sb_event event;
    _Alignas(DATA_ALIGNMENT) unsigned char data[];
};

static struct queue {
    pthread_mutex_t lock;
    pthread_cond_t rested; /* `busy` has become false */
    struct node *first, *last;
    size_t size_bytes;
    uint64_t waiting_since_ns;
    bool busy;   /* some thread is handling events, and goes on until none is left */
    bool posted; /* the executor has a task that it has not begun */
    stackbeat_post_function *post;
    void *context;
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER, .rested = PTHREAD_COND_INITIALIZER };

static void handle_unlocked(const struct sb_event *event)
{
    pthread_mutex_unlock(&queue.lock);
    sb_delivery_handle(event);
    pthread_mutex_lock(&queue.lock);
}

/* Handles what is queued and then `last_event`, if any. Requires: the lock, and nobody is busy. */
static void work(const struct sb_event *last_event)
{
    queue.busy = true;
    while (queue.first) {
        struct node *node = queue.first;

        queue.first = node->next;
        queue.size_bytes -= node->size_bytes;
        handle_unlocked(&node->event);
        free(node);
    }
    if (last_event)
        handle_unlocked(last_event);
    queue.busy = false;
    pthread_cond_broadcast(&queue.rested);
}

/* It refers to no profiler, so it may run late, or never. */
static void executor_task(void *unused)
{
    int cancel_state;

    (void)unused;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool was_in_callback = sb_set_in_callback(true);
    pthread_mutex_lock(&queue.lock);
    queue.posted = false;
    if (!queue.busy)
        work(NULL);
    pthread_mutex_unlock(&queue.lock);
    sb_set_in_callback(was_in_callback);
    pthread_setcancelstate(cancel_state, NULL);
}

static size_t padded(size_t size_bytes)
{
    return (size_bytes + DATA_ALIGNMENT - 1) / DATA_ALIGNMENT * DATA_ALIGNMENT;
}

static bool enqueue(const struct sb_event *event)
{
    size_t size_bytes = sizeof(struct node);

    for (size_t i = 0; i < SB_EVENT_DATA_COUNT; i++)
        size_bytes += padded(event->data[i].size_bytes);
    struct node *node =
        queue.size_bytes + size_bytes <= MAX_QUEUED_BYTES ? malloc(size_bytes) : NULL;
    if (!node)
        return false;

    *node = (struct node){ .size_bytes = size_bytes, .event = *event };
    node->event.needs_more_stack = NULL;
    unsigned char *next = node->data;
    for (size_t i = 0; i < SB_EVENT_DATA_COUNT; i++) {
        if (event->data[i].size_bytes == 0)
            continue;
        node->event.data[i].bytes = memcpy(next, event->data[i].bytes, event->data[i].size_bytes);
        next += padded(event->data[i].size_bytes);
    }
    if (queue.first) {
        queue.last->next = node;
    } else {
        queue.first = node;
        queue.waiting_since_ns = sb_now_ns();
    }
    queue.last = node;
    queue.size_bytes += size_bytes;
    return true;
}

void sb_event_send(const struct sb_event *event)
{
    pthread_mutex_lock(&queue.lock);
    if (queue.post && enqueue(event)) {
        if (!queue.busy && !queue.posted)
            queue.posted = queue.post(queue.context, executor_task, NULL) == 0;
    } else {
        while (queue.busy)
            pthread_cond_wait(&queue.rested, &queue.lock);
        work(event);
    }
    pthread_mutex_unlock(&queue.lock);
}

bool sb_event_queue_is_in_use(void)
{
    pthread_mutex_lock(&queue.lock);
    bool in_use = queue.post != NULL;
    pthread_mutex_unlock(&queue.lock);
    return in_use;
}

uint64_t sb_event_queue_tend(void)
{
    uint64_t deadline_ns = UINT64_MAX;

    pthread_mutex_lock(&queue.lock);
    if (queue.first && !queue.busy) {
        if (queue.posted && sb_now_ns() < queue.waiting_since_ns + MAX_WAIT_NS)
            deadline_ns = queue.waiting_since_ns + MAX_WAIT_NS;
        else
            work(NULL);
    }
    pthread_mutex_unlock(&queue.lock);
    return deadline_ns;
}

void stackbeat_executor_set(stackbeat_post_function *post, void *context)
{
    /* Without the fork handler a child might inherit the lock, held. */
    if (sb_sampling_thread_prepare() < 0)
        return;
    pthread_mutex_lock(&queue.lock);
    queue.post = post;
    queue.context = context;
    queue.posted = false;
    pthread_mutex_unlock(&queue.lock);
}

/* The child has none of the executor's threads. */
void sb_event_queue_after_fork(void)
{
    queue = (struct queue){ .lock = PTHREAD_MUTEX_INITIALIZER, .rested = PTHREAD_COND_INITIALIZER };
}
