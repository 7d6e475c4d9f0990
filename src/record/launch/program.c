#include "record/launch/program.h"

#include "agent/protocol/twin.h"
#include "base/companion.h"
#include "base/error.h"
#include "capture/agent_link.h"
#include "capture/cpu.h"
#include "capture/signal_action.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int fail_to_run(struct sb_program *program, int error)
{
    const char *name = program->arguments[0];

    program->exit_status = error == ENOENT ? SB_EXIT_NOT_FOUND : SB_EXIT_NOT_EXECUTABLE;
    if (error == ENOENT && program->path[0])
        return sb_fail(error, "cannot run %s: its interpreter is missing", name);
    if (error == ENOENT && !strchr(name, '/'))
        return sb_fail(error, "%s: command not found", name);
    return sb_fail(error, "cannot run %s: %s", name, strerror(error));
}

static bool is_ignored(int number)
{
    struct sb_signal_action action = { 0 };

    SB_SYSCALL(SYS_rt_sigaction, number, NULL, &action, sizeof action.mask);
    return (uintptr_t)action.handler == (uintptr_t)SIG_IGN;
}

bool sb_program_gets_twins(enum sb_program_kind *kind)
{
    char agent_path[PATH_MAX];

    return *kind != SB_PROGRAM_ENTERABLE && sb_companion_path(SB_AGENT_FILE, agent_path) == 0 &&
           sb_twin_choose(agent_path, kind);
}

int sb_program_init(struct sb_program *program, char *const arguments[])
{
    *program = (struct sb_program){ .arguments = arguments, .gate = -1 };
    int result = sb_program_find(arguments[0], program->path);

    if (result != 0) {
        program->path[0] = '\0';
        return fail_to_run(program, -result);
    }
    program->kind = sb_program_inspect(AT_FDCWD, program->path);
    program->gets_twins = sb_program_gets_twins(&program->kind);
    sigprocmask(SIG_BLOCK, NULL, &program->signal_mask);
    getrlimit(RLIMIT_NOFILE, &program->descriptor_limit);
    for (int number = 1; number < _NSIG; number++)
        if (is_ignored(number))
            program->ignored_signals |= SB_SIGNAL_BIT(number);
    return 0;
}

static void restore_inheritance(const struct sb_program *program)
{
    for (int number = 1; number < _NSIG; number++) {
        bool ignored = program->ignored_signals & SB_SIGNAL_BIT(number);
        const struct sb_signal_action action = { .handler = (void *)(ignored ? SIG_IGN : SIG_DFL) };

        /* The exec resets handlers. Until then, those of a profiler around us get signals. */
        if (ignored != is_ignored(number))
            SB_SYSCALL(SYS_rt_sigaction, number, &action, NULL, sizeof action.mask);
    }
    setrlimit(RLIMIT_NOFILE, &program->descriptor_limit);
    sigprocmask(SIG_SETMASK, &program->signal_mask, NULL);
}

static void __attribute__((noreturn))
run_child(const struct sb_program *program, int gate, char *const environment[])
{
    char go;

    restore_inheritance(program);
    /* Yama would let only the recorder itself trace it, not the helper that does. */
    if (!sb_program_is_enterable(program->kind) || environment == environ)
        prctl(PR_SET_PTRACER, getppid());
    if (read(gate, &go, 1) == 1) {
        execvpe(program->arguments[0], program->arguments, environment);
        int error = errno;
        send(gate, &error, sizeof error, MSG_NOSIGNAL);
    }
    _exit(SB_EXIT_NOT_FOUND);
}

int sb_program_fork(struct sb_program *program, const struct sb_preload *preload)
{
    struct sb_preload chosen = preload ? *preload : (struct sb_preload){ 0 };
    int gate[2];

    /* That of a recording around this one. */
    unsetenv(SB_RING_VARIABLE);
    void *buffer = preload ? malloc(sb_environment_size_bytes(environ, preload)) : NULL;
    if (preload && !buffer)
        return sb_fail_no_memory();
    chosen.uses_twins = program->gets_twins;
    char **environment =
        preload ? sb_environment_build(environ, &chosen, program->kind, buffer) : environ;
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) == 0 ? fork() : -1;
    int error = errno;

    if (pid == 0) {
        close(gate[0]);
        run_child(program, gate[1], environment);
    }
    free(buffer);
    if (pid < 0)
        return sb_fail(error, "cannot start a process: %s", strerror(error));
    close(gate[1]);
    program->gate = gate[0];
    program->pid = pid;
    return 0;
}

int sb_program_release(struct sb_program *program)
{
    int error = 0;

    send(program->gate, "", 1, MSG_NOSIGNAL);
    ssize_t read_bytes = read(program->gate, &error, sizeof error);
    close(program->gate);
    program->gate = -1;
    if (read_bytes != sizeof error)
        return 0;
    waitpid(program->pid, NULL, 0);
    program->pid = 0;
    return fail_to_run(program, error);
}

void sb_program_share_fate(const struct sb_program *program)
{
    const struct sb_signal_action default_action = { 0 };

    if (!program->fatal_signal)
        return;
    fflush(NULL);
    prctl(PR_SET_DUMPABLE, 0);
    sb_signal_swap(program->fatal_signal, &default_action, NULL);
    sb_signal_mask(SIG_UNBLOCK, SB_SIGNAL_BIT(program->fatal_signal));
    kill(getpid(), program->fatal_signal);
}
