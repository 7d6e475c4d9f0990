#include "report/terminal.h"

#include "base/text.h"
#include "report/names.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

enum { MIN_NAME_COLUMNS = 24 };

/* `units` ends with NULL, and each is `step` times the one before it. */
static struct sb_weight_text scaled(int64_t value, const char *const *units, double step)
{
    struct sb_weight_text result = { "0" };
    double number = (double)value;
    int decimals = 0;

    for (; fabs(number) >= step && units[1]; units++) {
        number /= step;
        decimals = fabs(number) < 10 ? 2 : fabs(number) < 100 ? 1 : 0;
    }
    if (value)
        snprintf(result.text, sizeof result.text, "%.*f %s", decimals, number, *units);
    return result;
}

struct sb_weight_text sb_time_text(int64_t time_ns)
{
    return scaled(time_ns, (const char *const[]){ "ns", "us", "ms", "s", NULL }, 1000);
}

struct sb_weight_text sb_weight_text(const struct sb_profile *profile, int64_t weight)
{
    const char *unit = sb_profile_text(profile, profile->types.items[profile->weight_type].unit);
    struct sb_weight_text result;

    if (sb_profile_weighs_time(profile))
        return sb_time_text(weight);
    if (!strcmp(unit, "microseconds"))
        return scaled(weight, (const char *const[]){ "us", "ms", "s", NULL }, 1000);
    if (!strcmp(unit, "milliseconds"))
        return scaled(weight, (const char *const[]){ "ms", "s", NULL }, 1000);
    if (!strcmp(unit, "bytes"))
        return scaled(weight, (const char *const[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL }, 1024);
    snprintf(result.text, sizeof result.text, "%" PRId64, weight);
    return result;
}

double sb_percent(int64_t part, int64_t total)
{
    return total ? 100 * (double)part / (double)total : 0;
}

int64_t sb_total_weight(const struct sb_profile *profile)
{
    int64_t total = 0;

    for (size_t i = 0; i < profile->samples.count; i++)
        total += sb_profile_weight(profile, i);
    return total;
}

int sb_print_weights(const struct sb_profile *profile, int64_t self, int64_t total, int64_t all,
                     FILE *stream)
{
    return fprintf(stream, "%10s %5.1f%% %10s %5.1f%%  ", sb_weight_text(profile, self).text,
                   sb_percent(self, all), sb_weight_text(profile, total).text,
                   sb_percent(total, all));
}

void sb_print_weights_heading(const char *last_column, FILE *stream)
{
    fprintf(stream, "%17s %17s  %s\n", "Self", "Total", last_column);
}

static size_t columns_left(size_t used_columns, FILE *stream)
{
    struct winsize size;

    if (ioctl(fileno(stream), TIOCGWINSZ, &size) || !size.ws_col)
        return SIZE_MAX;
    return SB_MAX(size.ws_col, used_columns + MIN_NAME_COLUMNS) - used_columns;
}

void sb_print_frame_line(const struct sb_named_frame *frame, size_t used_columns, FILE *stream)
{
    size_t columns = columns_left(used_columns, stream), module_length = strlen(frame->module);
    size_t module_columns = module_length + strlen("  ()");
    bool too_long = strlen(frame->name) + module_columns > columns;
    char *shortened = too_long ? sb_name_short(frame->name) : NULL;
    /* A stripped function is named after its module already. */
    bool names_module = !module_length || (!strncmp(frame->name, frame->module, module_length) &&
                                           frame->name[module_length] == '+');

    columns -= sb_text_print_within(shortened ?: frame->name, columns, stream);
    if (!names_module && module_columns <= columns) {
        fputs("  (", stream);
        sb_text_print(frame->module, stream);
        fputc(')', stream);
    }
    fputc('\n', stream);
    free(shortened);
}
