/* Which waits and releases get a copy of their stack. All do until the process has used up its
 * allowance. After that, one may take the thread's recent stack from the same call site. */
#include "base/array.h"
#include "base/clock.h"
#include "locks/locks.h"

#define COPY_SPACING_NS (2 * SB_NS_PER_MS)
#define ALLOWANCE_NS (1024 * COPY_SPACING_NS)
/* Unknown sites overdraw it. Beyond this, sites are told apart by less, so that fewer are. */
#define OVERDRAFT_NS (64 * COPY_SPACING_NS)

/* Without a new stack, charges are gathered until they reach this much for each waiter. */
#define GATHERED_NS (250 * SB_NS_PER_US)

enum { CALLER_WORDS = 32, NEAR_CODE_BYTES = 32 << 20, PAGE_MIN_BYTES = 4096 };

static _Atomic uint32_t last_serial;

static uint32_t next_serial(void)
{
    return atomic_fetch_add_explicit(&last_serial, 1, memory_order_relaxed) + 1 ?: 1;
}

static uintptr_t readable_end(uintptr_t stack_pointer)
{
    for (int slot = 0; slot < SB_OUTLET_SLOTS; slot++)
        if (sb_stack_bounds_hold(sb_locks_thread.known[slot].stack, stack_pointer))
            return sb_locks_thread.known[slot].stack.high;
    return (stack_pointer | (PAGE_MIN_BYTES - 1)) + 1;
}

/* A lock's class puts the same few frames under all its users. So the nearest words of the stack
 * count too, as far as they may be return addresses. */
static uint64_t hash_callers(struct sb_call_site site)
{
    const uintptr_t *words = (const uintptr_t *)site.stack_pointer;
    size_t count = (readable_end(site.stack_pointer) - site.stack_pointer) / sizeof *words;
    uint64_t hash = 0;

    for (size_t i = 0; i < SB_MIN(count, (size_t)CALLER_WORDS); i++)
        if (words[i] - site.return_address + NEAR_CODE_BYTES < 2 * (uintptr_t)NEAR_CODE_BYTES)
            hash += words[i] * (2 * i + 1);
    return hash;
}

struct sb_chosen_stack sb_stack_choose(struct sb_call_site site, enum sb_lock_kind kind,
                                       enum sb_copy_wish wish, uint64_t now_ns)
{
    struct sb_locks_process *process = sb_locks_process;
    _Atomic uint64_t *busy_until_ns = &process->busy_until_ns[kind == SB_LOCK_FUTEX];
    uint64_t used_ns = SB_MAX(*busy_until_ns, now_ns) - now_ns;
    uint64_t callers = used_ns < ALLOWANCE_NS + OVERDRAFT_NS ? hash_callers(site) : 0;

    if (!sb_locks_thread.serial)
        sb_locks_thread.serial = next_serial();
    uint64_t thread = (uint64_t)sb_locks_thread.serial << 32 | process->generation;
    uint32_t hash = sb_hash_pair(
        sb_hash_pair(site.return_address, site.stack_pointer) + (callers << 16), thread);
    struct sb_known_site *known = &process->sites[hash % SB_KNOWN_SITES];
    uint64_t stack = known->stack;
    bool is_known = stack >> 32 == hash && now_ns - known->copied_ns < SB_LOCK_STACK_LIFE_NS;

    if (is_known && wish != SB_COPY_ALWAYS &&
        (wish == SB_COPY_IF_UNKNOWN || used_ns >= ALLOWANCE_NS))
        return (struct sb_chosen_stack){ known, (uint32_t)stack, false };
    uint32_t id = next_serial();

    /* What another site has left may not even be the time of a lock. */
    if (stack >> 32 != hash) {
        known->carried_ns[false] = known->carried_ns[true] = 0;
        known->carried_waits = 0;
    }
    known->stack = (uint64_t)hash << 32 | id;
    known->copied_ns = now_ns;
    if (wish != SB_COPY_ALWAYS || used_ns < ALLOWANCE_NS)
        *busy_until_ns =
            now_ns + SB_MIN(used_ns + COPY_SPACING_NS, ALLOWANCE_NS + 2 * OVERDRAFT_NS);
    return (struct sb_chosen_stack){ known, id, true };
}

void sb_stack_copy_if_new(const struct sb_chosen_stack *stack, const struct sb_open_wait *wait)
{
    if (stack->is_new && !sb_locks_write_stack(stack->id, wait))
        stack->site->copied_ns = 0;
}

/* A site is one thread's, so these need not be single steps. */
bool sb_stack_gather(const struct sb_chosen_stack *stack, uint32_t waiters,
                     struct sb_lock_charge *charge)
{
    struct sb_known_site *site = stack->site;
    _Atomic uint64_t *carried_ns = &site->carried_ns[charge->is_caused];
    uint64_t amount_ns = *carried_ns + charge->amount_ns;
    bool is_due = stack->is_new || amount_ns >= GATHERED_NS * SB_MAX(waiters, 1U);

    atomic_store_explicit(carried_ns, is_due ? 0 : amount_ns, memory_order_relaxed);
    charge->amount_ns = amount_ns;
    if (!charge->is_caused) {
        charge->count += site->carried_waits;
        atomic_store_explicit(&site->carried_waits, is_due ? 0 : charge->count,
                              memory_order_relaxed);
    }
    return is_due && amount_ns > 0;
}
