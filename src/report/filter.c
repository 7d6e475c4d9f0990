#include "report/filter.h"

#include "base/error.h"
#include "model/merge.h"
#include "report/frames.h"

#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

enum { FOCUSED = 1, IGNORED = 2, THREAD_CHOSEN = 4, PROCESS_CHOSEN = 8 };

struct pattern {
    const char *text;
    regex_t regex;
    bool is_regex;
};

/* The outcome of the tests, as the bits above. */
struct verdicts {
    const struct sb_filter *filter;
    uint8_t *of_stack, *of_label_set;
    bool saw_time;
};

static int pattern_init(struct pattern *pattern, const char *text, const struct sb_profile *profile)
{
    int status = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);
    char cause[128];

    pattern->text = text;
    pattern->is_regex = !status;
    /* A name such as "operator[]" is no regular expression. */
    if (!status || sb_profile_find_string(profile, text))
        return 0;
    regerror(status, &pattern->regex, cause, sizeof cause);
    return sb_fail(EINVAL, "'%s' is neither a name in the profile nor a regular expression: %s",
                   text, cause);
}

static void pattern_deinit(struct pattern *pattern)
{
    if (pattern->is_regex)
        regfree(&pattern->regex);
}

static bool pattern_matches(const struct pattern *pattern, const char *name)
{
    return !strcmp(pattern->text, name) ||
           (pattern->is_regex && !regexec(&pattern->regex, name, 0, NULL, 0));
}

static int mark_frames(const struct sb_profile *profile, const struct sb_frames *frames,
                       const sb_texts *patterns, uint8_t mark, uint8_t *of_frame)
{
    for (size_t i = 0; i < patterns->count; i++) {
        struct pattern pattern;
        int error = pattern_init(&pattern, patterns->items[i], profile);

        if (error)
            return error;
        for (size_t frame = 0; frame < frames->frames.count; frame++)
            if (pattern_matches(&pattern, frames->frames.items[frame].name))
                of_frame[frame] |= mark;
        pattern_deinit(&pattern);
    }
    return 0;
}

static int judge_stacks(struct verdicts *verdicts, const struct sb_profile *profile)
{
    const struct sb_filter *filter = verdicts->filter;
    uint8_t *of_frame = NULL;
    struct sb_frames frames;
    int error = sb_frames_init(&frames, profile, SB_SAME_NAME);

    if (!error && !(of_frame = calloc(frames.frames.count, sizeof *of_frame)))
        error = sb_fail_no_memory();
    if (of_frame)
        error = mark_frames(profile, &frames, &filter->focus, FOCUSED, of_frame)
                    ?: mark_frames(profile, &frames, &filter->ignore, IGNORED, of_frame);
    for (size_t id = 0; of_frame && id < profile->stacks.count; id++) {
        struct sb_stack stack = profile->stacks.items[id];

        verdicts->of_stack[id] = stack.caller ? verdicts->of_stack[stack.caller] : 0;
        for (uint32_t i = frames.first[stack.location]; i < frames.first[stack.location + 1]; i++)
            verdicts->of_stack[id] |= of_frame[frames.ids.items[i]];
    }
    free(of_frame);
    sb_frames_deinit(&frames);
    return error;
}

static bool parse_number(const char *text, int64_t *out)
{
    char *end;

    *out = strtoll(text, &end, 10);
    return end > text && !*end;
}

/* `choices` are patterns for the label `name_label`, or numbers for `id_label`. */
static int mark_sources(struct verdicts *verdicts, const struct sb_profile *profile,
                        const sb_texts *choices, const char *name_label, const char *id_label,
                        uint8_t mark)
{
    for (size_t i = 0; i < choices->count; i++) {
        struct pattern pattern;
        int64_t id;
        bool is_id = parse_number(choices->items[i], &id);
        int error = pattern_init(&pattern, choices->items[i], profile);

        if (error)
            return error;
        for (uint32_t set = 0; set < profile->label_sets.count; set++) {
            const struct sb_label *label =
                sb_profile_find_label(profile, set, is_id ? id_label : name_label);

            if (label && (is_id ? label->number == id
                                : pattern_matches(&pattern, sb_profile_text(profile, label->text))))
                verdicts->of_label_set[set] |= mark;
        }
        pattern_deinit(&pattern);
    }
    return 0;
}

static bool has_label(const struct sb_profile *profile, struct sb_label_set set, const char *wanted)
{
    size_t name_length = strcspn(wanted, "=");
    const char *value = wanted + name_length + 1;

    for (uint32_t i = set.first; i < set.first + set.count; i++) {
        const struct sb_label *label = &profile->labels.items[i];
        struct sb_string name = profile->strings.items[label->name];
        int64_t number;

        if (name.length == name_length && !memcmp(name.text, wanted, name_length) &&
            (label->text ? !strcmp(sb_profile_text(profile, label->text), value)
                         : parse_number(value, &number) && number == label->number))
            return true;
    }
    return false;
}

static bool has_labels(const struct sb_profile *profile, struct sb_label_set set,
                       const sb_texts *wanted)
{
    for (size_t i = 0; i < wanted->count; i++) {
        size_t prefix_length = strcspn(wanted->items[i], "=") + 1;
        bool found = false;

        for (size_t j = 0; !found && j < wanted->count; j++)
            found = !strncmp(wanted->items[i], wanted->items[j], prefix_length) &&
                    has_label(profile, set, wanted->items[j]);
        if (!found)
            return false;
    }
    return true;
}

static int judge_label_sets(struct verdicts *verdicts, const struct sb_profile *profile)
{
    const struct sb_filter *filter = verdicts->filter;

    for (size_t set = 0; set < profile->label_sets.count; set++)
        if (!has_labels(profile, profile->label_sets.items[set], &filter->labels))
            verdicts->of_label_set[set] |= IGNORED;
    return mark_sources(verdicts, profile, &filter->threads, SB_LABEL_THREAD, SB_LABEL_TID,
                        THREAD_CHOSEN)
               ?: mark_sources(verdicts, profile, &filter->processes, SB_LABEL_PROCESS,
                               SB_LABEL_PID, PROCESS_CHOSEN);
}

static bool has_range(const struct sb_filter *filter)
{
    return filter->from_ns || filter->to_ns;
}

static uint8_t required_marks(const struct sb_filter *filter)
{
    return (filter->focus.count ? FOCUSED : 0) | (filter->threads.count ? THREAD_CHOSEN : 0) |
           (filter->processes.count ? PROCESS_CHOSEN : 0);
}

bool sb_filter_is_set(const struct sb_filter *filter)
{
    return required_marks(filter) || filter->ignore.count || filter->labels.count ||
           has_range(filter);
}

static bool keep_sample(void *context, const struct sb_profile *profile, size_t index)
{
    struct verdicts *verdicts = context;
    const struct sb_filter *filter = verdicts->filter;
    struct sb_sample sample = profile->samples.items[index];

    verdicts->saw_time |= sample.time_ns != SB_NO_TIME;
    if (has_range(filter) && (sample.time_ns < (int64_t)filter->from_ns ||
                              (filter->to_ns && sample.time_ns >= (int64_t)filter->to_ns)))
        return false;
    return (verdicts->of_stack[sample.stack] | verdicts->of_label_set[sample.label_set]) ==
           required_marks(filter);
}

static void narrow_period(struct sb_profile *profile, const struct sb_filter *filter)
{
    int64_t from_ns = (int64_t)filter->from_ns;

    for (size_t i = 0; from_ns && i < profile->samples.count; i++)
        profile->samples.items[i].time_ns -= from_ns;
    if (filter->to_ns)
        profile->duration_ns = SB_MIN(profile->duration_ns, (int64_t)filter->to_ns);
    profile->duration_ns = SB_MAX(profile->duration_ns - from_ns, 0);
    if (profile->start_unix_ns)
        profile->start_unix_ns += from_ns;
}

static int copy_chosen(struct verdicts *verdicts, const struct sb_profile *all,
                       struct sb_profile *chosen)
{
    const struct sb_selection selection = { .keep_sample = keep_sample, .context = verdicts };
    int error = judge_stacks(verdicts, all)
                    ?: judge_label_sets(verdicts, all)
                    ?: sb_profile_merge(chosen, all, &selection);

    if (error)
        return error;
    if (has_range(verdicts->filter) && all->samples.count && !verdicts->saw_time)
        return sb_fail(EINVAL, "the profile's samples have no times, so it has no time range");
    if (chosen->samples.count)
        narrow_period(chosen, verdicts->filter);
    return 0;
}

int sb_filter_apply(const struct sb_filter *filter, struct sb_profile **profile)
{
    struct verdicts verdicts = { .filter = filter };
    struct sb_profile *chosen = NULL;
    int error;

    if (!sb_filter_is_set(filter))
        return 0;
    verdicts.of_stack = calloc((*profile)->stacks.count + (*profile)->label_sets.count, 1);
    if (!verdicts.of_stack)
        return sb_fail_no_memory();
    verdicts.of_label_set = verdicts.of_stack + (*profile)->stacks.count;
    error = sb_profile_create(&chosen) ?: copy_chosen(&verdicts, *profile, chosen);
    free(verdicts.of_stack);
    sb_profile_destroy(error ? chosen : *profile);
    if (!error)
        *profile = chosen;
    return error;
}

void sb_filter_deinit(struct sb_filter *filter)
{
    free(filter->focus.items);
    free(filter->ignore.items);
    free(filter->threads.items);
    free(filter->processes.items);
    free(filter->labels.items);
}
