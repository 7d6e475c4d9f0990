#include "report/formats/flame_input.h"

#include "base/error.h"
#include "report/call_tree.h"

#include <errno.h>
#include <stdlib.h>

static int check_weights(const struct sb_profile *profile)
{
    for (size_t i = 0; i < profile->samples.count; i++)
        if (sb_profile_weight(profile, i) < 0)
            return sb_fail(EINVAL, "a flame graph cannot show the profile's negative values: to "
                                   "compare two profiles, give both to `stackbeat diff`");
    return 0;
}

/* Both arrays start zeroed, and are filled with ids of `into`. */
static int add_nodes(struct sb_profile *into, const struct sb_call_tree *tree, uint32_t label_set,
                     uint32_t *location_of_frame, uint32_t *stack_of_node)
{
    int error = 0;

    for (uint32_t id = 1; !error && id < tree->nodes.count; id++) {
        const struct sb_call_node *node = &tree->nodes.items[id];
        uint32_t *location = &location_of_frame[node->frame], *stack = &stack_of_node[id];

        if (!*location)
            error = sb_profile_intern_named_location(into, 0, 0, sb_call_tree_frame(tree, id)->name,
                                                     location);
        if (!error)
            error = sb_profile_intern_stack(into, stack_of_node[node->parent], *location, stack);
        if (!error && node->self)
            error = sb_profile_add_sample(
                into, &(struct sb_sample){ *stack, label_set, SB_NO_TIME }, &node->self);
    }
    return error;
}

static int add_profile(struct sb_profile *into, const struct sb_profile *from, uint32_t label_set)
{
    uint32_t *location_of_frame = NULL, *stack_of_node = NULL;
    struct sb_call_tree tree;
    int error = sb_call_tree_init(&tree, from, SB_SAME_STABLE_NAME, SB_SIBLINGS_BY_NAME);

    if (!error) {
        location_of_frame = calloc(tree.frames.frames.count, sizeof *location_of_frame);
        stack_of_node = calloc(tree.nodes.count, sizeof *stack_of_node);
        error = location_of_frame && stack_of_node
                    ? add_nodes(into, &tree, label_set, location_of_frame, stack_of_node)
                    : sb_fail_no_memory();
    }
    free(location_of_frame);
    free(stack_of_node);
    sb_call_tree_deinit(&tree);
    return error;
}

static int fill_comparison(struct sb_profile *into, const struct sb_profile *before,
                           const struct sb_profile *after)
{
    struct sb_value_type type = after->types.items[after->weight_type];
    struct sb_label label = { .number = 1 };
    uint32_t baseline_set = 0;
    int error = sb_profile_add_type(into, sb_profile_text(after, type.name),
                                    sb_profile_text(after, type.unit));

    error = error ?: sb_profile_intern_string(into, SB_LABEL_BASELINE, &label.name);
    error = error ?: sb_profile_intern_label_set(into, &label, 1, &baseline_set);
    error = error ?: add_profile(into, after, 0);
    return error ?: add_profile(into, before, baseline_set);
}

static const char *default_title(const struct sb_profile *profile)
{
    const char *program = sb_profile_module_name(profile, profile->main_mapping);

    return *program ? program : "Profile";
}

int sb_flame_input_init(struct sb_flame_input *input, const struct sb_profile *profile,
                        const struct sb_output_options *options)
{
    const struct sb_profile *baseline = options->baseline;
    int error = check_weights(profile);

    *input = (struct sb_flame_input){ .profile = profile,
                                      .title = options->title ?: default_title(profile) };
    if (error || !baseline)
        return error;
    input->diff = options->diff;
    error = check_weights(baseline);
    error = error ?: sb_profile_create(&input->comparison);
    input->profile = input->comparison;
    return error ?: fill_comparison(input->comparison, baseline, profile);
}

void sb_flame_input_deinit(struct sb_flame_input *input)
{
    sb_profile_destroy(input->comparison);
}
