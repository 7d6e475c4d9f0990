/* This is the call tree with recursion folded, and of the system's code only the functions that the
 * program's own calls. Of its heavy nodes it shows those where weight stays or parts ways, and
 * skips the ones that only hand it on. */
#include "report/hot_path.h"

#include "base/error.h"
#include "report/tally.h"
#include "report/tree.h"

#include <stdlib.h>
#include <string.h>

enum { MIN_PERCENT = 4, MAX_ROWS = 14, REMEMBERED_STEPS = 4096 };

/* Where a stack has got to in the tree. */
struct path_place {
    uint32_t node : 30;
    bool in_own_code : 1;
    bool past_the_end : 1; /* it goes on through a function too light to be shown */
};

/* A node is a row: its key is its parent, its subkey its frame and its part its self weight. Its
 * note is the node that stands for it: itself, or the same function further up. Row 0 is the root.
 */
struct path_finder {
    const struct sb_frames *frames;
    const struct sb_frame_sum *sums;
    int64_t min_weight;
    struct sb_tally nodes;
};

struct path_candidate {
    uint32_t node;
    int64_t total;
    int64_t kept_weight; /* what does not go on to its heaviest callee */
};

typedef SB_ARRAY(struct path_candidate) path_candidates;

static int descend(struct path_finder *finder, uint32_t frame, struct path_place *place)
{
    bool was_in_own_code = place->in_own_code;
    struct sb_tally_row *row, *rows;
    uint32_t earlier = place->node;

    place->in_own_code = !finder->frames->frames.items[frame].is_system;
    if (!place->in_own_code && !was_in_own_code)
        return 0;
    place->past_the_end = finder->sums[frame].total < finder->min_weight;
    if (place->past_the_end)
        return 0;
    if (!(row = sb_tally_row(&finder->nodes, place->node, frame)))
        return sb_fail_no_memory();
    rows = finder->nodes.rows.items;
    while (!row->note && earlier && rows[earlier].subkey != frame)
        earlier = (uint32_t)rows[earlier].key;
    /* Two calls of a system function, such as a sort within a sort, are no recursion. */
    if (!row->note)
        row->note = earlier && place->in_own_code ? earlier : (uint32_t)(row - rows);
    place->node = row->note;
    return 0;
}

/* Many stacks take the same step, so the latest ones are remembered. */
struct path_step {
    uint32_t location;
    struct path_place from, to;
};

static int take_step(struct path_finder *finder, struct path_step *steps, uint32_t location,
                     struct path_place *place)
{
    const struct sb_frames *frames = finder->frames;
    struct path_step *step = &steps[sb_hash_pair(place->node, location) % REMEMBERED_STEPS];
    int error = 0;

    if (!location || step->location != location || memcmp(&step->from, place, sizeof *place) != 0) {
        *step = (struct path_step){ location, *place, *place };
        for (uint32_t i = frames->first[location + 1];
             !error && !step->to.past_the_end && i-- > frames->first[location];)
            error = descend(finder, frames->ids.items[i], &step->to);
    }
    *place = step->to;
    return error;
}

static int add_stacks(struct path_finder *finder, const struct sb_profile *profile,
                      const int64_t *by_stack)
{
    struct path_step steps[REMEMBERED_STEPS] = { 0 };
    struct path_place *places = calloc(profile->stacks.count, sizeof *places);
    struct sb_tally_row *rows;
    int error = 0;

    if (!places || !sb_tally_row(&finder->nodes, UINT64_MAX, UINT64_MAX)) {
        free(places);
        return sb_fail_no_memory();
    }
    for (uint32_t id = 1; !error && id < profile->stacks.count; id++) {
        struct sb_stack stack = profile->stacks.items[id];
        struct path_place place = places[stack.caller];

        if (!place.past_the_end)
            error = take_step(finder, steps, stack.location, &place);
        places[id] = place;
        rows = finder->nodes.rows.items;
        rows[place.node].total += by_stack[id];
        rows[place.node].part += place.past_the_end ? 0 : by_stack[id];
    }
    rows = finder->nodes.rows.items;
    for (size_t node = finder->nodes.rows.count - 1; node > 0; node--)
        rows[rows[node].key].total += rows[node].total;
    free(places);
    return error;
}

static int most_telling_first(const void *first, const void *second)
{
    const struct path_candidate *a = first, *b = second;

    if (a->kept_weight != b->kept_weight)
        return a->kept_weight > b->kept_weight ? -1 : 1;
    return (a->node < b->node) - (a->node > b->node);
}

/* Callers come before their callees. */
static int heaviest_first(const void *first, const void *second)
{
    const struct path_candidate *a = first, *b = second;

    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return (a->node > b->node) - (a->node < b->node);
}

static int choose_nodes(const struct path_finder *finder, path_candidates *chosen)
{
    const struct sb_tally_row *rows = finder->nodes.rows.items;
    int64_t *handed_on = calloc(finder->nodes.rows.count, sizeof *handed_on);
    int error = 0;

    if (!handed_on)
        return sb_fail_no_memory();
    for (uint32_t node = (uint32_t)finder->nodes.rows.count - 1; !error && node > 0; node--) {
        int64_t total = rows[node].total;
        /* Where a path starts is always worth a row. */
        int64_t kept = total - (rows[node].key ? handed_on[node] : 0);

        if (total < finder->min_weight)
            continue;
        handed_on[rows[node].key] = SB_MAX(handed_on[rows[node].key], total);
        error = SB_ARRAY_PUSH(chosen, ((struct path_candidate){ node, total, kept }));
    }
    if (chosen->count) {
        qsort(chosen->items, chosen->count, sizeof *chosen->items, most_telling_first);
        chosen->count = SB_MIN(chosen->count, MAX_ROWS);
        qsort(chosen->items, chosen->count, sizeof *chosen->items, heaviest_first);
    }
    free(handed_on);
    return error;
}

/* The node of the shown tree that is nearest above `node`; chosen->items[i] is its node i + 1. */
static uint32_t shown_above(const struct sb_tally_row *rows, const path_candidates *chosen,
                            uint32_t node)
{
    while ((node = (uint32_t)rows[node].key))
        for (uint32_t i = 0; i < chosen->count; i++)
            if (chosen->items[i].node == node)
                return i + 1;
    return 0;
}

static int print_chosen(const struct sb_printer *printer, const struct path_finder *finder,
                        const path_candidates *chosen)
{
    const struct sb_tally_row *rows = finder->nodes.rows.items;
    struct sb_call_node nodes[MAX_ROWS + 1] = { 0 };
    struct sb_call_tree tree = { .frames = *finder->frames,
                                 .nodes = { .items = nodes, .count = chosen->count + 1 } };

    for (uint32_t id = (uint32_t)chosen->count; id > 0; id--) {
        const struct sb_tally_row *row = &rows[chosen->items[id - 1].node];
        uint32_t parent = shown_above(rows, chosen, chosen->items[id - 1].node);

        nodes[id].parent = parent;
        nodes[id].frame = (uint32_t)row->subkey;
        nodes[id].self = row->part;
        nodes[id].total = row->total;
        nodes[id].is_indirect = row->key != (parent ? chosen->items[parent - 1].node : 0);
        nodes[id].next_sibling = nodes[parent].first_child;
        nodes[parent].first_child = id;
    }
    return sb_tree_print_nodes(printer, &tree, 0, "hot_path",
                               "Hot path through the program's own code");
}

int sb_hot_path_print(const struct sb_printer *printer, const struct sb_frames *frames,
                      const int64_t *by_stack, const struct sb_frame_sum *sums)
{
    struct path_finder finder = { frames, sums,
                                  .min_weight = SB_MAX(printer->total / (100 / MIN_PERCENT), 1) };
    path_candidates chosen = { 0 };
    int error = add_stacks(&finder, printer->profile, by_stack)
                    ?: choose_nodes(&finder, &chosen) ?: print_chosen(printer, &finder, &chosen);

    free(chosen.items);
    sb_tally_deinit(&finder.nodes);
    return error;
}
