#include "record/family.h"

#include "base/procfs.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void sb_family_deinit(struct sb_family *family)
{
    free(family->helpers.items);
}

int sb_family_add_helper(struct sb_family *family, int child)
{
    return SB_ARRAY_PUSH(&family->helpers, child);
}

bool sb_family_lists_helper(const struct sb_family *family, int child)
{
    for (size_t i = 0; i < family->helpers.count; i++)
        if (family->helpers.items[i] == child)
            return true;
    return false;
}

bool sb_family_has_helper(const struct sb_family *family, int child)
{
    siginfo_t unused;

    /* Those without an exit signal need no listing, as they cannot be waited for in this way. */
    return sb_family_lists_helper(family, child) ||
           waitid(P_PID, (id_t)child, &unused, WEXITED | WNOHANG | WNOWAIT) != 0;
}

bool sb_family_includes(const struct sb_family *family, int pid, struct sb_strangers *strangers)
{
    struct sb_procfs_stat stat = { .parent_pid = pid };
    int line[32];
    size_t length = 0;

    do {
        pid = stat.parent_pid;
        if (length < SB_COUNT_OF(line))
            line[length++] = pid;
        if (pid <= 0 || sb_procfs_read_stat(pid, 0, &stat) < 0)
            return false;
        if (stat.parent_pid == getpid())
            return !sb_family_has_helper(family, pid);
    } while (stat.parent_pid > 0 &&
             !(strangers && *sb_stranger_slot(strangers, stat.parent_pid) == stat.parent_pid));

    while (strangers && length-- > 0)
        *sb_stranger_slot(strangers, line[length]) = line[length];
    return false;
}

void sb_family_count_ended(struct sb_family *family, uint64_t cpu_ns)
{
    family->ended_cpu_ns += cpu_ns;
}

void sb_family_count_earlier(struct sb_family *family, uint64_t cpu_ns)
{
    family->earlier_cpu_ns += cpu_ns;
}

/* Parents are read before their children, so a child that is reaped meanwhile is left for the next
 * reading rather than counted twice. */
uint64_t sb_family_cpu_ns(const struct sb_family *family, const struct sb_recording *recording)
{
    uint64_t total_ns = family->ended_cpu_ns;

    for (size_t i = 0; i < recording->processes.count; i++) {
        const struct sb_process *process = recording->processes.items[i];
        struct sb_procfs_stat stat;
        uint64_t cpu_ns;

        if (process->pid <= 0 || sb_procfs_read_stat(process->pid, 0, &stat) < 0)
            stat.children_cpu_ns = 0;
        if (sb_process_cpu_ns(process->pid, &cpu_ns))
            total_ns += cpu_ns + stat.children_cpu_ns;
    }
    return total_ns - SB_MIN(total_ns, family->earlier_cpu_ns);
}
