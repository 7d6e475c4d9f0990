#include "report/diff_table.h"

#include "base/text.h"
#include "report/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct sb_change *change_of(const struct sb_diff_row *row, enum sb_top_order order)
{
    return order == SB_TOP_BY_SELF ? &row->self : &row->total;
}

static int compare_rows(const void *first, const void *second, void *order)
{
    const struct sb_diff_row *const *row_a = first, *const *row_b = second;
    const struct sb_change *a = change_of(*row_a, *(enum sb_top_order *)order);
    const struct sb_change *b = change_of(*row_b, *(enum sb_top_order *)order);
    double size_a = fabs(a->after - a->before), size_b = fabs(b->after - b->before);

    if (a->is_noise != b->is_noise)
        return a->is_noise ? 1 : -1;
    if (size_a != size_b)
        return size_a > size_b ? -1 : 1;
    return strcmp((*row_a)->name, (*row_b)->name);
}

int sb_diff_table_init(sb_diff_table *table, const struct sb_diff *diff, enum sb_top_order order,
                       size_t rows)
{
    int error = 0;

    *table = (sb_diff_table){ 0 };
    for (size_t i = 0; !error && i < diff->rows.count; i++)
        if (change_of(&diff->rows.items[i], order)->limit.weight > 0)
            error = SB_ARRAY_PUSH(table, &diff->rows.items[i]);
    if (table->count)
        qsort_r(table->items, table->count, sizeof *table->items, compare_rows, &order);
    table->count = SB_MIN(table->count, rows);
    return error;
}

const char *sb_change_verdict(const struct sb_change *change)
{
    return change->is_noise ? "noise" : change->after > change->before ? "grew" : "shrank";
}

int64_t sb_diff_round(double weight)
{
    return llround(fmax(fmin(weight, 9e18), -9e18));
}

static struct sb_weight_text weight_text(const struct sb_diff *diff, double weight)
{
    return sb_weight_text(diff->after.first_run, sb_diff_round(weight));
}

static int print_side(const struct sb_diff *diff, int index, FILE *stream)
{
    const struct sb_diff_side *side = index == SB_BEFORE ? &diff->before : &diff->after;
    const struct sb_profile *run = side->first_run;

    fputs(index == SB_BEFORE ? "Before: " : "After:  ", stream);
    if (side->run_count == 1)
        return sb_health_print(run, stream);
    fprintf(stream, "%zu runs of %s +/- %.1f%% (", side->run_count,
            weight_text(diff, diff->all.total_sums[index].weight / (double)side->run_count).text,
            100 * sb_total_variation(&diff->experiment, index));
    sb_text_print(sb_profile_text(run, run->types.items[run->weight_type].name), stream);
    fputc(')', stream);
    if (side->samples)
        fprintf(stream, ", %" PRId64 " samples in all", side->samples);
    if (side->lost_samples)
        fprintf(stream, ", %" PRIu64 " lost", side->lost_samples);
    fputc('\n', stream);
    return 0;
}

static void print_change(const struct sb_diff *diff, const struct sb_change *change,
                         const char *name, FILE *stream)
{
    double difference = change->after - change->before;
    char size[sizeof(struct sb_weight_text) + 1], ratio[32] = "new";
    int used;

    snprintf(size, sizeof size, "%s%s", difference >= 0.5 ? "+" : "",
             weight_text(diff, difference).text);
    if (change->before != 0 || change->after == 0)
        snprintf(ratio, sizeof ratio, "%+.1f%%",
                 change->before != 0 ? 100 * difference / fabs(change->before) : 0);
    used = fprintf(stream, "%10s %10s %11s %8s  %-6s  ", weight_text(diff, change->before).text,
                   weight_text(diff, change->after).text, size, ratio, sb_change_verdict(change));
    sb_print_frame_line(&(struct sb_named_frame){ .name = name, .module = "" },
                        (size_t)SB_MAX(used, 0), stream);
}

int sb_diff_print(const struct sb_diff *diff, enum sb_top_order order, size_t rows, FILE *stream)
{
    sb_diff_table table;
    int error = sb_diff_table_init(&table, diff, order, rows)
                    ?: print_side(diff, SB_BEFORE, stream)
                    ?: print_side(diff, SB_AFTER, stream);

    if (!error) {
        fprintf(stream, "%10s %10s %20s  %-6s  Function (%s)\n", "Before", "After", "Change", "",
                order == SB_TOP_BY_SELF ? "self" : "total");
        print_change(diff, &diff->all.total, diff->all.name, stream);
        for (size_t i = 0; i < table.count; i++)
            print_change(diff, change_of(table.items[i], order), table.items[i]->name, stream);
        for (size_t i = 0; i < diff->notes.count; i++)
            fprintf(stream, "%s%s\n", i ? "" : "\n", diff->notes.items[i]);
    }
    free(table.items);
    return error;
}
