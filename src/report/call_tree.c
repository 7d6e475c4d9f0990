#include "report/call_tree.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

/* Most nodes have one child, so only the later children of a node go into the index. */
static int intern_child(struct sb_call_tree *tree, struct sb_hash_index *index,
                        struct sb_call_node child, uint32_t *out)
{
    struct sb_call_node *nodes = tree->nodes.items;
    uint32_t first = nodes[child.parent].first_child,
             hash = sb_hash_pair(child.parent, child.frame);
    int error;

    if (!first) {
        error = SB_ARRAY_PUSH(&tree->nodes, child);
        if (!error)
            *out = tree->nodes.items[child.parent].first_child = (uint32_t)tree->nodes.count - 1;
        return error;
    }
    if (nodes[first].frame == child.frame) {
        *out = first;
        return 0;
    }
    SB_HASH_INDEX_FOR_EACH (id, index, hash) {
        if (nodes[id].parent == child.parent && nodes[id].frame == child.frame) {
            *out = id;
            return 0;
        }
    }
    child.next_sibling = nodes[first].next_sibling;
    error = SB_HASH_INDEX_APPEND(index, hash, &tree->nodes, child, out);
    if (!error)
        tree->nodes.items[first].next_sibling = *out;
    return error;
}

static int add_stacks(struct sb_call_tree *tree, const struct sb_profile *profile)
{
    const struct sb_stack *stacks = profile->stacks.items;
    const struct sb_frames *frames = &tree->frames;
    uint32_t *node_of_stack = tree->node_of_stack;
    struct sb_hash_index index = { 0 };
    int error = 0;

    /* First mark the stacks in use, then replace each mark with the node. */
    for (size_t i = 0; i < profile->samples.count; i++)
        node_of_stack[profile->samples.items[i].stack] = true;
    for (size_t stack = profile->stacks.count - 1; stack > 0; stack--)
        if (node_of_stack[stack] && stacks[stack].caller)
            node_of_stack[stacks[stack].caller] = true;

    for (size_t stack = 0; !error && stack < profile->stacks.count; stack++) {
        uint32_t location = stacks[stack].location, end = frames->first[location + 1];
        uint32_t node = stacks[stack].caller ? node_of_stack[stacks[stack].caller] : 0;

        if (!node_of_stack[stack])
            continue;
        for (uint32_t i = end; !error && i-- > frames->first[location];) {
            struct sb_call_node child = { .parent = node,
                                          .frame = frames->ids.items[i],
                                          .inlined = i + 1 < end };

            error = intern_child(tree, &index, child, &node);
        }
        node_of_stack[stack] = node;
    }
    sb_hash_index_deinit(&index);
    return error;
}

static void add_weights(struct sb_call_tree *tree, const struct sb_profile *profile)
{
    struct sb_call_node *nodes = tree->nodes.items;

    for (size_t i = 0; i < profile->samples.count; i++)
        nodes[tree->node_of_stack[profile->samples.items[i].stack]].self +=
            sb_profile_weight(profile, i);
    for (size_t node = tree->nodes.count - 1; node > 0; node--) {
        nodes[node].total += nodes[node].self;
        nodes[nodes[node].parent].total += nodes[node].total;
    }
}

static int by_name(const void *first, const void *second, void *tree)
{
    const struct sb_named_frame *a = sb_call_tree_frame(tree, *(const uint32_t *)first);
    const struct sb_named_frame *b = sb_call_tree_frame(tree, *(const uint32_t *)second);

    return strcmp(a->name, b->name) ?: strcmp(a->module, b->module);
}

static int heaviest_first(const void *first, const void *second, void *tree)
{
    const struct sb_call_node *nodes = ((const struct sb_call_tree *)tree)->nodes.items;
    int64_t a = nodes[*(const uint32_t *)first].total, b = nodes[*(const uint32_t *)second].total;

    return a == b ? by_name(first, second, tree) : a > b ? -1 : 1;
}

static int sort_siblings(struct sb_call_tree *tree, enum sb_sibling_order order)
{
    struct sb_call_node *nodes = tree->nodes.items;
    /* Siblings all have different frames. */
    uint32_t *children = calloc(tree->frames.frames.count, sizeof *children);

    if (!children)
        return sb_fail_no_memory();
    for (size_t node = 0; node < tree->nodes.count; node++) {
        uint32_t *link = &nodes[node].first_child;
        size_t count = 0;

        for (uint32_t child = *link; child; child = nodes[child].next_sibling)
            children[count++] = child;
        if (count < 2)
            continue;
        qsort_r(children, count, sizeof *children,
                order == SB_SIBLINGS_BY_NAME ? by_name : heaviest_first, tree);
        for (size_t i = 0; i < count; i++) {
            *link = children[i];
            link = &nodes[children[i]].next_sibling;
        }
        *link = 0;
    }
    free(children);
    return 0;
}

int sb_call_tree_init(struct sb_call_tree *tree, const struct sb_profile *profile,
                      enum sb_frame_identity identity, enum sb_sibling_order order)
{
    int error;

    *tree =
        (struct sb_call_tree){ .node_of_stack = calloc(profile->stacks.count, sizeof(uint32_t)) };
    if (!tree->node_of_stack)
        return sb_fail_no_memory();
    error = sb_frames_init(&tree->frames, profile, identity)
                ?: SB_ARRAY_PUSH(&tree->nodes, (struct sb_call_node){ 0 })
                ?: add_stacks(tree, profile);
    if (error)
        return error;
    add_weights(tree, profile);
    return sort_siblings(tree, order);
}

void sb_call_tree_deinit(struct sb_call_tree *tree)
{
    sb_frames_deinit(&tree->frames);
    free(tree->nodes.items);
    free(tree->node_of_stack);
}

uint32_t sb_call_tree_next(const struct sb_call_tree *tree, uint32_t node, bool descend,
                           size_t *depth)
{
    const struct sb_call_node *nodes = tree->nodes.items;

    if (descend && nodes[node].first_child) {
        ++*depth;
        return nodes[node].first_child;
    }
    while (node && !nodes[node].next_sibling) {
        node = nodes[node].parent;
        --*depth;
    }
    return nodes[node].next_sibling;
}
