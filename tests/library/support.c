#include "support.h"

#include "base/procfs.h"
#include "labels/format.h"

#include <dlfcn.h>
#include <inttypes.h>

void check_ok(int result, const char *call, const char *file, int line)
{
    if (result != 0)
        fail_msg("%s:%d: %s gave %d: %s", file, line, call, result, stackbeat_last_error());
}

__attribute__((format(printf, 3, 4))) static void append(char *text, size_t room,
                                                         const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text + used, room - used, format, arguments);
    va_end(arguments);
}

void describe_items(const struct stackbeat_item *items, size_t count, char *out, size_t room)
{
    append(out, room, " ");
    for (size_t i = 0; i < count; i++) {
        char buffer[SB_LABEL_NAME_BYTES];
        const char *name = sb_metadata_label_name(&items[i], buffer);

        if (items[i].text)
            append(out, room, "%s=%s ", name, items[i].text);
        else
            append(out, room, "%s=%" PRId64 " ", name, items[i].number);
    }
}

/* ---- The builder ---- */

__attribute__((no_sanitize("thread"))) static size_t record_metadata(void *context, int32_t thread,
                                                                     void *buffer, size_t room)
{
    static uint64_t serial;

    (void)context, (void)thread, (void)room;
    *(uint64_t *)buffer = ++serial;
    return sizeof serial;
}

static void profile_started(void *context, const struct stackbeat_profile_info *info)
{
    (void)info;
    ((struct kept *)context)->starts++;
}

static void describe_frames(const struct stackbeat_sample *sample, struct kept_sample *out)
{
    strcpy(out->stack, " ");
    out->all_have_modules = true;
    for (size_t i = 0; i < sample->frame_count; i++) {
        const struct stackbeat_frame *frame = &sample->frames[i];
        const char *file = strrchr(stackbeat_module_path(frame->module), '/');
        Dl_info symbol = { .dli_sname = frame->name };

        out->all_have_modules &= frame->module != NULL;
        /* dladdr() is slow. */
        if (i > 16 && i + 16 < sample->frame_count)
            continue;
        if (!frame->name && !dladdr((void *)frame->address, &symbol))
            symbol.dli_sname = NULL;
        if (symbol.dli_sname) {
            append(out->stack, sizeof out->stack, "%s ", symbol.dli_sname);
            out->reaches_thread_main |= strcmp(symbol.dli_sname, "target_main") == 0;
        }
        if (file && !strstr(out->modules, file))
            append(out->modules, sizeof out->modules, "%s", file);
    }
}

static void sample_completed(void *context, const struct stackbeat_sample *sample)
{
    struct kept *kept = context;

    if (kept->sample_count == KEPT_MAX)
        return;
    struct kept_sample *out = &kept->samples[kept->sample_count];
    out->fields = *sample;
    out->delivered_on = stackbeat_thread_id();
    describe_frames(sample, out);
    describe_items(sample->items, sample->item_count, out->items, sizeof out->items);
    if (sample->recorded_bytes == sizeof out->recorded_serial)
        out->recorded_serial = *(const uint64_t *)sample->recorded;
    kept->sample_count++;
}

static void add_unsampled(void *context, int32_t thread, uint64_t weight_ns)
{
    (void)thread;
    ((struct kept *)context)->unsampled_ns += weight_ns;
}

static void apply_to_period(void *context, const struct stackbeat_item *item, int32_t thread,
                            uint64_t start_ns, uint64_t end_ns)
{
    struct kept *kept = context;

    append(kept->requests, sizeof kept->requests,
           "%s for %" PRIu64 " ns:", thread ? "thread" : "all", end_ns - start_ns);
    describe_items(item, 1, kept->requests, sizeof kept->requests);
}

static void apply_to_profile(void *context, const struct stackbeat_item *item, int32_t thread)
{
    struct kept *kept = context;

    append(kept->requests, sizeof kept->requests, "%s:", thread ? "thread" : "all");
    describe_items(item, 1, kept->requests, sizeof kept->requests);
}

static int profile_completed(void *context, const struct stackbeat_profile_info *info)
{
    struct kept *kept = context;

    kept->info = *info;
    kept->completions++;
    return 0;
}

static void destroy(void *context)
{
    ((struct kept *)context)->destructions++;
}

struct kept *kept_create(void)
{
    static struct kept pool[48];
    static atomic_size_t used;
    size_t index = used++;

    assert_true(index < sizeof pool / sizeof *pool);
    pool[index].builder = (struct stackbeat_builder){
        sizeof(struct stackbeat_builder),
        &pool[index],
        record_metadata,
        profile_started,
        sample_completed,
        add_unsampled,
        apply_to_period,
        apply_to_profile,
        profile_completed,
        destroy,
    };
    return &pool[index];
}

uint64_t kept_weight(const struct kept *kept, const char *text)
{
    uint64_t weight_ns = 0;

    for (int i = 0; i < kept->sample_count; i++)
        if (strstr(kept->samples[i].stack, text))
            weight_ns += kept->samples[i].fields.weight_ns;
    return weight_ns;
}

/* ---- Profilers ---- */

struct stackbeat_profiler *create_profiler(struct stackbeat_profiler_options options,
                                           struct kept *kept)
{
    static const struct stackbeat_builder nothing = { .size = sizeof nothing };
    struct stackbeat_profiler *profiler = NULL;

    options.size = sizeof options;
    if (!options.builder)
        options.builder = kept ? &kept->builder : &nothing;
    assert_ok(stackbeat_profiler_create(&options, &profiler));
    return profiler;
}

struct stackbeat_profiler *start_profiler(struct stackbeat_profiler_options options,
                                          struct kept *kept)
{
    struct stackbeat_profiler *profiler = create_profiler(options, kept);

    assert_ok(stackbeat_profiler_start(profiler));
    return profiler;
}

struct stackbeat_statistics finish_profiler(struct stackbeat_profiler *profiler)
{
    struct stackbeat_statistics statistics = { .size = sizeof statistics };

    assert_ok(stackbeat_profiler_wait(profiler));
    assert_ok(stackbeat_profiler_statistics(profiler, &statistics));
    stackbeat_profiler_destroy(profiler);
    return statistics;
}

struct stackbeat_statistics stop_profiler(struct stackbeat_profiler *profiler)
{
    assert_ok(stackbeat_profiler_stop(profiler));
    return finish_profiler(profiler);
}

/* ---- Targets ---- */

NAMED void park(void *argument)
{
    struct target *target = argument;

    target->ready = true;
    if (sem_wait(&target->release) != 0)
        abort(); /* the profiler must never interrupt a wait */
}

NAMED void keep_busy(void *argument)
{
    struct target *target = argument;

    target->ready = target->spinning = true;
    while (!target->leaving)
        spin(100000);
}

NAMED void *target_main(void *argument)
{
    struct target *target = argument;

    target->tid = stackbeat_thread_id();
    target->body(target);
    return NULL;
}

static bool is_settled(const struct target *target)
{
    char text[32];

    return target->ready &&
           ((sb_procfs_read(0, (uint32_t)target->tid, "syscall", text, sizeof text) == 0 &&
             strcmp(text, "running") != 0) ||
            target->spinning);
}

void target_start(struct target *target, void (*body)(void *target), void *argument)
{
    *target = (struct target){ .body = body, .argument = argument };
    sem_init(&target->release, 0, 0);
    assert_int_equal(pthread_create(&target->thread, NULL, target_main, target), 0);
    WAIT_UNTIL(is_settled(target));
}

void target_end(struct target *target)
{
    target->leaving = true;
    sem_post(&target->release);
    pthread_join(target->thread, NULL);
}

void *plugin_open(char letter, plugin_function **out)
{
    char path[sizeof PLUGIN_FOLDER + 32];

    snprintf(path, sizeof path, PLUGIN_FOLDER "/liblibrary_plugin_%c.so", letter);
    void *handle = dlopen(path, RTLD_NOW);
    assert_non_null(handle);
    *out = (plugin_function *)dlsym(handle, "plugin_call");
    return handle;
}

bool sampling_thread_exists(void)
{
    sb_id_list threads = { 0 };
    bool found = false;
    char name[32];

    assert_int_equal(sb_procfs_list_threads(0, &threads), 0);
    for (size_t i = 0; i < threads.count; i++)
        found |= sb_procfs_read(0, threads.items[i], "comm", name, sizeof name) == 0 &&
                 strcmp(name, "stackbeat") == 0;
    free(threads.items);
    return found;
}

long resident_kib(void)
{
    char text[128], *after_size;

    assert_int_equal(sb_procfs_read(0, 0, "statm", text, sizeof text), 0);
    strtol(text, &after_size, 10);
    return strtol(after_size, NULL, 10) * (getpagesize() / 1024);
}
