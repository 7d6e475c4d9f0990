#include "record/launch/supervisor.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOTABLE_SHORTFALL_NS (10 * SB_NS_PER_MS)

static sigset_t watched_signals(void)
{
    static const int numbers[] = { SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,
                                   SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < SB_COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

void sb_supervisor_prepare(void)
{
    sigset_t watched = watched_signals();

    sigprocmask(SIG_BLOCK, &watched, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    /* The program may take the terminal, and the summary must not stop us. */
    signal(SIGTTOU, SIG_IGN);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * SB_NS_PER_S + (uint64_t)time.tv_usec * SB_NS_PER_US;
}

static void reap_children(struct sb_program *program, struct sb_family *family)
{
    struct rusage usage;
    int status, pid;

    while ((pid = wait4(-1, &status, WNOHANG | __WNOTHREAD, &usage)) > 0) {
        if (WIFSTOPPED(status) || sb_family_lists_helper(family, pid))
            continue;
        sb_family_count_ended(family, timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime));
        if (pid == program->pid) {
            program->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
            program->fatal_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
            program->pid = 0;
        }
    }
}

static void pass_on(const struct sb_supervisor *supervisor, const struct signalfd_siginfo *signal)
{
    int pid = supervisor->program->pid;
    bool sent_to_group = sb_group_listener_saw(&supervisor->listener, (int)signal->ssi_signo);

    if ((int)signal->ssi_pid != pid && (!sent_to_group || getpgid(pid) != getpgrp()))
        kill(pid, (int)signal->ssi_signo);
}

/* Every descendant that still runs is a child of ours, or has one as its ancestor. */
void sb_supervisor_find_left_behind(const struct sb_family *family, struct sb_left_behind *out)
{
    sb_id_list children = { 0 };

    *out = (struct sb_left_behind){ 0 };
    sb_procfs_list_children(0, (uint32_t)getpid(), &children);
    for (size_t i = 0; i < children.count; i++) {
        int pid = (int)children.items[i];
        siginfo_t ended = { 0 };

        if (!sb_family_has_helper(family, pid) &&
            waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
            ended.si_pid == 0 && out->count++ == 0) {
            out->pid = pid;
            sb_procfs_read(pid, 0, "comm", out->name, sizeof out->name);
        }
    }
    free(children.items);
}

static void take_signals(struct sb_supervisor *supervisor)
{
    struct signalfd_siginfo signal;

    while (read(supervisor->task.descriptor, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGCHLD)
            continue;
        if (supervisor->program && supervisor->program->pid)
            pass_on(supervisor, &signal);
        else if (signal.ssi_signo != SIGUSR1 && signal.ssi_signo != SIGUSR2)
            supervisor->is_done = true;
    }
}

static void reap(struct sb_supervisor *supervisor)
{
    struct sb_program *program = supervisor->program;
    struct sb_left_behind left_behind = { 0 };

    reap_children(program, supervisor->family);
    if (program->pid == 0 && supervisor->wait_for_all)
        sb_supervisor_find_left_behind(supervisor->family, &left_behind);
    if (program->pid == 0 && left_behind.count == 0) {
        /* The last of them may have ended just now. */
        reap_children(program, supervisor->family);
        supervisor->is_done = true;
    }
}

static int serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct sb_supervisor *supervisor = (struct sb_supervisor *)task;

    (void)now_ns;
    take_signals(supervisor);
    if (supervisor->program) {
        /* Its clock goes with it. What a well sampled one lacks by now is only its end. */
        struct sb_process *process = sb_process_find(recording, supervisor->program->pid);

        if (process &&
            (!process->owner || sb_shortfall_ns(&process->shortfall) > NOTABLE_SHORTFALL_NS)) {
            sb_recording_catch_up(recording);
            if ((process = sb_process_find(recording, supervisor->program->pid)))
                sb_process_check_cover(recording, process);
        }
        reap(supervisor);
    }
    if (supervisor->is_done)
        sb_recording_end(recording);
    return 0;
}

void sb_supervisor_wait(struct sb_supervisor *supervisor)
{
    while (supervisor->program && !supervisor->is_done) {
        poll(&(struct pollfd){ supervisor->task.descriptor, POLLIN, 0 }, 1, -1);
        take_signals(supervisor);
        reap(supervisor);
    }
}

void sb_supervisor_deinit(struct sb_supervisor *supervisor)
{
    if (!supervisor->family)
        return;
    sb_group_listener_deinit(&supervisor->listener);
    close(supervisor->task.descriptor);
}

/* A shell that execs the recorder leaves it the children that it had. */
static int disown_inherited_children(struct sb_family *family)
{
    sb_id_list children = { 0 };
    int result = 0;

    sb_procfs_list_children(0, (uint32_t)getpid(), &children);
    for (size_t i = 0; result == 0 && i < children.count; i++)
        result = sb_family_add_helper(family, (int)children.items[i]);
    free(children.items);
    return result;
}

int sb_supervisor_add(struct sb_supervisor *supervisor, struct sb_recorder *recorder,
                      struct sb_program *program, bool wait_for_all)
{
    sigset_t watched = watched_signals();
    int descriptor = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);

    if (descriptor < 0)
        return sb_fail(errno, "cannot create a signalfd: %s", strerror(errno));
    *supervisor = (struct sb_supervisor){
        .task = { .descriptor = descriptor, .next_ns = SB_NEVER, .serve = serve },
        .family = &recorder->family,
        .program = program,
        .wait_for_all = wait_for_all,
    };
    if (program)
        sb_group_listener_init(&supervisor->listener);
    int result = sb_recording_add_task(recorder->recording, &supervisor->task);
    return result ? result : disown_inherited_children(&recorder->family);
}
