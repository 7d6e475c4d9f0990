#include "engine/go_stacks.h"

#include "base/procfs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Go knows little of the stack of a thread that C has started, so some more is copied. */
enum { SYSTEM_STACK_SPARE_BYTES = 16 << 10 };
enum { NOTES_BYTES = 8192, EAGER_SEARCHES = 8, MAX_GUESSES = 512 };

struct memory {
    uint32_t tid;
    struct sb_stack_reader *reader; /* NULL for a thread that ptrace has stopped */
};

/* Linkers put the notes right after the headers. */
static bool has_go_note(int pid, uint32_t tid)
{
    static const char type_and_name[] = "\4\0\0\0Go\0";
    char start[NOTES_BYTES];
    int descriptor = sb_procfs_open(pid, tid, "exe");

    if (descriptor < 0)
        return false;
    ssize_t size_bytes = read(descriptor, start, sizeof start);
    close(descriptor);
    return size_bytes > 0 && memmem(start, (size_t)size_bytes, type_and_name, sizeof type_and_name);
}

static bool is_go(struct sb_go_stacks *stacks, int pid, uint32_t tid)
{
    if (!stacks->is_inspected)
        stacks->is_go = has_go_note(pid, tid);
    stacks->is_inspected = true;
    return stacks->is_go;
}

static size_t copy(const struct memory *memory, uint64_t address, size_t size_bytes, void *out)
{
    const struct iovec to = { out, size_bytes }, from = { (void *)address, size_bytes };

    if (memory->reader)
        return sb_stack_reader_peek(memory->reader, memory->tid, address, size_bytes, out);
    ssize_t copied = process_vm_readv((pid_t)memory->tid, &to, 1, &from, 1, 0);

    return (size_t)SB_MAX(copied, 0);
}

static void read_or_clear(void *memory, uint64_t address, size_t size_bytes, void *out)
{
    memset(out, 0, size_bytes);
    copy(memory, address, size_bytes, out);
}

static void add_other_stack(struct sb_go_stacks *stacks, const struct memory *memory,
                            const struct sb_go_thread *thread, struct sb_snapshot *snapshot)
{
    const uint64_t start = thread->other.low;
    size_t size_bytes = SB_MIN(thread->other.high - start, SB_STACK_MAX_COPY_BYTES / 2);

    if (start && thread->state.place == SB_GO_ON_GOROUTINE)
        size_bytes += SYSTEM_STACK_SPARE_BYTES;
    if (SB_ARRAY_RESERVE(&stacks->copy, size_bytes) < 0)
        return;
    size_bytes = size_bytes ? copy(memory, start, size_bytes, stacks->copy.items) : 0;
    snapshot->go = thread->state;
    snapshot->stacks[1] = (struct sb_stack_copy){ start, size_bytes, stacks->copy.items };
}

void sb_go_stacks_add(struct sb_go_stacks *stacks, int pid, uint64_t thread_pointer,
                      struct sb_snapshot *snapshot)
{
    const uint64_t *registers = snapshot->registers.value;
    struct memory memory = { snapshot->tid, NULL };
    const struct sb_go_query query = { &stacks->search, registers,     registers[SB_REG_SP],
                                       thread_pointer,  read_or_clear, &memory };
    struct sb_go_thread thread;

    if (is_go(stacks, pid, snapshot->tid) && sb_go_thread_find(&query, &thread))
        add_other_stack(stacks, &memory, &thread, snapshot);
}

/* The kernel tells neither the goroutine's register nor the thread pointer of a blocked thread. But
 * the runtime's frames hold pointers to goroutines, and a call of C saves one. */
static bool search_stack(const struct sb_go_query *query, const struct sb_stack_copy *stack,
                         struct sb_go_thread *out)
{
    uint64_t guesses[MAX_GUESSES], word;
    size_t count = 0;

    for (size_t at = 0; at + sizeof word <= stack->size_bytes && count < MAX_GUESSES;
         at += sizeof word) {
        memcpy(&word, stack->bytes + at, sizeof word);
        if (!sb_go_is_address(word) || word - stack->address < stack->size_bytes ||
            memmem(guesses, count * sizeof word, &word, sizeof word))
            continue;
        guesses[count++] = word;
        if (sb_go_thread_guess(query, word, out))
            return true;
    }
    return false;
}

void sb_go_stacks_add_blocked(struct sb_go_stacks *stacks, struct sb_stack_reader *reader,
                              struct sb_go_sleeper *sleeper, struct sb_snapshot *snapshot)
{
    struct memory memory = { snapshot->tid, reader };
    const struct sb_go_query query = { .sp = snapshot->registers.value[SB_REG_SP],
                                       .read = read_or_clear,
                                       .context = &memory };
    const uint32_t failures = sleeper->failed_searches;
    /* A thread that is not Go's, or that sleeps in a goroutine, is searched ever more seldom. */
    bool may_search = failures < EAGER_SEARCHES || (failures & (failures - 1)) == 0;
    struct sb_go_thread thread;

    if (!is_go(stacks, reader->pid, snapshot->tid))
        return;
    if (sb_go_thread_guess(&query, sleeper->system, &thread) ||
        (may_search && search_stack(&query, &snapshot->stacks[0], &thread))) {
        *sleeper = (struct sb_go_sleeper){ thread.system, 0 };
        add_other_stack(stacks, &memory, &thread, snapshot);
    } else {
        sleeper->failed_searches++;
    }
    sb_stack_reader_end_peeks(reader);
}

void sb_go_stacks_reset(struct sb_go_stacks *stacks)
{
    free(stacks->copy.items);
    *stacks = (struct sb_go_stacks){ 0 };
}
