#include "report/formats/speedscope.h"

#include "base/error.h"
#include "report/formats/timeline.h"
#include "report/frames.h"
#include "report/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct speedscope_writer {
    const struct sb_profile *profile;
    struct sb_json json;
    struct sb_frames frames;
    SB_ARRAY(uint32_t) path; /* frames, innermost first */
};

static const char *unit_of(const struct sb_profile *profile)
{
    static const char *const known[] = { "nanoseconds", "microseconds", "milliseconds", "seconds",
                                         "bytes" };
    const char *unit = sb_profile_text(profile, profile->types.items[profile->weight_type].unit);

    for (size_t i = 0; i < SB_COUNT_OF(known); i++)
        if (!strcmp(unit, known[i]))
            return unit;
    return "none";
}

static void write_frames(struct speedscope_writer *writer)
{
    struct sb_json *json = &writer->json;

    sb_json_open_object(json, "shared");
    sb_json_open_array(json, "frames");
    for (size_t i = 0; i < writer->frames.frames.count; i++) {
        const struct sb_named_frame *frame = &writer->frames.frames.items[i];

        sb_json_open_object(json, NULL);
        sb_json_string(json, "name", frame->name);
        if (*frame->module)
            sb_json_string(json, "file", frame->module);
        sb_json_close_object(json);
    }
    sb_json_close_array(json);
    sb_json_close_object(json);
}

static void write_stack(struct speedscope_writer *writer, uint32_t stack)
{
    const struct sb_stack *stacks = writer->profile->stacks.items;
    const struct sb_frames *frames = &writer->frames;
    struct sb_json *json = &writer->json;

    do {
        uint32_t location = stacks[stack].location;

        for (uint32_t i = frames->first[location]; i < frames->first[location + 1]; i++)
            json->error = json->error ?: SB_ARRAY_PUSH(&writer->path, frames->ids.items[i]);
        stack = stacks[stack].caller;
    } while (stack);
    sb_json_open_array(json, NULL);
    while (writer->path.count)
        sb_json_integer(json, NULL, writer->path.items[--writer->path.count]);
    sb_json_close_array(json);
}

/* Consecutive samples of one stack are written as one. */
static bool ends_run(const struct sb_profile *profile, const struct sb_timeline_thread *thread,
                     size_t i)
{
    return i + 1 == thread->sample_count ||
           profile->samples.items[thread->samples[i]].stack !=
               profile->samples.items[thread->samples[i + 1]].stack;
}

static void write_thread_name(struct speedscope_writer *writer,
                              const struct sb_timeline_thread *thread)
{
    char *name;

    if (!thread->tid) {
        sb_json_string(&writer->json, "name", thread->name);
    } else if (asprintf(&name, "%s (tid %" PRId64 ")", thread->name, thread->tid) >= 0) {
        sb_json_string(&writer->json, "name", name);
        free(name);
    } else {
        writer->json.error = sb_fail_no_memory();
    }
}

static void write_thread(struct speedscope_writer *writer, const struct sb_timeline_thread *thread)
{
    const struct sb_profile *profile = writer->profile;
    struct sb_json *json = &writer->json;
    int64_t weight = 0;

    sb_json_open_object(json, NULL);
    sb_json_string(json, "type", "sampled");
    write_thread_name(writer, thread);
    sb_json_string(json, "unit", unit_of(profile));
    sb_json_integer(json, "startValue", 0);
    sb_json_integer(json, "endValue", thread->weight);
    sb_json_open_array(json, "samples");
    for (size_t i = 0; i < thread->sample_count; i++)
        if (ends_run(profile, thread, i))
            write_stack(writer, profile->samples.items[thread->samples[i]].stack);
    sb_json_close_array(json);
    sb_json_open_array(json, "weights");
    for (size_t i = 0; i < thread->sample_count; i++) {
        weight += sb_profile_weight(profile, thread->samples[i]);
        if (ends_run(profile, thread, i)) {
            sb_json_integer(json, NULL, weight);
            weight = 0;
        }
    }
    sb_json_close_array(json);
    sb_json_close_object(json);
}

static int write_file(struct speedscope_writer *writer, const struct sb_timeline *timeline,
                      const char *title)
{
    struct sb_json *json = &writer->json;

    sb_json_open_object(json, NULL);
    sb_json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    sb_json_string(json, "exporter", "stackbeat@" SB_VERSION);
    sb_json_user_text(json, "name", title ?: "stackbeat");
    write_frames(writer);
    sb_json_open_array(json, "profiles");
    for (size_t i = 0; i < timeline->threads.count; i++)
        write_thread(writer, &timeline->threads.items[i]);
    sb_json_close_array(json);
    sb_json_close_object(json);
    return sb_json_finish(json);
}

int sb_speedscope_write(const struct sb_profile *profile, const struct sb_output_options *options,
                        FILE *stream)
{
    struct speedscope_writer writer = { .profile = profile };
    struct sb_timeline timeline = { 0 };
    int error = sb_frames_init(&writer.frames, profile, SB_SAME_NAME_AND_MODULE)
                    ?: sb_timeline_init(&timeline, profile)
                    ?: sb_json_start(&writer.json, stream)
                    ?: write_file(&writer, &timeline, options->title);

    sb_timeline_deinit(&timeline);
    sb_frames_deinit(&writer.frames);
    free(writer.path.items);
    return error;
}
