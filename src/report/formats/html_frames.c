#include "report/formats/html_frames.h"

#include "base/error.h"
#include "report/formats/module_hues.h"
#include "report/names.h"
#include "report/source.h"

#include <errno.h>
#include <stdlib.h>

/* Only so much source leaves the machine: these lines either side of each line in a stack. */
enum { CONTEXT_LINES = 2, LINE_COLUMNS = 240, TAB_COLUMNS = 8 };
#define CUT_MARK "..."

struct place {
    uint32_t path; /* a string of the profile */
    uint32_t line;
};

static struct place place_of(const struct sb_profile *profile, struct sb_line line)
{
    return (struct place){ profile->functions.items[line.function].file, line.line };
}

/* Module 0 is the root's. */
static void put_modules(struct sb_html_stream *stream, const struct sb_module_hues *hues)
{
    sb_html_put_number(stream, 1 + hues->modules.count);
    sb_html_put_text(stream, "");
    sb_html_put_number(stream, 0);
    for (size_t i = 0; i < hues->modules.count; i++) {
        sb_html_put_text(stream, hues->modules.items[i].name);
        sb_html_put_number(stream, hues->modules.items[i].hue);
    }
}

static int put_function(struct sb_html_stream *stream, const char *name, uint32_t module,
                        enum sb_frame_kind kind)
{
    char *short_name = sb_name_short(name);

    if (!short_name)
        return sb_fail_no_memory();
    sb_html_put_text(stream, name);
    sb_html_put_text(stream, strcmp(short_name, name) ? short_name : "");
    sb_html_put_number(stream, module);
    sb_html_put_number(stream, kind);
    free(short_name);
    return 0;
}

static int put_modules_and_functions(struct sb_html_stream *stream,
                                     const struct sb_profile *profile,
                                     const struct sb_frames *frames)
{
    struct sb_module_hues hues;
    int error = sb_module_hues_init(&hues, profile, frames);

    if (!error) {
        put_modules(stream, &hues);
        sb_html_put_number(stream, 1 + frames->frames.count);
        error = put_function(stream, "all", 0, SB_FRAME_NATIVE);
    }
    for (size_t i = 0; !error && i < frames->frames.count; i++) {
        const struct sb_named_frame *frame = &frames->frames.items[i];

        error = put_function(stream, frame->name, 1 + hues.module_of_frame[i], frame->kind);
    }
    sb_module_hues_deinit(&hues);
    return error;
}

static void put_source_line(struct sb_html_stream *stream, size_t number, const char *text)
{
    char line[LINE_COLUMNS + TAB_COLUMNS + sizeof CUT_MARK];
    size_t length = 0;

    for (; *text && length < LINE_COLUMNS; text++) {
        do
            line[length++] = *text == '\t' ? ' ' : *text;
        while (*text == '\t' && length % TAB_COLUMNS);
    }
    snprintf(line + length, sizeof line - length, "%s", *text ? CUT_MARK : "");
    sb_html_put_number(stream, number);
    sb_html_put_text(stream, line);
}

/* `places` are those of one file, in order. A file that cannot be found gets no lines. */
static int put_source(struct sb_html_stream *stream, const struct sb_profile *profile,
                      const char *folder, const struct place *places, size_t count)
{
    struct sb_source_file source;
    size_t next = 1;
    int error = sb_source_read(&source, sb_profile_text(profile, places->path), folder);

    sb_html_put_number(stream, sb_source_is_newer(&source, profile));
    for (size_t i = 0; !error && i < count; i++) {
        size_t line = places[i].line, last = SB_MIN(line + CONTEXT_LINES, source.lines.count);

        if (line > next + CONTEXT_LINES)
            next = line - CONTEXT_LINES;
        for (; line > 0 && next <= last; next++)
            put_source_line(stream, next, source.lines.items[next - 1]);
    }
    sb_source_deinit(&source);
    return error == -ENOENT ? 0 : error;
}

static int by_path_and_line(const void *first, const void *second)
{
    const struct place *a = first, *b = second;

    if (a->path != b->path)
        return a->path < b->path ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

/* Each file is the id of its path, the path, whether it is newer than the profile, numbered lines
 * of text, and 0. Another 0 ends them. */
static int put_files(struct sb_html_stream *stream, const struct sb_profile *profile,
                     const struct sb_output_options *options)
{
    struct place *places = calloc(profile->lines.count + 1, sizeof *places);
    size_t count = 0;
    int error = 0;

    if (!places)
        return sb_fail_no_memory();
    for (size_t i = 0; i < profile->lines.count; i++) {
        places[count] = place_of(profile, profile->lines.items[i]);
        count += places[count].path != 0;
    }
    qsort(places, count, sizeof *places, by_path_and_line);

    for (size_t first = 0, end = 0; !error && first < count; first = end) {
        while (end < count && places[end].path == places[first].path)
            end++;
        sb_html_put_number(stream, places[first].path);
        sb_html_put_text(stream, sb_profile_text(profile, places[first].path));
        if (options->embed_source)
            error =
                put_source(stream, profile, options->source_folder, places + first, end - first);
        else
            sb_html_put_number(stream, false);
        sb_html_put_number(stream, 0);
    }
    sb_html_put_number(stream, 0);
    free(places);
    return error;
}

static void put_frame_list(struct sb_html_stream *stream, const struct sb_profile *profile,
                           const struct sb_frames *frames)
{
    sb_html_put_number(stream, 1 + frames->ids.count);
    for (size_t id = 0; id < profile->locations.count; id++) {
        const struct sb_location *location = &profile->locations.items[id];

        for (uint32_t i = 0; i < sb_location_frame_count(location); i++) {
            uint32_t function = frames->ids.items[frames->first[id] + i];
            bool inlined = i + 1 < location->line_count;
            struct place place = { 0 };

            if (i < location->line_count)
                place = place_of(profile, profile->lines.items[location->first_line + i]);
            sb_html_put_number(stream, 1 + function);
            sb_html_put_number(stream, place.path);
            sb_html_put_number(stream, place.line);
            sb_html_put_number(stream, inlined | frames->frames.items[function].is_system << 1 |
                                           frames->frames.items[function].is_interpreter << 2);
        }
    }
}

int sb_html_put_frames(struct sb_html_stream *stream, const struct sb_profile *profile,
                       const struct sb_frames *frames, const struct sb_output_options *options)
{
    int error =
        put_modules_and_functions(stream, profile, frames) ?: put_files(stream, profile, options);

    if (!error)
        put_frame_list(stream, profile, frames);
    return error;
}
