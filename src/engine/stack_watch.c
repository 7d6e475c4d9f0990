#include "engine/stack_watch.h"

#include "base/clock.h"
#include "base/fork_guard.h"
#include "base/procfs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_WORDS = 2048, MIN_PAIRS = 32, PAIRS_PER_TEST = 8, MAX_SAMPLES = 1024 };

/* A watch ends when a word is off by so many standard deviations, or none by this share. The first
 * is high because there are many words. */
#define CONVICTING_DEVIATIONS 4.5
#define LEAST_SHARE 0.12

struct word {
    uint64_t first;
    uint16_t in_use, same_at_tick, same_at_peek;
};

struct sb_stack_watch {
    uint64_t address;
    size_t word_count;
    uint32_t samples, pairs;
    uint64_t peeked_ns; /* 0 once that peek has been used */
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

struct sb_stack_watch *sb_stack_watch_create(const struct sb_stack_copy *stack)
{
    struct sb_stack_watch *watch = calloc(1, sizeof *watch);

    if (!watch)
        return NULL;
    watch->word_count = SB_MIN(stack->size_bytes / sizeof(uint64_t), (size_t)MAX_WORDS);
    watch->address = (stack->address + stack->size_bytes) / sizeof(uint64_t) * sizeof(uint64_t) -
                     watch->word_count * sizeof(uint64_t);
    for (size_t i = 0; i < watch->word_count; i++)
        read_word(watch, stack, i, &watch->words[i].first);
    return watch;
}

bool sb_stack_watch_peek(struct sb_stack_watch *watch, int pid, uint32_t tid)
{
    size_t size_bytes = watch->word_count * sizeof(uint64_t);

    sb_fork_guard_enter();
    int memory = sb_procfs_open(pid, tid, "mem");
    bool is_read = memory >= 0 && pread(memory, watch->peeked, size_bytes, (off_t)watch->address) ==
                                      (ssize_t)size_bytes;
    if (memory >= 0)
        close(memory);
    sb_fork_guard_leave();
    watch->peeked_ns = sb_now_ns();
    return is_read;
}

/* The square of the standard deviations by which the ticks and the peeks differ. A word below the
 * stack pointer is not in a sample, so only those that nearly always are can be judged. */
static double measure_difference(const struct sb_stack_watch *watch, const struct word *word)
{
    double ticks = word->in_use, peeks = watch->pairs;
    double share = (word->same_at_tick + word->same_at_peek) / (ticks + peeks);
    double difference = word->same_at_tick / ticks - word->same_at_peek / peeks;

    if (ticks < 0.95 * watch->pairs || __builtin_fabs(difference) < LEAST_SHARE / 2)
        return 0;
    return difference * difference / (share * (1 - share) * (1 / ticks + 1 / peeks));
}

static enum sb_verdict judge(const struct sb_stack_watch *watch)
{
    double most = 0;

    for (size_t i = 0; i < watch->word_count; i++)
        if (watch->words[i].in_use)
            most = SB_MAX(most, measure_difference(watch, &watch->words[i]));
    if (most > CONVICTING_DEVIATIONS * CONVICTING_DEVIATIONS)
        return SB_IN_STEP;
    return most < LEAST_SHARE / 2 * watch->pairs ? SB_OUT_OF_STEP : SB_NO_VERDICT;
}

enum sb_verdict sb_stack_watch_add(struct sb_stack_watch *watch, const struct sb_stack_copy *stack,
                                   uint64_t running_since_ns)
{
    bool has_peek = watch->peeked_ns > running_since_ns;

    watch->peeked_ns = 0;
    if (++watch->samples == MAX_SAMPLES)
        return SB_OUT_OF_STEP;
    if (!has_peek)
        return SB_NO_VERDICT;
    for (size_t i = 0; i < watch->word_count; i++) {
        struct word *word = &watch->words[i];
        uint64_t value;

        /* A sample has zeros for a guard page, through which a peek reads. */
        if (read_word(watch, stack, i, &value) && value != 0) {
            word->in_use++;
            word->same_at_tick += value == word->first;
        }
        word->same_at_peek += watch->peeked[i] == word->first;
    }
    return ++watch->pairs >= MIN_PAIRS && watch->pairs % PAIRS_PER_TEST == 0 ? judge(watch)
                                                                             : SB_NO_VERDICT;
}
