/* Closes every descriptor it did not open, reuses the numbers, and checks what flows through. */
#include "host.h"

#include <fcntl.h>
#include <sys/socket.h>

enum { PAIRS = 64 };

static int pairs[PAIRS][2];

static void exchange(void)
{
    static unsigned serial;

    for (int i = 0; i < PAIRS; i++) {
        unsigned sent = serial++ * 2654435761U, received[2];

        CHECK(write(pairs[i][0], &sent, sizeof sent) == sizeof sent);
        spin(10000);
        CHECK(read(pairs[i][1], received, sizeof received) == sizeof sent && received[0] == sent);
        CHECK(read(pairs[i][0], received, sizeof received) == -1 && errno == EAGAIN);
    }
}

FRAME static void *talker(void *unused)
{
    spent("talker", repeat_for(sized(250, 3000), exchange));
    return unused;
}

int main(void)
{
    spent("main;hot", hot(100));
    closefrom(3);
    for (int i = 0; i < PAIRS; i++)
        CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pairs[i]) == 0);
    run_threads(1, talker);
    exchange();
    return finish();
}
