#include "capture/blocked.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "capture/signal_stack.h"
#include "capture/vdso_clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SYSCALL_ARGUMENTS = 6, REST_SHARE_OF_SLEEP = 32, MAX_TID = 1 << 22 };
#define MAX_REST_NS (500 * SB_NS_PER_MS)

/* DWARF numbers of the registers that carry a system call's arguments. */
#if defined(__x86_64__)
static const uint8_t argument_registers[SYSCALL_ARGUMENTS] = { 5, 4, 1, 10, 8, 9 };
#elif defined(__aarch64__)
static const uint8_t argument_registers[SYSCALL_ARGUMENTS] = { 0, 1, 2, 3, 4, 5 };
#endif

void sb_blocked_thread_init(struct sb_blocked_thread *thread, uint32_t tid, uint64_t start_ns)
{
    *thread =
        (struct sb_blocked_thread){ .tid = tid, .times_descriptor = -1, .looked_ns = start_ns };
}

void sb_blocked_thread_deinit(struct sb_blocked_thread *thread)
{
    if (thread->times_descriptor >= 0)
        close(thread->times_descriptor);
    thread->times_descriptor = -1;
}

bool sb_own_thread_cpu_ns(uint32_t tid, uint64_t *out)
{
    struct timespec time;

    if (tid > MAX_TID || clock_gettime(sb_thread_clock(tid, SB_CPU_TIME_EXACT), &time) < 0)
        return false;
    *out = sb_timespec_to_ns(time);
    return true;
}

static void parse_times(char *text, struct sb_thread_times *out)
{
    out->running_ns = strtoull(text, &text, 10);
    out->queued_ns = strtoull(text, &text, 10);
    out->turns = strtoull(text, &text, 10);
}

/* The thread's clock is exact and cheap, and the rest changes only when it does. */
static int read_own_thread_times(const struct sb_blocked_thread *thread,
                                 struct sb_thread_times *out)
{
    uint64_t cpu_ns;
    char text[80];

    if (!sb_own_thread_cpu_ns(thread->tid, &cpu_ns))
        return -ESRCH;
    *out = thread->times;
    if (cpu_ns != out->running_ns &&
        sb_procfs_read(0, thread->tid, "schedstat", text, sizeof text) == 0)
        parse_times(text, out);
    out->running_ns = cpu_ns;
    return 0;
}

/* An open descriptor makes a look several times cheaper, but must not starve the caller. */
static bool can_spare(int descriptor)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)descriptor < limit.rlim_cur / 2;
}

int sb_blocked_thread_read_times(struct sb_blocked_thread *thread, int pid,
                                 struct sb_thread_times *out)
{
    if (pid == 0)
        return read_own_thread_times(thread, out);

    int descriptor = thread->times_descriptor;
    if (descriptor < 0) {
        descriptor = sb_procfs_open(pid, thread->tid, "schedstat");
        if (descriptor < 0)
            return descriptor;
        if (can_spare(descriptor))
            thread->times_descriptor = descriptor;
    }
    char text[80];
    int result = sb_procfs_reread(descriptor, text, sizeof text);
    if (descriptor != thread->times_descriptor)
        close(descriptor);
    if (result < 0)
        return result;
    parse_times(text, out);
    return 0;
}

static void set_register(struct sb_registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= SB_REG_BIT(number);
}

/* The file holds "running", "NUMBER ARGUMENT... SP PC" or, outside a system call, "-1 SP PC".
 * Returns SB_THREAD_RUNNING or SB_THREAD_READ. */
static int read_registers(int pid, uint32_t tid, struct sb_registers *out)
{
    char text[256], *cursor;
    int result = sb_procfs_read(pid, tid, "syscall", text, sizeof text);

    if (result < 0)
        return result;
    long number = strtol(text, &cursor, 10);
    if (cursor == text)
        return SB_THREAD_RUNNING;
    for (size_t i = 0; number >= 0 && i < SYSCALL_ARGUMENTS; i++)
        set_register(out, argument_registers[i], strtoull(cursor, &cursor, 16));
    set_register(out, SB_REG_SP, strtoull(cursor, &cursor, 16));
    set_register(out, SB_REG_PC, strtoull(cursor, &cursor, 16));
    /* Neither a zombie nor one of the kernel's io_uring workers has a user stack. */
    return out->value[SB_REG_SP] ? SB_THREAD_READ : -ESRCH;
}

/* The handler can wait for the lock on the process's mappings. Its stack ends in a note. */
static bool is_in_handler(const struct sb_stack_copy *stack)
{
    enum { PAGE_BYTES = 4096, HANDLER_MAX_BYTES = 32 << 10 };
    size_t limit = SB_MIN(stack->size_bytes, (size_t)HANDLER_MAX_BYTES);

    for (size_t end = PAGE_BYTES - stack->address % PAGE_BYTES; end <= limit; end += PAGE_BYTES) {
        struct sb_signal_stack note;

        if (end < SB_SIGNAL_STACK_NOTE_BYTES)
            continue;
        memcpy(&note, stack->bytes + end - SB_SIGNAL_STACK_NOTE_BYTES, sizeof note);
        if (note.address == stack->address + end - SB_SIGNAL_STACK_NOTE_BYTES &&
            note.size_bytes == SB_SIGNAL_STACK_BYTES)
            return true;
    }
    return false;
}

static int read_thread(struct sb_blocked_thread *thread, struct sb_stack_reader *reader,
                       struct sb_snapshot *out)
{
    int result = read_registers(reader->pid, thread->tid, &out->registers);

    if (result != SB_THREAD_READ)
        return result;
    result = sb_stack_reader_copy(reader, thread->tid, out->registers.value[SB_REG_SP],
                                  &thread->window, &out->stacks[0]);
    if (result < 0)
        return result;

    /* A thread that ran meanwhile may have rewritten the stack under the copy. */
    struct sb_thread_times after;
    result = sb_blocked_thread_read_times(thread, reader->pid, &after);
    if (result < 0)
        return result;
    if (sb_thread_has_run(&thread->times, &after) || is_in_handler(&out->stacks[0]))
        return SB_THREAD_RUNNING;

    char name[SB_THREAD_NAME_BYTES + 1]; /* with room for the newline */
    if (sb_procfs_read(reader->pid, thread->tid, "comm", name, sizeof name) == 0)
        memcpy(out->thread_name, name, strnlen(name, SB_THREAD_NAME_BYTES - 1));
    out->blocked = true;
    return SB_THREAD_READ;
}

bool sb_blocked_thread_is_due(const struct sb_blocked_thread *thread, uint64_t now_ns)
{
    if (!thread->stack_is_known)
        return true;
    uint64_t rest_ns = (thread->looked_ns - thread->read_ns) / REST_SHARE_OF_SLEEP;
    return now_ns >= thread->looked_ns + SB_MIN(rest_ns, MAX_REST_NS);
}

int sb_blocked_thread_look(struct sb_blocked_thread *thread, struct sb_stack_reader *reader,
                           uint64_t now_ns, struct sb_snapshot *out)
{
    now_ns = SB_MAX(now_ns, thread->looked_ns);
    *out = (struct sb_snapshot){
        .time_ns = now_ns,
        .value = now_ns - thread->looked_ns,
        .tid = thread->tid,
    };
    thread->looked_before_ns = thread->looked_ns;
    thread->looked_ns = now_ns;

    struct sb_thread_times times;
    int result = sb_blocked_thread_read_times(thread, reader->pid, &times);
    if (result < 0)
        return result;
    if (thread->stack_is_known && !sb_thread_has_run(&thread->times, &times)) {
        out->blocked = true;
        return SB_THREAD_UNCHANGED;
    }
    thread->times = times;
    thread->read_ns = now_ns;
    result = read_thread(thread, reader, out);
    thread->stack_is_known = result == SB_THREAD_READ;
    return result;
}

bool sb_blocked_thread_widen(struct sb_blocked_thread *thread, struct sb_stack_reader *reader)
{
    if (!sb_stack_reader_widen(reader, &thread->window))
        return false;
    thread->looked_ns = thread->looked_before_ns;
    sb_blocked_thread_forget_stack(thread);
    return true;
}

void sb_blocked_thread_forget_stack(struct sb_blocked_thread *thread)
{
    thread->stack_is_known = false;
}
