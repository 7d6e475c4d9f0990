#include "record/ring_bell.h"

#include "base/clock.h"
#include "base/error.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void *relay_wakeups(void *context)
{
    struct sb_ring_bell *bell = context;
    uint32_t relayed = 0;

    while (!bell->stopping) {
        uint32_t wakeups = bell->ring->shared->wakeups;

        if (wakeups != relayed)
            eventfd_write(bell->descriptor, 1);
        relayed = wakeups;
        /* The deadline is for a target that scribbles on the futex and hides the last wake-up. */
        if (!bell->stopping)
            sb_ring_wait(bell->ring->wakeups, wakeups, sb_now_ns() + SB_NS_PER_S);
    }
    return NULL;
}

int sb_ring_bell_init(struct sb_ring_bell *bell, const struct sb_ring *ring)
{
    sigset_t all, before;

    *bell = (struct sb_ring_bell){ ring, .descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
    if (bell->descriptor < 0)
        return sb_fail(errno, "cannot create an eventfd: %s", strerror(errno));
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&bell->thread, NULL, relay_wakeups, bell);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error == 0)
        return 0;
    close(bell->descriptor);
    bell->descriptor = -1;
    return sb_fail(error, "cannot start a thread: %s", strerror(error));
}

void sb_ring_bell_deinit(struct sb_ring_bell *bell)
{
    if (bell->descriptor < 0)
        return;
    bell->stopping = true;
    sb_ring_wake(bell->ring->wakeups);
    pthread_join(bell->thread, NULL);
    close(bell->descriptor);
}

void sb_ring_bell_silence(const struct sb_ring_bell *bell)
{
    eventfd_t count;

    eventfd_read(bell->descriptor, &count);
}
