/* Runs under a limit on its address space, and needs nearly all that the limit leaves it. */
#include "scenario.h"

#define MIB ((size_t)KIB * KIB)

/* What this program and libc take themselves, with some to spare. */
enum { OWN_MIB = 5, THREADS = 100 };

static void set_limit(size_t mebibytes)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){ mebibytes * MIB, mebibytes * MIB }) == 0);
}

/* Leaves a tenth unused. */
static void use_the_rest(void)
{
    struct rlimit limit;

    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    CHECK(mmap(NULL, limit.rlim_cur / 10 * 9 - OWN_MIB * MIB, PROT_NONE,
               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    hot(WORK_MS);
}

static void exec_under(size_t mebibytes)
{
    set_limit(mebibytes);
    CHECK(execl("/proc/self/exe", "address_limit", "use_the_rest", NULL) == 0);
}

static void inherited(void)
{
    exec_under(60);
}

static void inherited_and_tight(void)
{
    exec_under(8);
}

static void set_while_running(void)
{
    warm_up();
    set_limit(60);
    use_the_rest();
}

static void *wait_for_ever(void *unused)
{
    while (pause())
        continue;
    return NULL;
}

/* The threads' stacks take half of the limit, so a profiler may not add much to each. */
static void many_small_threads(void)
{
    const size_t stack_bytes = 256 * KIB;
    pthread_attr_t small;
    pthread_t thread;

    set_limit(60);
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, stack_bytes) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&thread, &small, wait_for_ever, NULL) == 0);
    CHECK(mmap(NULL, 20 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    hot(WORK_MS);
}

RUN_ONE_OF(SCENARIO(use_the_rest), SCENARIO(inherited), SCENARIO(inherited_and_tight),
           SCENARIO(set_while_running), SCENARIO(many_small_threads))
