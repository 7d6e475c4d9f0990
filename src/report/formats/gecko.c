/* Samples have no weights in this format, so each is repeated, one row for every interval that it
 * stands for. Each thread has tables of its own, which hold only what it uses. */
#include "report/formats/gecko.h"

#include "base/clock.h"
#include "base/error.h"
#include "report/call_tree.h"
#include "report/formats/timeline.h"
#include "report/json.h"
#include "report/rounding.h"
#include "report/terminal.h"

#include <stdlib.h>
#include <string.h>

enum { GECKO_VERSION = 24, NS_TO_MS_DECIMALS = 6, US_TO_MS_DECIMALS = 3 };

/* The interval is lengthened if the rows would outnumber both this and the samples. A weight such
 * as bytes would always fill the budget, so it gets a smaller one. */
enum { ROW_BUDGET = 2000000, FINE_WEIGHT_ROW_BUDGET = 100000 };

enum category { OTHER, NATIVE, JIT, IDLE };

static const struct {
    const char *name, *color;
} categories[] = {
    [OTHER] = { "Other", "grey" },
    [NATIVE] = { "Native", "yellow" },
    [JIT] = { "JIT", "green" },
    [IDLE] = { "Idle", "transparent" },
};

/* One thread's numbering of stacks or frames. A key is twice the id of a node or frame, plus one
 * for the leaf of a blocked sample, whose category makes the viewers draw it as idle. */
struct gecko_table {
    uint32_t *row_of_key; /* one more than the row; 0 if the key has none */
    SB_ARRAY(uint32_t) keys;
};

struct gecko_writer {
    const struct sb_profile *profile;
    struct sb_json json;
    struct sb_call_tree tree;
    struct gecko_table stacks, frames;
    SB_ARRAY(uint32_t) path;
    struct sb_rounding rows;
    int64_t interval_ns;
};

static uint32_t row_of(struct gecko_writer *writer, struct gecko_table *table, uint32_t key)
{
    if (!table->row_of_key[key]) {
        writer->json.error = writer->json.error ?: SB_ARRAY_PUSH(&table->keys, key);
        table->row_of_key[key] = (uint32_t)table->keys.count;
    }
    return table->row_of_key[key] - 1;
}

static void clear_table(struct gecko_table *table)
{
    while (table->keys.count)
        table->row_of_key[table->keys.items[--table->keys.count]] = 0;
}

/* A stack's row must come after its caller's. */
static uint32_t stack_row(struct gecko_writer *writer, uint32_t stack, bool blocked)
{
    const struct sb_call_node *nodes = writer->tree.nodes.items;
    uint32_t leaf = writer->tree.node_of_stack[stack];

    for (uint32_t node = nodes[leaf].parent; node && !writer->stacks.row_of_key[2 * node];
         node = nodes[node].parent)
        writer->json.error = writer->json.error ?: SB_ARRAY_PUSH(&writer->path, node);
    while (writer->path.count)
        row_of(writer, &writer->stacks, 2 * writer->path.items[--writer->path.count]);
    return row_of(writer, &writer->stacks, 2 * leaf + blocked);
}

/* `columns` ends with NULL. */
static void open_table(struct sb_json *json, const char *name, const char *const *columns)
{
    sb_json_open_object(json, name);
    sb_json_open_object(json, "schema");
    for (int i = 0; columns[i]; i++)
        sb_json_integer(json, columns[i], i);
    sb_json_close_object(json);
    sb_json_open_array(json, "data");
}

static void close_table(struct sb_json *json)
{
    sb_json_close_array(json);
    sb_json_close_object(json);
}

static void write_empty_array(struct sb_json *json, const char *key)
{
    sb_json_open_array(json, key);
    sb_json_close_array(json);
}

static void write_samples(struct gecko_writer *writer, const struct sb_timeline_thread *thread)
{
    struct sb_json *json = &writer->json;
    int64_t time_ns = 0;

    open_table(json, "samples",
               (const char *const[]){ "stack", "time", "eventDelay", "threadCPUDelta", NULL });
    for (size_t i = 0; i < thread->sample_count; i++) {
        const struct sb_sample *sample = &writer->profile->samples.items[thread->samples[i]];
        int64_t rows =
            sb_rounding_add(&writer->rows, sb_profile_weight(writer->profile, thread->samples[i]));
        bool blocked = sb_profile_is_blocked(writer->profile, sample->label_set);
        uint32_t stack;

        if (!rows)
            continue;
        stack = stack_row(writer, sample->stack, blocked);
        /* A sample stands for the time that ends with it. */
        time_ns = SB_MAX(time_ns, sample->time_ns - (rows - 1) * writer->interval_ns);
        for (; rows > 0; rows--) {
            sb_json_open_array(json, NULL);
            sb_json_integer(json, NULL, stack);
            sb_json_decimal(json, NULL, time_ns / (int64_t)SB_NS_PER_US, US_TO_MS_DECIMALS);
            sb_json_integer(json, NULL, 0);
            sb_json_integer(json, NULL, blocked ? 0 : writer->interval_ns / (int64_t)SB_NS_PER_US);
            sb_json_close_array(json);
            time_ns += SB_MIN(writer->interval_ns, INT64_MAX - time_ns);
        }
    }
    close_table(json);
}

static void write_stacks(struct gecko_writer *writer)
{
    struct sb_json *json = &writer->json;

    open_table(json, "stackTable", (const char *const[]){ "prefix", "frame", NULL });
    for (size_t row = 0; row < writer->stacks.keys.count; row++) {
        uint32_t key = writer->stacks.keys.items[row];
        const struct sb_call_node *node = &writer->tree.nodes.items[key / 2];

        sb_json_open_array(json, NULL);
        if (node->parent)
            sb_json_integer(json, NULL, writer->stacks.row_of_key[2 * node->parent] - 1);
        else
            sb_json_null(json, NULL);
        sb_json_integer(json, NULL, row_of(writer, &writer->frames, 2 * node->frame + key % 2));
        sb_json_close_array(json);
    }
    close_table(json);
}

static enum category category_of(const struct gecko_writer *writer, uint32_t key)
{
    enum sb_frame_kind kind = writer->tree.frames.frames.items[key / 2].kind;

    if (key % 2)
        return IDLE;
    return kind == SB_FRAME_NATIVE ? NATIVE : kind == SB_FRAME_JIT ? JIT : OTHER;
}

/* Frame i is named by string i. */
static void write_frames(struct gecko_writer *writer)
{
    static const char *const columns[] = { "location",      "category",      "subcategory",
                                           "innerWindowID", "relevantForJS", "implementation",
                                           "line",          "column",        NULL };
    struct sb_json *json = &writer->json;

    open_table(json, "frameTable", columns);
    for (size_t row = 0; row < writer->frames.keys.count; row++) {
        sb_json_open_array(json, NULL);
        sb_json_integer(json, NULL, (int64_t)row);
        sb_json_integer(json, NULL, category_of(writer, writer->frames.keys.items[row]));
        sb_json_integer(json, NULL, 0);
        for (size_t column = 3; columns[column]; column++)
            sb_json_null(json, NULL);
        sb_json_close_array(json);
    }
    close_table(json);
}

static void write_strings(struct gecko_writer *writer)
{
    struct sb_json *json = &writer->json;

    sb_json_open_array(json, "stringTable");
    for (size_t row = 0; row < writer->frames.keys.count; row++) {
        const struct sb_named_frame *frame =
            &writer->tree.frames.frames.items[writer->frames.keys.items[row] / 2];
        char *text;

        if (!*frame->module) {
            sb_json_string(json, NULL, frame->name);
        } else if (asprintf(&text, "%s (in %s)", frame->name, frame->module) >= 0) {
            sb_json_string(json, NULL, text);
            free(text);
        } else {
            json->error = sb_fail_no_memory();
        }
    }
    sb_json_close_array(json);
}

static void write_thread(struct gecko_writer *writer, const struct sb_timeline_thread *thread)
{
    struct sb_json *json = &writer->json;

    sb_json_open_object(json, NULL);
    sb_json_string(json, "name", thread->name);
    sb_json_string(json, "processName", thread->process_name);
    sb_json_string(json, "processType", "default");
    sb_json_integer(json, "pid", thread->pid);
    sb_json_integer(json, "tid", thread->tid);
    sb_json_integer(json, "registerTime", 0);
    sb_json_null(json, "unregisterTime");
    open_table(
        json, "markers",
        (const char *const[]){ "name", "startTime", "endTime", "phase", "category", "data", NULL });
    close_table(json);
    write_samples(writer, thread);
    write_stacks(writer);
    write_frames(writer);
    write_strings(writer);
    sb_json_close_object(json);
    clear_table(&writer->stacks);
    clear_table(&writer->frames);
}

static void write_meta(struct gecko_writer *writer, const char *title)
{
    struct sb_json *json = &writer->json;

    sb_json_open_object(json, "meta");
    sb_json_integer(json, "version", GECKO_VERSION);
    sb_json_user_text(json, "product", title ?: "stackbeat");
    sb_json_decimal(json, "interval", writer->interval_ns, NS_TO_MS_DECIMALS);
    sb_json_decimal(json, "startTime", writer->profile->start_unix_ns, NS_TO_MS_DECIMALS);
    sb_json_null(json, "shutdownTime");
    sb_json_integer(json, "processType", 0);
    sb_json_integer(json, "stackwalk", 1);
    sb_json_bool(json, "presymbolicated", true);
    sb_json_open_object(json, "sampleUnits");
    sb_json_string(json, "time", "ms");
    sb_json_string(json, "eventDelay", "ms");
    sb_json_string(json, "threadCPUDelta", "µs");
    sb_json_close_object(json);
    write_empty_array(json, "markerSchema");
    sb_json_open_array(json, "categories");
    for (size_t i = 0; i < SB_COUNT_OF(categories); i++) {
        sb_json_open_object(json, NULL);
        sb_json_string(json, "name", categories[i].name);
        sb_json_string(json, "color", categories[i].color);
        sb_json_open_array(json, "subcategories");
        sb_json_string(json, NULL, "Other");
        sb_json_close_array(json);
        sb_json_close_object(json);
    }
    sb_json_close_array(json);
    sb_json_close_object(json);
}

/* Weights that are not time get rows a millisecond apart. */
static void choose_interval(struct gecko_writer *writer)
{
    const struct sb_profile *profile = writer->profile;
    const char *unit_name =
        sb_profile_text(profile, profile->types.items[profile->weight_type].unit);
    bool is_fine = !sb_weighs_sampled_time(profile) && strcmp(unit_name, "count") != 0;
    int64_t budget =
        SB_MAX(is_fine ? FINE_WEIGHT_ROW_BUDGET : ROW_BUDGET, (int64_t)profile->samples.count);
    int64_t unit = sb_rounding_to_periods(profile).unit;
    int64_t units = sb_total_weight(profile) / unit;

    writer->rows.unit = unit * (units > budget ? (units - 1) / budget + 1 : 1);
    writer->interval_ns =
        sb_profile_weighs_time(profile) ? writer->rows.unit : (int64_t)SB_NS_PER_MS;
}

static int write_file(struct gecko_writer *writer, const struct sb_timeline *timeline,
                      const char *title)
{
    struct sb_json *json = &writer->json;

    choose_interval(writer);
    sb_json_open_object(json, NULL);
    /* Perfetto knows the format by this first key. */
    write_meta(writer, title);
    write_empty_array(json, "libs");
    write_empty_array(json, "processes");
    write_empty_array(json, "pausedRanges");
    sb_json_open_array(json, "threads");
    for (size_t i = 0; i < timeline->threads.count; i++)
        write_thread(writer, &timeline->threads.items[i]);
    sb_json_close_array(json);
    sb_json_close_object(json);
    return sb_json_finish(json);
}

static int table_init(struct gecko_table *table, size_t id_count)
{
    table->row_of_key = calloc(2 * id_count, sizeof *table->row_of_key);
    return table->row_of_key ? 0 : sb_fail_no_memory();
}

static void table_deinit(struct gecko_table *table)
{
    free(table->row_of_key);
    free(table->keys.items);
}

int sb_gecko_write(const struct sb_profile *profile, const struct sb_output_options *options,
                   FILE *stream)
{
    struct gecko_writer writer = { .profile = profile };
    struct sb_timeline timeline = { 0 };
    int error =
        sb_call_tree_init(&writer.tree, profile, SB_SAME_NAME_AND_MODULE, SB_SIBLINGS_BY_NAME);

    error = error ?: sb_timeline_init(&timeline, profile)
        ?: table_init(&writer.stacks, writer.tree.nodes.count)
        ?: table_init(&writer.frames, writer.tree.frames.frames.count)
        ?: sb_json_start(&writer.json, stream)
        ?: write_file(&writer, &timeline, options->title);

    sb_call_tree_deinit(&writer.tree);
    sb_timeline_deinit(&timeline);
    table_deinit(&writer.stacks);
    table_deinit(&writer.frames);
    free(writer.path.items);
    return error;
}
