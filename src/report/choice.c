#include "report/choice.h"

#include "base/error.h"
#include "report/names.h"
#include "report/nearest.h"
#include "report/pattern.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool is_or_ends_in(const char *name, const char *wanted)
{
    size_t length = strlen(name), wanted_length = strlen(wanted);

    return length >= wanted_length && !strcmp(name + length - wanted_length, wanted) &&
           (length == wanted_length || strchr(":. /", name[length - wanted_length - 1]));
}

static bool loosely_fits(const char *name, const char *wanted)
{
    char *stable = sb_name_stable(name), *plain = stable ? sb_name_plain(stable) : NULL;
    bool fits = is_or_ends_in(name, wanted) ||
                (plain && (is_or_ends_in(plain, wanted) ||
                           (sb_name_drop_qualifier(plain) && is_or_ends_in(plain, wanted))));

    free(stable);
    free(plain);
    return fits;
}

static int collect_marked(struct sb_choice *choice)
{
    int error = 0;

    for (uint32_t id = 0; !error && id < choice->frames.frames.count; id++)
        if (choice->is_chosen[id] && choice->sums[id].total)
            error = SB_ARRAY_PUSH(&choice->chosen, id);
    return error;
}

static int find_functions(struct sb_choice *choice, const char *wanted)
{
    const struct sb_frames *frames = &choice->frames;
    int error = 0;

    for (int loose = 0; loose <= 1 && !error && !choice->chosen.count; loose++) {
        for (size_t id = 0; id < frames->frames.count; id++) {
            const char *name = frames->frames.items[id].name;

            choice->is_chosen[id] = loose ? loosely_fits(name, wanted) : !strcmp(name, wanted);
        }
        error = collect_marked(choice);
    }
    if (!error && !choice->chosen.count)
        error = sb_pattern_mark_frames(wanted, frames, true, choice->is_chosen)
                    ?: collect_marked(choice);
    if (!error && !choice->chosen.count)
        return sb_fail(ENOENT, "no sample is in a function named '%.200s'%s", wanted,
                       sb_nearest_frame(wanted, frames, choice->sums).hint);
    return error;
}

static int heaviest_first(const void *first, const void *second, void *sums)
{
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    int64_t of_a = ((struct sb_frame_sum *)sums)[a].total;
    int64_t of_b = ((struct sb_frame_sum *)sums)[b].total;

    return of_a == of_b ? (a > b) - (a < b) : of_a > of_b ? -1 : 1;
}

static int keep_heaviest(struct sb_choice *choice, const struct sb_printer *printer)
{
    const struct sb_profile *profile = printer->profile;
    uint8_t *has_chosen = calloc(profile->stacks.count, 1);
    int error;

    if (!has_chosen)
        return sb_fail_no_memory();
    qsort_r(choice->chosen.items, choice->chosen.count, sizeof(uint32_t), heaviest_first,
            choice->sums);
    choice->fitting_count = choice->chosen.count;
    while (choice->chosen.count > printer->rows)
        choice->is_chosen[choice->chosen.items[--choice->chosen.count]] = false;
    error = sb_frames_mark_stacks(&choice->frames, profile, choice->is_chosen, has_chosen);
    for (uint32_t stack = 0; !error && stack < profile->stacks.count; stack++)
        if (has_chosen[stack] && choice->weight_of_stack[stack])
            error = SB_ARRAY_PUSH(&choice->stacks, stack);
    free(has_chosen);
    return error;
}

int sb_choice_init(struct sb_choice *choice, const struct sb_printer *printer, const char *name)
{
    const struct sb_profile *profile = printer->profile;
    const struct sb_frames *frames = &choice->frames;
    int error;

    *choice =
        (struct sb_choice){ .weight_of_stack = sb_sum_by_stack(profile, profile->weight_type) };
    error = sb_frames_init(&choice->frames, profile, SB_SAME_NAME_AND_MODULE)
                ?: sb_frames_sum_stacks(frames, profile, choice->weight_of_stack, &choice->sums);
    if (error)
        return error;
    if (!(choice->is_chosen = calloc(frames->frames.count, 1)))
        return sb_fail_no_memory();
    return find_functions(choice, name) ?: keep_heaviest(choice, printer);
}

void sb_choice_deinit(struct sb_choice *choice)
{
    sb_frames_deinit(&choice->frames);
    free(choice->sums);
    free(choice->weight_of_stack);
    free(choice->chosen.items);
    free(choice->is_chosen);
    free(choice->stacks.items);
}

void sb_choice_note_rest(const struct sb_choice *choice, const struct sb_printer *printer)
{
    if (!printer->json && choice->fitting_count > choice->chosen.count)
        fprintf(printer->stream, "\n%zu lighter functions fit too; --rows 0 shows all.\n",
                choice->fitting_count - choice->chosen.count);
}
