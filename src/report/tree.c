/* Native stacks are deep, so the tree is indented only where it branches: a function straight
 * under another is its only callee that is shown. */
#include "report/tree.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

enum { RAIL_COLUMNS = 3 };

struct tree_drawing {
    const struct sb_printer *printer;
    const struct sb_call_tree *tree;
    double min_percent;
    SB_ARRAY(char) rails;        /* what goes before the next name */
    SB_ARRAY(size_t) rails_ends; /* the length of `rails` for the callees at each depth */
};

static bool is_shown(const struct tree_drawing *drawing, uint32_t node)
{
    const struct sb_call_node *nodes = drawing->tree->nodes.items;

    return node && nodes[node].total &&
           sb_percent(nodes[node].total, drawing->printer->total) >= drawing->min_percent;
}

static int print_node(struct tree_drawing *drawing, uint32_t id, size_t depth)
{
    const struct sb_printer *printer = drawing->printer;
    const struct sb_call_node *nodes = drawing->tree->nodes.items, *node = &nodes[id];
    /* Siblings come heaviest first, so those that are shown come first. */
    bool is_last = !is_shown(drawing, node->next_sibling);
    bool is_only = is_last && nodes[node->parent].first_child == id;
    int used;

    drawing->rails.count = drawing->rails_ends.items[depth - 1];
    drawing->rails_ends.count = depth;
    if (SB_ARRAY_RESERVE(&drawing->rails, RAIL_COLUMNS))
        return sb_fail_no_memory();
    used = sb_print_weights(printer->profile, node->self, node->total, printer->total,
                            printer->stream);
    used += fprintf(printer->stream, "%.*s%s%s", (int)drawing->rails.count, drawing->rails.items,
                    is_only   ? ""
                    : is_last ? "`- "
                              : "|- ",
                    node->is_indirect ? "... " : "");
    sb_print_frame_line(sb_call_tree_frame(drawing->tree, id), (size_t)SB_MAX(used, 0),
                        printer->stream);
    if (!is_only) {
        memcpy(drawing->rails.items + drawing->rails.count, is_last ? "   " : "|  ", RAIL_COLUMNS);
        drawing->rails.count += RAIL_COLUMNS;
    }
    return SB_ARRAY_PUSH(&drawing->rails_ends, drawing->rails.count);
}

/* The rows are flat, since JSON parsers refuse what is nested as deep as a stack. */
static int write_node(struct tree_drawing *drawing, uint32_t id, size_t depth)
{
    const struct sb_call_node *node = &drawing->tree->nodes.items[id];
    struct sb_json *json = drawing->printer->json;

    sb_printer_open_function(drawing->printer, NULL, sb_call_tree_frame(drawing->tree, id),
                             (struct sb_frame_sum){ node->self, node->total });
    sb_json_integer(json, "depth", (int64_t)depth - 1);
    if (node->is_indirect)
        sb_json_bool(json, "indirect", true);
    sb_json_close_object(json);
    return 0;
}

int sb_tree_print_nodes(const struct sb_printer *printer, const struct sb_call_tree *tree,
                        double min_percent, const char *key, const char *heading)
{
    struct tree_drawing drawing = { .printer = printer, .tree = tree, .min_percent = min_percent };
    int error = SB_ARRAY_PUSH(&drawing.rails_ends, 0);
    uint32_t node = 0;
    size_t depth = 0;

    sb_printer_open_list(printer, key);
    if (!printer->json && tree->nodes.count > 1)
        sb_print_weights_heading(heading, printer->stream);
    while (!error &&
           (node = sb_call_tree_next(tree, node, !node || is_shown(&drawing, node), &depth)))
        if (is_shown(&drawing, node))
            error = (printer->json ? write_node : print_node)(&drawing, node, depth);
    sb_printer_close_list(printer);
    free(drawing.rails.items);
    free(drawing.rails_ends.items);
    return error;
}

int sb_tree_print(const struct sb_printer *printer, double min_percent)
{
    struct sb_call_tree tree;
    int error = sb_call_tree_init(&tree, printer->profile, SB_SAME_NAME_AND_MODULE,
                                  SB_SIBLINGS_HEAVIEST_FIRST)
                    ?: sb_tree_print_nodes(printer, &tree, min_percent, "tree", "Calls");

    sb_call_tree_deinit(&tree);
    return error;
}
