/* The ledger is cut whenever a profile begins or ends, and each running profile gets the piece. */
#include "base/clock.h"
#include "base/error.h"
#include "engine/heap_ledger.h"
#include "engine/own_allocator.h"
#include "library/heap.h"
#include "library/profiler.h"

#include <errno.h>
#include <stdio.h>

/* While no profile runs, the ledger keeps little more than the live blocks. */
#define UNWANTED_WINDOW_NS (10 * SB_NS_PER_S)

static struct books {
    struct sb_heap_ledger *ledger; /* NULL while the heap is not sampled */
    const struct sb_process *process;
    char process_name[SB_THREAD_NAME_BYTES + 1];
    bool has_searched_executable;
    uint64_t cut_ns;
    int failure;
    struct sb_heap_subscriber *subscribers;
} books;

static void cut(void)
{
    struct sb_heap_rows *rows = NULL;

    if (!books.ledger)
        return;
    if (!books.has_searched_executable && books.process && books.process->executable) {
        books.has_searched_executable = true;
        sb_note_own_allocator(books.process->executable, sb_heap_ledger_profile(books.ledger));
    }
    books.cut_ns = sb_now_ns();
    int error = sb_heap_ledger_cut(books.ledger, books.cut_ns, &rows);

    for (struct sb_heap_subscriber *each = books.subscribers; each; each = each->next)
        each->failure = each->failure ?: error ?: sb_heap_rows_deliver(rows, each->builder);
    sb_heap_rows_destroy(rows);
}

static void open_books(void *unused, const struct stackbeat_profile_info *info)
{
    (void)unused;
    books = (struct books){ .process = sb_delivery_profiler()->collection.process,
                            .cut_ns = info->start_ns,
                            .subscribers = books.subscribers };
    snprintf(books.process_name, sizeof books.process_name, "%s", program_invocation_short_name);
    books.failure = sb_heap_ledger_create(info->start_ns, &books.ledger);
}

static int close_books(void *unused, const struct stackbeat_profile_info *info)
{
    (void)unused, (void)info;
    cut();
    sb_heap_ledger_destroy(books.ledger);
    books.ledger = NULL;
    return books.failure ? sb_fail_no_memory() : 0;
}

struct stackbeat_builder sb_heap_builder(void)
{
    return (struct stackbeat_builder){ .size = sizeof(struct stackbeat_builder),
                                       .profile_started = open_books,
                                       .profile_completed = close_books };
}

int sb_heap_add_sample(const struct sb_walked_sample *sample)
{
    struct sb_walked_sample named = *sample;

    if (!books.subscribers && sample->snapshot->time_ns > books.cut_ns + UNWANTED_WINDOW_NS)
        cut();
    named.process_name = books.process_name;
    return books.ledger ? sb_heap_ledger_add(books.ledger, &named) : 0;
}

int sb_heap_add_release(void *context, const struct sb_process *process, uint64_t time_ns,
                        const struct sb_release *release)
{
    (void)context;
    return books.ledger
               ? sb_heap_ledger_release(books.ledger, sb_heap_key_of(process), time_ns, release)
               : 0;
}

int sb_heap_add_item(void *context, uint32_t pid, const struct sb_item_request *request)
{
    (void)context;
    return books.ledger ? sb_heap_ledger_label(books.ledger, pid, request) : 0;
}

static void unlink_subscriber(struct sb_heap_subscriber **link)
{
    (*link)->builder = NULL;
    *link = (*link)->next;
}

/* Windows that follow each other share one cut, whichever of the two comes to it first. */
void sb_heap_subscribe(struct sb_heap_subscriber *subscriber, struct sb_builder *builder,
                       uint64_t start_ns)
{
    const struct stackbeat_profiler *profiler = sb_delivery_profiler();

    if (!profiler || profiler->options.thread != STACKBEAT_ALL_THREADS)
        return;
    if (books.cut_ns < start_ns)
        cut();
    for (struct sb_heap_subscriber **link = &books.subscribers; *link;) {
        if ((*link)->end_ns <= start_ns)
            unlink_subscriber(link);
        else
            link = &(*link)->next;
    }
    uint64_t duration_ns = profiler->options.duration_ns;

    *subscriber =
        (struct sb_heap_subscriber){ builder, duration_ns ? start_ns + duration_ns : SB_NEVER,
                                     .next = books.subscribers };
    books.subscribers = subscriber;
}

struct sb_heap_subscriber *sb_heap_subscribers(void)
{
    return books.subscribers;
}

int sb_heap_unsubscribe(struct sb_heap_subscriber *subscriber)
{
    if (!subscriber->builder)
        return subscriber->failure;
    cut();
    for (struct sb_heap_subscriber **link = &books.subscribers; *link; link = &(*link)->next) {
        if (*link == subscriber) {
            unlink_subscriber(link);
            break;
        }
    }
    return subscriber->failure;
}

void sb_heap_delivery_after_fork(void)
{
    books = (struct books){ 0 };
}
