#include "record/ptrace/setuid.h"

#include "base/procfs.h"
#include "record/ptrace/tracee.h"

#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

/* What the kernel tells a new program, by AT_* number. */
struct start_facts {
    uint64_t value[AT_EXECFN + 1];
};

static struct start_facts read_start_facts(int pid)
{
    struct start_facts facts = { 0 };
    Elf64_auxv_t entries[64] = { 0 };

    sb_procfs_read(pid, 0, "auxv", (char *)entries, sizeof entries);
    for (size_t i = 0; i < SB_COUNT_OF(entries); i++)
        if (entries[i].a_type < SB_COUNT_OF(facts.value))
            facts.value[entries[i].a_type] = entries[i].a_un.a_val;
    return facts;
}

/* AT_SECURE is set for a program that asks for other ids, whether or not it got them. */
static bool may_lack_rights(const char *program, const struct start_facts *facts)
{
    const uint64_t *value = facts->value;

    return value[AT_UID] == value[AT_EUID] && value[AT_GID] == value[AT_EGID] &&
           (value[AT_SECURE] || getxattr(program, "security.capability", NULL, 0) > 0);
}

/* It does not for a script, nor for a descriptor that the exec has closed. */
static bool name_leads_to(const char *program, struct sb_tracee tracee, uint64_t name_address)
{
    char name[PATH_MAX] = "", path[PATH_MAX + 32];
    struct stat named, running;

    /* The read ends early at the top of the stack, which is just past the name. */
    sb_tracee_read(tracee, name_address, sizeof name - 1, name);
    snprintf(path, sizeof path, "/proc/%d/%s/%s", tracee.pid, *name == '/' ? "root" : "cwd", name);
    return stat(path, &named) == 0 && stat(program, &running) == 0 &&
           named.st_dev == running.st_dev && named.st_ino == running.st_ino;
}

/* The first call's result is yet to be stored in a register that the second one needs. */
static bool run_to_end_of_exec(struct sb_tracee tracee)
{
    siginfo_t report;

    return sb_tracee_request(tracee, PTRACE_SYSCALL, 0) == 0 &&
           waitid(P_PID, tracee.tid, &report, WEXITED | __WALL) == 0 &&
           report.si_code == CLD_TRAPPED;
}

bool sb_setuid_arrange_second_exec(int pid)
{
    static const char own_program[] = "/proc/self/exe";
    const struct sb_ptrace_instruction *instruction = &sb_ptrace_cpu_call_instruction;
    const struct sb_tracee tracee = { pid, (uint32_t)pid };
    const struct start_facts facts = read_start_facts(pid);
    struct user_regs_struct state;
    struct sb_registers registers;
    uint64_t name = facts.value[AT_EXECFN], argument_count;
    char program[32];

    snprintf(program, sizeof program, "/proc/%d/exe", pid);
    if (!may_lack_rights(program, &facts) || !run_to_end_of_exec(tracee) ||
        !sb_tracee_get_registers(tracee, &state))
        return false;
    if (!name_leads_to(program, tracee, name)) {
        name = sb_tracee_scratch(&state, sizeof own_program);
        if (!sb_tracee_write(tracee, name, own_program, sizeof own_program))
            return false;
    }
    /* The new stack holds the number of arguments, the arguments, a null and the environment. The
     * instruction goes just before the entry point, where a failed exec then arrives. */
    sb_ptrace_cpu_get_registers(&state, &registers);
    uint64_t sp = registers.value[SB_REG_SP], entry = registers.value[SB_REG_PC];
    if (entry % facts.value[AT_PAGESZ] < instruction->size_bytes ||
        !sb_tracee_read(tracee, sp, sizeof argument_count, &argument_count) ||
        !sb_tracee_write(tracee, entry - instruction->size_bytes, instruction->bytes,
                         instruction->size_bytes))
        return false;
    struct sb_ptrace_call call = {
        .number = SYS_execve,
        .arguments = { name, sp + sizeof sp, sp + (argument_count + 2) * sizeof sp },
    };
    sb_ptrace_cpu_call_again(&state, &call);
    return sb_tracee_set_registers(tracee, state);
}
