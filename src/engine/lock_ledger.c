#include "engine/lock_ledger.h"

#include "base/clock.h"
#include "base/error.h"
#include "engine/lock_names.h"
#include "model/locks.h"

#include <stdlib.h>

#define STACK_KEPT_NS (20 * SB_LOCK_STACK_LIFE_NS)
/* The board is not read in one step, so younger waits may only seem to form a cycle. */
#define DEADLOCK_AGE_NS (20 * SB_NS_PER_MS)

/* So many stacks, and so many charges that await theirs, bound what a process can make us keep. */
enum { MAX_ENTRIES = 1 << 17 };

struct stack {
    uint32_t id, tid;
    uint64_t used_ns;
    uint64_t paid_until_ns;   /* a wait that was open then has been charged so far */
    uint64_t blamed_until_ns; /* and its holder so far */
    bool has_use;
    enum sb_futex_use use;
    struct sb_kept_stack kept;
};

struct early_charge {
    struct sb_lock_charge charge;
    uint64_t time_ns;
};

struct sb_lock_ledger {
    sb_job_runner *run;
    SB_ARRAY(struct stack) stacks;
    struct sb_hash_index index;
    SB_ARRAY(struct early_charge) early;
    struct sb_lock_names names;
};

static const struct sb_event_type contentions = { SB_TYPE_CONTENTIONS, "count" },
                                  delay = { SB_TYPE_DELAY, "nanoseconds" },
                                  caused_delay = { SB_TYPE_CAUSED_DELAY, "nanoseconds" };

void sb_lock_ledger_destroy(struct sb_lock_ledger *ledger)
{
    if (!ledger)
        return;
    for (size_t i = 0; i < ledger->stacks.count; i++)
        sb_kept_stack_deinit(&ledger->stacks.items[i].kept);
    free(ledger->stacks.items);
    sb_hash_index_deinit(&ledger->index);
    free(ledger->early.items);
    sb_lock_names_deinit(&ledger->names);
    free(ledger);
}

static struct sb_lock_ledger *ledger_of(const struct sb_job *job, sb_job_runner *run)
{
    if (!job->process->locks && (job->process->locks = calloc(1, sizeof *job->process->locks)))
        job->process->locks->run = run;
    return job->process->locks;
}

static struct stack *find_stack(const struct sb_lock_ledger *ledger, uint32_t id)
{
    SB_HASH_INDEX_FOR_EACH (at, &ledger->index, sb_hash_pair(id, 0))
        if (ledger->stacks.items[at].id == id)
            return &ledger->stacks.items[at];
    return NULL;
}

static struct stack *find_or_add_stack(struct sb_lock_ledger *ledger, uint32_t id)
{
    struct stack *stack = find_stack(ledger, id);
    uint32_t at;

    if (stack || ledger->stacks.count >= MAX_ENTRIES ||
        SB_HASH_INDEX_APPEND(&ledger->index, sb_hash_pair(id, 0), &ledger->stacks,
                             (struct stack){ .id = id }, &at))
        return stack;
    return &ledger->stacks.items[at];
}

static struct sb_walk walk_of(const struct stack *stack)
{
    return stack ? (struct sb_walk){ stack->kept.frames.items, stack->kept.frames.count,
                                     stack->kept.end }
                 : (struct sb_walk){ 0 };
}

/* Returns NULL for a futex that is no lock. Without memory, its charges are dropped too. */
static struct sb_known_lock *find_lock(const struct sb_job *job, uint64_t address, uint16_t kind,
                                       struct stack *user)
{
    struct sb_lock_names *names = &job->process->locks->names;
    const struct sb_walk walk = walk_of(user);

    if (kind == SB_LOCK_FUTEX && user && !user->has_use) {
        user->use = sb_lock_names_futex_use(names, &walk);
        user->has_use = true;
    }
    if (kind > SB_LOCK_FUTEX || (kind == SB_LOCK_FUTEX && (!user || user->use == SB_FUTEX_IDLE)))
        return NULL;
    return sb_lock_names_find(
        names, job->process->space,
        kind == SB_LOCK_FUTEX && user->use == SB_FUTEX_IS_THREAD ? 0 : address, kind, &walk);
}

/* A sample's stack and labels. */
struct payee {
    struct stack *stack; /* NULL for the gap, which is then in thread `tid` */
    enum sb_gap gap;
    uint32_t tid;
    uint64_t time_ns;
    struct stackbeat_item items[SB_JOB_MAX_ITEMS];
    size_t item_count;
};

static int pay(const struct sb_job *job, const struct payee *payee,
               const struct sb_event_type *type, uint64_t value)
{
    struct stack *stack = payee->stack;
    const struct sb_job sample = {
        stack && stack->kept.frames.count ? SB_JOB_REPEAT : SB_JOB_GAP,
        job->pipeline,
        job->process,
        { payee->time_ns, value, type, .tid = stack ? stack->tid : payee->tid },
        .kept = stack ? &stack->kept : NULL,
        .items = payee->items,
        .item_count = payee->item_count,
        .gap = payee->gap,
    };

    return value ? job->process->locks->run(&sample) : 0;
}

/* Charges the part of a wait that is not paid for, and counts it unless some of it was. */
static int pay_waiter(const struct sb_job *job, const struct payee *payee, uint64_t amount_ns,
                      uint32_t count)
{
    uint64_t paid_until_ns = payee->stack ? payee->stack->paid_until_ns : 0;

    if (paid_until_ns && count > 0) {
        amount_ns = SB_MIN(amount_ns, payee->time_ns - SB_MIN(payee->time_ns, paid_until_ns));
        payee->stack->paid_until_ns = 0;
        count--;
    }
    return pay(job, payee, &contentions, count) ?: pay(job, payee, &delay, amount_ns);
}

static int pay_charge(const struct sb_job *job, const struct early_charge *timed)
{
    const struct sb_lock_charge *charge = &timed->charge;
    struct stack *waiter = find_stack(job->process->locks, charge->waiter);
    struct stack *holder = find_stack(job->process->locks, charge->holder);
    struct sb_known_lock *lock = find_lock(job, charge->lock, charge->kind, waiter ?: holder);

    if (!lock || (charge->kind == SB_LOCK_FUTEX && !waiter))
        return 0;
    const struct payee payee = { charge->is_caused ? holder : waiter,
                                 charge->is_caused ? SB_GAP_HOLDER_UNSEEN : SB_GAP_WAITER_UNSEEN,
                                 .time_ns = timed->time_ns,
                                 .items = { { SB_LABEL_LOCK, .text = lock->name } },
                                 .item_count = 1 };

    if (!charge->is_caused)
        return pay_waiter(job, &payee, charge->amount_ns, charge->count);
    lock->blamed_ns = SB_MAX(lock->blamed_ns, timed->time_ns);
    return pay(job, &payee, &caused_delay, charge->amount_ns);
}

/* A holder's stack is copied after its release, so it can come after a charge that names it. */
static int add_charges(const struct sb_job *job)
{
    struct sb_lock_ledger *ledger = job->process->locks;
    const struct sb_lock_charge *charges = job->data;
    int error = 0;

    for (size_t i = 0; !error && i < job->data_bytes / sizeof *charges; i++) {
        const struct early_charge timed = { charges[i], job->snapshot.time_ns };
        struct stack *waiter = find_stack(ledger, charges[i].waiter);

        if (charges[i].kind == SB_LOCK_FUTEX && waiter && waiter->has_use &&
            waiter->use == SB_FUTEX_IDLE)
            continue;
        if (charges[i].is_caused && charges[i].holder && !find_stack(ledger, charges[i].holder) &&
            ledger->early.count < MAX_ENTRIES)
            error = SB_ARRAY_PUSH(&ledger->early, timed);
        else
            error = pay_charge(job, &timed);
    }
    return error;
}

/* Pays the early charges for `stack`, and those from before `before_ns`. */
static int pay_early(const struct sb_job *job, uint32_t stack, uint64_t before_ns)
{
    struct sb_lock_ledger *ledger = job->process->locks;
    size_t kept = 0;
    int error = 0;

    for (size_t i = 0; i < ledger->early.count; i++) {
        const struct early_charge *early = &ledger->early.items[i];

        if (early->charge.holder == stack || early->time_ns < before_ns)
            error = pay_charge(job, early) ?: error;
        else
            ledger->early.items[kept++] = *early;
    }
    ledger->early.count = kept;
    return error;
}

struct sb_kept_stack *sb_lock_ledger_make_room(const struct sb_job *job, sb_job_runner *run)
{
    struct sb_lock_ledger *ledger = ledger_of(job, run);
    struct stack *stack =
        ledger ? find_or_add_stack(ledger, (uint32_t)job->snapshot.subject.id ?: 1) : NULL;

    if (!stack)
        return NULL;
    stack->tid = job->snapshot.tid;
    stack->used_ns = job->snapshot.time_ns;
    stack->has_use = false;
    return &stack->kept;
}

int sb_lock_ledger_note_stack(const struct sb_job *job)
{
    const struct sb_event_subject *subject = &job->snapshot.subject;

    /* Its holder's charge comes sooner than its own, and would give the lock another name. */
    if (subject->lock)
        find_lock(job, subject->lock, (uint16_t)(subject->id >> 32),
                  find_stack(job->process->locks, (uint32_t)subject->id));
    return pay_early(job, (uint32_t)subject->id, 0);
}

static int drop_old_stacks(struct sb_lock_ledger *ledger, uint64_t now_ns)
{
    size_t kept = 0;
    int error = 0;

    for (size_t i = 0; i < ledger->early.count; i++) {
        struct stack *waiter = find_stack(ledger, ledger->early.items[i].charge.waiter);

        if (waiter)
            waiter->used_ns = now_ns;
    }
    sb_hash_index_deinit(&ledger->index);
    for (size_t i = 0; i < ledger->stacks.count; i++) {
        struct stack *stack = &ledger->stacks.items[i];

        if (!error && stack->used_ns + STACK_KEPT_NS > now_ns &&
            !(error = sb_hash_index_add(&ledger->index, sb_hash_pair(stack->id, 0), kept)))
            ledger->stacks.items[kept++] = *stack;
        else
            sb_kept_stack_deinit(&stack->kept);
    }
    ledger->stacks.count = kept;
    return error;
}

static const struct sb_found_wait *wait_of(const struct sb_job *job, uint32_t tid)
{
    const struct sb_found_wait *waits = job->data;

    for (size_t i = 0; tid && i < job->data_bytes / sizeof *waits; i++)
        if (waits[i].tid == tid)
            return &waits[i];
    return NULL;
}

static bool is_in_cycle(const struct sb_job *job, const struct sb_found_wait *first)
{
    const struct sb_found_wait *wait = first;

    for (size_t steps = job->data_bytes / sizeof *wait; wait && steps > 0; steps--) {
        if (wait->open.is_timed || wait->open.since_ns + DEADLOCK_AGE_NS > job->snapshot.time_ns)
            return false;
        if ((wait = wait_of(job, wait->holder)) == first)
            return true;
    }
    return false;
}

/* Its holder is blamed now only if no release will do that: in a deadlock, or at the end. */
static int pay_open_wait(const struct sb_job *job, const struct sb_found_wait *wait,
                         struct stack *stack)
{
    const uint64_t now_ns = job->snapshot.time_ns;
    const uint64_t since_ns = SB_MAX(wait->open.since_ns, job->open_waits.start_ns);
    const struct sb_known_lock *lock = find_lock(job, wait->open.lock, wait->open.kind, stack);
    const struct sb_found_wait *holders_wait = wait_of(job, wait->holder);
    bool is_deadlock = is_in_cycle(job, wait);

    if (!lock || since_ns >= now_ns)
        return 0;
    struct payee payee = { stack,
                           SB_GAP_WAITER_UNSEEN,
                           wait->tid,
                           now_ns,
                           { { SB_LABEL_LOCK, .text = lock->name },
                             { SB_LABEL_LOCK_WAIT,
                               .text = is_deadlock ? SB_WAIT_DEADLOCK : SB_WAIT_UNFINISHED },
                             { SB_LABEL_LOCK_HOLDER, .number = wait->holder } },
                           2 + (wait->holder != 0) };
    uint64_t blamed_ns = SB_MAX(SB_MAX(since_ns, lock->blamed_ns), stack->blamed_until_ns);
    int error = pay_waiter(job, &payee, now_ns - since_ns, 1);

    stack->paid_until_ns = now_ns;
    if (error || blamed_ns >= now_ns || !(is_deadlock || job->open_waits.occasion == SB_AT_END))
        return error;
    stack->blamed_until_ns = now_ns;
    payee.stack = holders_wait ? find_stack(job->process->locks, holders_wait->open.stack) : NULL;
    payee.gap = SB_GAP_STILL_HELD;
    payee.tid = wait->holder;
    payee.item_count = 1;
    return pay(job, &payee, &caused_delay, now_ns - blamed_ns);
}

static int note_open_waits(const struct sb_job *job)
{
    struct sb_lock_ledger *ledger = job->process->locks;
    const struct sb_found_wait *waits = job->data;
    const enum sb_board_occasion occasion = job->open_waits.occasion;
    const uint64_t now_ns = job->snapshot.time_ns;
    int error =
        occasion == SB_IN_PASSING
            ? 0
            : pay_early(job, 0, occasion == SB_AT_END ? UINT64_MAX : now_ns - STACK_KEPT_NS);

    for (size_t i = 0; !error && i < job->data_bytes / sizeof *waits; i++) {
        /* In passing, a stack that is missing may be on its way. */
        struct stack *stack = occasion == SB_IN_PASSING
                                  ? find_stack(ledger, waits[i].open.stack)
                                  : find_or_add_stack(ledger, waits[i].open.stack ?: 1);

        if (!stack)
            continue;
        stack->used_ns = now_ns;
        stack->tid = waits[i].tid;
        if (occasion != SB_IN_PASSING)
            error = pay_open_wait(job, &waits[i], stack);
    }
    return error ?: drop_old_stacks(ledger, now_ns);
}

int sb_lock_ledger_run(const struct sb_job *job, sb_job_runner *run)
{
    if (!job->process->locks && job->data_bytes == 0)
        return 0;
    if (!ledger_of(job, run))
        return sb_fail_no_memory();
    return job->kind == SB_JOB_LOCK_CHARGES ? add_charges(job) : note_open_waits(job);
}

/* A module that has left the space may be freed at any time. */
void sb_lock_ledger_follow_modules(struct sb_lock_ledger *ledger,
                                   const struct sb_address_space *space)
{
    const struct sb_module *checked = NULL;

    if (!ledger)
        return;
    sb_lock_names_follow_modules(&ledger->names, space);
    for (size_t i = 0; i < ledger->stacks.count; i++) {
        struct sb_kept_stack *kept = &ledger->stacks.items[i].kept;

        for (size_t depth = 0; depth < kept->frames.count; depth++) {
            const struct sb_module *module = kept->frames.items[depth].module;

            if (!module || module == checked || sb_module_kind(module) > SB_MODULE_VDSO ||
                sb_address_space_has(space, module))
                checked = module;
            else
                kept->frames.count = 0;
        }
    }
}
