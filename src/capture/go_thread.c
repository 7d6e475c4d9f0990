/* The layouts are the starts of g and m in Go's runtime package, from Go 1.18 on. */
#include "capture/go_thread.h"

#include "base/array.h"

#ifdef __x86_64__
enum { GOROUTINE_REGISTER = 14, SLOTS_OFFSET = -256 };
#else
enum { GOROUTINE_REGISTER = 28, SLOTS_OFFSET = 16 };
#endif

enum {
    SLOT_COUNT = 32,
    MAX_FAILED_SEARCHES = 16,
    MAX_THREAD_ID = 1 << 22,
    /* A goroutine that calls the vDSO leaves no mark of where it was. */
    UNMARKED_STACK_BYTES = 32 << 10,
};

struct goroutine {
    uint64_t low, high, unused[4];
    uint64_t machine;
    uint64_t sp, pc, self, closure;
    uint64_t link[2]; /* before Go 1.25, a zero precedes it */
};

/* Go 1.25 dropped a word ahead of the thread's id. */
struct machine {
    uint64_t system, unused[8];
    uint64_t earlier_thread_id, more_unused[13];
    uint64_t current, earlier_current;
};

static bool read_goroutine(const struct sb_go_query *query, uint64_t address, struct goroutine *out)
{
    if (!sb_go_is_address(address))
        return false;
    query->read(query->context, address, sizeof *out, out);
    return sb_go_is_address(out->machine) && sb_go_is_address(out->high) && out->low < out->high;
}

static bool holds(const struct goroutine *goroutine, uint64_t address)
{
    return address >= goroutine->low && address < goroutine->high;
}

static void describe(const struct goroutine *system, const struct goroutine *current,
                     bool has_left_mark, uint64_t sp, struct sb_go_thread *out)
{
    out->system_stack = (struct sb_stack_bounds){ system->low, system->high };
    out->goroutine = (struct sb_stack_bounds){ current->low, current->high };
    out->other = (struct sb_stack_bounds){ 0, 0 };
    out->state = (struct sb_go_switch){ .system_sp = system->sp };
    if (holds(current, sp)) {
        out->state.place = SB_GO_ON_GOROUTINE;
        if (holds(system, system->sp))
            out->other = (struct sb_stack_bounds){ system->sp, system->high };
        return;
    }
    out->state.place = SB_GO_ON_SYSTEM_STACK;
    if (has_left_mark && holds(current, current->sp)) {
        out->state.goroutine_sp = current->sp;
        out->state.goroutine_pc = current->pc;
        out->state.goroutine_link = current->link[0] ?: current->link[1];
        out->other = (struct sb_stack_bounds){ current->sp, current->high };
    } else if (current->high) {
        out->other =
            (struct sb_stack_bounds){ current->high - SB_MIN(current->high - current->low,
                                                             (uint64_t)UNMARKED_STACK_BYTES),
                                      current->high };
    }
}

static bool follow(const struct sb_go_query *query, uint64_t address, struct sb_go_thread *out)
{
    static const struct goroutine none;
    struct goroutine running, system, current;
    struct machine machine;

    if (!read_goroutine(query, address, &running))
        return false;
    query->read(query->context, running.machine, sizeof machine, &machine);
    uint64_t current_address =
        machine.earlier_thread_id <= MAX_THREAD_ID ? machine.earlier_current : machine.current;
    const struct goroutine *its_system = address == machine.system ? &running : &system;
    const struct goroutine *its_current = address == current_address ? &running
                                          : current_address          ? &current
                                                                     : &none;

    if ((its_system == &system && !read_goroutine(query, machine.system, &system)) ||
        (its_current == &current && !read_goroutine(query, current_address, &current)) ||
        its_system->machine != running.machine ||
        (current_address && its_current->self != current_address))
        return false;
    out->system = machine.system;
    describe(its_system, its_current, address != current_address, query->sp, out);
    return true;
}

/* The linker chooses the thread-local slot. */
static bool search_slots(const struct sb_go_query *query, struct sb_go_thread *out)
{
    uint64_t slots[SLOT_COUNT];

    query->read(query->context, query->thread_pointer + SLOTS_OFFSET, sizeof slots, slots);
    for (int i = SLOT_COUNT; i-- > 0;) {
        if (follow(query, slots[i], out)) {
            query->search->offset = SLOTS_OFFSET + i * (int)sizeof *slots;
            return true;
        }
    }
    query->search->failures++;
    return false;
}

bool sb_go_thread_find(const struct sb_go_query *query, struct sb_go_thread *out)
{
    int offset = query->search->offset;
    uint64_t address = query->registers[GOROUTINE_REGISTER];

    /* C and assembly use the register for other things. */
    if (query->thread_pointer && offset)
        query->read(query->context, query->thread_pointer + offset, sizeof address, &address);
    else if (query->thread_pointer && query->search->failures < MAX_FAILED_SEARCHES &&
             search_slots(query, out))
        return true;
    return follow(query, address, out);
}

bool sb_go_thread_guess(const struct sb_go_query *query, uint64_t address, struct sb_go_thread *out)
{
    if (!follow(query, address, out))
        return false;
    if (out->state.place == SB_GO_ON_GOROUTINE)
        return true;
    return sb_stack_bounds_hold(out->system_stack, query->sp) &&
           (address == out->system || follow(query, out->system, out));
}
