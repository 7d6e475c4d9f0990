/* What the library's tests share: a builder that keeps all it is given, and threads to sample. */
#ifndef SB_TESTS_LIBRARY_SUPPORT_H
#define SB_TESTS_LIBRARY_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "../support/burn.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stackbeat/thread_profiler.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MS UINT64_C(1000000)
#define DAY (MS * 1000 * 3600 * 24)

/* A function that dladdr() can name. */
#define NAMED FRAME __attribute__((visibility("default")))

#define assert_ok(call) check_ok(call, #call, __FILE__, __LINE__)
void check_ok(int result, const char *call, const char *file, int line);

#define WAIT_UNTIL(condition)                                        \
    for (int waited_ms = 0; !(condition); waited_ms++, usleep(1000)) \
        if (waited_ms > 20000)                                       \
    fail_msg("it never came true: " #condition)

struct kept_sample {
    struct stackbeat_sample fields; /* without its pointers */
    char stack[256];                /* the innermost frames that have names: " leaf caller " */
    char items[128];                /* " name=value name[key]=value " */
    char modules[256];              /* the files of the innermost frames */
    bool reaches_thread_main, all_have_modules;
    uint64_t recorded_serial; /* record_metadata counts its calls */
    int32_t delivered_on;
};

enum { KEPT_MAX = 4096 };

struct kept {
    struct stackbeat_builder builder;
    struct stackbeat_profile_info info;
    atomic_int sample_count, starts, completions, destructions;
    uint64_t unsampled_ns;
    char requests[512]; /* "thread for 5 ns: name=value all: name=value " */
    struct kept_sample samples[KEPT_MAX];
};

/* It lasts until the program ends. */
struct kept *kept_create(void);

/* The weight of the samples whose `stack` holds the text; "" counts all. */
uint64_t kept_weight(const struct kept *kept, const char *text);

/* Fills in the size and the builder. */
struct stackbeat_profiler *create_profiler(struct stackbeat_profiler_options options,
                                           struct kept *kept);
struct stackbeat_profiler *start_profiler(struct stackbeat_profiler_options options,
                                          struct kept *kept);

/* Waits for the profile, destroys the profiler and returns its statistics. */
struct stackbeat_statistics finish_profiler(struct stackbeat_profiler *profiler);
struct stackbeat_statistics stop_profiler(struct stackbeat_profiler *profiler);

/* A thread that runs target_main(), then `body`. A body calls park() or keep_busy(). */
struct target {
    pthread_t thread;
    _Atomic int32_t tid;
    atomic_bool ready, spinning, leaving;
    sem_t release;
    void (*body)(void *target);
    void *argument;
};

void park(void *target);
void keep_busy(void *target);

/* Returns once the thread is asleep in park(), or is in keep_busy(). */
void target_start(struct target *target, void (*body)(void *target), void *argument);
void target_end(struct target *target);

/* Opens plugin 'a' or 'b', whose one function calls another. */
typedef void plugin_function(void (*function)(void *), void *argument);
void *plugin_open(char letter, plugin_function **out);

/* Writes the items as in struct kept_sample. */
void describe_items(const struct stackbeat_item *items, size_t count, char *out, size_t room);

bool sampling_thread_exists(void);
long resident_kib(void);

#endif
