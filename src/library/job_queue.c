#include "library/job_queue.h"

#include "base/clock.h"
#include "library/lock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_QUEUED_BYTES = 32 << 20, DATA_ALIGNMENT = 16 };
#define MAX_WAIT_NS (200 * SB_NS_PER_MS)

struct node {
    struct node *next;
    size_t size_bytes;
    struct sb_profiler_delivery *delivery;
    struct sb_job job;
    struct sb_event_type event;
    _Alignas(DATA_ALIGNMENT) unsigned char data[];
};

static struct queue {
    pthread_mutex_t lock;
    pthread_cond_t rested; /* `busy` has become false */
    struct node *first, *last;
    size_t size_bytes;
    uint64_t waiting_since_ns;
    bool busy;   /* some thread is running jobs, and goes on until none is left */
    bool posted; /* the executor has a task that it has not begun */
    stackbeat_post_function *post;
    void *context;
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER, .rested = PTHREAD_COND_INITIALIZER };

static void run_unlocked(struct sb_profiler_delivery *delivery, const struct sb_job *job)
{
    pthread_mutex_unlock(&queue.lock);
    sb_delivery_run(delivery, job);
    pthread_mutex_lock(&queue.lock);
}

/* Runs what is queued and then `last_job`, if any. Requires: the lock, and nobody is busy. */
static void work(struct sb_profiler_delivery *delivery, const struct sb_job *last_job)
{
    queue.busy = true;
    while (queue.first) {
        struct node *node = queue.first;

        queue.first = node->next;
        queue.size_bytes -= node->size_bytes;
        run_unlocked(node->delivery, &node->job);
        free(node);
    }
    if (last_job)
        run_unlocked(delivery, last_job);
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
        work(NULL, NULL);
    pthread_mutex_unlock(&queue.lock);
    sb_set_in_callback(was_in_callback);
    pthread_setcancelstate(cancel_state, NULL);
}

static size_t padded(size_t size_bytes)
{
    return (size_bytes + DATA_ALIGNMENT - 1) / DATA_ALIGNMENT * DATA_ALIGNMENT;
}

static const void *copy_to(unsigned char **next, const void *bytes, size_t size_bytes)
{
    const void *copy = size_bytes ? memcpy(*next, bytes, size_bytes) : NULL;

    *next += padded(size_bytes);
    return copy;
}

static bool enqueue(struct sb_profiler_delivery *delivery, const struct sb_job *job)
{
    const struct sb_snapshot *snapshot = &job->snapshot;
    size_t size_bytes =
        sizeof(struct node) + padded(job->data_bytes) + padded(snapshot->extra_bytes);

    for (size_t i = 0; i < SB_SNAPSHOT_STACKS; i++)
        size_bytes += padded(snapshot->stacks[i].size_bytes);
    struct node *node =
        queue.size_bytes + size_bytes <= MAX_QUEUED_BYTES ? malloc(size_bytes) : NULL;
    if (!node)
        return false;

    unsigned char *next = node->data;
    *node = (struct node){ .size_bytes = size_bytes, .delivery = delivery, .job = *job };
    if (job->kind == SB_JOB_WALK)
        node->job.out_end = NULL;
    if (snapshot->event) {
        node->event = *snapshot->event;
        node->job.snapshot.event = &node->event;
    }
    node->job.data = copy_to(&next, job->data, job->data_bytes);
    node->job.snapshot.extra = copy_to(&next, snapshot->extra, snapshot->extra_bytes);
    for (size_t i = 0; i < SB_SNAPSHOT_STACKS; i++)
        node->job.snapshot.stacks[i].bytes =
            copy_to(&next, snapshot->stacks[i].bytes, snapshot->stacks[i].size_bytes);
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

void sb_job_queue_send(struct sb_profiler_delivery *delivery, const struct sb_job *job)
{
    pthread_mutex_lock(&queue.lock);
    if (queue.post && enqueue(delivery, job)) {
        if (!queue.busy && !queue.posted)
            queue.posted = queue.post(queue.context, executor_task, NULL) == 0;
    } else {
        while (queue.busy)
            pthread_cond_wait(&queue.rested, &queue.lock);
        work(delivery, job);
    }
    pthread_mutex_unlock(&queue.lock);
}

uint64_t sb_job_queue_tend(void)
{
    uint64_t deadline_ns = UINT64_MAX;

    pthread_mutex_lock(&queue.lock);
    if (queue.first && !queue.busy) {
        if (queue.posted && sb_now_ns() < queue.waiting_since_ns + MAX_WAIT_NS)
            deadline_ns = queue.waiting_since_ns + MAX_WAIT_NS;
        else
            work(NULL, NULL);
    }
    pthread_mutex_unlock(&queue.lock);
    return deadline_ns;
}

void sb_job_queue_set_executor(stackbeat_post_function *post, void *context)
{
    pthread_mutex_lock(&queue.lock);
    queue.post = post;
    queue.context = context;
    queue.posted = false;
    pthread_mutex_unlock(&queue.lock);
}

/* The child has none of the executor's threads. */
void sb_job_queue_after_fork(void)
{
    queue = (struct queue){ .lock = PTHREAD_MUTEX_INITIALIZER, .rested = PTHREAD_COND_INITIALIZER };
}
