#include "engine/stack_watch.h"

#include "base/clock.h"
#include "base/fork_guard.h"
#include "base/procfs.h"
#include "engine/perf_clocks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_WORDS = 2048, MIN_PEEKS = 24, SAMPLES_PER_TEST = 8, MAX_SAMPLES = 1024 };

/* A peek is held against so many of the samples after it, as the very next one depends on it. */
enum { SAMPLES_PER_PEEK = 8 };

/* A peek must fit into a turn on a CPU, so it misses too much of shorter ones. */
enum { LEAST_TURN_NS = 300000, TURNS_ON_TRIAL = 16 };

/* A watch ends when a word is off by so many standard deviations, or none by this share. The first
 * is high because there are many words. */
#define CONVICTING_DEVIATIONS 4.5
#define LEAST_SHARE 0.12

/* A thread's later samples have more peeks to be held against. That alone can put a pool of threads
 * with so many samples off by a third. */
enum { LEAST_POOLED_SAMPLES = 6, POOL_VOTERS = 12 };
#define LEAST_POOLED_DIFFERENCE 0.4

struct word {
    uint64_t first;
    float in_use, same_at_tick; /* weights of samples */
    uint32_t same_at_peek;
    uint32_t votes; /* by which `first` leads */
};

struct sb_stack_watch {
    uint64_t address;
    size_t word_count;
    uint32_t samples, peeks, voters;
    double unmatched_peeks, weight, squared_weights;
    uint64_t first_turns, first_running_ns;
    int64_t spare_turns; /* beyond its switches, while it is off a CPU */
    uint64_t peeked[MAX_WORDS];
    struct word words[MAX_WORDS];
};

static bool read_word(const struct sb_stack_watch *watch, const struct sb_stack_copy *stack,
                      size_t index, uint64_t *out)
{
    uint64_t offset = watch->address + index * sizeof *out - stack->address;

    if (offset >= stack->size_bytes || stack->size_bytes - offset < sizeof *out)
        return false;
    memcpy(out, stack->bytes + offset, sizeof *out);
    return true;
}

static uint64_t find_start(const struct sb_stack_copy *stack, size_t word_count)
{
    return ((stack->address + stack->size_bytes) / sizeof(uint64_t) - word_count) *
           sizeof(uint64_t);
}

struct sb_stack_watch *sb_stack_watch_create(const struct sb_stack_copy *stack,
                                             const struct sb_stack_watch *pool)
{
    struct sb_stack_watch *watch = calloc(1, sizeof *watch);

    if (!watch)
        return NULL;
    watch->word_count =
        pool ? pool->word_count : SB_MIN(stack->size_bytes / sizeof(uint64_t), (size_t)MAX_WORDS);
    watch->address = find_start(stack, watch->word_count);
    for (size_t i = 0; i < watch->word_count; i++) {
        if (pool)
            watch->words[i].first = pool->words[i].first;
        else
            read_word(watch, stack, i, &watch->words[i].first);
    }
    return watch;
}

static bool read_stack(struct sb_stack_watch *watch, int pid, uint32_t tid)
{
    size_t size_bytes = watch->word_count * sizeof(uint64_t);

    sb_fork_guard_enter();
    int memory = sb_procfs_open(pid, tid, "mem");
    bool is_read = memory >= 0 && pread(memory, watch->peeked, size_bytes, (off_t)watch->address) ==
                                      (ssize_t)size_bytes;
    if (memory >= 0)
        close(memory);
    sb_fork_guard_leave();
    return is_read;
}

/* The scheduler counts a turn as it begins, and a switch as it ends. */
static bool is_still_in_turn(struct sb_stack_watch *watch, int pid, uint32_t tid, uint64_t turns)
{
    static const char key[] = "voluntary_ctxt_switches:"; /* and "nonvoluntary_" */
    char status[4096];
    int64_t spare_turns = (int64_t)turns;

    if (sb_procfs_read(pid, tid, "status", status, sizeof status) < 0)
        return false;
    for (char *found = strchr(status, '\n'); found && (found = strstr(found, key));)
        spare_turns -= strtoll(found + strlen(key), &found, 10);
    if (strstr(status, "\nState:\tS"))
        watch->spare_turns = spare_turns;
    return spare_turns == watch->spare_turns + 1 && strstr(status, "\nState:\tR");
}

bool sb_stack_watch_peek(struct sb_stack_watch *watch, int pid, uint32_t tid)
{
    uint64_t running_ns, turns;

    if (!sb_read_turns(pid, tid, &running_ns, &turns) || !read_stack(watch, pid, tid))
        return false;
    if (!watch->first_turns) {
        watch->first_turns = turns;
        watch->first_running_ns = running_ns;
    }
    if (is_still_in_turn(watch, pid, tid, turns)) {
        watch->peeks++;
        watch->unmatched_peeks++;
        for (size_t i = 0; i < watch->word_count; i++)
            watch->words[i].same_at_peek += watch->peeked[i] == watch->words[i].first;
    }
    return turns - watch->first_turns <
           TURNS_ON_TRIAL + (running_ns - watch->first_running_ns) / LEAST_TURN_NS;
}

/* The square of the standard deviations by which the ticks and the peeks differ. A word below the
 * stack pointer is not in a sample, so only those that nearly always are can be judged. */
static double measure_difference(const struct sb_stack_watch *watch, const struct word *word,
                                 double least)
{
    double ticks = word->in_use * watch->weight / watch->squared_weights, peeks = watch->peeks;
    double at_ticks = word->same_at_tick / word->in_use, at_peeks = word->same_at_peek / peeks;
    double share = (at_ticks * ticks + at_peeks * peeks) / (ticks + peeks);
    double difference = at_ticks - at_peeks;

    if (word->in_use < 0.95 * watch->weight || __builtin_fabs(difference) < least)
        return 0;
    /* Where one side is nearly all or nothing, a few strays on the other prove little. */
    return difference * difference /
           (SB_MAX(share * (1 - share), LEAST_SHARE) * (1 / ticks + 1 / peeks));
}

static enum sb_verdict judge(const struct sb_stack_watch *watch, double least_difference)
{
    double most = 0;

    for (size_t i = 0; i < watch->word_count; i++)
        if (watch->words[i].in_use > 0)
            most = SB_MAX(most, measure_difference(watch, &watch->words[i], least_difference));
    if (most > CONVICTING_DEVIATIONS * CONVICTING_DEVIATIONS)
        return SB_IN_STEP;
    return most < 2 * LEAST_SHARE * LEAST_SHARE * watch->peeks ? SB_OUT_OF_STEP : SB_NO_VERDICT;
}

enum sb_verdict sb_stack_watch_add(struct sb_stack_watch *watch, const struct sb_stack_copy *stack,
                                   double weight)
{
    /* Samples count as far as there are peeks from about the same time. */
    weight *= watch->unmatched_peeks / SAMPLES_PER_PEEK;
    watch->unmatched_peeks -= watch->unmatched_peeks / SAMPLES_PER_PEEK;
    watch->weight += weight;
    watch->squared_weights += weight * weight;
    for (size_t i = 0; i < watch->word_count; i++) {
        struct word *word = &watch->words[i];
        uint64_t value;

        /* A sample has zeros for a guard page, through which a peek reads. */
        if (read_word(watch, stack, i, &value) && value != 0) {
            word->in_use += (float)weight;
            word->same_at_tick += value == word->first ? (float)weight : 0;
        }
    }
    if (++watch->samples == MAX_SAMPLES)
        return SB_OUT_OF_STEP;
    return watch->peeks >= MIN_PEEKS && watch->samples % SAMPLES_PER_TEST == 0
               ? judge(watch, LEAST_SHARE / 2)
               : SB_NO_VERDICT;
}

/* Only a word's usual value at the ticks can differ by so much. This is Boyer and Moore's vote. */
bool sb_stack_watch_prime_pool(struct sb_stack_watch *pool, const struct sb_stack_copy *stack)
{
    if (pool->voters == POOL_VOTERS)
        return true;
    pool->voters++;
    pool->address = find_start(stack, pool->word_count);
    for (size_t i = 0; i < pool->word_count; i++) {
        struct word *word = &pool->words[i];
        uint64_t value;

        if (!read_word(pool, stack, i, &value))
            continue;
        word->first = word->votes ? word->first : value;
        word->votes += word->first == value ? 1 : -1;
    }
    return false;
}

bool sb_stack_watch_pool(struct sb_stack_watch *pool, const struct sb_stack_watch *watch)
{
    if (watch->samples < LEAST_POOLED_SAMPLES || watch->weight == 0)
        return false;
    pool->samples += watch->samples;
    pool->peeks += watch->peeks;
    pool->weight += watch->weight;
    pool->squared_weights += watch->squared_weights;
    for (size_t i = 0; i < pool->word_count; i++) {
        pool->words[i].in_use += watch->words[i].in_use;
        pool->words[i].same_at_tick += watch->words[i].same_at_tick;
        pool->words[i].same_at_peek += watch->words[i].same_at_peek;
    }
    return true;
}

enum sb_verdict sb_stack_watch_judge_pool(const struct sb_stack_watch *pool)
{
    enum sb_verdict verdict =
        pool->peeks >= MIN_PEEKS ? judge(pool, LEAST_POOLED_DIFFERENCE) : SB_NO_VERDICT;

    if (verdict == SB_IN_STEP)
        return verdict;
    return pool->samples >= MAX_SAMPLES / 2 ? SB_OUT_OF_STEP : SB_NO_VERDICT;
}
