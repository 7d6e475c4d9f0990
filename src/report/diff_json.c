#include "report/diff_json.h"

#include "report/json.h"

#include <math.h>

static void write_weight(struct sb_json *json, const char *key, double weight)
{
    if (isfinite(weight))
        sb_json_integer(json, key, sb_diff_round(weight));
    else
        sb_json_null(json, key);
}

static void write_percent(struct sb_json *json, const char *key, double percent)
{
    if (isfinite(percent))
        sb_json_decimal(json, key, sb_diff_round(1000 * percent), 3);
    else
        sb_json_null(json, key);
}

static int write_side(struct sb_json *json, const struct sb_diff *diff, int index,
                      const struct sb_runs *runs)
{
    int error = 0;

    sb_json_open_object(json, index == SB_BEFORE ? "before" : "after");
    sb_json_user_text(json, "path", runs->path);
    write_percent(json, "variation_percent",
                  runs->profiles.count > 1 ? 100 * sb_total_variation(&diff->experiment, index)
                                           : NAN);
    sb_json_open_array(json, "runs");
    for (size_t i = 0; !error && i < runs->profiles.count; i++)
        error = sb_health_json(json, NULL, runs->profiles.items[i]);
    sb_json_close_array(json);
    sb_json_close_object(json);
    return error;
}

static void write_change(struct sb_json *json, const char *key, const struct sb_change *change)
{
    sb_json_open_object(json, key);
    write_weight(json, "before", change->before);
    write_weight(json, "after", change->after);
    write_weight(json, "margin", change->limit.margin);
    sb_json_string(json, "verdict", sb_change_verdict(change));
    sb_json_close_object(json);
}

static void write_functions(struct sb_json *json, const sb_diff_table *table)
{
    sb_json_open_array(json, "functions");
    for (size_t i = 0; i < table->count; i++) {
        sb_json_open_object(json, NULL);
        sb_json_string(json, "name", table->items[i]->name);
        write_change(json, "self", &table->items[i]->self);
        write_change(json, "total", &table->items[i]->total);
        sb_json_close_object(json);
    }
    sb_json_close_array(json);
}

static void write_gate(struct sb_json *json, const struct sb_gate *gate)
{
    static const char *const verdicts[] = { [SB_GATE_PASSED] = "passed",
                                            [SB_GATE_FAILED] = "failed",
                                            [SB_GATE_CANNOT_TELL] = "cannot_tell" };

    if (!gate) {
        sb_json_null(json, "gate");
        return;
    }
    sb_json_open_object(json, "gate");
    write_percent(json, "threshold_percent", gate->threshold_percent);
    sb_json_string(json, "verdict", verdicts[gate->verdict]);
    sb_json_string_or_null(json, "name", gate->row ? gate->row->name : NULL);
    write_percent(json, "growth_percent", gate->row ? gate->growth_percent : NAN);
    write_weight(json, "runs_needed", gate->runs_needed ? (double)gate->runs_needed : NAN);
    sb_json_close_object(json);
}

int sb_diff_write_json(const struct sb_diff *diff, const struct sb_runs runs[SB_SIDES],
                       const struct sb_gate *gate, const sb_diff_table *table, FILE *stream)
{
    struct sb_json json;
    int error = sb_json_start(&json, stream);

    if (error)
        return error;
    sb_json_open_object(&json, NULL);
    sb_json_integer(&json, "version", 1);
    for (int side = 0; side < SB_SIDES; side++)
        error = error ?: write_side(&json, diff, side, &runs[side]);
    sb_json_bool(&json, "normalized", diff->experiment.compares_shares);
    write_change(&json, "all", &diff->all.total);
    write_functions(&json, table);
    write_percent(&json, "resolution_percent", diff->resolution_percent);
    sb_json_open_array(&json, "notes");
    for (size_t i = 0; i < diff->notes.count; i++)
        sb_json_string(&json, NULL, diff->notes.items[i]);
    sb_json_close_array(&json);
    write_gate(&json, gate);
    sb_json_close_object(&json);
    return sb_json_finish(&json) ?: error;
}
