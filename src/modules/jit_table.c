#include "modules/jit_table.h"

#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Addresses are cut into cells, at several levels of size. Code is listed at the first level whose
 * cells are as large as it is, so it touches two cells at most. */
enum { LEVEL_COUNT = 7, MIN_COUNT_TO_PRUNE = 1024 };

#define NONE UINT32_MAX

struct sb_jit_cell {
    uint64_t key;
    uint32_t newest_link;
};

struct sb_jit_link {
    uint32_t code, older_link;
};

static unsigned cell_shift(unsigned level)
{
    return 8 + 4 * level;
}

static uint64_t cell_key(unsigned level, uint64_t address)
{
    return (address >> cell_shift(level)) * LEVEL_COUNT + level;
}

static struct sb_jit_cell *find_cell(const struct sb_jit_table *table, uint64_t key)
{
    SB_HASH_INDEX_FOR_EACH (id, &table->cell_index, sb_hash_pair(key, 0))
        if (table->cells.items[id].key == key)
            return &table->cells.items[id];
    return NULL;
}

static int link_to_cell(struct sb_jit_table *table, uint64_t key, uint32_t code)
{
    if (SB_ARRAY_RESERVE(&table->links, 1) < 0 || SB_ARRAY_RESERVE(&table->cells, 1) < 0)
        return -ENOMEM;
    struct sb_jit_cell *cell = find_cell(table, key);

    if (!cell) {
        if (sb_hash_index_add(&table->cell_index, sb_hash_pair(key, 0), table->cells.count) < 0)
            return -ENOMEM;
        cell = &table->cells.items[table->cells.count++];
        *cell = (struct sb_jit_cell){ key, NONE };
    }
    table->links.items[table->links.count] = (struct sb_jit_link){ code, cell->newest_link };
    cell->newest_link = (uint32_t)table->links.count++;
    return 0;
}

int sb_jit_table_add(struct sb_jit_table *table, struct sb_jit_code code, const char *name,
                     size_t name_length)
{
    uint64_t last = code.start + code.size_bytes - 1;
    uint32_t id = (uint32_t)table->code.count;
    unsigned level = 0;

    if (code.size_bytes == 0)
        return 0;
    if (code.size_bytes > SB_JIT_MAX_CODE_BYTES || last < code.start)
        return -EINVAL;
    if (SB_ARRAY_PUSH(&table->code, code) < 0)
        return -ENOMEM;
    if (!(table->code.items[id].name = strndup(name, name_length))) {
        table->code.count--;
        return sb_fail_no_memory();
    }
    while (code.size_bytes > UINT64_C(1) << cell_shift(level))
        level++;
    table->levels_used |= 1U << level;

    int result = link_to_cell(table, cell_key(level, code.start), id);

    if (result == 0 && cell_key(level, last) != cell_key(level, code.start))
        result = link_to_cell(table, cell_key(level, last), id);
    return result;
}

/* The code at one address, around one time. Each may be NULL. */
struct history {
    const struct sb_jit_code *previous, *current, *next;
};

/* Entries lie in one array in order of age, so their addresses compare as their ages do. */
static void note(struct history *history, const struct sb_jit_code *code, uint64_t time_ns)
{
    if (code->earliest_ns > time_ns) {
        if (!history->next || code < history->next)
            history->next = code;
    } else if (!history->current || code > history->current) {
        history->previous = history->current;
        history->current = code;
    } else if (!history->previous || code > history->previous) {
        history->previous = code;
    }
}

static struct history find_history(const struct sb_jit_table *table, uint64_t address,
                                   uint64_t time_ns)
{
    struct history history = { 0 };

    for (unsigned level = 0; level < LEVEL_COUNT; level++) {
        const struct sb_jit_cell *cell =
            table->levels_used >> level & 1 ? find_cell(table, cell_key(level, address)) : NULL;

        for (uint32_t link = cell ? cell->newest_link : NONE; link != NONE;
             link = table->links.items[link].older_link) {
            const struct sb_jit_code *code = &table->code.items[table->links.items[link].code];

            if (history.previous && code < history.previous)
                break;
            if (address - code->start < code->size_bytes)
                note(&history, code, time_ns);
        }
    }
    return history;
}

struct sb_jit_match sb_jit_table_find(const struct sb_jit_table *table, uint64_t address,
                                      uint64_t time_ns)
{
    struct history history = find_history(table, address, time_ns);
    const struct sb_jit_code *code = history.current ? history.current : history.next;
    struct sb_jit_match match = { .until_ns =
                                      history.next ? history.next->earliest_ns : UINT64_MAX };

    if (!code)
        return match;
    match.name = code->name;
    match.start = code->start;
    if (history.previous && time_ns >= code->latest_ns) {
        match.from_ns = code->latest_ns;
    } else if (history.previous) {
        match.from_ns = code->earliest_ns;
        match.until_ns = SB_MIN(match.until_ns, code->latest_ns);
        if (strcmp(history.previous->name, code->name) != 0)
            match.name = SB_JIT_AMBIGUOUS_NAME;
    }
    return match;
}

void sb_jit_table_prune(struct sb_jit_table *table, uint64_t time_ns)
{
    struct sb_jit_table kept = { 0 };

    if (table->code.count < SB_MAX(2 * table->count_after_pruning, (size_t)MIN_COUNT_TO_PRUNE))
        return;
    for (size_t i = 0; i < table->code.count; i++) {
        const struct sb_jit_code *code = &table->code.items[i];
        const struct sb_jit_code *current = find_history(table, code->start, time_ns).current;

        if (current && current > code && current->latest_ns <= time_ns)
            continue;
        if (sb_jit_table_add(&kept, *code, code->name, strlen(code->name)) < 0) {
            sb_jit_table_deinit(&kept);
            return;
        }
    }
    sb_jit_table_deinit(table);
    *table = kept;
    table->count_after_pruning = kept.code.count;
}

void sb_jit_table_deinit(struct sb_jit_table *table)
{
    for (size_t i = 0; i < table->code.count; i++)
        free(table->code.items[i].name);
    free(table->code.items);
    free(table->cells.items);
    free(table->links.items);
    sb_hash_index_deinit(&table->cell_index);
    *table = (struct sb_jit_table){ 0 };
}
