#include "record/ptrace/feed.h"

#include "base/descriptors.h"
#include "base/probe.h"
#include "capture/protocol.h"
#include "record/ptrace/helper.h"
#include "record/ring_bell.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct ptrace_feed {
    struct sb_feed feed;
    struct sb_helper_setup setup;
    struct sb_ring_bell bell;
    int socket;
    int followed_pid; /* the helper takes whole processes, so one request serves all threads */
    sb_feed_visitor *visit;
    void *context;
};

static int send_command(struct sb_feed *feed, struct sb_helper_command command, int flags)
{
    int socket = ((struct ptrace_feed *)feed)->socket;

    return send(socket, &command, sizeof command, flags | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static int follow(struct sb_feed *feed, int pid, uint32_t tid)
{
    struct ptrace_feed *self = (struct ptrace_feed *)feed;

    if (pid == self->followed_pid)
        return 0;
    int result = send_command(feed, (struct sb_helper_command){ SB_HELPER_FOLLOW, pid, tid, 0 }, 0);
    if (result < 0 || recv(self->socket, &result, sizeof result, 0) != sizeof result)
        return -EPIPE;
    if (result == 0 && self->setup.takes_samples != SB_SAMPLES_NAMED_THREADS)
        self->followed_pid = pid;
    return result;
}

static void visit_record(void *context, const struct sb_record *header, const void *bytes)
{
    struct ptrace_feed *self = context;
    const struct sb_helper_record *record = bytes;
    struct sb_feed_event event = record->event;

    (void)header;
    if (event.kind == SB_FEED_SAMPLE) {
        const unsigned char *stacks = record->tail + event.snapshot.extra_bytes;

        event.snapshot.extra = record->tail;
        event.snapshot.stacks[0].bytes = stacks;
        event.snapshot.stacks[1].bytes = stacks + event.snapshot.stacks[0].size_bytes;
    } else if (event.kind == SB_FEED_MAPPING) {
        event.mapping.path = (const char *)record->tail;
    }
    self->visit(self->context, &event);
}

static void drain(struct sb_feed *feed, sb_feed_visitor *visit, void *context)
{
    struct ptrace_feed *self = (struct ptrace_feed *)feed;

    self->visit = visit;
    self->context = context;
    self->followed_pid = 0;
    sb_ring_bell_silence(&self->bell);
    sb_ring_drain(&self->setup.ring, visit_record, self);

    uint64_t lost_count = atomic_exchange(&sb_ring_settings(&self->setup.ring)->lost_samples, 0);
    if (lost_count)
        visit(context, &(struct sb_feed_event){ .kind = SB_FEED_LOSS, .lost_count = lost_count });
}

static void drop(struct sb_feed *feed, int pid)
{
    send_command(feed, (struct sb_helper_command){ .what = SB_HELPER_DROP, .pid = pid }, 0);
}

static void widen(struct sb_feed *feed, const struct sb_feed_event *sample)
{
    struct sb_helper_command command = { SB_HELPER_WIDEN, sample->pid, sample->tid,
                                         (uint32_t)sample->snapshot.stacks[0].size_bytes };

    send_command(feed, command, MSG_DONTWAIT);
}

static void set_paused(struct sb_feed *feed, bool paused)
{
    struct sb_helper_command command = { .what = paused ? SB_HELPER_PAUSE : SB_HELPER_RESUME };

    send_command(feed, command, 0);
}

/* A helper that is finishing a thread's call outlives the recording, for as long as that takes. */
static void end_helper(struct ptrace_feed *self)
{
    enum { PATIENCE_MS = 250 };
    struct pollfd hang_up = { .fd = self->socket };
    int ready;

    shutdown(self->socket, SHUT_WR);
    while ((ready = poll(&hang_up, 1, PATIENCE_MS)) < 0 && errno == EINTR)
        continue;
    if (ready > 0)
        waitpid(self->feed.helper_pid, NULL, 0);
}

static void destroy(struct sb_feed *feed)
{
    struct ptrace_feed *self = (struct ptrace_feed *)feed;

    if (feed->helper_pid > 0)
        end_helper(self);
    if (self->socket >= 0)
        close(self->socket);
    sb_ring_bell_deinit(&self->bell);
    sb_ring_deinit(&self->setup.ring);
    free(self);
}

static _Noreturn void become_helper(int socket, const struct sb_helper_setup *setup)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "sb-ptrace");
    sb_keep_only_as_input(socket);
    sb_ptrace_helper_run(STDIN_FILENO, setup);
    _exit(0);
}

static int start_helper(struct ptrace_feed *self)
{
    int ends[2], ring_id;
    int result = sb_ring_init_shared(&self->setup.ring, sb_ring_usual_size_bytes(), &ring_id);

    if (result < 0)
        return result;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    self->socket = ends[0];
    self->feed.helper_pid = fork();
    if (self->feed.helper_pid == 0)
        become_helper(ends[1], &self->setup);
    result = self->feed.helper_pid < 0 ? -errno : 0;
    close(ends[1]);
    return result;
}

/* No process has the id 0, so where the call is allowed at all it fails with ESRCH. */
static int try_ptrace(void)
{
    return syscall(SYS_ptrace, PTRACE_SEIZE, 0, 0, 0) < 0 && errno != ESRCH ? -errno : 0;
}

int sb_ptrace_feed_probe(void)
{
    return sb_probe(try_ptrace);
}

static int create(uint64_t period_ns, enum sb_helper_samples takes_samples, struct sb_feed **out)
{
    struct ptrace_feed *self = calloc(1, sizeof *self);

    if (!self)
        return -ENOMEM;
    self->feed = (struct sb_feed){
        .description = takes_samples ? "ptrace" : "/proc",
        .gap = takes_samples ? SB_GAP_PTRACE : SB_GAP_OBSTACLES + SB_OBSTACLE_NONE,
        .follow = follow,
        .drain = drain,
        .drop = drop,
        .widen = widen,
        .pause = set_paused,
        .destroy = destroy,
    };
    self->socket = self->bell.descriptor = -1;
    self->setup.period_ns = period_ns;
    self->setup.takes_samples = takes_samples;
    int result = start_helper(self) ?: sb_ring_bell_init(&self->bell, &self->setup.ring);
    if (result < 0) {
        destroy(&self->feed);
        return result;
    }
    self->feed.descriptor = self->bell.descriptor;
    *out = &self->feed;
    return 0;
}

int sb_ptrace_feed_create(uint64_t period_ns, struct sb_feed **out)
{
    int result = sb_ptrace_feed_probe();

    return result ? result : create(period_ns, SB_SAMPLES_ALL, out);
}

int sb_ptrace_feed_create_for_threads(uint64_t period_ns, struct sb_feed **out)
{
    return sb_ptrace_feed_probe() ?: create(period_ns, SB_SAMPLES_NAMED_THREADS, out);
}

int sb_ptrace_feed_create_watcher(uint64_t period_ns, struct sb_feed **out)
{
    return create(period_ns, SB_SAMPLES_NONE, out);
}
