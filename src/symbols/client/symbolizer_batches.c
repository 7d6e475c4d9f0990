/* Sends waiting locations to the reader in batches, takes its answers, and replaces it if it fails.
 */
#include "base/clock.h"
#include "base/error.h"
#include "model/inspect.h"
#include "symbols/client/request.h"
#include "symbols/client/symbolizer_state.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void sb_symbolizer_warn(struct sb_symbolizer *symbolizer, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) >= 0 && SB_ARRAY_PUSH(&symbolizer->warnings, text) < 0)
        free(text);
    va_end(arguments);
}

static void warn_of_module(struct sb_symbolizer *symbolizer, const struct sb_profile *profile,
                           const struct sb_name_batch *batch, const char *text)
{
    struct sb_name_target *target = &symbolizer->targets.items[batch->target];
    uint32_t mapping = profile->locations.items[batch->locations[0]].mapping;

    if (!target->warned)
        sb_symbolizer_warn(symbolizer, "%s: %s", sb_profile_module_name(profile, mapping), text);
    target->warned = true;
}

void sb_symbolizer_start_reader(struct sb_symbolizer *symbolizer)
{
    if (sb_reader_process_start(&symbolizer->reader, &symbolizer->options) < 0)
        sb_symbolizer_warn(symbolizer, "debug information is not used: %s", sb_last_error());
}

bool sb_symbolizer_send(struct sb_symbolizer *symbolizer, struct sb_name_batch batch,
                        int descriptor)
{
    if (SB_ARRAY_RESERVE(&symbolizer->batches, 1) < 0 ||
        !sb_reader_process_send(&symbolizer->reader, &symbolizer->request, descriptor))
        return false;
    if (symbolizer->batches.count == 0)
        symbolizer->heard_ns = sb_now_ns();
    symbolizer->batches.items[symbolizer->batches.count++] = batch;
    return true;
}

int sb_symbolizer_enqueue(struct sb_symbolizer *symbolizer, size_t target, uint32_t location)
{
    int result = SB_ARRAY_PUSH(&symbolizer->targets.items[target].waiting, location);

    symbolizer->waiting_count += result == 0;
    return result;
}

/* Names those of the locations that are still unnamed, and overwrites the list. */
static int name_from_tables(struct sb_name_target *target, struct sb_profile *profile,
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
    struct sb_name_target *target = &symbolizer->targets.items[index];
    size_t count = SB_MIN(target->waiting.count, (size_t)SB_REQUEST_MAX_PLACES);
    uint32_t *locations = target->waiting.items + target->waiting.count - count;
    int result = 0;

    if (target->breaks_reader || !symbolizer->reader.keeper) {
        result = name_from_tables(target, profile, locations, count);
    } else {
        struct sb_name_batch batch = { index, malloc(count * sizeof *locations), count };

        if (!batch.locations)
            return sb_fail_no_memory();
        memcpy(batch.locations, locations, count * sizeof *locations);
        sb_request_locations(&symbolizer->request, profile, locations, count);
        symbolizer->request.wants_callees = symbolizer->notes.callees != NULL;

        int descriptor = target->module ? sb_module_open(target->module) : -1;
        bool sent = sb_symbolizer_send(symbolizer, batch, descriptor);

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

int sb_symbolizer_dispatch(struct sb_symbolizer *symbolizer, struct sb_profile *profile,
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
    struct sb_name_batch *batches = symbolizer->batches.items, batch = batches[0];
    int result = 0;

    if (batch.locations) {
        struct sb_name_target *target = &symbolizer->targets.items[batch.target];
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
        struct sb_name_batch *batch = &symbolizer->batches.items[i];

        if (i == 0 && worked && batch->locations) {
            symbolizer->targets.items[batch->target].breaks_reader = true;
            warn_of_module(symbolizer, profile, batch, fault);
        }
        for (size_t j = 0; batch->locations && j < batch->count && result == 0; j++)
            result = sb_symbolizer_enqueue(symbolizer, batch->target, batch->locations[j]);
        free(batch->locations);
    }
    symbolizer->batches.count = 0;
    if (worked)
        sb_symbolizer_start_reader(symbolizer);
    else
        sb_symbolizer_warn(symbolizer,
                           "debug information is not used: " SB_READER_PROGRAM " does not start");
    return result;
}

int sb_symbolizer_receive(struct sb_symbolizer *symbolizer, struct sb_profile *profile,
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
