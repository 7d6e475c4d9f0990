#include "symbols/client/symbolizer.h"

#include "base/clock.h"
#include "base/complain.h"
#include "base/error.h"
#include "model/inspect.h"
#include "symbols/client/folded_calls.h"
#include "symbols/client/request.h"
#include "symbols/client/symbolizer_state.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#define DEFAULT_TIMEOUT_NS (60 * SB_NS_PER_S)
#define ADVANCE_BUDGET_NS (2 * SB_NS_PER_MS)

/* Advancing looks at no more new locations than this, to keep within its time. */
enum { ADVANCE_MAX_LOCATIONS = 1 << 16 };

int sb_symbolizer_create(const struct sb_symbolizer_options *options, struct sb_symbolizer **out)
{
    struct sb_symbolizer *symbolizer = calloc(1, sizeof *symbolizer);

    if (!symbolizer)
        return sb_fail_no_memory();
    symbolizer->options = *options;
    if (options->timeout_ns == 0)
        symbolizer->options.timeout_ns = DEFAULT_TIMEOUT_NS;
    sb_symbolizer_start_reader(symbolizer);
    *out = symbolizer;
    return 0;
}

void sb_symbolizer_prepare(struct sb_symbolizer *symbolizer)
{
    if (symbolizer->reader.keeper && sb_request_own_libc(&symbolizer->request))
        sb_symbolizer_send(symbolizer, (struct sb_name_batch){ 0 }, -1);
}

/* Drops all that is tied to the current profile. */
static void forget_profile(struct sb_symbolizer *symbolizer)
{
    for (size_t i = 0; i < symbolizer->batches.count; i++) {
        free(symbolizer->batches.items[i].locations);
        symbolizer->batches.items[i].locations = NULL;
    }
    for (size_t i = 0; i < symbolizer->targets.count; i++) {
        struct sb_name_target *target = &symbolizer->targets.items[i];

        sb_module_names_destroy(target->table_names);
        free(target->waiting.items);
        *target = (struct sb_name_target){ .file_hash = target->file_hash,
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

static void set_module(struct sb_name_target *target, struct sb_module *module)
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
        if (SB_ARRAY_PUSH(&symbolizer->targets, (struct sb_name_target){ 0 }) < 0)
            return -ENOMEM;
    set_module(&symbolizer->targets.items[target], module);
    return sb_symbolizer_enqueue(symbolizer, target, location);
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

/* A module's tables hold its file open. */
static void follow_closed_modules(struct sb_symbolizer *symbolizer)
{
    for (size_t i = 0; i < symbolizer->targets.count; i++) {
        struct sb_name_target *target = &symbolizer->targets.items[i];

        if (target->table_names && !sb_module_has_contents(target->module)) {
            sb_module_names_destroy(target->table_names);
            target->table_names = NULL;
        }
    }
}

int sb_symbolizer_advance(struct sb_symbolizer *symbolizer, struct sb_profile *profile)
{
    follow_closed_modules(symbolizer);
    return sb_symbolizer_receive(symbolizer, profile, sb_now_ns() + ADVANCE_BUDGET_NS)
               ?: collect_new_locations(symbolizer, profile, ADVANCE_MAX_LOCATIONS)
               ?: sb_symbolizer_dispatch(symbolizer, profile, sb_now_ns() + ADVANCE_BUDGET_NS);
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
        struct sb_name_target *target = &symbolizer->targets.items[i];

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
            sb_symbolizer_warn(symbolizer,
                               "naming was interrupted; `stackbeat symbolize` can complete it");
            break;
        }
        result = sb_symbolizer_dispatch(symbolizer, profile, deadline_ns);
        if (symbolizer->reader.keeper && has_work(symbolizer))
            sb_reader_process_wait(&symbolizer->reader,
                                   SB_MIN(deadline_ns - now_ns, longest_wait_ns));
        if (result == 0)
            result = sb_symbolizer_receive(symbolizer, profile, deadline_ns);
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
    int result = sb_symbolizer_receive(symbolizer, profile, deadline_ns)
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
