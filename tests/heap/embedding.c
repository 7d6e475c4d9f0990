/* Profiles its own heap in the way that its first argument names. */
#include "claims.h"

#include <errno.h>
#include <pthread.h>
#include <stackbeat/always_on.h>
#include <stackbeat/heap.h>
#include <stackbeat/metadata.h>
#include <stackbeat/profiler.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *blocks[100];

SITE before_the_profile(void)
{
    blocks[0] = used(malloc(1000));
    blocks[1] = used(malloc(2000));
}

SITE for_a_tenant(void)
{
    used(malloc(300));
    free(used(malloc(5000000)));
    CLAIM(2, 5000300, 1, 300);
}

/* Its first block has the address of the memory that it is cut from. */
SITE from_an_arena(char *memory)
{
    errno = EDOM;
    for (int i = 0; i < 10; i++)
        stackbeat_heap_allocated(memory + 100 * i, 100);
    for (int i = 0; i < 4; i++)
        stackbeat_heap_freed(memory + 100 * i);
    stackbeat_heap_allocated(NULL, 1);
    stackbeat_heap_freed(NULL);
    CHECK(errno == EDOM);
    CLAIM(10, 1000, 6, 600);
}

SITE arena_memory(char **out)
{
    *out = used(malloc(1000));
    CLAIM(1, 1000, 1, 1000);
}

SITE in_a_thread(void)
{
    for (int i = 0; i < 20000; i++)
        free(used(malloc(10)));
    used(malloc(7));
    CLAIM(20001, 200007, 1, 7);
}

static void *run_thread(void *unused)
{
    in_a_thread();
    return unused;
}

SITE in_a_request(bool is_slow)
{
    const struct stackbeat_item slow = { .name = "slow", .text = "yes" };
    uint64_t start_ns = stackbeat_now_ns();

    used(malloc(is_slow ? 11 : 13));
    free(used(malloc(is_slow ? 100 : 200)));
    if (is_slow)
        CHECK(stackbeat_item_apply_to_period(&slow, STACKBEAT_SCOPE_THREAD, start_ns,
                                             stackbeat_now_ns()) == 0);
}

static void *serve_requests(void *is_ever_slow)
{
    for (int i = 0; i < (is_ever_slow ? 24000 : 6000); i++)
        in_a_request(is_ever_slow && i % 3 == 0);
    return NULL;
}

/* There are more blocks and items than the profiler holds back, but the second thread alone cannot
 * push a request out of reach. */
static void label_after_the_fact(void)
{
    const struct stackbeat_item release = { .name = "release", .text = "7" };
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, serve_requests, NULL) == 0);
    serve_requests(&thread);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(stackbeat_item_apply_to_profiles(&release, STACKBEAT_SCOPE_PROCESS) == 0);
}

static void work(void)
{
    pthread_t thread;
    char *memory;

    stackbeat_label_set("tenant", "blue");
    stackbeat_label_set("memory", "mine");
    for_a_tenant();
    stackbeat_label_set("tenant", NULL);
    stackbeat_label_set("memory", NULL);
    arena_memory(&memory);
    from_an_arena(memory);
    CHECK(pthread_create(&thread, NULL, run_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static struct stackbeat_profiler *start_second(const char *path)
{
    const struct stackbeat_pprof_options pprof = { .size = sizeof pprof, .path = path };
    struct stackbeat_profiler_options options = { .size = sizeof options,
                                                  .thread = STACKBEAT_ALL_THREADS,
                                                  .clock = STACKBEAT_CLOCK_WALL,
                                                  .interval_ns = 10000000 };
    struct stackbeat_profiler *profiler;

    CHECK(stackbeat_pprof_builder_create(&pprof, &options.builder) == 0);
    CHECK(stackbeat_profiler_create(&options, &profiler) == 0 &&
          stackbeat_profiler_start(profiler) == 0);
    return profiler;
}

static void profile(void)
{
    CHECK(stackbeat_heap_stop() == -EINVAL && stackbeat_heap_start(UINT64_MAX) == -EINVAL);
    CHECK(stackbeat_heap_start(0) == 0 && stackbeat_heap_stop() == 0);
    CHECK(stackbeat_heap_start(1) == 0);
    CHECK(stackbeat_heap_start(1) == -EALREADY);
    before_the_profile();
    CHECK(stackbeat_start("own.pb.gz") == 0);

    struct stackbeat_profiler *second = start_second("second.pb.gz");
    work();
    free(blocks[0]);
    stackbeat_profiler_destroy(second);
}

SITE leaking(int steps)
{
    for (int i = 0; i < steps; i++) {
        used(malloc(1000));
        usleep(5000);
    }
}

SITE leaking_in_child(void)
{
    used(malloc(4000));
}

static void always_on(void)
{
    const struct stackbeat_always_on_options options = { .size = sizeof options,
                                                         .window_ns = 100000000 };

    CHECK(stackbeat_heap_start(1) == 0 && stackbeat_always_on_start("spool", &options) == 0);
    leaking(100);
    if (fork() == 0) {
        while (access("child may go on", F_OK) != 0)
            usleep(10000);
        leaking_in_child();
        exit(0);
    }
    puts("forked");
    fflush(stdout);
    wait(NULL);
}

int main(int count, char **words)
{
    CHECK(count == 2);
    if (strcmp(words[1], "profile") == 0)
        profile();
    else if (strcmp(words[1], "always-on") == 0)
        always_on();
    else if (strcmp(words[1], "requests") == 0)
        label_after_the_fact();
    else if (strcmp(words[1], "profile-requests") == 0)
        CHECK(stackbeat_heap_start(1) == 0 && stackbeat_start("own.pb.gz") == 0 &&
              (label_after_the_fact(), stackbeat_stop()) == 0);
    else if (strcmp(words[1], "work") == 0)
        work();
    else
        printf("%d %s\n", stackbeat_heap_start(0) == -ENOTSUP, stackbeat_last_error());
}
