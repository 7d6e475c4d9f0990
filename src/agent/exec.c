/* Carries the agent into each new program, whatever environment that is given, and leaves it out
 * where the loader would complain. These wrappers run after vfork(), so they use only the stack. */
#include "agent/agent.h"
#include "agent/protocol/twin.h"
#include "capture/cpu.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <unistd.h>

/* A larger environment is passed on as it is, rather than risk a small stack. */
enum { ENVIRONMENT_MAX_BYTES = 32 << 10 };

enum call { EXECVE, EXECVPE, EXECVEAT, SPAWN, SPAWNP };

struct launch {
    enum call call;
    const char *path;
    char *const *arguments;
    int folder, flags;
    pid_t *out_pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

SB_WRAPS(execve);
SB_WRAPS(execvpe);
SB_WRAPS(posix_spawn);
SB_WRAPS(posix_spawnp);
SB_WRAPS(system);
SB_WRAPS(popen);

void sb_agent_prepare_exec(void)
{
    (void)SB_NEXT(execve);
    (void)SB_NEXT(execvpe);
}

static int call_libc(const struct launch *launch, char *const environment[])
{
    switch (launch->call) {
    case EXECVE:
        return SB_NEXT(execve)(launch->path, launch->arguments, environment);
    case EXECVPE:
        return SB_NEXT(execvpe)(launch->path, launch->arguments, environment);
    case EXECVEAT:
        errno = (int)-SB_SYSCALL(SYS_execveat, launch->folder, launch->path, launch->arguments,
                                 environment, launch->flags);
        return -1;
    default:
        return (launch->call == SPAWN ? SB_NEXT(posix_spawn) : SB_NEXT(posix_spawnp))(
            launch->out_pid, launch->path, launch->actions, launch->attributes, launch->arguments,
            environment);
    }
}

/* After a change of user, root or namespace, the new program could not load or attach. */
static bool is_out_of_reach(void)
{
    struct shmid_ds ring;

    if (sb_host.is_retired ||
        SB_SYSCALL(SYS_faccessat, AT_FDCWD, sb_agent.preload.agent_path, R_OK) != 0 ||
        SB_SYSCALL(SYS_shmctl, sb_agent.ring_id, IPC_STAT, &ring) != 0)
        return true;
    /* Capabilities that let another user see the ring now are lost in the exec, and the loader
     * preloads nothing into a process whose two user ids differ. */
    long user = SB_SYSCALL(SYS_geteuid);
    return (user != 0 && user != ring.shm_perm.uid) || user != SB_SYSCALL(SYS_getuid);
}

/* Kept out of line, so that its buffer is off the stack again before the environment goes on. */
__attribute__((noinline)) static enum sb_program_kind inspect_on_path(const char *name)
{
    char path[PATH_MAX];

    return sb_program_find(name, path) == 0 ? sb_program_inspect(AT_FDCWD, path)
                                            : SB_PROGRAM_ENTERABLE;
}

static enum sb_program_kind inspect(const struct launch *launch)
{
    if (is_out_of_reach())
        return SB_PROGRAM_OUT_OF_REACH;
    if (launch->call == EXECVPE || launch->call == SPAWNP)
        return inspect_on_path(launch->path);
    return sb_program_inspect(launch->call == EXECVEAT ? launch->folder : AT_FDCWD, launch->path);
}

/* Unlike a timer's, a perf clock's signal that has been blocked would outlive the exec. */
static void drop_pending_signals(void)
{
    const uint64_t reserved = SB_SIGNAL_BIT(SB_AGENT_SIGNAL);
    const struct timespec no_time = { 0, 0 };

    while (sb_agent.capture.perf_signals && sb_agent.is_sampling &&
           SB_SYSCALL(SYS_rt_sigtimedwait, &reserved, NULL, &no_time, sizeof reserved) > 0)
        continue;
}

static int launch_program(const struct launch *launch, char *const environment[])
{
    bool spawns = launch->call >= SPAWN;

    if (!sb_agent.preload.ring_entry || !launch->path)
        return call_libc(launch, environment);
    /* The kernel is left to refuse a bad address. */
    if (!sb_host.is_retired && (!sb_is_readable((uintptr_t)launch->path & ~(uintptr_t)7) ||
                                (environment && !sb_is_readable((uintptr_t)environment))))
        return call_libc(launch, environment);
    size_t size_bytes = sb_environment_size_bytes(environment, &sb_agent.preload);
    bool fits = size_bytes <= ENVIRONMENT_MAX_BYTES;
    enum sb_program_kind kind = inspect(launch);
    struct sb_preload preload = sb_agent.preload;

    preload.uses_twins = sb_twin_choose(preload.agent_path, &kind);
    enum sb_obstacle obstacle = sb_host.is_retired ? SB_OBSTACLE_NONE : sb_program_obstacle(kind);
    char *buffer[fits ? size_bytes / sizeof(char *) + 1 : 1];

    if (fits)
        environment = sb_environment_build(environment, &preload, kind, buffer);
    if (!spawns) {
        sb_agent_settle(true);
        /* Yama would let only the recorder itself trace it, not the helper that does. */
        if (obstacle && obstacle != SB_OBSTACLE_SETUID)
            SB_SYSCALL(SYS_prctl, PR_SET_PTRACER, sb_agent.recorder_pid);
        if (obstacle)
            sb_capture_request(&sb_agent.capture, SB_REQUEST_HAND_OVER, (int)SB_SYSCALL(SYS_getpid),
                               obstacle);
        drop_pending_signals();
    }
    int result = call_libc(launch, environment);
    if (spawns && result == 0 && obstacle)
        sb_capture_request(&sb_agent.capture, SB_REQUEST_HAND_OVER, *launch->out_pid, obstacle);
    return result;
}

SB_EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return launch_program(&(struct launch){ EXECVE, path, .arguments = arguments }, environment);
}

SB_EXPORT int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    return launch_program(&(struct launch){ EXECVPE, name, .arguments = arguments }, environment);
}

SB_EXPORT int execveat(int folder, const char *path, char *const arguments[],
                       char *const environment[], int flags)
{
    return launch_program(&(struct launch){ EXECVEAT, path, arguments, folder, .flags = flags },
                          environment);
}

SB_EXPORT int fexecve(int descriptor, char *const arguments[], char *const environment[])
{
    if (descriptor < 0) {
        errno = EINVAL;
        return -1;
    }
    return execveat(descriptor, "", arguments, environment, AT_EMPTY_PATH);
}

SB_EXPORT int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

SB_EXPORT int execvp(const char *name, char *const arguments[])
{
    return execvpe(name, arguments, environ);
}

static int exec_list(enum call call, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    size_t count = 0;
    va_list counted;

    va_copy(counted, rest);
    for (const char *next = first; next; next = va_arg(counted, const char *))
        count++;
    va_end(counted);

    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return launch_program(&(struct launch){ call, path, .arguments = arguments },
                          has_environment ? va_arg(rest, char **) : environ);
}

#define WRAP_EXEC_LIST(function, call, has_environment)                   \
    SB_EXPORT int function(const char *path, const char *first, ...)      \
    {                                                                     \
        va_list rest;                                                     \
        va_start(rest, first);                                            \
        int result = exec_list(call, path, first, rest, has_environment); \
        va_end(rest);                                                     \
        return result;                                                    \
    }

WRAP_EXEC_LIST(execl, EXECVE, false)
WRAP_EXEC_LIST(execle, EXECVE, true)
WRAP_EXEC_LIST(execlp, EXECVPE, false)

#define WRAP_SPAWN(function, call)                                                               \
    SB_EXPORT int function(                                                                      \
        pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,                 \
        const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]) \
    {                                                                                            \
        pid_t unwanted;                                                                          \
        return launch_program(&(struct launch){ call, path, arguments, 0, 0,                     \
                                                pid ? pid : &unwanted, actions, attributes },    \
                              environment);                                                      \
    }

WRAP_SPAWN(posix_spawn, SPAWN)
WRAP_SPAWN(posix_spawnp, SPAWNP)

/* These two start a shell inside libc, with the process's own environment. All that can go
 * wrong is that its loader complains of an agent that it cannot reach, or of another C library's.
 */
static void prepare_shell(void)
{
    if (sb_agent.preload.ring_entry &&
        (is_out_of_reach() || sb_program_inspect(AT_FDCWD, _PATH_BSHELL) == SB_PROGRAM_OTHER_LIBC))
        sb_environment_remove_agent(environ, &sb_agent.preload);
}

SB_EXPORT int system(const char *command)
{
    prepare_shell();
    return SB_NEXT(system)(command);
}

SB_EXPORT FILE *popen(const char *command, const char *mode)
{
    prepare_shell();
    return SB_NEXT(popen)(command, mode);
}
