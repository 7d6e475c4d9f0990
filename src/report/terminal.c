#include "report/terminal.h"

#include "base/text.h"
#include "report/names.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

enum { MIN_NAME_COLUMNS = 24 };

/* Three digits and a unit; tests/vectors/units.json holds the page to the same. `units` ends with
 * NULL, and each is `step` times the one before it. */
static struct sb_weight_text scaled(double value, const char *const *units, double step)
{
    struct sb_weight_text result = { "0" };
    double size = 1, digits;
    int decimals = 0;

    for (; fabs(value) >= size * step * 0.9995 && units[1]; units++) {
        size *= step;
        decimals = fabs(value) / size < 9.995 ? 2 : fabs(value) / size < 99.95 ? 1 : 0;
    }
    digits = decimals == 2 ? 100 : decimals == 1 ? 10 : 1;
    if (value != 0)
        snprintf(result.text, sizeof result.text, "%.*f %s", decimals,
                 round(value * digits / size) / digits, *units);
    return result;
}

static const char *const time_units[] = { "ns", "us", "ms", "s", NULL };

struct sb_weight_text sb_time_text(int64_t time_ns)
{
    return scaled((double)time_ns, time_units, 1000);
}

struct sb_weight_text sb_weight_text(const struct sb_profile *profile, int64_t weight)
{
    static const char *const times[] = { "nanoseconds", "microseconds", "milliseconds", "seconds" };
    const char *unit = sb_profile_text(profile, profile->types.items[profile->weight_type].unit);
    struct sb_weight_text result;
    double unit_ns = 1;

    for (size_t i = 0; i < SB_COUNT_OF(times); i++, unit_ns *= 1000)
        if (!strcmp(unit, times[i]))
            return scaled((double)weight * unit_ns, time_units, 1000);
    if (!strcmp(unit, "bytes"))
        return scaled((double)weight,
                      (const char *const[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL }, 1024);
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

/* A name has parameters only where they tell overloads apart, so they stay. */
static char *shorten(const char *name)
{
    char *shortened = sb_name_short(name), *joined;
    const char *emptied = shortened ? strrchr(shortened, '(') : NULL, *list = strrchr(name, ')');

    if (!emptied || emptied[1] != ')' || !list || strcmp(emptied + 1, list) != 0)
        return shortened;
    for (int depth = 1; depth && list > name;) {
        list--;
        depth += (*list == ')') - (*list == '(');
    }
    if (asprintf(&joined, "%.*s%s", (int)(emptied - shortened), shortened, list) < 0)
        return shortened;
    free(shortened);
    return joined;
}

void sb_print_frame(const struct sb_named_frame *frame, size_t used_columns, FILE *stream)
{
    size_t columns = columns_left(used_columns, stream), module_length = strlen(frame->module);
    size_t module_columns = module_length + strlen("  ()");
    bool too_long = strlen(frame->name) + module_columns > columns;
    char *shortened = too_long ? shorten(frame->name) : NULL;
    /* A stripped function is named after its module already. */
    bool names_module = !module_length || (!strncmp(frame->name, frame->module, module_length) &&
                                           frame->name[module_length] == '+');

    columns -= sb_text_print_within(shortened ?: frame->name, columns, stream);
    if (!names_module && module_columns <= columns) {
        fputs("  (", stream);
        sb_text_print(frame->module, stream);
        fputc(')', stream);
    }
    free(shortened);
}

void sb_print_frame_line(const struct sb_named_frame *frame, size_t used_columns, FILE *stream)
{
    sb_print_frame(frame, used_columns, stream);
    fputc('\n', stream);
}

void sb_print_notes(const struct sb_profile *profile, const char *prefix, FILE *stream)
{
    for (size_t i = 0; i < profile->comments.count; i++) {
        const char *comment = sb_profile_text(profile, profile->comments.items[i]);

        if (strncmp(comment, prefix, strlen(prefix)) == 0) {
            sb_text_print(comment, stream);
            fputc('\n', stream);
        }
    }
}
