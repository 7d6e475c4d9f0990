/* Fails each allocation of the library in turn, once and for good. Sanitizers find the leaks. */
#include "support.h"

#include <sys/mman.h>

static atomic_long countdown = -1;
static atomic_bool keeps_failing, has_failed;

static bool should_fail(void)
{
    if ((has_failed && keeps_failing) || (countdown >= 0 && countdown-- == 0)) {
        has_failed = true;
        errno = ENOMEM;
        return true;
    }
    return false;
}

// NOLINTBEGIN(*-reserved-identifier, *-macro-parentheses)
#define WRAP(type, name, failure, parameters, arguments)          \
    type __real_##name parameters;                                \
    type __wrap_##name parameters                                 \
    {                                                             \
        return should_fail() ? failure : __real_##name arguments; \
    }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int fd, off_t offset),
     (at, size, access, flags, fd, offset))
WRAP(int, pthread_create, EAGAIN,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument),
     (thread, attributes, run, argument))

int __wrap_asprintf(char **out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = should_fail() ? -1 : vasprintf(out, format, arguments);
    va_end(arguments);
    return length;
}
// NOLINTEND(*-reserved-identifier, *-macro-parentheses)

static void fail_each_allocation(int (*scenario)(void))
{
    for (int lasting = 0; lasting < 2; lasting++) {
        int errors = 0, result;
        long index = 0;

        keeps_failing = lasting;
        for (bool failed = true; failed; index++) {
            countdown = index;
            result = scenario();
            countdown = -1;
            failed = atomic_exchange(&has_failed, false);
            if (result != 0 && result != -ENOMEM && result != -EAGAIN)
                fail_msg("allocation %ld: %d, %s", index, result, stackbeat_last_error());
            errors += result != 0;
        }
        assert_ok(result);
        assert_true(errors > 0);
    }
}

static struct target parked;
static char path[64];

static void insert_frame(void *context, struct stackbeat_walk *walk)
{
    (void)context;
    stackbeat_walk_insert_frame(walk, 0, "script");
}

static int run_profiler(struct stackbeat_profiler *profiler)
{
    const struct stackbeat_unwinder unwinder = { sizeof unwinder, .end_walk = insert_frame };
    int result = stackbeat_profiler_add_unwinder(profiler, &unwinder);

    result = result ?: stackbeat_profiler_add_thread(profiler, parked.tid);
    result = result ?: stackbeat_profiler_start(profiler);
    result = result
                 ?: stackbeat_item_apply_to_profiles(&(struct stackbeat_item){ .name = "item" },
                                                     STACKBEAT_SCOPE_PROCESS);
    return result ?: stackbeat_profiler_wait(profiler);
}

static int profile_to_a_file(void)
{
    const struct stackbeat_pprof_options pprof = { sizeof pprof, .path = path };
    struct stackbeat_profiler_options options = {
        sizeof options, STACKBEAT_ADDED_THREADS, STACKBEAT_CLOCK_WALL, 2, .interval_ns = MS / 10,
    };
    struct stackbeat_profiler *profiler;
    int result = stackbeat_pprof_builder_create(&pprof, &options.builder);

    if (result < 0)
        return result;
    result = stackbeat_profiler_create(&options, &profiler);
    if (result < 0) {
        options.builder->destroy(options.builder->context);
        return result;
    }
    result = run_profiler(profiler);
    stackbeat_profiler_destroy(profiler);
    return result;
}

static int refuse(void *context, void (*task)(void *), void *argument)
{
    (void)context, (void)task, (void)argument;
    return -1;
}

static int start_and_stop_through_the_queue(void)
{
    stackbeat_executor_set(refuse, NULL);
    int result = stackbeat_start(path) ?: stackbeat_stop();
    stackbeat_executor_set(NULL, NULL);
    return result;
}

static void ignore(void *context, const struct stackbeat_pprof *profile)
{
    (void)context, (void)profile;
}

static int profile_continuously(void)
{
    const struct stackbeat_client client = { sizeof client, .receive = ignore };
    const struct stackbeat_thread_profiler_options options = { sizeof options, .client = &client };
    struct stackbeat_thread_profiler *profiler = NULL;
    int result = stackbeat_thread_profiler_start(&options, &profiler);

    stackbeat_thread_profiler_destroy(profiler);
    return result;
}

static int use_modules(void)
{
    const struct stackbeat_module_options module = { sizeof module, 1, 1000, 10, .name = "a" };
    struct stackbeat_module_cache *cache = NULL;
    int result =
        stackbeat_module_cache_create(&cache) ?: stackbeat_module_cache_add(cache, &module, NULL);

    stackbeat_module_cache_destroy(cache);
    return result;
}

static int set_a_new_label(void)
{
    static int serial;
    char name[16];

    snprintf(name, sizeof name, "name%d", serial++);
    return stackbeat_label_set(name, "value");
}

static void a_failed_allocation_is_an_error(void **state)
{
    (void)state;
    snprintf(path, sizeof path, "/tmp/stackbeat-allocation-test-%d.pb.gz", getpid());
    target_start(&parked, park, NULL);
    fail_each_allocation(set_a_new_label);
    fail_each_allocation(use_modules);
    fail_each_allocation(profile_to_a_file);
    fail_each_allocation(start_and_stop_through_the_queue);
    fail_each_allocation(profile_continuously);
    target_end(&parked);
    unlink(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_allocation_is_an_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
