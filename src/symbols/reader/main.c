/* stackbeat-names: the process that reads debug files for the stackbeat command. */
#include "symbols/reader/memory.h"
#include "symbols/reader/open_modules.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { SWEEP_INTERVAL_MS = 500 };

static void wait_for_request(void)
{
    struct pollfd requests = { .fd = SB_READER_REQUEST_FD, .events = POLLIN };

    while (poll(&requests, 1, sb_open_modules_sweep() ? SWEEP_INTERVAL_MS : -1) == 0)
        continue;
}

/* Returns false at the end of the requests. `*descriptor` is -1 if none came. */
static bool receive_request(struct sb_name_request *request, int *descriptor)
{
    union sb_descriptor_message control;
    struct iovec part = { request, sizeof *request };
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control
    };

    wait_for_request();

    ssize_t size = recvmsg(SB_READER_REQUEST_FD, &message, 0);

    if (size <= 0 || (size_t)size != sb_request_bytes(request->place_count))
        return false;
    *descriptor = -1;
    if (CMSG_FIRSTHDR(&message))
        memcpy(descriptor, CMSG_DATA(&control.header), sizeof *descriptor);
    return true;
}

int main(int argc, char **argv)
{
    static struct sb_name_request request;
    struct sb_answer answer = { 0 };
    int descriptor;

    if (argc < 2 || isatty(SB_READER_MESSAGE_FD)) {
        fputs("This program is a part of stackbeat, which starts it.\n", stderr);
        return EXIT_FAILURE;
    }
    const struct sb_search_options options = {
        .folders = argv + 2,
        .debuginfod = strstr(argv[1], SB_READER_DEBUGINFOD),
        .quiet = strstr(argv[1], SB_READER_QUIET),
        .list_files = strstr(argv[1], SB_READER_LIST_FILES),
    };

    /* This process is never in the terminal's foreground, yet shows downloads there. */
    signal(SIGTTOU, SIG_IGN);
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    elf_version(EV_CURRENT);
    sb_say_alive();
    while (receive_request(&request, &descriptor))
        sb_module_files_answer(sb_open_modules_get(&options, &request, descriptor), &request,
                               &answer);
    _exit(EXIT_SUCCESS);
}
