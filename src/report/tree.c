/* Native stacks are deep, so the tree is indented only where it branches: a function straight
 * under another is its only callee that is shown. */
#include "report/tree.h"

#include "base/error.h"
#include "report/call_tree.h"
#include "report/terminal.h"

#include <stdlib.h>
#include <string.h>

enum { RAIL_COLUMNS = 3 };

struct printer {
    const struct sb_profile *profile;
    struct sb_call_tree tree;
    double min_percent;
    FILE *stream;
    SB_ARRAY(char) rails;        /* what goes before the next name */
    SB_ARRAY(size_t) rails_ends; /* the length of `rails` for the callees at each depth */
};

static bool is_shown(const struct printer *printer, uint32_t node)
{
    const struct sb_call_node *nodes = printer->tree.nodes.items;

    return node && nodes[node].total &&
           sb_percent(nodes[node].total, nodes[0].total) >= printer->min_percent;
}

static int print_node(struct printer *printer, uint32_t id, size_t depth)
{
    const struct sb_call_node *nodes = printer->tree.nodes.items, *node = &nodes[id];
    /* Siblings come heaviest first, so those that are shown come first. */
    bool is_last = !is_shown(printer, node->next_sibling);
    bool is_only = is_last && nodes[node->parent].first_child == id;
    int used;

    printer->rails.count = printer->rails_ends.items[depth - 1];
    printer->rails_ends.count = depth;
    if (SB_ARRAY_RESERVE(&printer->rails, RAIL_COLUMNS))
        return sb_fail_no_memory();
    used = sb_print_weights(printer->profile, node->self, node->total, nodes[0].total,
                            printer->stream);
    used += fprintf(printer->stream, "%.*s%s", (int)printer->rails.count, printer->rails.items,
                    is_only   ? ""
                    : is_last ? "`- "
                              : "|- ");
    sb_print_frame_line(sb_call_tree_frame(&printer->tree, id), (size_t)SB_MAX(used, 0),
                        printer->stream);
    if (!is_only) {
        memcpy(printer->rails.items + printer->rails.count, is_last ? "   " : "|  ", RAIL_COLUMNS);
        printer->rails.count += RAIL_COLUMNS;
    }
    return SB_ARRAY_PUSH(&printer->rails_ends, printer->rails.count);
}

int sb_tree_print(const struct sb_profile *profile, double min_percent, FILE *stream)
{
    struct printer printer = { .profile = profile, .min_percent = min_percent, .stream = stream };
    int error = sb_call_tree_init(&printer.tree, profile, SB_SAME_NAME_AND_MODULE,
                                  SB_SIBLINGS_HEAVIEST_FIRST)
                    ?: SB_ARRAY_PUSH(&printer.rails_ends, 0);
    uint32_t node = 0;
    size_t depth = 0;

    if (!error && profile->samples.count)
        sb_print_weights_heading("Calls", stream);
    while (!error && (node = sb_call_tree_next(&printer.tree, node,
                                               !node || is_shown(&printer, node), &depth)))
        if (is_shown(&printer, node))
            error = print_node(&printer, node, depth);
    sb_call_tree_deinit(&printer.tree);
    free(printer.rails.items);
    free(printer.rails_ends.items);
    return error;
}
