#include "record/attach/refusal.h"

#include "base/error.h"
#include "base/procfs.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns false if this kernel has no such setting. */
static bool read_kernel_setting(const char *name, int *out)
{
    char path[96];

    snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = fscanf(file, "%d", out) == 1;
    fclose(file);
    return found;
}

bool sb_may_look_into_any_process(void)
{
    uint64_t set = 0;

    sb_procfs_read_number(0, 0, "status", "CapEff", 16, &set);
    return set >> CAP_SYS_PTRACE & 1;
}

static bool has_seccomp_filter(void)
{
    return prctl(PR_GET_SECCOMP) > 0;
}

/* Returns 0 if the process's owner is not the cause. */
static int fail_if_not_ours(int error, int pid)
{
    uint64_t user = geteuid();
    struct stat status;
    char path[32];

    if (pid == 0 || sb_may_look_into_any_process())
        return 0;
    sb_procfs_read_number(pid, 0, "status", "Uid", 10, &user);
    if (user != geteuid())
        return sb_fail(
            error,
            "process %d belongs to another user (uid %u); run stackbeat as that user, or "
            "as root with CAP_SYS_PTRACE",
            pid, (unsigned)user);
    /* The kernel gives the files of such a process to root. */
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    if (stat(path, &status) == 0 && status.st_uid != user)
        return sb_fail(error,
                       "process %d is not dumpable (it is setuid, changed its user or called "
                       "PR_SET_DUMPABLE); run stackbeat as root with CAP_SYS_PTRACE",
                       pid);
    return 0;
}

int sb_fail_kernel_frames(int error)
{
    int paranoia = 0;

    if (error != EACCES || !read_kernel_setting("perf_event_paranoid", &paranoia) || paranoia < 2)
        return sb_fail_perf_ring(error, 0);
    return sb_fail(error,
                   "kernel.perf_event_paranoid is %d, which forbids --kernel; run `sudo sysctl "
                   "kernel.perf_event_paranoid=1`, or run stackbeat as root",
                   paranoia);
}

int sb_fail_perf_ring(int error, int pid)
{
    int paranoia = 0;

    if (error == ENOBUFS)
        return sb_fail(error, "the perf ring cannot lock 256 KB of memory for each CPU; raise "
                              "`ulimit -l` or kernel.perf_event_mlock_kb");
    if (error == EMFILE)
        return sb_fail(error, "the perf ring needs a descriptor for each thread and CPU; raise "
                              "`ulimit -n`");
    if (error != EACCES && error != EPERM && error != ENOSYS)
        return sb_fail(error, "perf_event_open failed: %s", strerror(error));
    if (fail_if_not_ours(error, pid) < 0)
        return -error;
    if (!read_kernel_setting("perf_event_paranoid", &paranoia) && error == ENOSYS)
        return sb_fail(error, "this kernel has no perf events");
    if (error == EACCES && paranoia > 2)
        return sb_fail(error,
                       "kernel.perf_event_paranoid is %d, which forbids perf events; run `sudo "
                       "sysctl kernel.perf_event_paranoid=1`",
                       paranoia);
    if (has_seccomp_filter())
        return sb_fail(error, "a seccomp filter forbids perf_event_open; allow that call (in "
                              "Docker, with --cap-add PERFMON)");
    return sb_fail(error, "a security module forbids perf_event_open; see the kernel's audit log");
}

int sb_check_yama(bool for_descendants)
{
    int scope = 0;

    read_kernel_setting("yama/ptrace_scope", &scope);
    if (scope > 2)
        return sb_fail(EPERM, "kernel.yama.ptrace_scope is 3, which forbids reading any other "
                              "process; set it lower and reboot");
    if (scope > (for_descendants ? 1 : 0) && !sb_may_look_into_any_process())
        return sb_fail(EPERM,
                       "kernel.yama.ptrace_scope is %d, which forbids reading another process; run "
                       "stackbeat with sudo (in Docker, with --cap-add SYS_PTRACE), or run `sudo "
                       "sysctl kernel.yama.ptrace_scope=0`",
                       scope);
    return 0;
}

int sb_fail_reading(int error, int pid)
{
    if (error != EACCES && error != EPERM)
        return sb_fail(error, "cannot read the process through /proc: %s", strerror(error));
    if (fail_if_not_ours(error, pid) < 0 || sb_check_yama(false) < 0)
        return -error;
    return sb_fail(error, "the process has a group or capabilities that stackbeat lacks, or a "
                          "security module protects it; run stackbeat as root with CAP_SYS_PTRACE");
}

int sb_fail_ptrace(int error, int pid)
{
    uint64_t tracer = 0;

    if (pid && sb_procfs_read_number(pid, 0, "status", "TracerPid", 10, &tracer) == 0 &&
        (tracer || error == EBUSY))
        return sb_fail(error, "process %d is already traced by process %u; detach that debugger",
                       pid, (unsigned)tracer);
    if (error != EACCES && error != EPERM && error != ENOSYS)
        return sb_fail(error, "ptrace failed: %s", strerror(error));
    if (pid == 0 && has_seccomp_filter())
        return sb_fail(error, "a seccomp filter forbids ptrace; allow that call (in Docker, with "
                              "--cap-add SYS_PTRACE)");
    return sb_fail_reading(error == ENOSYS ? EPERM : error, pid);
}
