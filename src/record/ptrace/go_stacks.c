#include "record/ptrace/go_stacks.h"

#include "base/procfs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Go knows little of the stack of a thread that C has started, so some more is copied. */
enum { NOTES_BYTES = 8192, SYSTEM_STACK_SPARE_BYTES = 16 << 10 };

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

static size_t copy(uint32_t tid, uint64_t address, size_t size_bytes, void *out)
{
    const struct iovec to = { out, size_bytes }, from = { (void *)address, size_bytes };
    ssize_t copied = process_vm_readv((pid_t)tid, &to, 1, &from, 1, 0);

    return (size_t)SB_MAX(copied, 0);
}

static void read_or_clear(void *tid, uint64_t address, size_t size_bytes, void *out)
{
    memset(out, 0, size_bytes);
    copy(*(uint32_t *)tid, address, size_bytes, out);
}

void sb_go_stacks_add(struct sb_go_stacks *stacks, int pid, uint64_t thread_pointer,
                      struct sb_snapshot *snapshot)
{
    const uint64_t *registers = snapshot->registers.value;
    const struct sb_go_query query = { &stacks->search, registers,     registers[SB_REG_SP],
                                       thread_pointer,  read_or_clear, &snapshot->tid };
    struct sb_go_thread thread;

    if (!stacks->is_inspected)
        stacks->is_go = has_go_note(pid, snapshot->tid);
    stacks->is_inspected = true;
    if (!stacks->is_go || !sb_go_thread_find(&query, &thread))
        return;
    size_t size_bytes = SB_MIN(thread.other.high - thread.other.low, SB_STACK_MAX_COPY_BYTES / 2);

    if (thread.state.place == SB_GO_ON_GOROUTINE)
        size_bytes += SYSTEM_STACK_SPARE_BYTES;
    if (SB_ARRAY_RESERVE(&stacks->copy, size_bytes) < 0)
        return;
    snapshot->go = thread.state;
    snapshot->stacks[1] = (struct sb_stack_copy){
        thread.other.low, copy(snapshot->tid, thread.other.low, size_bytes, stacks->copy.items),
        stacks->copy.items
    };
}

void sb_go_stacks_reset(struct sb_go_stacks *stacks)
{
    free(stacks->copy.items);
    *stacks = (struct sb_go_stacks){ 0 };
}
