/* Alternates work with the calls that SA_RESTART does not resume. Each must run to its timeout. */
#include "host.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>

enum { WAIT_US = 200, WAYS = 6 };

static int epoll, sockets[2];
static sem_t never_posted;

static void wait_briefly(int way)
{
    struct timespec length = { 0, WAIT_US * 1000 }, deadline;
    struct timeval timeout = { 0, WAIT_US };
    struct epoll_event event;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += deadline.tv_nsec < 999000000 ? length.tv_nsec : 0;
    switch (way) {
    case 0:
        CHECK(ppoll(NULL, 0, &length, NULL) == 0);
        break;
    case 1:
        CHECK(epoll_wait(epoll, &event, 1, 1) == 0);
        break;
    case 2:
        CHECK(select(0, NULL, NULL, NULL, &timeout) == 0);
        break;
    case 3:
        CHECK(nanosleep(&length, NULL) == 0);
        break;
    case 4:
        CHECK(sem_timedwait(&never_posted, &deadline) == -1 && errno == ETIMEDOUT);
        break;
    default:
        CHECK(recv(sockets[0], &event, 1, 0) == -1 && errno == EAGAIN);
    }
}

FRAME static void *worker(void *unused)
{
    for (int i = 0; i < sized(300, 10000); i++) {
        spent("worker;hot", hot(about(0.3)));
        wait_briefly(i % WAYS);
    }
    return unused;
}

static void *sleeper(void *unused)
{
    double start = clock_ms(CLOCK_MONOTONIC);

    CHECK(poll(NULL, 0, 200) == 0 && clock_ms(CLOCK_MONOTONIC) - start >= 200);
    return unused;
}

int main(void)
{
    struct timeval timeout = { 0, WAIT_US };

    epoll = epoll_create1(0);
    sem_init(&never_posted, 0, 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    CHECK(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);

    pthread_t thread = start_thread(sleeper, NULL);

    /* A socket's timeout ends at a tick. */
    out_of_reach("worker;hot", "[in step with the tick]");
    run_threads(4, worker);
    join(thread);
    return finish();
}
