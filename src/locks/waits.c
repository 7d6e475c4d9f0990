/* The two sides of a contention. A release is blamed for what the lock's waiters have waited since
 * the one before. A waiter takes some time more to wake, which it adds to that release's blame. */
#include "base/array.h"
#include "base/clock.h"
#include "locks/locks.h"

#include <errno.h>

/* After a hold this long, a copy of the stack costs next to nothing. */
#define LONG_HOLD_NS SB_NS_PER_MS

/* The form of pthread_cleanup_push() that needs no unwinder. glibc also honours it in longjmp(). */
void push_cleanup(void *buffer, void (*function)(void *),
                  void *argument) __asm__("_pthread_cleanup_push");
void pop_cleanup(void *buffer, int runs) __asm__("_pthread_cleanup_pop");

static bool keeps_others_waiting(void)
{
    for (int i = 0; i < SB_HELD_LOCKS; i++)
        if (sb_locks_thread.held[i] &&
            sb_slot_find(sb_locks_process->slots, sb_locks_thread.held[i], true))
            return true;
    return false;
}

static void charge_wait(const struct sb_wait *wait, uint64_t end_ns, struct sb_blame rest,
                        uint32_t holder)
{
    const struct sb_open_wait *open = &wait->open;
    struct sb_lock_charge charges[SB_CHARGES_PER_MESSAGE] = {
        { open->lock, SB_MAX(end_ns - open->since_ns, 1U), open->stack, 0, 1, open->kind, false }
    };
    size_t count = sb_stack_gather(&wait->stack, rest.waiters, &charges[0]);

    charges[count] = (struct sb_lock_charge){ open->lock,   rest.amount_ns, open->stack, holder,
                                              rest.waiters, open->kind,     true };
    count += rest.amount_ns && sb_stack_gather(&wait->stack, rest.waiters, &charges[count]);
    if (count > 0)
        sb_locks_send(charges, count);
}

static void finish(struct sb_wait *wait, int result)
{
    const void *lock = (const void *)wait->open.lock;
    bool is_futex = wait->open.kind == SB_LOCK_FUTEX;
    bool has_lock = result == 0 || result == EOWNERDEAD;
    uint64_t now_ns = sb_locks_now_ns(), end_ns = SB_MAX(now_ns, wait->open.since_ns);
    struct sb_blame rest = { has_lock ? end_ns - wait->open.since_ns : 0, 1 };
    uint32_t holder = 0;

    /* A signal handler has forked, and the wait is the parent's. */
    if (sb_locks_process->pid != wait->pid)
        return;
    sb_board_withdraw(wait->posted);
    if (wait->slot) {
        uint64_t release = wait->slot->release;

        holder = release != wait->earlier_release ? (uint32_t)release : 0;
        rest = sb_slot_leave(wait->slot, end_ns, has_lock || is_futex);
    }
    if (has_lock && !is_futex) {
        sb_note_held(lock, 0);
        if (rest.waiters > 1)
            sb_board_name_holder(lock, SB_THIS_THREAD);
    }
    if (now_ns && (has_lock || result == ETIMEDOUT || result == ECANCELED))
        charge_wait(wait, end_ns, rest, holder);
}

static void abandon(void *wait)
{
    finish(wait, ECANCELED);
}

void sb_wait_begin(struct sb_wait *wait, const void *lock, enum sb_lock_kind kind, bool is_timed,
                   const int *holder, struct sb_call_site site)
{
    uint64_t now_ns = sb_locks_now_ns();

    wait->open = (struct sb_open_wait){ (uintptr_t)lock, now_ns, 0, kind, is_timed };
    if (!now_ns)
        return;
    struct sb_locks_process *process = sb_locks_process;

    if (!sb_is_hot(lock))
        *sb_hot_flag(lock) = 1;
    wait->pid = process->pid;
    wait->slot = sb_slot_enter(process->slots, lock, now_ns);
    wait->earlier_release = wait->slot ? wait->slot->release : 0;
    if (holder)
        sb_board_name_holder(lock, (uint32_t)__atomic_load_n(holder, __ATOMIC_RELAXED));
    wait->stack = sb_stack_choose(
        site, kind, keeps_others_waiting() ? SB_COPY_IF_UNKNOWN : SB_COPY_IF_AFFORDABLE, now_ns);
    wait->open.stack = wait->stack.id;
    sb_stack_copy_if_new(&wait->stack, &wait->open);
    /* Their waiters may have come while another thread held them. */
    for (int i = 0; i < SB_HELD_LOCKS; i++)
        if (sb_locks_thread.held[i])
            sb_board_name_holder(sb_locks_thread.held[i], SB_THIS_THREAD);
    sb_board_post(&wait->open, wait->posted);
    push_cleanup(wait->cleanup, abandon, wait);
}

int sb_wait_end(struct sb_wait *wait, int result)
{
    if (wait->open.since_ns) {
        pop_cleanup(wait->cleanup, 0);
        finish(wait, result);
    }
    return result;
}

static void publish(struct sb_lock_slot *slot, uint32_t stack)
{
    atomic_store_explicit(&slot->release, ((slot->release >> 32) + 1) << 32 | stack,
                          memory_order_release);
}

static struct sb_lock_slot *find_waiters(const void *lock, bool wakes, uint64_t *out_now_ns)
{
    struct sb_locks_process *process = sb_locks_process;
    struct sb_lock_slot *slot = process ? sb_slot_find(process->slots, lock, wakes) : NULL;

    return slot && (*out_now_ns = sb_locks_now_ns()) ? slot : NULL;
}

static struct sb_lock_charge take_blame(struct sb_lock_slot *slot, const void *lock,
                                        enum sb_lock_kind kind, uint32_t stack, uint64_t now_ns)
{
    const struct sb_blame blame = sb_slot_take(slot, now_ns);

    sb_board_name_holder(lock, 0);
    return (struct sb_lock_charge){
        (uintptr_t)lock, blame.amount_ns, 0, stack, blame.waiters, kind, true
    };
}

void sb_release_begin(struct sb_release_blame *release, const void *lock, enum sb_lock_kind kind,
                      bool wakes, struct sb_call_site site)
{
    uint64_t now_ns;
    struct sb_lock_slot *slot = find_waiters(lock, wakes, &now_ns);

    *release = (struct sb_release_blame){ 0 };
    if (!slot)
        return;
    const struct sb_blame blame = sb_slot_accrued(slot, now_ns);
    bool is_long = blame.amount_ns >= LONG_HOLD_NS * SB_MAX(blame.waiters, 1U);

    release->stack = sb_stack_choose(site, kind,
                                     keeps_others_waiting() ? SB_COPY_IF_UNKNOWN
                                     : is_long              ? SB_COPY_ALWAYS
                                                            : SB_COPY_IF_AFFORDABLE,
                                     now_ns);
    publish(slot, release->stack.id);
    /* All the charges for a futex come from its waiters, whose stacks tell what it is. */
    if (kind != SB_LOCK_FUTEX)
        release->charge = take_blame(slot, lock, kind, release->stack.id, now_ns);
}

void sb_release_end(struct sb_release_blame *release)
{
    uint32_t owed_stack = sb_locks_thread.owed_stack;

    sb_stack_copy_if_new(&release->stack, NULL);
    if (release->charge.amount_ns &&
        sb_stack_gather(&release->stack, release->charge.count, &release->charge))
        sb_locks_send(&release->charge, 1);
    if (owed_stack) {
        sb_locks_thread.owed_stack = 0;
        sb_locks_write_stack(owed_stack, NULL);
    }
}

void sb_release_for_a_while(const void *mutex, bool wakes, struct sb_call_site site)
{
    uint64_t now_ns;
    struct sb_lock_slot *slot = find_waiters(mutex, wakes, &now_ns);

    if (!slot)
        return;
    struct sb_chosen_stack stack = sb_stack_choose(site, SB_LOCK_MUTEX, SB_COPY_IF_UNKNOWN, now_ns);

    /* One copy is all that the next release makes. */
    if (stack.is_new) {
        stack.id = sb_locks_thread.owed_stack ?: stack.id;
        stack.site->stack = stack.site->stack >> 32 << 32 | stack.id;
        sb_locks_thread.owed_stack = stack.id;
    }
    publish(slot, stack.id);
    struct sb_lock_charge charge = take_blame(slot, mutex, SB_LOCK_MUTEX, stack.id, now_ns);

    if (sb_stack_gather(&stack, charge.count, &charge))
        sb_locks_send(&charge, 1);
}
