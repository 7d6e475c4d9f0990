/* Runs a command with fewer rights: restrict [--unprivileged] [--deny | --kill] -- COMMAND... */
#include <errno.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NOBODY = 65534, EXIT_LAUNCHER_FAILED = 125 };

static int drop_privileges(void)
{
    if (geteuid() != 0)
        return 0;
    return setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY);
}

/* Answers the calls that container runtimes commonly forbid with the given action. */
static int filter_profiling_calls(unsigned action)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, action),
    };
    struct sock_fprog program = { sizeof filter / sizeof *filter, filter };

    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static int apply(const char *option)
{
    if (!strcmp(option, "--unprivileged"))
        return drop_privileges();
    if (!strcmp(option, "--deny"))
        return filter_profiling_calls(SECCOMP_RET_ERRNO | EPERM);
    if (!strcmp(option, "--kill"))
        return filter_profiling_calls(SECCOMP_RET_KILL_PROCESS);
    errno = EINVAL;
    return -1;
}

int main(int argc, char **argv)
{
    int i = 1;

    for (; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (apply(argv[i]) != 0) {
            perror(argv[i]);
            return EXIT_LAUNCHER_FAILED;
        }
    }
    if (i + 1 >= argc) {
        fputs("usage: restrict [--unprivileged] [--deny | --kill] -- COMMAND...\n", stderr);
        return EXIT_LAUNCHER_FAILED;
    }
    execvp(argv[i + 1], argv + i + 1);
    perror(argv[i + 1]);
    return EXIT_LAUNCHER_FAILED;
}
