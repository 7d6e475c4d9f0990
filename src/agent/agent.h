/* The agent is preloaded into every program under `stackbeat record`. It starts a timer on each
 * thread, copies snapshots into the recorder's ring, and wraps the libc functions through which a
 * program could disturb that or be disturbed by it. It has no thread and keeps no descriptor. */
#ifndef SB_AGENT_AGENT_H
#define SB_AGENT_AGENT_H

#include "agent/protocol/environment.h"
#include "agent/protocol/protocol.h"
#include "capture/signal_action.h"
#include "capture/target.h"

#include <dlfcn.h>

#define SB_EXPORT __attribute__((visibility("default")))

enum { SB_MODULE_TABLE_BYTES = 384 << 10 };

struct sb_agent {
    /* What every sample reads comes first, as the handler finds the caches cold. */
    _Alignas(64) struct sb_capture capture;
    size_t (*_Atomic write_labels)(void *buffer, size_t room);
    uint32_t image;
    _Atomic uint32_t epoch, epoch_sent, epoch_being_written;
    _Atomic bool sampling;

    /* A seccomp filter would kill the process for our system calls, so we make none. */
    _Atomic bool retired;
    /* SIGTRAP is the perf clock's; what the program does with it is simulated. */
    bool owns_trap;
    _Atomic bool perf_requested, perf_dropped;
    bool in_other_pid_namespace;
    int pid, recorder_pid, ring_id;
    uint64_t proof, start_up_ns;
    char name[SB_THREAD_NAME_BYTES];
    struct sb_preload preload;
    _Atomic size_t module_table_bytes[2]; /* epoch e is in table e % 2 */

    /* What the program believes is installed, where the kernel has a handler of ours instead. */
    struct sb_signal_action program_actions[_NSIG];
};

struct sb_agent_thread {
    struct sb_target target; /* its capture is NULL if the thread is not followed */
    stack_t our_signal_stack, program_signal_stack;
    uint64_t trap_witness; /* see masks.c */
    bool perf_requested;
    int exit_rounds;
};

extern struct sb_agent sb_agent;
extern __thread struct sb_agent_thread sb_thread __attribute__((tls_model("initial-exec")));
extern uint64_t sb_module_tables[2][SB_MODULE_TABLE_BYTES / sizeof(uint64_t)];

/* SB_WRAPS(f) declares that a file calls SB_NEXT(f), the definition of f that the agent hides.
 * The first SB_NEXT(f) looks it up, which is not async-signal-safe. */
#define SB_WRAPS(function) static void *_Atomic next_##function
#define SB_NEXT(function) ((__typeof__(&(function)))sb_find_next(&next_##function, #function))

static inline void *sb_find_next(void *_Atomic *found, const char *name)
{
    if (!atomic_load(found))
        atomic_store(found, dlsym(RTLD_NEXT, name));
    return atomic_load(found);
}

/* start.c */

/* Attaches to the recorder, unless that has been tried. */
void sb_agent_start(void);

/* False in a child of vfork() or of a raw clone(), which must leave the agent's state alone. */
bool sb_agent_is_own_process(void);

/* Call in a child that has its own copy of the memory. */
void sb_agent_follow_child(void);

/* Call before the process exits or execs. */
void sb_agent_settle(void);

/* handler.c */

/* The kernel puts a perf event's sig_data after the address in a fault's siginfo. */
static inline bool sb_is_perf_trap(const siginfo_t *info)
{
    const int from_perf = 6;

    return info->si_signo == SIGTRAP && info->si_code == from_perf &&
           ((const uint64_t *)&info->si_addr)[1] == SB_PERF_SIGNAL_DATA;
}

void sb_agent_handle_timer(int number, siginfo_t *info, void *context);
void sb_agent_handle_trap(int number, siginfo_t *info, void *context);

/* Stands in for each SA_ONSTACK handler of the program. */
void sb_agent_enter_program_handler(int number, siginfo_t *info, void *context);

/* messages.c; async-signal-safe */

/* Sends the image, with its modules. Returns the epoch sent; 0 for none. */
uint32_t sb_agent_send_image(void);

/* Sends a request about a pid or a ring's id, and waits, briefly, for the recorder to serve it. */
void sb_agent_request(enum sb_request request, int subject);

/* Has the recorder stop this process's perf clocks, for good. */
void sb_agent_drop_perf(void);

/* modules.c */

void sb_agent_update_modules(void);

/* threads.c */

void sb_agent_follow_first_thread(void);
void sb_agent_start_timer(const struct sb_thread_stack *stack);

/* signal_stacks.c */

void sb_agent_prepare_signal_stacks(void);

/* Returns NULL if there is no memory. */
void *sb_signal_stack_take(void);
void sb_signal_stack_give_back(void *memory);
void sb_signal_stack_install(void *memory);
void sb_signal_stack_remove(void);

static inline bool sb_stack_holds(const stack_t *stack, uintptr_t address)
{
    return address - (uintptr_t)stack->ss_sp < stack->ss_size;
}

/* actions.c and masks.c */

void sb_agent_prepare_actions(void);
void sb_agent_prepare_masks(void);

/* Turns a real block of SIGTRAP on this thread into a simulated one. */
void sb_agent_adopt_mask(void);

/* Takes SIGTRAP out of a change to the mask. Returns the set to give the kernel. */
uint64_t sb_trap_mask_filter(int how, uint64_t set);

/* After that change: notes it, and returns the mask before it as the program knows it. */
uint64_t sb_trap_mask_changed(int how, const uint64_t *set, uint64_t real_before);

/* Whether the program believes that SIGTRAP is blocked, given the thread's real mask. */
static inline bool sb_trap_seems_blocked(uint64_t real_mask)
{
    return (sb_thread.trap_witness & (real_mask | SB_SIGNAL_BIT(SIGTRAP))) != 0;
}

/* Whether the kernel has our handler for this signal in place of the program's action. */
bool sb_agent_holds_signal(int number);

/* Changes the program's action for such a signal. Either pointer may be NULL. */
void sb_agent_swap_action(int number, const struct sb_signal_action *action,
                          struct sb_signal_action *before);

/* exec.c and system_calls.c */

void sb_agent_prepare_exec(void);
void sb_agent_prepare_system_calls(void);

/* users.c */

struct sb_user_change {
    bool leaves_ring;
    struct sb_ring ring; /* the one to move to, if it could be made */
    int ring_id;
};

void sb_agent_prepare_users(void);

/* Put these around a call that sets the user ids. The second returns the call's `result`. */
struct sb_user_change sb_agent_begin_user_change(uid_t real, uid_t effective, uid_t saved);
long sb_agent_end_user_change(struct sb_user_change *change, long result);

/* sandbox.c */

/* Stops sampling this process, and making system calls in it, for good. */
void sb_agent_retire(void);

/* Call before a seccomp mode is set. `filter` is a struct sock_fprog, or NULL for strict mode. */
void sb_agent_check_sandbox(const void *filter);

#endif
