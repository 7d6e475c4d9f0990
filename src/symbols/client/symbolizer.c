#include "symbols/client/symbolizer.h"

#include "base/clock.h"
#include "base/complain.h"
#include "base/error.h"
#include "model/inspect.h"
#include "modules/module.h"
#include "symbols/client/apply_answer.h"
#include "symbols/client/folded_calls.h"
#include "symbols/client/reader_process.h"
#include "symbols/client/request.h"
#include "symbols/table_names.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_NS (60 * SB_NS_PER_S)
#define ADVANCE_BUDGET_NS (2 * SB_NS_PER_MS)

/* Advancing looks at no more new locations than this, to keep within its time. */
enum { ADVANCE_MAX_LOCATIONS = 1 << 16 };

/* A module, or in a profile that was read from a file, a mapping. */
struct name_target {
    struct sb_module *module;
    struct sb_module_names *table_names; /* for what the reader leaves unnamed */
    SB_ARRAY(uint32_t) waiting;          /* locations not yet asked about */
    uint32_t file_hash;                  /* tells when the number has passed to another module */
    bool breaks_reader, warned;
};

/* A request that awaits its answer. */
struct batch {
    size_t target;
    uint32_t *locations; /* NULL if the answer is not wanted */
    size_t count;
};

struct sb_symbolizer {
    struct sb_symbolizer_options options;
    struct sb_reader_process reader; /* stopped only if it cannot be started */
    uint64_t heard_ns;               /* when it last spoke, or was given work while idle */
    SB_ARRAY(struct name_target) targets;
    size_t next_target, waiting_count;
    SB_ARRAY(struct batch) batches; /* oldest first */
    uint32_t locations_seen;
    struct sb_naming_notes notes;
    SB_ARRAY(char *) warnings;
    struct sb_name_request request; /* scratch */
};

__attribute__((format(printf, 2, 3))) static void warn(struct sb_symbolizer *symbolizer,
                                                       const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) >= 0 && SB_ARRAY_PUSH(&symbolizer->warnings, text) < 0)
        free(text);
    va_end(arguments);
}

static void warn_of_module(struct sb_symbolizer *symbolizer, const struct sb_profile *profile,
                           const struct batch *batch, const char *text)
{
    struct name_target *target = &symbolizer->targets.items[batch->target];
    uint32_t mapping = profile->locations.items[batch->locations[0]].mapping;

    if (!target->warned)
        warn(symbolizer, "%s: %s", sb_profile_module_name(profile, mapping), text);
    target->warned = true;
}

static void start_reader(struct sb_symbolizer *symbolizer)
{
    if (sb_reader_process_start(&symbolizer->reader, &symbolizer->options) < 0)
        warn(symbolizer, "debug information is not used: %s", sb_last_error());
}

/* Takes over the batch's locations, if it returns true. */
static bool send_batch(struct sb_symbolizer *symbolizer, struct batch batch, int descriptor)
{
    if (SB_ARRAY_RESERVE(&symbolizer->batches, 1) < 0 ||
        !sb_reader_process_send(&symbolizer->reader, &symbolizer->request, descriptor))
        return false;
    if (symbolizer->batches.count == 0)
        symbolizer->heard_ns = sb_now_ns();
    symbolizer->batches.items[symbolizer->batches.count++] = batch;
    return true;
}

int sb_symbolizer_check(const struct sb_symbolizer_options *options)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    struct stat status;

    for (size_t i = 0; i < options->debug_dirs.count; i++) {
        int error = stat(options->debug_dirs.items[i], &status) < 0 ? errno
                    : S_ISDIR(status.st_mode)                       ? 0
                                                                    : ENOTDIR;

        if (error)
            return sb_fail(error, "cannot look for debug files in %s: %s",
                           options->debug_dirs.items[i], strerror(error));
    }
    if (options->debuginfod && (!servers || !servers[strspn(servers, " ")]))
        return sb_fail(EINVAL, "--debuginfod needs a server: set DEBUGINFOD_URLS, for example to "
                               "https://debuginfod.debian.net");
    return 0;
}

int sb_symbolizer_create(const struct sb_symbolizer_options *options, struct sb_symbolizer **out)
{
    struct sb_symbolizer *symbolizer = calloc(1, sizeof *symbolizer);

    if (!symbolizer)
        return sb_fail_no_memory();
    symbolizer->options = *options;
    if (options->timeout_ns == 0)
        symbolizer->options.timeout_ns = DEFAULT_TIMEOUT_NS;
    start_reader(symbolizer);
    *out = symbolizer;
    return 0;
}

void sb_symbolizer_prepare(struct sb_symbolizer *symbolizer)
{
    if (symbolizer->reader.keeper && sb_request_own_libc(&symbolizer->request))
        send_batch(symbolizer, (struct batch){ 0 }, -1);
}

/* Drops all that is tied to the current profile. */
static void forget_profile(struct sb_symbolizer *symbolizer)
{
    for (size_t i = 0; i < symbolizer->batches.count; i++) {
        free(symbolizer->batches.items[i].locations);
        symbolizer->batches.items[i].locations = NULL;
    }
    for (size_t i = 0; i < symbolizer->targets.count; i++) {
        struct name_target *target = &symbolizer->targets.items[i];

        sb_module_names_destroy(target->table_names);
        free(target->waiting.items);
        *target = (struct name_target){ .file_hash = target->file_hash,
                                        .breaks_reader = target->breaks_reader,
                                        .warned = target->warned };
    }
    free(symbolizer->notes.declarations.items);
    free(symbolizer->notes.callees);
    symbolizer->notes = (struct sb_naming_notes){ 0 };
    symbolizer->waiting_count = symbolizer->locations_seen = 0;
}

void sb_symbolizer_destroy(struct sb_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    sb_reader_process_stop(&symbolizer->reader);
    forget_profile(symbolizer);
    for (size_t i = 0; i < symbolizer->warnings.count; i++)
        free(symbolizer->warnings.items[i]);
    free(symbolizer->warnings.items);
    free(symbolizer->targets.items);
    free(symbolizer->batches.items);
    free(symbolizer);
}

static int enqueue(struct sb_symbolizer *symbolizer, size_t target, uint32_t location)
{
    int result = SB_ARRAY_PUSH(&symbolizer->targets.items[target].waiting, location);

    symbolizer->waiting_count += result == 0;
    return result;
}

static bool needs_source(const struct sb_profile *profile, uint32_t id)
{
    const struct sb_location *location = &profile->locations.items[id];

    if (location->mapping == 0 || sb_profile_location_kind(profile, id) != SB_FRAME_NATIVE)
        return false;
    if (location->line_count == 0)
        return true;
    const struct sb_profile_mapping *mapping = &profile->mappings.items[location->mapping];

    /* While recording, a name can only be one that an auxiliary unwinder gave. */
    return !mapping->module && !sb_location_has_source(profile, id);
}

static void set_module(struct name_target *target, struct sb_module *module)
{
    if (!module || target->module == module)
        return;
    const struct sb_module_identity *identity = sb_module_identity(module);
    uint32_t hash = sb_hash_pair(sb_hash_bytes(identity->path, strlen(identity->path)),
                                 sb_hash_bytes(identity->build_id, identity->build_id_bytes));

    if (hash != target->file_hash)
        target->breaks_reader = target->warned = false;
    target->file_hash = hash;
    target->module = module;
}

static int ask_about(struct sb_symbolizer *symbolizer, const struct sb_profile *profile,
                     uint32_t location)
{
    uint32_t mapping = profile->locations.items[location].mapping;
    struct sb_module *module = profile->mappings.items[mapping].module;
    /* Modules keep their numbers from one profile to the next, unlike mappings. */
    size_t target = module ? 2 * (size_t)sb_module_index(module) : 2 * (size_t)mapping + 1;

    while (symbolizer->targets.count <= target)
        if (SB_ARRAY_PUSH(&symbolizer->targets, (struct name_target){ 0 }) < 0)
            return -ENOMEM;
    set_module(&symbolizer->targets.items[target], module);
    return enqueue(symbolizer, target, location);
}

static int collect_new_locations(struct sb_symbolizer *symbolizer, const struct sb_profile *profile,
                                 size_t max_count)
{
    int result = 0;

    while (result == 0 && symbolizer->locations_seen < profile->locations.count &&
           max_count-- > 0) {
        uint32_t location = symbolizer->locations_seen++;

        if (needs_source(profile, location))
            result = ask_about(symbolizer, profile, location);
    }
    return result;
}

/* Names those of the locations that are still unnamed, and overwrites the list. */
static int name_from_tables(struct name_target *target, struct sb_profile *profile,
                            uint32_t *locations, size_t count)
{
    size_t unnamed = 0;

    for (size_t i = 0; i < count; i++)
        if (profile->locations.items[locations[i]].line_count == 0)
            locations[unnamed++] = locations[i];
    if (unnamed == 0 || !target->module)
        return 0;
    if (!target->table_names && sb_module_names_create(target->module, &target->table_names) < 0)
        return -ENOMEM;
    return sb_module_names_apply(target->table_names, profile, locations, unnamed);
}

/* Deals with one batch of a target's waiting locations. Failure: -EAGAIN or -ENOMEM. */
static int dispatch(struct sb_symbolizer *symbolizer, struct sb_profile *profile, size_t index)
{
    struct name_target *target = &symbolizer->targets.items[index];
    size_t count = SB_MIN(target->waiting.count, (size_t)SB_REQUEST_MAX_PLACES);
    uint32_t *locations = target->waiting.items + target->waiting.count - count;
    int result = 0;

    if (target->breaks_reader || !symbolizer->reader.keeper) {
        result = name_from_tables(target, profile, locations, count);
    } else {
        struct batch batch = { index, malloc(count * sizeof *locations), count };

        if (!batch.locations)
            return sb_fail_no_memory();
        memcpy(batch.locations, locations, count * sizeof *locations);
        sb_request_locations(&symbolizer->request, profile, locations, count);
        symbolizer->request.wants_callees = symbolizer->notes.callees != NULL;

        int descriptor = target->module ? sb_module_open(target->module) : -1;
        bool sent = send_batch(symbolizer, batch, descriptor);

        if (descriptor >= 0)
            close(descriptor);
        if (!sent) {
            free(batch.locations);
            return -EAGAIN;
        }
    }
    target->waiting.count -= count;
    symbolizer->waiting_count -= count;
    return result;
}

/* Targets take turns, so that a busy one cannot fill the socket each time. */
static int dispatch_all(struct sb_symbolizer *symbolizer, struct sb_profile *profile,
                        uint64_t deadline_ns)
{
    int result = 0;

    while (result == 0 && symbolizer->waiting_count > 0) {
        size_t index = symbolizer->next_target++ % symbolizer->targets.count;

        if (symbolizer->targets.items[index].waiting.count == 0)
            continue;
        result = dispatch(symbolizer, profile, index);
        if (sb_now_ns() >= deadline_ns)
            break;
    }
    return result == -EAGAIN ? 0 : result;
}

static int take_answer(struct sb_symbolizer *symbolizer, struct sb_profile *profile,
                       struct sb_byte_reader *answer)
{
    if (symbolizer->batches.count == 0)
        return -EBADMSG;
    struct batch *batches = symbolizer->batches.items, batch = batches[0];
    int result = 0;

    if (batch.locations) {
        struct name_target *target = &symbolizer->targets.items[batch.target];
        const char *warning = "it was overwritten while in use, so some of its names are missing";

        if (!target->module || !sb_module_changed(target->module)) {
            result =
                sb_apply_answer(answer, profile, batch.locations, batch.count, &symbolizer->notes);
            warning = sb_read_string(answer);
        }
        if (result < 0)
            return result;
        if (*warning)
            warn_of_module(symbolizer, profile, &batch, warning);
        result = name_from_tables(target, profile, batch.locations, batch.count);
    }
    free(batch.locations);
    memmove(batches, batches + 1, --symbolizer->batches.count * sizeof *batches);
    return result;
}

/* Blames the oldest request, and asks a new reader the others. */
static int replace_reader(struct sb_symbolizer *symbolizer, const struct sb_profile *profile,
                          const char *fault)
{
    bool worked = symbolizer->reader.has_spoken;
    int result = 0;

    sb_reader_process_stop(&symbolizer->reader);
    for (size_t i = 0; i < symbolizer->batches.count; i++) {
        struct batch *batch = &symbolizer->batches.items[i];

        if (i == 0 && worked && batch->locations) {
            symbolizer->targets.items[batch->target].breaks_reader = true;
            warn_of_module(symbolizer, profile, batch, fault);
        }
        for (size_t j = 0; batch->locations && j < batch->count && result == 0; j++)
            result = enqueue(symbolizer, batch->target, batch->locations[j]);
        free(batch->locations);
    }
    symbolizer->batches.count = 0;
    if (worked)
        start_reader(symbolizer);
    else
        warn(symbolizer, "debug information is not used: " SB_READER_PROGRAM " does not start");
    return result;
}

static int receive_all(struct sb_symbolizer *symbolizer, struct sb_profile *profile,
                       uint64_t deadline_ns)
{
    struct sb_byte_reader message;
    int result = 0;

    while (result == 0 && symbolizer->reader.keeper &&
           (result = sb_reader_process_receive(&symbolizer->reader, &message)) == 0) {
        symbolizer->heard_ns = sb_now_ns();
        if (sb_bytes_left(&message) > 0)
            result = take_answer(symbolizer, profile, &message);
        if (symbolizer->heard_ns >= deadline_ns)
            break;
    }
    if (result == -EPIPE || result == -EBADMSG)
        return replace_reader(symbolizer, profile,
                              "reading its debug information crashed, so that is not used");
    if (result == -EAGAIN && symbolizer->batches.count > 0 &&
        sb_now_ns() - symbolizer->heard_ns > symbolizer->options.timeout_ns)
        return replace_reader(symbolizer, profile,
                              "reading its debug information hung, so that is not used");
    return result == -EAGAIN ? 0 : result;
}

/* A module's tables hold its file open. */
static void follow_closed_modules(struct sb_symbolizer *symbolizer)
{
    for (size_t i = 0; i < symbolizer->targets.count; i++) {
        struct name_target *target = &symbolizer->targets.items[i];

        if (target->table_names && !sb_module_has_contents(target->module)) {
            sb_module_names_destroy(target->table_names);
            target->table_names = NULL;
        }
    }
}

int sb_symbolizer_advance(struct sb_symbolizer *symbolizer, struct sb_profile *profile)
{
    follow_closed_modules(symbolizer);
    return receive_all(symbolizer, profile, sb_now_ns() + ADVANCE_BUDGET_NS)
               ?: collect_new_locations(symbolizer, profile, ADVANCE_MAX_LOCATIONS)
               ?: dispatch_all(symbolizer, profile, sb_now_ns() + ADVANCE_BUDGET_NS);
}

size_t sb_symbolizer_backlog(const struct sb_symbolizer *symbolizer)
{
    size_t count = symbolizer->waiting_count;

    for (size_t i = 0; i < symbolizer->batches.count; i++)
        count += symbolizer->batches.items[i].count;
    return count;
}

static bool has_work(const struct sb_symbolizer *symbolizer)
{
    const size_t count = symbolizer->batches.count;

    return symbolizer->waiting_count > 0 ||
           (count > 0 && symbolizer->batches.items[count - 1].locations);
}

static int compare_addresses(const void *a, const void *b, void *profile)
{
    const struct sb_location *locations = ((const struct sb_profile *)profile)->locations.items;
    uint64_t left = locations[*(const uint32_t *)a].address;
    uint64_t right = locations[*(const uint32_t *)b].address;

    return (left > right) - (left < right);
}

/* Neighbours in one request share their functions, and the reader's caches stay warm. */
static void sort_long_queues(struct sb_symbolizer *symbolizer, struct sb_profile *profile)
{
    for (size_t i = 0; i < symbolizer->targets.count; i++) {
        struct name_target *target = &symbolizer->targets.items[i];

        if (target->waiting.count > SB_REQUEST_MAX_PLACES)
            qsort_r(target->waiting.items, target->waiting.count, sizeof(uint32_t),
                    compare_addresses, profile);
    }
}

static bool is_asked_to_stop(void)
{
    sigset_t pending;

    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

/* Returns when all is answered, or at the deadline. */
static int wait_for_answers(struct sb_symbolizer *symbolizer, struct sb_profile *profile,
                            uint64_t deadline_ns)
{
    const uint64_t longest_wait_ns = 100 * SB_NS_PER_MS;
    uint64_t now_ns = sb_now_ns();
    /* The signal that ended the program may be repeated, and should not cost a quick job. */
    const uint64_t interruptible_ns = now_ns + SB_NS_PER_S;
    int result = 0;

    sort_long_queues(symbolizer, profile);
    while (result == 0 && has_work(symbolizer) && now_ns < deadline_ns) {
        if (now_ns > interruptible_ns && is_asked_to_stop()) {
            warn(symbolizer, "naming was interrupted; `stackbeat symbolize` can complete it");
            break;
        }
        result = dispatch_all(symbolizer, profile, deadline_ns);
        if (symbolizer->reader.keeper && has_work(symbolizer))
            sb_reader_process_wait(&symbolizer->reader,
                                   SB_MIN(deadline_ns - now_ns, longest_wait_ns));
        if (result == 0)
            result = receive_all(symbolizer, profile, deadline_ns);
        now_ns = sb_now_ns();
    }
    return result;
}

static int name_folded_calls(struct sb_symbolizer *symbolizer, struct sb_profile *profile,
                             uint64_t deadline_ns)
{
    int result = sb_find_folded_calls(profile, &symbolizer->notes.callees);
    const uint32_t *callees = symbolizer->notes.callees;

    if (!callees)
        return result;
    for (uint32_t location = 1; location < profile->locations.count && result == 0; location++)
        if (callees[location])
            result = ask_about(symbolizer, profile, location);
    return result ?: wait_for_answers(symbolizer, profile, deadline_ns) ?: sb_name_folded_calls(profile, callees);
}

int sb_symbolizer_finish(struct sb_symbolizer *symbolizer, struct sb_profile *profile,
                         uint64_t patience_ns)
{
    const uint64_t now_ns = sb_now_ns(),
                   deadline_ns = now_ns + SB_MIN(patience_ns, UINT64_MAX - now_ns);
    /* Listening first keeps a module from being blamed for a reader that was already dead. */
    int result = receive_all(symbolizer, profile, deadline_ns)
                     ?: collect_new_locations(symbolizer, profile, SIZE_MAX)
                     ?: wait_for_answers(symbolizer, profile, deadline_ns);

    if (result == 0 && !has_work(symbolizer))
        result = name_folded_calls(symbolizer, profile, deadline_ns);
    result = sb_declarations_tell_apart(&symbolizer->notes.declarations, profile) ?: result;
    forget_profile(symbolizer);
    return sb_name_profile(profile) ?: result;
}

void sb_symbolizer_print_warnings(struct sb_symbolizer *symbolizer)
{
    for (size_t i = 0; i < symbolizer->warnings.count; i++) {
        sb_complain("%s", symbolizer->warnings.items[i]);
        free(symbolizer->warnings.items[i]);
    }
    symbolizer->warnings.count = 0;
}
