/* Draws the call tree from the top down, heaviest first, in the colours of the page's light theme.
 * In a comparison a frame is as wide as its weights in both profiles together, so that nothing
 * vanishes. */
#include "report/formats/svg.h"

#include "base/error.h"
#include "base/text.h"
#include "report/call_tree.h"
#include "report/formats/flame_input.h"
#include "report/formats/markup.h"
#include "report/formats/module_hues.h"
#include "report/names.h"
#include "report/terminal.h"
#include "report/top.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Sizes are in pixels. */
enum {
    WIDTH = 1200,
    MARGIN = 10,
    HEADING_HEIGHT = 66,
    ROW_HEIGHT = 17,
    PADDING = 3,
    LEGEND_COLUMNS = 24,
    GREW_HUE = 6,
    SHRANK_HUE = 214,
};
static const double narrowest = 0.2, character_width = 6.65;

static const char preamble[] =
    "<style>text{font:11px monospace;fill:#1b1d21;white-space:pre}.inlined text{font-style:italic}"
    "#title{font:bold 14px sans-serif}</style>\n"
    "<pattern id='stripes' width='5' height='5' patternUnits='userSpaceOnUse' "
    "patternTransform='rotate(45)'><path d='M1 0v5' stroke='#1b1d21' opacity='.2'/></pattern>\n"
    "<rect width='100%' height='100%' fill='#fff'/>\n";

struct color {
    unsigned hue, saturation, lightness;
};

static const struct color grey = { 218, 12, 87 }, truncated_red = { 0, 78, 83 };

struct box {
    int64_t part; /* the blocked weight or, in a comparison, the baseline's, not scaled */
    double x, width;
    double next_child_x;
};

struct graph {
    FILE *file, *text;
    struct sb_flame_input input;
    struct sb_call_tree tree;
    struct sb_module_hues hues;
    struct box *boxes; /* by node */
};

static void add_parts(struct graph *graph)
{
    const struct sb_profile *profile = graph->input.profile;

    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sb_sample *sample = &profile->samples.items[i];

        if (graph->input.comparison
                ? sb_profile_find_label(profile, sample->label_set, SB_LABEL_BASELINE) != NULL
                : sb_profile_is_blocked(profile, sample->label_set))
            graph->boxes[graph->tree.node_of_stack[sample->stack]].part +=
                sb_profile_weight(profile, i);
    }
    for (size_t node = graph->tree.nodes.count - 1; node > 0; node--)
        graph->boxes[graph->tree.nodes.items[node].parent].part += graph->boxes[node].part;
}

/* A box's weights in a comparison, scaled. */
struct compared {
    double before, after;
};

static struct compared compare(const struct graph *graph, uint32_t node)
{
    const struct sb_diff *diff = graph->input.diff;
    int64_t before = graph->boxes[node].part, after = graph->tree.nodes.items[node].total - before;

    return (struct compared){ diff->before.scale * (double)before,
                              diff->after.scale * (double)after };
}

static bool is_noise(const struct graph *graph, uint32_t node)
{
    const struct sb_diff *diff = graph->input.diff;
    const struct sb_diff_row *row =
        node ? sb_diff_find(diff, sb_call_tree_frame(&graph->tree, node)->name) : &diff->all;
    struct compared weights = compare(graph, node);

    return sb_is_noise(&row->total.limit, weights.before, weights.after);
}

static double shown_weight(const struct graph *graph, uint32_t node)
{
    if (!graph->input.comparison)
        return (double)graph->tree.nodes.items[node].total;
    return compare(graph, node).before + compare(graph, node).after;
}

/* Returns the number of rows. A box that is not drawn keeps a width of 0. */
static size_t place_boxes(struct graph *graph)
{
    double whole = shown_weight(graph, 0);
    size_t depth = 0, deepest = 0;
    uint32_t node = 0;

    graph->boxes[0].x = graph->boxes[0].next_child_x = MARGIN;
    graph->boxes[0].width = WIDTH - 2 * MARGIN;
    while ((node = sb_call_tree_next(&graph->tree, node, graph->boxes[node].width > 0, &depth))) {
        struct box *box = &graph->boxes[node];
        struct box *parent = &graph->boxes[graph->tree.nodes.items[node].parent];
        double width = whole > 0 ? graph->boxes[0].width * shown_weight(graph, node) / whole : 0;

        box->x = box->next_child_x = parent->next_child_x;
        parent->next_child_x += width;
        if (width >= narrowest) {
            box->width = width;
            deepest = SB_MAX(deepest, depth);
        }
    }
    return deepest + 1;
}

static struct color change_color(const struct graph *graph, uint32_t node)
{
    double change = compare(graph, node).after - compare(graph, node).before;

    if (is_noise(graph, node))
        return grey;
    return (struct color){ change > 0 ? GREW_HUE : SHRANK_HUE, 80,
                           (unsigned)(90 - 24 * sqrt(fabs(change) / shown_weight(graph, node))) };
}

/* At one lightness, blue looks darker than yellow; this evens them out. */
static struct color hue_color(unsigned hue, int lighter)
{
    return (struct color){ hue, 78, lround(75 + lighter + 5 * cos((hue - 250.0) * M_PI / 180)) };
}

static struct color color_of(const struct graph *graph, uint32_t id)
{
    const struct sb_call_node *node = &graph->tree.nodes.items[id];
    const struct sb_named_frame *frame = sb_call_tree_frame(&graph->tree, id);
    uint32_t hash = sb_hash_bytes(frame->name, strlen(frame->name));
    unsigned hue = graph->hues.modules.items[graph->hues.module_of_frame[node->frame]].hue;

    if (graph->input.comparison)
        return change_color(graph, id);
    if (id == 0 || frame->kind == SB_FRAME_UNSAMPLED)
        return grey;
    if (frame->kind == SB_FRAME_TRUNCATED)
        return truncated_red;
    return hue_color(hue - 6 + hash % 13, (int)(hash >> 8) % 7 - 3 + (node->inlined ? 11 : 0));
}

/* Some programs that draw SVG do not know hsl(). */
static void put_fill(FILE *file, struct color color)
{
    static const int phases[] = { 0, 8, 4 }; /* red, green and blue, in twelfths of the circle */
    double lightness = color.lightness / 100.0;
    double reach = color.saturation / 100.0 * fmin(lightness, 1 - lightness);

    fputs(" fill='#", file);
    for (size_t i = 0; i < SB_COUNT_OF(phases); i++) {
        double angle = fmod(phases[i] + color.hue / 30.0, 12);
        double level = lightness - reach * fmax(-1, fmin(1, fmin(angle - 3, 9 - angle)));

        fprintf(file, "%02lx", lround(255 * level));
    }
    fputc('\'', file);
}

static void put_figures(const struct graph *graph, uint32_t node)
{
    const struct sb_profile *profile = graph->input.profile;
    int64_t total = graph->tree.nodes.items[node].total, part = graph->boxes[node].part;

    if (graph->input.comparison) {
        fprintf(graph->text, "%s before, %s after%s",
                sb_weight_text(profile, llround(compare(graph, node).before)).text,
                sb_weight_text(profile, llround(compare(graph, node).after)).text,
                is_noise(graph, node) ? ", within noise" : "");
        return;
    }
    fprintf(graph->text, "%s, %.1f%%", sb_weight_text(profile, total).text,
            sb_percent(total, graph->tree.nodes.items[0].total));
    if (part)
        fprintf(graph->text, ", %s blocked", sb_weight_text(profile, part).text);
}

/* Skips namespaces until the name fits, since its end says the most. */
static const char *skip_scopes(const char *name, size_t columns)
{
    const char *separator;

    while (strlen(name) > columns && (separator = strstr(name, "::")))
        name = separator + 2;
    return name;
}

static int put_label(const struct graph *graph, const char *name, double width)
{
    double columns = (width - PADDING - 1) / character_width;
    char *label;

    if (columns < 4)
        return 0;
    label = sb_name_short(name);
    if (!label)
        return sb_fail_no_memory();
    fprintf(graph->file, "<text x='%d' y='12'>", PADDING);
    sb_text_print_within(skip_scopes(label, (size_t)columns), (size_t)columns, graph->text);
    fputs("</text>", graph->file);
    free(label);
    return 0;
}

/* Each frame is a picture of its own, which clips a label of wide characters. */
static int put_frame(const struct graph *graph, uint32_t id, size_t depth)
{
    static const struct sb_named_frame root = { .name = "all", .module = "" };
    const struct sb_named_frame *frame = id ? sb_call_tree_frame(&graph->tree, id) : &root;
    const struct sb_call_node *node = &graph->tree.nodes.items[id];
    const struct box *box = &graph->boxes[id];
    FILE *file = graph->file;
    int error;

    fprintf(file, "<svg x='%.2f' y='%zu' width='%.2f' height='%d'%s><title>", box->x,
            HEADING_HEIGHT + depth * ROW_HEIGHT, box->width - (box->width >= 3), ROW_HEIGHT - 1,
            node->inlined ? " class='inlined'" : "");
    sb_text_print(frame->name, graph->text);
    fputs(node->inlined ? " (inlined)\n" : "\n", file);
    sb_text_print(frame->module, graph->text);
    fputs(*frame->module ? "\n" : "", file);
    put_figures(graph, id);
    fputs("</title><rect width='100%' height='100%'", file);
    put_fill(file, color_of(graph, id));
    fputs("/>", file);
    if (box->part && !graph->input.comparison) {
        double running = 100 - sb_percent(box->part, node->total);

        fprintf(file,
                "<rect x='%.2f%%' width='100%%' height='100%%' fill='#f4f5f7' opacity='.7'/>"
                "<rect x='%.2f%%' width='100%%' height='100%%' fill='url(#stripes)'/>",
                running, running);
    }
    error = put_label(graph, frame->name, box->width);
    fputs("</svg>\n", file);
    return error;
}

/* Moves `*x` past the entry. */
static void put_legend_entry(const struct graph *graph, const char *name, struct color color,
                             double *x)
{
    size_t columns;

    if (*x > WIDTH - MARGIN - (LEGEND_COLUMNS + 2) * character_width)
        return;
    fprintf(graph->file, "<rect x='%.0f' y='48' width='10' height='10'", *x);
    put_fill(graph->file, color);
    fprintf(graph->file, "/><text x='%.0f' y='57'>", *x + 2 * character_width);
    columns = sb_text_print_within(name, LEGEND_COLUMNS, graph->text);
    fputs("</text>\n", graph->file);
    *x += (double)(columns + 4) * character_width;
}

static void put_legend(const struct graph *graph)
{
    double x = MARGIN;

    if (graph->input.comparison) {
        put_legend_entry(graph, "grew", (struct color){ GREW_HUE, 80, 70 }, &x);
        put_legend_entry(graph, "shrank", (struct color){ SHRANK_HUE, 80, 70 }, &x);
        put_legend_entry(graph, "within sampling noise", grey, &x);
    }
    for (size_t i = 0; i < graph->hues.modules.count; i++) {
        struct sb_module_hue module = graph->hues.modules.items[graph->hues.heaviest_first[i]];

        if (*module.name)
            put_legend_entry(graph, module.name, hue_color(module.hue, 0), &x);
    }
}

static int put_heading(const struct graph *graph)
{
    int error = 0;

    fprintf(graph->file, "<text id='title' x='%d' y='21'>", MARGIN);
    sb_text_print(graph->input.title, graph->text);
    fprintf(graph->file, "</text>\n<text x='%d' y='39'>", MARGIN);
    if (graph->input.comparison)
        put_figures(graph, 0);
    else
        error = sb_health_print(graph->input.profile, graph->text);
    fputs("</text>\n", graph->file);
    put_legend(graph);
    return error;
}

static int put_graph(struct graph *graph)
{
    size_t height, depth = 0;
    uint32_t node = 0;
    int error;

    add_parts(graph);
    height = HEADING_HEIGHT + place_boxes(graph) * ROW_HEIGHT + MARGIN;
    fprintf(graph->file,
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' "
            "viewBox='0 0 %d %zu'>\n%s",
            WIDTH, height, WIDTH, height, preamble);
    error = put_heading(graph);
    do {
        if (!error && graph->boxes[node].width > 0)
            error = put_frame(graph, node, depth);
        node = sb_call_tree_next(&graph->tree, node, graph->boxes[node].width > 0, &depth);
    } while (node);
    fputs("</svg>\n", graph->file);
    return error;
}

int sb_svg_write(const struct sb_profile *profile, const struct sb_output_options *options,
                 FILE *file)
{
    struct graph graph = { .file = file, .text = sb_markup_text_open(file) };
    int error;

    if (!graph.text)
        return sb_fail_no_memory();
    error = sb_flame_input_init(&graph.input, profile, options);
    error = error
                ?: sb_call_tree_init(&graph.tree, graph.input.profile, SB_SAME_NAME_AND_MODULE,
                                     SB_SIBLINGS_HEAVIEST_FIRST);
    error = error ?: sb_module_hues_init(&graph.hues, graph.input.profile, &graph.tree.frames);
    if (!error) {
        graph.boxes = calloc(graph.tree.nodes.count, sizeof *graph.boxes);
        error = graph.boxes ? put_graph(&graph) : sb_fail_no_memory();
    }
    free(graph.boxes);
    sb_module_hues_deinit(&graph.hues);
    sb_call_tree_deinit(&graph.tree);
    sb_flame_input_deinit(&graph.input);
    fclose(graph.text);
    return error;
}
