/* Writes the page. web/profile.js reads the profile back in the same order. */
#include "report/formats/html.h"

#include "base/clock.h"
#include "base/error.h"
#include "report/formats/flame_input.h"
#include "report/formats/html_assembly.h"
#include "report/formats/html_frames.h"
#include "report/formats/html_samples.h"
#include "report/formats/markup.h"
#include "report/interpreter.h"

#include <errno.h>

/* In html_template.c. */
extern const char sb_html_head[], sb_html_tail[];

/* The profile becomes one string, and Chromium's strings end at 512 Mi characters. */
enum { MAX_MEGABYTES = 500 };

static void put_real(struct sb_html_stream *stream, double value)
{
    char text[32];

    snprintf(text, sizeof text, "%.17g", value);
    sb_html_put_text(stream, text);
}

static void put_health(struct sb_html_stream *stream, const struct sb_health *health)
{
    sb_html_put_text(stream, health->clock);
    sb_html_put_signed(stream, health->samples);
    sb_html_put_signed(stream, health->truncated_samples);
    sb_html_put_number(stream, health->lost_samples);
    sb_html_put_signed(stream, health->unsampled_weight);
    sb_html_put_signed(stream, health->total_weight);
    put_real(stream, health->requested_hz);
    put_real(stream, health->real_hz);
}

static int put_summary(struct sb_html_stream *stream, const struct sb_profile *profile,
                       const char *title)
{
    struct sb_health health;
    int error = sb_profile_health(profile, &health);

    if (error)
        return error;
    /* Otherwise the count is of entries in the file, which says nothing. */
    if (sb_profile_find_type(profile, "samples") < 0)
        health.samples = 0;

    sb_html_put_text(stream, title);
    sb_html_put_number(stream, sb_profile_find_string(profile, SB_COMMENT_LIVE) != 0);
    sb_html_put_signed(stream, profile->start_unix_ns / (int64_t)SB_NS_PER_US);
    sb_html_put_signed(stream, profile->duration_ns);
    sb_html_put_signed(stream, profile->time_resolution_ns);
    put_health(stream, &health);
    sb_html_put_number(stream, profile->comments.count);
    for (size_t i = 0; i < profile->comments.count; i++)
        sb_html_put_text(stream, sb_profile_text(profile, profile->comments.items[i]));
    return 0;
}

static void put_side(struct sb_html_stream *stream, const struct sb_diff_side *side)
{
    sb_html_put_text(stream, side->path ?: "");
    sb_html_put_number(stream, side->run_count);
    put_real(stream, side->scale);
    sb_html_put_signed(stream, side->first_unix_ns / (int64_t)SB_NS_PER_MS);
    sb_html_put_signed(stream, side->last_unix_ns / (int64_t)SB_NS_PER_MS);
    sb_html_put_signed(stream, side->samples);
}

static void put_limit(struct sb_html_stream *stream, const struct sb_noise_limit *limit)
{
    put_real(stream, limit->weight);
    put_real(stream, limit->margin);
    put_real(stream, limit->grain);
    put_real(stream, limit->heaviest);
}

/* Ends with the limits of noise for each of the page's functions, of which the first is the root.
 */
static void put_comparison(struct sb_html_stream *stream, const struct sb_diff *diff,
                           const struct sb_frames *frames)
{
    sb_html_put_number(stream, diff != NULL);
    if (!diff)
        return;
    put_side(stream, &diff->before);
    put_side(stream, &diff->after);
    sb_html_put_number(stream, diff->notes.count);
    for (size_t i = 0; i < diff->notes.count; i++)
        sb_html_put_text(stream, diff->notes.items[i]);
    sb_html_put_number(stream, 1 + frames->frames.count);
    for (size_t i = 0; i <= frames->frames.count; i++) {
        const struct sb_diff_row *row =
            i ? sb_diff_find(diff, frames->frames.items[i - 1].name) : &diff->all;

        put_limit(stream, &row->self.limit);
        put_limit(stream, &row->total.limit);
    }
}

static int put_profile(struct sb_html_stream *stream, const struct sb_flame_input *input,
                       const struct sb_output_options *options)
{
    const struct sb_profile *profile = input->profile;
    struct sb_frames frames;
    int error = sb_frames_init(&frames, profile, SB_SAME_NAME_AND_MODULE);

    if (!error)
        put_comparison(stream, input->diff, &frames);
    if (!error && !options->shows_interpreter && !input->diff)
        error = sb_frames_mark_interpreter(&frames, profile);
    error = error ?: put_summary(stream, profile, input->title);
    error = error ?: sb_html_put_frames(stream, profile, &frames, options);
    error = error ?: sb_html_put_assembly(stream, profile, &frames, options);
    error = error ?: sb_html_put_samples(stream, profile, &frames);
    sb_frames_deinit(&frames);
    if (!error && stream->least_bytes / 1000000 >= MAX_MEGABYTES)
        return sb_fail(EFBIG,
                       "the page would be over %d MB, which browsers cannot read: "
                       "filter the profile, or write another format",
                       MAX_MEGABYTES);
    return error;
}

int sb_html_write(const struct sb_profile *profile, const struct sb_output_options *options,
                  FILE *file)
{
    struct sb_html_stream stream = { .file = file, .text = sb_markup_text_open(file) };
    struct sb_flame_input input;
    int error;

    if (!stream.text)
        return sb_fail_no_memory();
    error = sb_flame_input_init(&input, profile, options);
    if (!error) {
        fputs(sb_html_head, file);
        error = put_profile(&stream, &input, options);
        fputs(sb_html_tail, file);
    }
    sb_flame_input_deinit(&input);
    fclose(stream.text);
    return error;
}
