/* A process that gives up root must not go on seeing the stacks of those that have not. So it moves
 * to a ring of its own, which only root can attach and which its children inherit. */
#include "agent/agent.h"
#include "capture/cpu.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct user_change {
    bool leaves_ring;
    struct sb_ring ring; /* the one to move to, if it could be made */
    int ring_id;
};

SB_WRAPS(setuid);
SB_WRAPS(setreuid);
SB_WRAPS(setresuid);

void sb_agent_prepare_users(void)
{
    (void)SB_NEXT(setuid);
    (void)SB_NEXT(setreuid);
    (void)SB_NEXT(setresuid);
}

static bool gives_up_root(uid_t real, uid_t effective, uid_t saved)
{
    return real == effective && real == saved && real != 0 && real != (uid_t)-1 &&
           sb_agent.is_sampling && sb_host_is_own_process() &&
           (SB_SYSCALL(SYS_getuid) == 0 || SB_SYSCALL(SYS_geteuid) == 0);
}

static struct user_change begin_change(uid_t real, uid_t effective, uid_t saved)
{
    const struct sb_ring *old = &sb_agent.capture.ring;
    struct user_change change = { .leaves_ring = gives_up_root(real, effective, saved) };
    int saved_errno = errno;

    /* A segment is open to the user who made it. */
    if (change.leaves_ring && !sb_agent_settings()->may_not_move && !sb_ring_is_narrowed(old) &&
        SB_SYSCALL(SYS_geteuid) == 0 &&
        sb_ring_init_shared(&change.ring, old->size_bytes, &change.ring_id) == 0) {
        memcpy(change.ring.shared->settings, old->shared->settings, SB_RING_SETTINGS_BYTES);
        sb_ring_settings(&change.ring)->requests_made = 0;
        sb_ring_settings(&change.ring)->requests_served = 0;
        /* Sent any later, it could reach the recorder after that in the new ring. */
        sb_capture_send_image(&sb_agent.capture);
        sb_capture_request(&sb_agent.capture, SB_REQUEST_JOIN_RING, change.ring_id,
                           SB_OBSTACLE_NONE);
    }
    errno = saved_errno;
    return change;
}

/* The clocks end with the recorder's image of this process, so threads ask again. */
static void forget_perf_clock(struct sb_target *target, void *unused)
{
    (void)unused;
    target->perf_signal = 0;
}

/* A handler that is writing meanwhile finds its lane unlocked, and drops its sample. */
static bool move_to(const struct user_change *change)
{
    const struct sb_ring *old = &sb_agent.capture.ring;

    if (!change->ring.shared ||
        SB_SYSCALL(SYS_mremap, change->ring.shared, old->size_bytes, old->size_bytes,
                   MREMAP_MAYMOVE | MREMAP_FIXED, old->shared) < 0)
        return false;
    sb_agent.ring_id = change->ring_id;
    sb_agent.capture.image.start_up_ns = 0;
    sb_targets_visit(forget_perf_clock, NULL);
    sb_capture_send_image(&sb_agent.capture);
    return true;
}

static void leave_to_recorder(void)
{
    const struct sb_ring *ring = &sb_agent.capture.ring;

    sb_agent_retire(SB_OBSTACLE_OUT_OF_REACH);
    SB_SYSCALL(SYS_mmap, ring->shared, ring->size_bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

static long end_change(struct user_change *change, long result)
{
    int saved_errno = errno;

    if (change->leaves_ring && result == 0) {
        if (move_to(change))
            change->ring.shared = NULL;
        else
            leave_to_recorder();
    }
    sb_ring_deinit(&change->ring);
    errno = saved_errno;
    return result;
}

SB_EXPORT int setuid(uid_t user)
{
    struct user_change change = begin_change(user, user, user);

    return (int)end_change(&change, SB_NEXT(setuid)(user));
}

SB_EXPORT int setreuid(uid_t real, uid_t effective)
{
    struct user_change change = begin_change(real, effective, effective);

    return (int)end_change(&change, SB_NEXT(setreuid)(real, effective));
}

SB_EXPORT int setresuid(uid_t real, uid_t effective, uid_t saved)
{
    struct user_change change = begin_change(real, effective, saved);

    return (int)end_change(&change, SB_NEXT(setresuid)(real, effective, saved));
}

long sb_agent_set_user(long number, long a, long b, long c)
{
    long effective = number == SYS_setuid ? a : b, saved = number == SYS_setresuid ? c : effective;
    struct user_change change = begin_change((uid_t)a, (uid_t)effective, (uid_t)saved);

    return end_change(&change, sb_next_syscall(number, a, b, c, 0, 0, 0));
}
