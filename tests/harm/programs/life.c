/* Takes the steps that its arguments name, in their order: life PROFILER STEP...
 * PROFILER is none, start, wall or always. The library is found with dlopen(), so it may or may not
 * have been linked in. The plugin, which is this file too, takes one step in its constructor and
 * one in its destructor, where the loader's lock is held. */
#ifdef PLUGIN
void take_step(void);

__attribute__((constructor, destructor)) static void on_load_or_unload(void)
{
    take_step();
}
#else
#include "scenario.h"

#include <stackbeat/always_on.h>
#include <stackbeat/stackbeat.h>

#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>

#define CALL(function, ...) ((__typeof__(&function))dlsym(library, #function))(__VA_ARGS__)

static const char *profiler;
static char **steps;
static void *library, *plugin;
static pthread_t predecessor, rival;
static atomic_bool is_over;
static sem_t locked;

static void take_remaining_steps(void);
void take_step(void);

static bool uses(const char *name)
{
    return strcmp(profiler, name) == 0;
}

static void load(void)
{
    if (!uses("none") && !library)
        CHECK(library = dlopen("libstackbeat.so", RTLD_NOW));
}

static void unload(void)
{
    CHECK(!library || dlclose(library) == 0);
    library = NULL;
}

static void check_call(int result)
{
    if (result != 0)
        fprintf(stderr, "%s\n", CALL(stackbeat_last_error));
    CHECK(result == 0);
}

static void start(void)
{
    const struct stackbeat_always_on_options options = {
        .size = sizeof options,
        .clock = uses("wall") ? STACKBEAT_CLOCK_WALL : STACKBEAT_CLOCK_CPU,
    };

    load();
    if (library)
        check_call(uses("start") ? CALL(stackbeat_start, "profile.pb.gz")
                                 : CALL(stackbeat_always_on_start, "spool", &options));
}

static void stop(void)
{
    if (library)
        check_call(uses("start") ? CALL(stackbeat_stop) : CALL(stackbeat_always_on_stop));
}

static void work(void)
{
    hot(WORK_MS);
}

/* The child takes the remaining steps, and the parent ends as the child does. */
static void fork_and_wait(void)
{
    CHECK(fflush(stdout) == 0);
    pid_t child = checked_fork();
    int status;

    if (child == 0)
        return;
    CHECK(waitpid(child, &status, 0) == child);
    printf("child's status %#x\n", status);
    exit(0);
}

static void *succeed(void *unused)
{
    join(predecessor);
    take_remaining_steps();
    return NULL;
}

/* A new thread takes the remaining steps, once this one has gone. */
static void hand_over(void)
{
    predecessor = pthread_self();
    start_thread(succeed, NULL);
    pthread_exit(NULL);
}

static void end_thread(void)
{
    pthread_exit(NULL);
}

static void cancel_thread(void)
{
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

static void exit_with_3(void)
{
    exit(3);
}

static void terminate(void)
{
    kill(getpid(), SIGTERM);
    pause();
}

static void open_library(void)
{
    void *maths = dlopen("libm.so.6", RTLD_NOW);

    CHECK(maths && dlclose(maths) == 0);
}

static void open_plugin(void)
{
    CHECK(plugin = dlopen("./plugin.so", RTLD_NOW));
}

static void close_plugin(void)
{
    CHECK(dlclose(plugin) == 0);
}

static int step_in_listing(struct dl_phdr_info *module, size_t size, void *unused)
{
    take_step();
    return 1;
}

/* The next step is taken with the lock of the loader's list held. */
static void list_modules(void)
{
    dl_iterate_phdr(step_in_listing, NULL);
}

static int stay_in_listing(struct dl_phdr_info *module, size_t size, void *unused)
{
    sem_post(&locked);
    while (pause())
        continue;
    return 1;
}

static void *list_for_ever(void *unused)
{
    dl_iterate_phdr(stay_in_listing, NULL);
    return NULL;
}

/* Another thread takes that lock for good. In a forked child nobody could release it anyway. */
static void lock_loader(void)
{
    CHECK(sem_init(&locked, 0, 0) == 0);
    start_thread(list_for_ever, NULL);
    CHECK(sem_wait(&locked) == 0);
}

static void *start_and_stop(void *unused)
{
    while (!is_over) {
        start();
        stop();
        usleep(100);
    }
    return NULL;
}

static void begin_restarts(void)
{
    load();
    rival = start_thread(start_and_stop, NULL);
}

static void end_restarts(void)
{
    is_over = true;
    join(rival);
}

/* Each child ends in another way, whatever the parent's other threads were doing. */
static void fork_often(void)
{
    CHECK(fflush(stdout) == 0);
    for (int i = 0; i < sized(12, 600); i++) {
        pid_t child = checked_fork();

        if (child == 0 && i % 2)
            pthread_exit(NULL);
        if (child == 0)
            exit(0);
        await_success(child);
        usleep((useconds_t)about(500));
    }
}

static void step_at_exit(void)
{
    CHECK(atexit(take_remaining_steps) == 0);
    exit(0);
}

void take_step(void)
{
    static const struct scenario all[] = {
        SCENARIO(load),        SCENARIO(unload),         SCENARIO(start),
        SCENARIO(stop),        SCENARIO(work),           SCENARIO(fork_and_wait),
        SCENARIO(hand_over),   SCENARIO(end_thread),     SCENARIO(cancel_thread),
        SCENARIO(exit_with_3), SCENARIO(terminate),      SCENARIO(open_library),
        SCENARIO(open_plugin), SCENARIO(close_plugin),   SCENARIO(list_modules),
        SCENARIO(lock_loader), SCENARIO(begin_restarts), SCENARIO(end_restarts),
        SCENARIO(fork_often),  SCENARIO(step_at_exit),
    };
    size_t i = 0;

    if (!*steps)
        return;
    while (strcmp(all[i].name, *steps) != 0)
        CHECK(++i < COUNT_OF(all));
    /* Buffered, so that it is lost if the process ends without exit(). */
    puts(*steps++);
    all[i].run();
}

static void take_remaining_steps(void)
{
    while (*steps)
        take_step();
}

static void say_goodbye(void)
{
    puts("exit handlers ran");
}

int main(int argc, char **argv)
{
    CHECK(argc > 1 && atexit(say_goodbye) == 0);
    profiler = argv[1];
    steps = argv + 2;
    take_remaining_steps();
    return 0;
}
#endif
