#include "symbols/client/reader_process.h"

#include "base/clock.h"
#include "base/companion.h"
#include "base/error.h"
#include "base/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BUFFER_BYTES = 1 << 20, READ_BYTES = 1 << 16 };

/* fork() with a chosen exit signal. It runs no fork handlers, so the child keeps to system calls.
 */
static int fork_with_signal(int exit_signal)
{
    return (int)syscall(SYS_clone, exit_signal, NULL, NULL, NULL, NULL);
}

static void die_with(int parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
}

/* A copy of the recorder's pipes would keep their other ends from seeing them close. */
static void close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) < 0)
        for (long descriptor = sysconf(_SC_OPEN_MAX); descriptor >= first; descriptor--)
            close((int)descriptor);
}

/* exec() makes any child one that sends SIGCHLD and that wait4(-1) sees. So the reader's parent is
 * a keeper, which never calls it, and which ends the reader when it gets SIGTERM. */
static _Noreturn void run_keeper(int parent, int requests, int messages, char *const *arguments)
{
    int keeper = getpid();
    sigset_t signals;

    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    setpgid(0, 0);
    die_with(parent);
    messages = fcntl(messages, F_DUPFD, STDERR_FILENO + 1);
    dup2(fcntl(requests, F_DUPFD, STDERR_FILENO + 1), SB_READER_REQUEST_FD);
    dup2(messages, SB_READER_MESSAGE_FD);
    close_from(STDERR_FILENO + 1);

    int reader = fork_with_signal(SIGCHLD);

    sigemptyset(&signals);
    if (reader == 0) {
        die_with(keeper);
        sigprocmask(SIG_SETMASK, &signals, NULL);
        execv(arguments[0], arguments);
    }
    if (reader <= 0)
        _exit(EXIT_FAILURE);
    close_from(0);
    sigaddset(&signals, SIGTERM);
    while (sigwaitinfo(&signals, NULL) < 0)
        continue;
    kill(reader, SIGKILL);
    waitpid(reader, NULL, 0);
    _exit(EXIT_SUCCESS);
}

static int start_keeper(const struct sb_symbolizer_options *options, int requests, int messages)
{
    char program[PATH_MAX], letters[8];
    int result = sb_companion_path(SB_READER_PROGRAM, program), parent = getpid();

    if (result < 0)
        return result;
    const char **arguments = calloc(options->debug_dirs.count + 3, sizeof *arguments);

    if (!arguments)
        return sb_fail_no_memory();
    snprintf(letters, sizeof letters, "-%s%s%s", options->debuginfod ? SB_READER_DEBUGINFOD : "",
             options->quiet ? SB_READER_QUIET : "",
             options->list_files ? SB_READER_LIST_FILES : "");
    arguments[0] = program;
    arguments[1] = letters;
    for (size_t i = 0; i < options->debug_dirs.count; i++)
        arguments[i + 2] = options->debug_dirs.items[i];

    result = fork_with_signal(0);
    if (result == 0)
        run_keeper(parent, requests, messages, (char *const *)arguments);
    if (result < 0)
        result = sb_fail(errno, "cannot start %s: %s", program, strerror(errno));
    free(arguments);
    return result;
}

int sb_reader_process_start(struct sb_reader_process *reader,
                            const struct sb_symbolizer_options *options)
{
    const int buffer_bytes = BUFFER_BYTES;
    int requests[2] = { -1, -1 }, messages[2] = { -1, -1 }, result;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, requests) < 0 ||
        pipe2(messages, O_CLOEXEC) < 0)
        result = sb_fail(errno, "cannot start " SB_READER_PROGRAM ": %s", strerror(errno));
    else
        result = start_keeper(options, requests[1], messages[1]);
    close(requests[1]);
    close(messages[1]);
    if (result < 0) {
        close(requests[0]);
        close(messages[0]);
        return result;
    }
    /* Roomy buffers let the reader work on between our visits. */
    setsockopt(requests[0], SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
    fcntl(messages[0], F_SETPIPE_SZ, buffer_bytes);
    fcntl(messages[0], F_SETFL, O_NONBLOCK);
    *reader = (struct sb_reader_process){ .keeper = result,
                                          .requests = requests[0],
                                          .messages = messages[0] };
    return 0;
}

void sb_reader_process_stop(struct sb_reader_process *reader)
{
    if (!reader->keeper)
        return;
    kill(reader->keeper, SIGTERM);
    kill(reader->keeper, SIGCONT);
    close(reader->requests);
    close(reader->messages);
    while (waitpid(reader->keeper, NULL, __WCLONE) < 0 && errno == EINTR)
        continue;
    free(reader->input.items);
    *reader = (struct sb_reader_process){ 0 };
}

bool sb_reader_process_send(struct sb_reader_process *reader, const struct sb_name_request *request,
                            int descriptor)
{
    union sb_descriptor_message control = { .room = { 0 } };
    struct iovec part = { (void *)request, sb_request_bytes(request->place_count) };
    struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

    if (descriptor >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof descriptor);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(reader->requests, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

static bool take_message(struct sb_reader_process *reader, struct sb_byte_reader *out)
{
    struct sb_byte_reader input = sb_byte_reader(reader->input.items, reader->input.count);

    sb_read_bytes(&input, reader->input_used);
    *out = sb_read_part(&input, sb_read_unsigned(&input, sizeof(uint32_t)));
    if (input.failed)
        return false;
    reader->input_used = reader->input.count - sb_bytes_left(&input);
    reader->has_spoken = true;
    return true;
}

int sb_reader_process_receive(struct sb_reader_process *reader, struct sb_byte_reader *out)
{
    while (!take_message(reader, out)) {
        if (reader->input_used > 0) {
            reader->input.count -= reader->input_used;
            memmove(reader->input.items, reader->input.items + reader->input_used,
                    reader->input.count);
            reader->input_used = 0;
        }
        if (SB_ARRAY_RESERVE(&reader->input, READ_BYTES) < 0)
            return -ENOMEM;
        ssize_t size =
            read(reader->messages, reader->input.items + reader->input.count, READ_BYTES);

        if (size <= 0)
            return size < 0 && errno == EAGAIN ? -EAGAIN : -EPIPE;
        reader->input.count += (size_t)size;
    }
    return 0;
}

void sb_reader_process_wait(const struct sb_reader_process *reader, uint64_t timeout_ns)
{
    struct pollfd messages = { .fd = reader->messages, .events = POLLIN };
    struct timespec timeout = sb_timespec_from_ns(timeout_ns);

    ppoll(&messages, 1, &timeout, NULL);
}
