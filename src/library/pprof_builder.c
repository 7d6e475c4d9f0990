/* The standard builder. Its callbacks cannot fail one by one, so it keeps the first failure, goes
 * on with what it can, and reports that failure when the profile completes. */
#include "base/atomic_file.h"
#include "base/error.h"
#include "engine/builder.h"
#include "engine/throttling.h"
#include "library/delivery.h"
#include "library/heap.h"
#include "library/options.h"
#include "model/heap.h"
#include "model/pprof.h"
#include "spool/spool_tags.h"
#include "symbols/generated_names.h"
#include "symbols/table_names.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct pprof_builder {
    struct stackbeat_builder interface;
    struct stackbeat_pprof_options options; /* points to the copies below */
    char *path;
    struct stackbeat_item *items;

    struct sb_builder *builder; /* from the profile's start */
    uint32_t pid;
    char process_name[SB_THREAD_NAME_BYTES + 1];
    uint64_t last_time_ns;
    int failure;
    struct sb_throttling throttling;
    struct sb_heap_subscriber heap;
    SB_ARRAY(struct sb_frame) frames;
};

static void note(struct pprof_builder *self, int result)
{
    if (result < 0 && self->failure == 0)
        self->failure = result;
}

static void profile_started(void *context, const struct stackbeat_profile_info *info)
{
    struct pprof_builder *self = context;

    self->pid = (uint32_t)getpid();
    self->last_time_ns = info->start_ns;
    if (info->clock == STACKBEAT_CLOCK_WALL)
        sb_throttling_look(&self->throttling, 0);
    snprintf(self->process_name, sizeof self->process_name, "%s", program_invocation_short_name);
    note(self,
         sb_builder_create(info->clock == STACKBEAT_CLOCK_WALL ? SB_PROFILE_WALL : SB_PROFILE_CPU,
                           info->interval_ns, info->start_ns, &self->builder));
    if (self->builder)
        sb_heap_subscribe(&self->heap, self->builder, info->start_ns);
}

/* The public sample has what a builder in between may have changed, and the engine's has causes. */
static int add_sample(struct pprof_builder *self, const struct stackbeat_sample *sample)
{
    const struct sb_walked_sample *original = sb_delivery_sample();
    bool is_cut =
        original && original->walk.frame_count > 0 && original->walk.end != SB_WALK_COMPLETE;
    /* A builder made with older headers passes on a sample without the last fields. */
    const struct sb_event_type *event =
        original && !sample->weight_ns ? original->snapshot->event : NULL;
    struct sb_snapshot snapshot = { sample->time_ns,
                                    event ? original->snapshot->value : sample->weight_ns, event,
                                    (uint32_t)sample->thread, .blocked = sample->blocked };

    if (snapshot.value == 0)
        return 0;
    if (original && !sample->blocked) {
        snapshot.mode = original->snapshot->mode;
        snapshot.queued_ns = original->snapshot->queued_ns;
    }
    if (SB_ARRAY_RESERVE(&self->frames, sample->frame_count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < sample->frame_count; i++) {
        const struct stackbeat_frame *frame = &sample->frames[i];

        self->frames.items[i] =
            (struct sb_frame){ frame->module ? frame->file_address : frame->address,
                               sb_module_from_public(frame->module), frame->name };
    }
    if (sample->thread_name)
        memcpy(snapshot.thread_name, sample->thread_name,
               strnlen(sample->thread_name, sizeof snapshot.thread_name - 1));
    enum sb_walk_end cut = is_cut ? original->walk.end : SB_WALK_UNKNOWN_CODE;
    return sb_builder_add(self->builder, &(struct sb_walked_sample){
                                             .pid = self->pid,
                                             .process_name = self->process_name,
                                             .snapshot = &snapshot,
                                             .walk = { self->frames.items, sample->frame_count,
                                                       sample->truncated ? cut : SB_WALK_COMPLETE },
                                             .gap = original ? original->gap : SB_GAP_NO_SIGNAL,
                                             .items = sample->items,
                                             .item_count = sample->item_count,
                                             .continued_work = sample->continued_work,
                                         });
}

static void sample_completed(void *context, const struct stackbeat_sample *sample)
{
    struct pprof_builder *self = context;

    if (!self->builder)
        return;
    self->last_time_ns = sample->time_ns;
    sb_builder_profile(self->builder)->lost_samples += sample->frame_count == 0;
    note(self, add_sample(self, sample));
}

static void add_unsampled(void *context, int32_t thread, uint64_t weight_ns)
{
    struct pprof_builder *self = context;
    const struct sb_walked_sample *original = sb_delivery_sample();
    const struct stackbeat_sample sample = { original ? original->snapshot->time_ns
                                                      : self->last_time_ns,
                                             weight_ns, .thread = thread };

    if (self->builder && original && (original->info.flags & SB_SAMPLE_REVOKES))
        note(self, sb_builder_add(self->builder, original));
    else if (self->builder)
        note(self, add_sample(self, &sample));
}

static void apply(struct pprof_builder *self, const struct stackbeat_item *item,
                  struct sb_item_request request)
{
    if (self->builder)
        note(self,
             sb_item_store(item, &request.item) ?: sb_builder_label(self->builder, 0, &request) ?: sb_builder_apply_periods(self->builder, UINT64_MAX));
}

static void apply_to_period(void *context, const struct stackbeat_item *item, int32_t thread,
                            uint64_t start_ns, uint64_t end_ns)
{
    apply(context, item,
          (struct sb_item_request){ .thread = thread, .start_ns = start_ns, .end_ns = end_ns });
}

static void apply_to_profile(void *context, const struct stackbeat_item *item, int32_t thread)
{
    apply(context, item, (struct sb_item_request){ .thread = thread, .whole_profile = true });
}

static void apply_own_items(struct pprof_builder *self)
{
    for (size_t i = 0; i < self->options.item_count; i++) {
        const struct stackbeat_item *item = &self->items[i];

        apply_to_period(self, item, 0, 0, UINT64_MAX);
        if (item->text && !item->has_key)
            note(self, sb_tag_mark(sb_builder_profile(self->builder), item->name));
    }
}

static int publish(struct pprof_builder *self, const struct stackbeat_profile_info *info)
{
    struct sb_bytes bytes;
    int result = sb_pprof_encode(sb_builder_profile(self->builder), &bytes, NULL);

    if (result < 0)
        return result;
    if (self->options.receive)
        self->options.receive(self->options.context,
                              &(struct stackbeat_pprof){ bytes.items, bytes.count, info,
                                                         self->items, self->options.item_count });
    if (self->path)
        result = sb_atomic_file_write(self->path, SB_FILE_SHARED, false, bytes.items, bytes.count);
    free(bytes.items);
    return result;
}

static int profile_completed(void *context, const struct stackbeat_profile_info *info)
{
    struct pprof_builder *self = context;

    if (!self->builder)
        return self->failure ? sb_fail_no_memory()
                             : sb_fail(EINVAL, "the builder completed without having started");
    struct sb_profile *profile = sb_builder_profile(self->builder);
    note(self, sb_heap_unsubscribe(&self->heap));
    apply_own_items(self);
    note(self, sb_throttling_note(&self->throttling, profile, info->duration_ns));
    note(self, sb_builder_finish(self->builder, info->start_ns + info->duration_ns));
    note(self, sb_profile_set_clock(profile, sb_delivery_clock() ?: "timer"));
    if (sb_delivery_jit())
        note(self, sb_name_generated_code(profile, sb_delivery_jit(), info->start_ns));
    note(self, sb_name_profile(profile));
    note(self, sb_heap_hide_allocators(profile));

    int result = publish(self, info);
    if (result == 0 && self->failure < 0)
        return sb_fail(-self->failure, "the profile lacks some samples, labels or names: %s",
                       strerror(-self->failure));
    return result;
}

static void destroy(void *context)
{
    struct pprof_builder *self = context;

    sb_heap_unsubscribe(&self->heap);
    sb_builder_destroy(self->builder);
    sb_throttling_deinit(&self->throttling);
    free(self->frames.items);
    free(self->items);
    free(self->path);
    free(self);
}

/* The program may change its directory before the file is written. */
static int resolve_path(const char *path, char **out)
{
    if (!*path)
        return sb_fail(EINVAL, "the output path is empty");
    char *directory = *path == '/' ? NULL : getcwd(NULL, 0);
    if (!directory && *path != '/')
        return sb_fail(errno, "cannot find the current directory: %s", strerror(errno));

    int length = asprintf(out, "%s%s%s", directory ? directory : "", directory ? "/" : "", path);
    free(directory);
    if (length < 0) {
        *out = NULL;
        return sb_fail_no_memory();
    }
    return sb_atomic_file_check(*out);
}

int stackbeat_pprof_builder_create(const struct stackbeat_pprof_options *options,
                                   const struct stackbeat_builder **out)
{
    struct stackbeat_pprof_options copy;

    if (!out)
        return sb_fail_null("`out`");
    int result = SB_OPTIONS_COPY(&copy, options, "the pprof options");
    if (result < 0)
        return result;
    if (!copy.path && !copy.receive)
        return sb_fail(EINVAL, "a pprof builder needs a path or a function to receive the profile");

    struct pprof_builder *self = calloc(1, sizeof *self);
    if (!self)
        return sb_fail_no_memory();
    result = sb_items_copy(copy.items, copy.item_count, &self->items);
    if (result == 0 && copy.path)
        result = resolve_path(copy.path, &self->path);
    if (result < 0) {
        destroy(self);
        return result;
    }
    self->options = copy;
    self->options.path = self->path;
    self->options.items = self->items;
    self->interface = (struct stackbeat_builder){
        .size = sizeof self->interface,
        .context = self,
        .profile_started = profile_started,
        .sample_completed = sample_completed,
        .add_unsampled = add_unsampled,
        .apply_to_period = apply_to_period,
        .apply_to_profile = apply_to_profile,
        .profile_completed = profile_completed,
        .destroy = destroy,
    };
    *out = &self->interface;
    return 0;
}
