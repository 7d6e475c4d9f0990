#include "record/ptrace/mend.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "record/ptrace/waits.h"

#include <errno.h>
#include <sys/syscall.h>

/* Results that only a tracer sees. */
enum {
    FIRST_RESTART_CODE = -512,
    RESTART_UNLESS_HANDLED = -514, /* make the call again, or fail with EINTR if a handler runs */
    RESTART_BY_SPECIAL_CALL = -516,
};

static bool is_cut(int64_t result)
{
    return result == -EINTR || (result <= FIRST_RESTART_CODE && result >= RESTART_BY_SPECIAL_CALL);
}

static bool failed_for_signal(const struct sb_ptrace_call *call)
{
    switch (call->number) {
    case SYS_close: /* Even one that fails has released its descriptor. */
        return false;
    case SYS_bpf:
        return call->result == -EAGAIN || call->result == -EINTR;
    case SYS_io_pgetevents: /* The kernel would start its timeout over. */
        return is_cut(call->result);
    default:
        return call->result == -EINTR;
    }
}

static bool has_filter(struct sb_tracee tracee)
{
    uint64_t mode = 0;

    sb_procfs_read_number(tracee.pid, tracee.tid, "status", "Seccomp", 10, &mode);
    return mode != 0;
}

/* Lets the thread leave the call with this result. */
static bool finish(struct sb_mend *mend, struct sb_tracee tracee, int64_t result)
{
    sb_ptrace_cpu_set_result(&mend->registers, result);
    sb_mend_abandon(mend, tracee);
    return false;
}

void sb_mend_abandon(struct sb_mend *mend, struct sb_tracee tracee)
{
    sb_tracee_set_registers(tracee, mend->registers);
    mend->is_open = mend->has_step = mend->redoes_work = false;
    mend->deadline_ns = mend->blind_restarts = 0;
}

static bool send_back(struct sb_mend *mend, struct sb_tracee tracee,
                      const struct sb_ptrace_call *call)
{
    struct user_regs_struct registers = mend->registers;

    sb_ptrace_cpu_call_again(&registers, call);
    return mend->is_open = sb_tracee_set_registers(tracee, registers);
}

static bool has_just_begun(const struct sb_mend *mend)
{
    return !mend->call_began_ns || sb_now_ns() - mend->call_began_ns < SB_NS_PER_MS;
}

/* Returns false if the wait's time is up. */
static bool keep_time(struct sb_mend *mend, const struct sb_waiting_call *wait)
{
    if (!has_just_begun(mend)) {
        if (wait->limit_ns < SB_WAIT_LIMIT_UNKNOWN)
            mend->deadline_ns = mend->call_began_ns + wait->limit_ns;
        mend->blind_restarts += wait->limit_ns == SB_WAIT_LIMIT_UNKNOWN && !mend->has_step;
    }
    if (!mend->call_began_ns)
        mend->call_began_ns = sb_now_ns();
    return !mend->deadline_ns || sb_now_ns() < mend->deadline_ns;
}

static bool repeat(struct sb_mend *mend, struct sb_tracee tracee, const struct sb_ptrace_call *call,
                   struct sb_mend_occasion occasion)
{
    struct sb_waiting_call wait = sb_wait_describe(tracee, call);

    if (!occasion.was_disturbed && !wait.is_fragile)
        return finish(mend, tracee, call->result);
    if (!keep_time(mend, &wait))
        return finish(mend, tracee, wait.result_at_limit);
    mend->redoes_work = !wait.is_fragile;
    /* The kernel can restart a wait alone, though a second connect has a result of its own. */
    if (wait.is_fragile && !occasion.stays_traced && !mend->deadline_ns &&
        call->number != SYS_connect)
        return finish(mend, tracee, RESTART_UNLESS_HANDLED);
    return send_back(mend, tracee, call);
}

static bool plan_step(struct sb_mend *mend, struct sb_tracee tracee,
                      const struct sb_ptrace_call *whole)
{
    struct sb_call_step *step = &mend->step;

    *step = (struct sb_call_step){
        .call = *whole,
        .peeked_bytes = mend->has_step ? step->peeked_bytes : 0,
        .scratch_address = sb_tracee_scratch(&mend->registers, sizeof step->scratch),
    };
    return (whole->result > 0 && sb_step_plan_transfer(tracee, whole, step)) ||
           (whole->result >= 0 && sb_step_plan_batch(tracee, whole, step));
}

/* Without `is_unfinished`, only a call that nothing but a signal can cut gets a step: the thread
 * that was woken for an ignored signal is not always the one that takes it. */
static bool take_step(struct sb_mend *mend, struct sb_tracee tracee,
                      const struct sb_ptrace_call *whole, bool is_unfinished)
{
    const struct sb_call_step *step = &mend->step;

    if (!plan_step(mend, tracee, whole))
        return false;
    struct sb_waiting_call wait = sb_wait_describe(tracee, whole);
    if (!is_unfinished && (!wait.is_fragile || wait.limit_ns != SB_WAIT_UNLIMITED ||
                           step->purpose == SB_STEP_ONLY_WAITS))
        return false;
    mend->has_step = true;
    if (step->limit_ns && !mend->deadline_ns)
        mend->deadline_ns = sb_now_ns() + step->limit_ns;
    return keep_time(mend, &wait) &&
           (!step->uses_scratch ||
            sb_tracee_write(tracee, step->scratch_address, &step->scratch, sizeof step->scratch)) &&
           send_back(mend, tracee, &step->call);
}

/* Adds what a step has done to the whole call. Returns that amount, or 0 if the call is over. */
static uint64_t account(struct sb_call_step *step, struct sb_tracee tracee, uint64_t done,
                        struct sb_ptrace_call *whole)
{
    struct sb_step_scratch after = step->scratch;
    unsigned length;

    if (step->length_address || step->purpose == SB_STEP_PEEKS) {
        if (!sb_tracee_read(tracee, step->scratch_address, sizeof after, &after))
            return 0;
        done = step->length_address ? after.message.msg_len : done;
    }
    step->peeked_bytes = 0;
    switch (step->purpose) {
    case SB_STEP_ADDS:
        whole->result += (int64_t)done;
        return done;
    case SB_STEP_REPLACES:
        whole->result = (int64_t)done;
        return done;
    case SB_STEP_EXTENDS_MESSAGE:
        if (!sb_tracee_read(tracee, step->length_address, sizeof length, &length))
            return 0;
        length += done;
        return sb_tracee_write(tracee, step->length_address, &length, sizeof length) ? done : 0;
    case SB_STEP_PEEKS:
        if (after.message.msg_hdr.msg_flags & MSG_CTRUNC)
            return 0;
        return step->wanted = step->peeked_bytes = done;
    default:
        return 0;
    }
}

static bool end_step(struct sb_mend *mend, struct sb_tracee tracee, int64_t result,
                     bool was_disturbed)
{
    struct sb_call_step *step = &mend->step;
    struct sb_ptrace_call whole;
    uint64_t done = 0;

    sb_ptrace_cpu_get_call(&mend->registers, &whole);
    if (result > 0)
        done = account(step, tracee, (uint64_t)result, &whole);
    sb_ptrace_cpu_set_result(&mend->registers, whole.result);
    if (done && step->limit_ns)
        mend->deadline_ns = 0;

    /* A recvmmsg that was cut leaves its restart code in the socket, for the first step to meet. */
    bool is_unfinished = is_cut(result) || (done && done == step->wanted) ||
                         (was_disturbed && (done || step->purpose == SB_STEP_ONLY_WAITS));
    return ((is_unfinished || done) && take_step(mend, tracee, &whole, is_unfinished)) ||
           finish(mend, tracee, whole.result);
}

bool sb_mend_call(struct sb_mend *mend, struct sb_tracee tracee,
                  const struct user_regs_struct *registers, struct sb_mend_occasion occasion)
{
    struct sb_ptrace_call call;

    if (!sb_ptrace_cpu_get_call(registers, &call))
        return false;
    if (mend->has_step)
        return end_step(mend, tracee, call.result, occasion.was_disturbed);

    mend->registers = *registers;
    if (failed_for_signal(&call))
        return repeat(mend, tracee, &call, occasion);
    if (mend->is_open && call.number == SYS_connect && call.result == -EALREADY)
        return finish(mend, tracee, -EINPROGRESS);
    /* Sleeps go on by restart_syscall, which a filter may kill the program for. This one has only
     * just begun, so it can as well start over. */
    if (call.result == RESTART_BY_SPECIAL_CALL && has_just_begun(mend) && has_filter(tracee))
        return finish(mend, tracee, RESTART_UNLESS_HANDLED);
    mend->deadline_ns = 0;
    return take_step(mend, tracee, &call, occasion.was_disturbed) ||
           finish(mend, tracee, call.result);
}
