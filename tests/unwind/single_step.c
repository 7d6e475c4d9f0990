/* Usage: unwind_single_step [--libunwind] [--from-start] [--limit STEPS] PROGRAM [ARG]...
 *
 * Runs a program one instruction at a time between its two SIGSTOPs, and walks its stack at each.
 * The truth is a shadow stack of the calls and signals seen, and also libunwind if asked. Each walk
 * is repeated with the copy that the perf ring gives, and on entry to a function with the registers
 * that a blocked thread gives. Prints counts, and the first few differences. */
#include "base/array.h"
#include "modules/abi.h"
#include "unwind/unwinder.h"

#include <elf.h>
#include <err.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef HAVE_LIBUNWIND
#include <libunwind-ptrace.h>
#endif

enum { MAX_FRAMES = 512, STACK_BYTES = 1 << 17, MAX_REPORTS = 12, CHUNK_BYTES = 4096 };

struct call {
    uint64_t return_address, sp;
    bool is_exact; /* the frame's address is this one, not the byte before */
};

struct tally {
    const char *name;
    unsigned long right, cut, wrong;
};

static pid_t child;
static struct sb_walker *walker;
static struct sb_address_space *space;
static struct sb_snapshot snapshot;
static struct call shadow[MAX_FRAMES];
static size_t depth;
static uint64_t walked[MAX_FRAMES];
static size_t walked_count;

static void read_registers(struct sb_registers *out)
{
    struct user_regs_struct raw;
    struct iovec vector = { &raw, sizeof raw };

    if (ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &vector) != 0)
        err(2, "PTRACE_GETREGSET");
#ifdef __x86_64__
    *out = (struct sb_registers){ { raw.rax, raw.rdx, raw.rcx, raw.rbx, raw.rsi, raw.rdi, raw.rbp,
                                    raw.rsp, raw.r8, raw.r9, raw.r10, raw.r11, raw.r12, raw.r13,
                                    raw.r14, raw.r15, raw.rip },
                                  SB_REG_ALL };
#else
    memcpy(out->value, &raw, sizeof out->value);
    out->known = SB_REG_ALL;
#endif
}

static void take_snapshot(void)
{
    static unsigned char bytes[STACK_BYTES];
    struct iovec local = { bytes, sizeof bytes }, remote[STACK_BYTES / CHUNK_BYTES];

    read_registers(&snapshot.registers);

    const uint64_t low = snapshot.registers.value[SB_REG_SP] - SB_RED_ZONE_BYTES;
    uint64_t address = low;

    for (size_t i = 0; i < SB_COUNT_OF(remote); address += remote[i++].iov_len)
        remote[i] = (struct iovec){ (void *)address, CHUNK_BYTES - address % CHUNK_BYTES };

    ssize_t size = process_vm_readv(child, &local, 1, remote, SB_COUNT_OF(remote), 0);

    /* The red zone may reach into a page that the stack has not grown to. */
    if (size <= 0) {
        ptrace(PTRACE_PEEKDATA, child, low, 0);
        size = process_vm_readv(child, &local, 1, remote, SB_COUNT_OF(remote), 0);
    }
    snapshot.stacks[0] = (struct sb_stack_copy){ low, (size_t)SB_MAX(size, 0), bytes };
}

static uint64_t fresh_return_address(void)
{
    uint64_t address = snapshot.registers.value[SB_RETURN_COLUMN];

    if (SB_CALL_PUSH_BYTES)
        memcpy(&address, snapshot.stacks[0].bytes + SB_RED_ZONE_BYTES, sizeof address);
    return address;
}

static void push_call(uint64_t return_address, uint64_t sp, bool is_exact)
{
    if (depth == MAX_FRAMES - 1)
        errx(2, "the program's calls nest too deeply");
    shadow[depth++] = (struct call){ return_address, sp, is_exact };
}

/* Returns true if the step entered a function. */
static bool update_shadow(const struct sb_registers *before, bool was_signalled)
{
    const uint64_t old_pc = before->value[SB_REG_PC], old_sp = before->value[SB_REG_SP];
    const uint64_t pc = snapshot.registers.value[SB_REG_PC];
    const uint64_t sp = snapshot.registers.value[SB_REG_SP], link = fresh_return_address();

    if (was_signalled) {
        push_call(old_pc, old_sp, true);
        push_call(link, sp + SB_CALL_PUSH_BYTES, true);
        return false;
    }
    if (sp == old_sp - SB_CALL_PUSH_BYTES && link != pc &&
        (SB_CALL_PUSH_BYTES ? link - old_pc - 2 < 14 : link == old_pc + 4)) {
        push_call(link, old_sp, false);
        return true;
    }
    for (size_t i = depth; i-- > 0;)
        if (shadow[i].return_address == pc && shadow[i].sp == sp)
            depth = i;
    return false;
}

static void keep_addresses(void *context, struct sb_cursor *cursor)
{
    walked_count = SB_MIN(sb_cursor_frame_count(cursor), MAX_FRAMES);
    for (size_t i = 0; i < walked_count; i++)
        walked[i] = sb_cursor_frame_place(cursor, i).runtime_address;
    for (size_t i = walked_count; context && i-- > 1;)
        push_call(walked[i] + 1, sb_cursor_frame_place(cursor, i).stack_pointer, false);
}

static bool walk(const struct sb_snapshot *from, bool fill_shadow)
{
    struct sb_unwinder keeper = { .context = fill_shadow ? shadow : NULL,
                                  .end_walk = keep_addresses };
    const struct sb_unwinder_chain chain = { &keeper, 1, 1 };
    struct sb_walk result;

    if (sb_walker_walk_chain(walker, space, &chain, from, &result) != 0)
        errx(2, "the walk failed");
    return result.end == SB_WALK_COMPLETE;
}

static void print_addresses(const char *title, const uint64_t *addresses, size_t count)
{
    printf("  %s:", title);
    for (size_t i = 0; i < count; i++) {
        const struct sb_mapping *mapping = sb_address_space_find(space, addresses[i]);

        printf(" %s+%" PRIx64, mapping ? basename(sb_module_identity(mapping->module)->path) : "",
               addresses[i] - (mapping ? mapping->load_bias : 0));
    }
    putchar('\n');
}

static void judge(struct tally *tally, bool is_complete, const uint64_t *truth, size_t count)
{
    bool is_prefix =
        walked_count <= count && memcmp(walked, truth, walked_count * sizeof *truth) == 0;
    unsigned long *counter = &tally->wrong;

    if (is_prefix && (!is_complete || walked_count == count))
        counter = is_complete ? &tally->right : &tally->cut;
    if (++*counter <= MAX_REPORTS && counter != &tally->right) {
        printf("# %s: %s\n", tally->name, counter == &tally->cut ? "cut" : "wrong");
        print_addresses("walked", walked, walked_count);
        print_addresses("wanted", truth, count);
    }
}

static void check_against_shadow(struct tally *tally, const struct sb_snapshot *from)
{
    uint64_t truth[MAX_FRAMES] = { from->registers.value[SB_REG_PC] };

    for (size_t i = 0; i < depth; i++)
        truth[depth - i] = shadow[i].return_address - !shadow[i].is_exact;
    judge(tally, walk(from, false), truth, depth + 1);
}

static void check_against_libunwind(struct tally *tally)
{
#ifdef HAVE_LIBUNWIND
    static unw_addr_space_t remote;
    static void *tracee;
    uint64_t truth[MAX_FRAMES];
    unw_cursor_t cursor;
    size_t count = 0;
    int stepped;

    /* libunwind reads CFI from files, and the vDSO has none. */
    if (sb_module_kind(sb_address_space_find(space, snapshot.registers.value[SB_REG_PC])->module) ==
        SB_MODULE_VDSO)
        return;
    if (!remote) {
        remote = unw_create_addr_space(&_UPT_accessors, 0);
        unw_set_caching_policy(remote, UNW_CACHE_GLOBAL);
        tracee = _UPT_create(child);
    }
    unw_init_remote(&cursor, remote, tracee);
    do {
        unw_word_t pc;

        unw_get_reg(&cursor, UNW_REG_IP, &pc);
        truth[count] = pc - (count > 0 && count <= depth && !shadow[depth - count].is_exact);
        stepped = unw_step(&cursor);
    } while (++count < MAX_FRAMES && stepped > 0);
    /* Where it does not reach the root, as in gcc's epilogue of a realigned frame, it is no judge.
     */
    if (count > depth)
        judge(tally, walk(&snapshot, false), truth, count);
#else
    errx(2, "cannot compare with %s: it was not found at build time", tally->name);
#endif
}

/* Returns the signal that stopped the child, or 0 if it has ended. */
static int resume(enum __ptrace_request request, long signal_number)
{
    int status;

    if (ptrace(request, child, 0, signal_number) != 0 || waitpid(child, &status, 0) != child)
        err(2, "cannot resume the program");
    return WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

static void launch(char **command, bool from_start)
{
    struct sb_module_cache *cache;

    child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execvp(command[0], command);
        err(127, "%s", command[0]);
    }
    waitpid(child, NULL, 0);
    ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL);
    if (!from_start && resume(PTRACE_CONT, 0) != SIGSTOP)
        errx(2, "the program did not stop itself");
    if (sb_module_cache_create(&cache) != 0 || sb_address_space_create(cache, &space) != 0 ||
        sb_walker_create(&walker) != 0 || sb_address_space_add_from_proc(space, child) != 0)
        errx(2, "cannot prepare the walker");
    take_snapshot();
    if (!walk(&snapshot, true)) {
        print_addresses("walked", walked, walked_count);
        errx(1, "the first stack is not complete");
    }
}

int main(int argc, char **argv)
{
    struct tally tallies[] = { { .name = "whole" },
                               { .name = "no-red-zone" },
                               { .name = "blocked" },
                               { .name = "libunwind" } };
    bool use_libunwind = false, from_start = false;
    unsigned long limit = ULONG_MAX;

    for (argv++; argc > 1 && *argv && **argv == '-'; argv++) {
        use_libunwind |= strcmp(*argv, "--libunwind") == 0;
        from_start |= strcmp(*argv, "--from-start") == 0;
        if (strcmp(*argv, "--limit") == 0)
            limit = strtoul(*++argv, NULL, 10);
    }
    launch(argv, from_start);
    for (int pending = 0; limit > 0; limit--) {
        const struct sb_registers before = snapshot.registers;
        const bool was_signalled = pending != 0;
        const int stop = resume(PTRACE_SINGLESTEP, pending);

        if (stop == 0 || stop == SIGSTOP)
            break;
        pending = stop == SIGTRAP ? 0 : stop;
        take_snapshot();
        if (!sb_address_space_find(space, snapshot.registers.value[SB_REG_PC]))
            sb_address_space_add_from_proc(space, child);

        const bool entered = !pending && update_shadow(&before, was_signalled);
        struct sb_snapshot lesser = snapshot;

        check_against_shadow(&tallies[0], &snapshot);
        lesser.stacks[0].address += SB_RED_ZONE_BYTES;
        lesser.stacks[0].bytes += SB_RED_ZONE_BYTES;
        lesser.stacks[0].size_bytes -= SB_RED_ZONE_BYTES;
        check_against_shadow(&tallies[1], &lesser);
        lesser.registers.known =
            SB_REG_BIT(SB_REG_SP) | SB_REG_BIT(SB_REG_PC) | SB_REG_BIT(SB_RETURN_COLUMN);
        if (entered)
            check_against_shadow(&tallies[2], &lesser);
        if (use_libunwind)
            check_against_libunwind(&tallies[3]);
    }
    for (size_t i = 0; i < SB_COUNT_OF(tallies); i++)
        printf("= %s %lu %lu %lu\n", tallies[i].name, tallies[i].right, tallies[i].cut,
               tallies[i].wrong);
    return 0;
}
