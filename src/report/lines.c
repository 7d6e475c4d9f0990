#include "report/lines.h"

#include "base/error.h"
#include "base/text.h"
#include "report/names.h"
#include "report/source.h"
#include "report/terminal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Cold lines are shown this near to a hot one. */
enum { CONTEXT_LINES = 4, TAB_COLUMNS = 8 };

struct hot_line {
    uint32_t name, file; /* strings */
    uint32_t line;
    uint32_t counted; /* the last stack that was added to the total */
    int64_t self, total;
};

struct listing {
    const struct sb_profile *profile;
    bool *is_wanted; /* by function */
    SB_ARRAY(struct hot_line) lines;
    struct sb_hash_index index;
    int64_t total;
    FILE *stream;
};

static bool is_or_ends_in(const char *name, const char *wanted)
{
    size_t length = strlen(name), wanted_length = strlen(wanted);

    return length >= wanted_length && !strcmp(name + length - wanted_length, wanted) &&
           (length == wanted_length || strchr(":. /", name[length - wanted_length - 1]));
}

/* Turns a short name such as "Table<>::find() const" into "Table::find". */
static void remove_brackets(char *name)
{
    char *out = name;

    for (const char *in = name; *in; in++) {
        if (!strncmp(in, "()", 2) && !strpbrk(in + 2, ":("))
            break;
        if (!strncmp(in, "<>", 2))
            in++;
        else
            *out++ = *in;
    }
    *out = '\0';
}

static bool loosely_fits(const char *name, const char *wanted)
{
    char *stable = sb_name_stable(name), *bare = stable ? sb_name_short(stable) : NULL;
    bool fits;

    if (bare)
        remove_brackets(bare);
    fits = is_or_ends_in(name, wanted) || (bare && is_or_ends_in(bare, wanted));
    free(stable);
    free(bare);
    return fits;
}

/* A function with exactly the name hides those that only end in it. */
static void choose_functions(struct listing *listing, const char *wanted)
{
    const struct sb_profile *profile = listing->profile;
    bool found = false;

    for (int loose = 0; loose <= 1 && !found; loose++) {
        for (size_t id = 1; id < profile->functions.count; id++) {
            const char *name = sb_profile_text(profile, profile->functions.items[id].name);

            listing->is_wanted[id] = loose ? loosely_fits(name, wanted) : !strcmp(name, wanted);
            found |= listing->is_wanted[id];
        }
    }
}

static int intern_line(struct listing *listing, struct sb_line line, uint32_t *out)
{
    const struct sb_function *function = &listing->profile->functions.items[line.function];
    struct hot_line hot = { .name = function->name, .file = function->file, .line = line.line };
    uint32_t hash = sb_hash_pair((uint64_t)hot.name << 32 | hot.file, hot.line);

    SB_HASH_INDEX_FOR_EACH (id, &listing->index, hash) {
        const struct hot_line *known = &listing->lines.items[id];

        if (known->name == hot.name && known->file == hot.file && known->line == hot.line) {
            *out = id;
            return 0;
        }
    }
    return SB_HASH_INDEX_APPEND(&listing->index, hash, &listing->lines, hot, out);
}

static int add_stack(struct listing *listing, uint32_t leaf, int64_t weight)
{
    const struct sb_profile *profile = listing->profile;

    for (uint32_t stack = leaf; stack; stack = profile->stacks.items[stack].caller) {
        const struct sb_location *location =
            &profile->locations.items[profile->stacks.items[stack].location];

        for (uint32_t i = 0; i < location->line_count; i++) {
            struct sb_line line = profile->lines.items[location->first_line + i];
            struct hot_line *hot;
            uint32_t id = 0;
            int error;

            if (!listing->is_wanted[line.function])
                continue;
            if ((error = intern_line(listing, line, &id)))
                return error;
            hot = &listing->lines.items[id];
            hot->self += stack == leaf && i == 0 ? weight : 0;
            hot->total += hot->counted != leaf ? weight : 0;
            hot->counted = leaf;
        }
    }
    return 0;
}

static int add_samples(struct listing *listing)
{
    const struct sb_profile *profile = listing->profile;
    int64_t *weights = sb_sum_by_stack(profile, profile->weight_type);
    int error = weights ? 0 : sb_fail_no_memory();

    for (uint32_t stack = 1; weights && !error && stack < profile->stacks.count; stack++)
        if (weights[stack])
            error = add_stack(listing, stack, weights[stack]);
    free(weights);
    return error;
}

static int in_source_order(const void *first, const void *second, void *profile)
{
    const struct hot_line *a = first, *b = second;

    return strcmp(sb_profile_text(profile, a->name), sb_profile_text(profile, b->name))
               ?: strcmp(sb_profile_text(profile, a->file), sb_profile_text(profile, b->file))
               ?: (a->line > b->line) - (a->line < b->line);
}

static void print_source_line(const struct sb_source *source, uint32_t number, FILE *stream)
{
    char *rest = number && number <= source->lines.count ? source->lines.items[number - 1] : NULL;

    if (number)
        fprintf(stream, "%5" PRIu32 "%s", number, rest && *rest ? "  " : "");
    else
        fputs("    ?", stream);
    for (size_t column = 0; rest;) {
        column += sb_text_print_within(strsep(&rest, "\t"), SIZE_MAX, stream);
        if (rest)
            column += (size_t)fprintf(stream, "%*s", (int)(TAB_COLUMNS - column % TAB_COLUMNS), "");
    }
    fputc('\n', stream);
}

static void print_cold_lines(const struct sb_source *source, uint32_t first, uint32_t end,
                             FILE *stream)
{
    for (uint32_t number = first; number < end && number <= source->lines.count; number++) {
        fprintf(stream, "%*s", SB_WEIGHTS_COLUMNS, "");
        print_source_line(source, number, stream);
    }
}

static void print_function(const struct listing *listing, const struct hot_line *lines,
                           size_t count, const struct sb_source *source)
{
    FILE *stream = listing->stream;
    uint32_t next = 1; /* the first line that is not yet printed */

    sb_print_weights_heading(" Line", stream);
    for (size_t i = 0; i < count; i++) {
        uint32_t line = lines[i].line, first = line > CONTEXT_LINES ? line - CONTEXT_LINES : 1;
        uint32_t end =
            SB_MIN(line + CONTEXT_LINES + 1, i + 1 < count ? lines[i + 1].line : UINT32_MAX);

        if (first > next && next > 1 && source->lines.count)
            fprintf(stream, "%*s  ...\n", SB_WEIGHTS_COLUMNS, "");
        print_cold_lines(source, SB_MAX(first, next), line, stream);
        sb_print_weights(listing->profile, lines[i].self, lines[i].total, listing->total, stream);
        print_source_line(source, line, stream);
        if (line) {
            print_cold_lines(source, line + 1, end, stream);
            next = end;
        }
    }
}

static int print_functions(const struct listing *listing, const char *source_folder)
{
    const struct hot_line *lines = listing->lines.items;
    FILE *stream = listing->stream;

    for (size_t first = 0, end = 0; first < listing->lines.count; first = end) {
        const char *file = sb_profile_text(listing->profile, lines[first].file);
        struct sb_source source;
        int error = sb_source_read(&source, file, source_folder);

        while (end < listing->lines.count && lines[end].name == lines[first].name &&
               lines[end].file == lines[first].file)
            end++;
        fputc('\n', stream);
        sb_text_print(sb_profile_text(listing->profile, lines[first].name), stream);
        fputs(" in ", stream);
        sb_text_print(*file ? file : "an unknown file", stream);
        fputs(error && *file ? " (not found; --source-dir says where to look)\n" : "\n", stream);
        print_function(listing, &lines[first], end - first, &source);
        sb_source_deinit(&source);
        if (error == -ENOMEM)
            return error;
    }
    return 0;
}

static int print_listing(struct listing *listing, const char *name, const char *source_folder)
{
    bool has_lines = false;

    if (!listing->lines.count)
        return sb_fail(ENOENT, "no sample is in a function named '%s'; --rows 0 lists them all",
                       name);
    for (size_t i = 0; i < listing->lines.count; i++)
        has_lines |= listing->lines.items[i].line != 0;
    if (!has_lines)
        return sb_fail(ENOENT,
                       "the profile has no line numbers for '%s': build it with -g, or add "
                       "them from a debug file with `stackbeat symbolize`",
                       name);
    qsort_r(listing->lines.items, listing->lines.count, sizeof *listing->lines.items,
            in_source_order, (void *)listing->profile);
    return print_functions(listing, source_folder);
}

int sb_lines_print(const struct sb_profile *profile, const char *name, const char *source_folder,
                   FILE *stream)
{
    struct listing listing = { .profile = profile,
                               .is_wanted = calloc(profile->functions.count, sizeof(bool)),
                               .total = sb_total_weight(profile),
                               .stream = stream };
    int error;

    if (!listing.is_wanted)
        return sb_fail_no_memory();
    choose_functions(&listing, name);
    error = add_samples(&listing) ?: print_listing(&listing, name, source_folder);
    free(listing.is_wanted);
    free(listing.lines.items);
    sb_hash_index_deinit(&listing.index);
    return error;
}
