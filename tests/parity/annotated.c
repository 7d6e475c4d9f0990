/* Says all that the library lets a program say about its samples, and prints its claims as a host
 * does: annotated [cpu|wall PATH]. With arguments, it runs a profiler and two unwinders itself. */
#include "../hosts/programs/host.h"

#include <stackbeat/profiler.h>

#define OK(call) ((call) == 0 ? (void)0 : fail(stackbeat_last_error(), __FILE__, __LINE__))

enum { TASKS = 4 };

/* What a made-up interpreter is running, for each of its two unwinders. */
static const char *volatile script, *volatile module;

static size_t capture_name(void *context, int32_t thread, void *buffer, size_t room)
{
    const char *name = *(const char *volatile *)context;

    if (!name || thread != getpid() || strlen(name) >= room)
        return 0;
    return strlen(strcpy(buffer, name)) + 1;
}

FRAME static void interpret(const char *name)
{
    script = name;
    module = "module.js";
    spent("main;interpret;hot", hot(60));
    script = module = NULL;
}

static void insert_name(void *context, struct stackbeat_walk *walk)
{
    const void *name;

    (void)context;
    if (stackbeat_walk_captured(walk, &name) == 0)
        return;
    for (size_t i = 0; i < stackbeat_walk_frame_count(walk); i++)
        if (stackbeat_walk_function(walk, i) == (uintptr_t)interpret) {
            stackbeat_walk_insert_frame(walk, i, name);
            return;
        }
}

static struct stackbeat_profiler *start_profiler(const char *mode, const char *path)
{
    const struct stackbeat_pprof_options output = { .size = sizeof output, .path = path };
    struct stackbeat_profiler_options options = {
        .size = sizeof options,
        .thread = STACKBEAT_ALL_THREADS,
        .clock = strcmp(mode, "wall") ? STACKBEAT_CLOCK_CPU : STACKBEAT_CLOCK_WALL,
        .interval_ns = 1000000,
    };
    struct stackbeat_unwinder unwinder = { .size = sizeof unwinder,
                                           .capture = capture_name,
                                           .end_walk = insert_name };
    struct stackbeat_profiler *profiler;

    OK(stackbeat_pprof_builder_create(&output, &options.builder));
    OK(stackbeat_profiler_create(&options, &profiler));
    unwinder.context = (void *)&script;
    OK(stackbeat_profiler_add_unwinder(profiler, &unwinder));
    unwinder.context = (void *)&module;
    OK(stackbeat_profiler_add_unwinder(profiler, &unwinder));
    OK(stackbeat_profiler_start(profiler));
    return profiler;
}

INLINED void work_and_wait(const char *name)
{
    char stack[64];

    snprintf(stack, sizeof stack, "%s;hot", name);
    double start = clock_ms(CLOCK_MONOTONIC);
    spent(stack, hot(60));
    CHECK(usleep(60000) == 0);
    elapsed(name, clock_ms(CLOCK_MONOTONIC) - start);
}

#define STAGE(name)                       \
    FRAME static void *name(void *unused) \
    {                                     \
        work_and_wait(#name);             \
        return unused;                    \
    }

STAGE(unlabelled)
STAGE(for_tenant)
STAGE(bystander)
STAGE(slow_request)

FRAME static void task(void)
{
    OK(stackbeat_work_begin());
    spent("task;hot", hot(25));
}

FRAME static void *run_tasks(void *unused)
{
    for (int i = 0; i < TASKS; i++)
        task();
    return unused;
}

FRAME static void send_reply(uint64_t size_bytes)
{
    OK(stackbeat_sample_now("sent", "bytes", size_bytes));
}

FRAME static void *miss_cache(void *unused)
{
    for (int i = 0; i < 300; i++)
        OK(stackbeat_sample_now("misses", "count", 1));
    return unused;
}

int main(int argc, char **argv)
{
    struct stackbeat_profiler *profiler = argc == 3 ? start_profiler(argv[1], argv[2]) : NULL;
    const struct stackbeat_metadata *shard;

    unlabelled(NULL);

    OK(stackbeat_metadata_register("shard", STACKBEAT_SCOPE_PROCESS, &shard));
    OK(stackbeat_metadata_set_number(shard, 3, 42));
    OK(stackbeat_label_set("tenant", "bleu café"));
    pthread_t thread = start_thread(bystander, NULL);
    for_tenant(NULL);
    send_reply(1000);
    join(thread);
    OK(stackbeat_label_set("tenant", NULL));
    OK(stackbeat_metadata_remove(shard, 3));

    uint64_t start_ns = stackbeat_now_ns();
    slow_request(NULL);
    send_reply(234);
    OK(stackbeat_item_apply_to_period(&(struct stackbeat_item){ .name = "slow", .text = "yes" },
                                      STACKBEAT_SCOPE_THREAD, start_ns, stackbeat_now_ns()));
    OK(stackbeat_item_apply_to_profiles(&(struct stackbeat_item){ .name = "build", .number = 7 },
                                        STACKBEAT_SCOPE_PROCESS));

    run_threads(1, run_tasks);
    run_threads(1, miss_cache);
    interpret("first_script");
    interpret("second_script");
    if (profiler) {
        OK(stackbeat_profiler_stop(profiler));
        OK(stackbeat_profiler_wait(profiler));
    }
    return 0;
}
