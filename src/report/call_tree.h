/* A profile's stacks as a tree of functions, with the weight of each node. */
#ifndef SB_REPORT_CALL_TREE_H
#define SB_REPORT_CALL_TREE_H

#include "report/frames.h"

/* Node 0 is the root, above the outermost frames; it has no frame. As a link, 0 means none. */
struct sb_call_node {
    uint32_t parent; /* less than the node's own id */
    uint32_t first_child, next_sibling;
    uint32_t frame; /* in frames.frames */
    int64_t self, total;
    bool inlined;     /* into its parent, where it was first seen */
    bool is_indirect; /* the calls between its parent and it are left out */
};

struct sb_call_tree {
    struct sb_frames frames;
    SB_ARRAY(struct sb_call_node) nodes;
    uint32_t *node_of_stack; /* by the profile's stack id; 0 for one that no sample uses */
};

enum sb_sibling_order { SB_SIBLINGS_BY_NAME, SB_SIBLINGS_HEAVIEST_FIRST };

/* Release with sb_call_tree_deinit(), even after a failure. */
int sb_call_tree_init(struct sb_call_tree *tree, const struct sb_profile *profile,
                      enum sb_frame_identity identity, enum sb_sibling_order order);
void sb_call_tree_deinit(struct sb_call_tree *tree);

static inline const struct sb_named_frame *sb_call_tree_frame(const struct sb_call_tree *tree,
                                                              uint32_t node)
{
    return &tree->frames.frames.items[tree->nodes.items[node].frame];
}

/* Steps depth first from `node`, past its children unless `descend`, and keeps `*depth` up to date.
 * Start at node 0 and depth 0. Returns 0 at the end. It does not recurse: stacks can be very deep.
 */
uint32_t sb_call_tree_next(const struct sb_call_tree *tree, uint32_t node, bool descend,
                           size_t *depth);

#endif
