#include "report/formats/html_samples.h"

#include "base/clock.h"
#include "base/error.h"
#include "model/heap.h"

#include <inttypes.h>
#include <stdlib.h>

/* The profile's stacks link to their callers. The page needs them in preorder. */
struct links {
    uint32_t first_callee, next_sibling; /* 0 if none */
};

struct tree {
    const struct sb_profile *profile;
    const struct sb_frames *frames;
    struct links *links;
    uint32_t *node_of_stack; /* the node of the stack's innermost frame */
    uint32_t node_count;     /* written so far, with the root */
    uint32_t returns;        /* how many frames the next node's caller is above the last node */
};

static void put_label_sets(struct sb_html_stream *stream, const struct sb_profile *profile)
{
    sb_html_put_number(stream, profile->label_sets.count);
    for (size_t id = 0; id < profile->label_sets.count; id++) {
        struct sb_label_set set = profile->label_sets.items[id];

        sb_html_put_number(stream, set.count);
        for (uint32_t i = set.first; i < set.first + set.count; i++) {
            const struct sb_label *label = &profile->labels.items[i];
            char number[24];

            snprintf(number, sizeof number, "%" PRId64, label->number);
            sb_html_put_text(stream, sb_profile_text(profile, label->name));
            sb_html_put_text(stream, label->text ? sb_profile_text(profile, label->text) : number);
        }
    }
}

static uint32_t frame_count(const struct tree *tree, uint32_t stack)
{
    return sb_location_frame_count(
        &tree->profile->locations.items[tree->profile->stacks.items[stack].location]);
}

/* Returns the number of nodes. */
static size_t link_stacks(struct tree *tree)
{
    size_t nodes = 1 + frame_count(tree, 0);

    for (uint32_t stack = tree->profile->stacks.count - 1; stack > 0; stack--) {
        struct links *caller = &tree->links[tree->profile->stacks.items[stack].caller];

        tree->links[stack].next_sibling = caller->first_callee;
        caller->first_callee = stack;
        nodes += frame_count(tree, stack);
    }
    return nodes;
}

/* A node is twice its frame, plus one if a number of returns follows. */
static void put_nodes_of(struct sb_html_stream *stream, struct tree *tree, uint32_t stack)
{
    const uint32_t *first = &tree->frames->first[tree->profile->stacks.items[stack].location];

    for (uint64_t frame = first[1]; frame > first[0]; frame--) {
        sb_html_put_number(stream, 2 * frame + (tree->returns > 0));
        if (tree->returns)
            sb_html_put_number(stream, tree->returns);
        tree->returns = 0;
        tree->node_of_stack[stack] = tree->node_count++;
    }
}

static void put_tree(struct sb_html_stream *stream, struct tree *tree)
{
    const struct links *links = tree->links;
    uint32_t stack;

    sb_html_put_number(stream, link_stacks(tree));
    /* The empty stack shows as a frame of its own, beside the outermost frames. */
    put_nodes_of(stream, tree, 0);
    tree->returns = frame_count(tree, 0);

    for (stack = links[0].first_callee; stack;) {
        put_nodes_of(stream, tree, stack);
        if (links[stack].first_callee) {
            stack = links[stack].first_callee;
            continue;
        }
        for (; stack && !links[stack].next_sibling;
             stack = tree->profile->stacks.items[stack].caller)
            tree->returns += frame_count(tree, stack);
        tree->returns += frame_count(tree, stack);
        stack = links[stack].next_sibling;
    }
}

/* A timeline that left samples out would mislead, so there is one only if all have a time. A block
 * that is older than the profile lies just before it. */
static bool is_timed(const struct sb_profile *profile)
{
    for (size_t i = 0; i < profile->samples.count; i++)
        if (profile->samples.items[i].time_ns < 0 &&
            !sb_profile_find_label(profile, profile->samples.items[i].label_set,
                                   SB_LABEL_ALLOCATED_AT))
            return false;
    return profile->samples.count > 0;
}

/* Times are differences from the sample before, which are small. */
static void put_sample_list(struct sb_html_stream *stream, const struct tree *tree)
{
    const struct sb_profile *profile = tree->profile;
    bool timed = is_timed(profile);
    int64_t last_us = 0;

    sb_html_put_number(stream, profile->samples.count);
    sb_html_put_number(stream, timed);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sb_sample *sample = &profile->samples.items[i];
        int64_t time_us = sample->time_ns < 0 ? -1 : sample->time_ns / (int64_t)SB_NS_PER_US;

        sb_html_put_number(stream, tree->node_of_stack[sample->stack]);
        sb_html_put_number(stream, sample->label_set);
        if (timed)
            sb_html_put_signed(stream, time_us - last_us);
        last_us = time_us;
    }
}

/* Values are differences too. A type's are one line, which the page skips until it is chosen. */
static void put_types(struct sb_html_stream *stream, const struct sb_profile *profile)
{
    sb_html_put_number(stream, profile->types.count);
    for (size_t type = 0; type < profile->types.count; type++) {
        int64_t last = 0;
        bool negative = false;

        sb_html_put_text(stream, sb_profile_text(profile, profile->types.items[type].name));
        sb_html_put_text(stream, sb_profile_text(profile, profile->types.items[type].unit));
        for (size_t i = 0; i < profile->samples.count; i++) {
            int64_t value = sb_profile_values(profile, i)[type];

            sb_html_put_signed(stream, value - last);
            negative |= value < 0;
            last = value;
        }
        sb_html_put_text(stream, "");
        sb_html_put_number(stream, negative);
    }
    sb_html_put_number(stream, profile->weight_type);
}

int sb_html_put_samples(struct sb_html_stream *stream, const struct sb_profile *profile,
                        const struct sb_frames *frames)
{
    struct tree tree = {
        .profile = profile,
        .frames = frames,
        .links = calloc(profile->stacks.count, sizeof *tree.links),
        .node_of_stack = calloc(profile->stacks.count, sizeof *tree.node_of_stack),
        .node_count = 1,
    };
    int error = 0;

    if (tree.links && tree.node_of_stack) {
        put_label_sets(stream, profile);
        put_tree(stream, &tree);
        put_types(stream, profile);
        put_sample_list(stream, &tree);
    } else {
        error = sb_fail_no_memory();
    }
    free(tree.links);
    free(tree.node_of_stack);
    return error;
}
