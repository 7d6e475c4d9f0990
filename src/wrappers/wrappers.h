/* The libc functions through which a program starts threads, or could disturb sampling or be harmed
 * by it. The agent and libstackbeat.so both define them. A wrapper may be called with any thread
 * pointer, so none reads a thread-local variable. */
#ifndef SB_WRAPPERS_WRAPPERS_H
#define SB_WRAPPERS_WRAPPERS_H

#include "capture/capture.h"
#include "capture/host.h"
#include "capture/signal_action.h"

#include <dlfcn.h>

#define SB_EXPORT __attribute__((visibility("default")))

/* SB_WRAPS(f) declares that a file calls SB_NEXT(f), the definition of f that we hide. The first
 * SB_NEXT(f) looks it up, which is not async-signal-safe. */
#define SB_WRAPS(function) static void *_Atomic next_##function
#define SB_NEXT(function) ((__typeof__(&(function)))sb_find_next(&next_##function, #function))

static inline void *sb_find_next(void *_Atomic *found, const char *name)
{
    if (!atomic_load(found))
        atomic_store(found, dlsym(RTLD_NEXT, name));
    return atomic_load(found);
}

/* Whether a seccomp filter lets this call through. */
typedef bool sb_filter_test(const void *filter, long number);

/* What the agent and the library each do for the wrappers. The last two may be NULL. */
struct sb_embedder {
    void (*start)(void); /* may be called ahead of the constructors, and again */
    /* A filter is about to be set. Returns whether it lets the embedder's own calls through. */
    bool (*tolerates_filter)(const void *filter, sb_filter_test *allows);
    /* Calls sb_captures_retire(). It is the last chance to make system calls. */
    void (*retire)(void);
    void (*modules_changed)(void);
    /* May make a call of syscall() in the wrapper's stead, and then returns true. */
    bool (*system_call)(long number, const long arguments[5], long *out);
};

extern const struct sb_embedder sb_embedder;

/* Looks up what programs call in signal handlers and after vfork(), too late to do it then. */
void sb_wrappers_prepare(void);

/* Whether the program's calls reach these wrappers, as they do if we precede libc. */
bool sb_wrappers_are_reached(void);

/* From now on threads are followed from their birth and modules are kept track of. With
 * `owns_signals`, which only one copy in a process may have, the calling thread and new ones also
 * get our signal stacks. */
void sb_wrappers_start(bool owns_signals);

/* For the files of this folder. */
void sb_prepare_actions(void);
void sb_prepare_masks(void);
void sb_prepare_next_syscall(void);
void sb_prepare_signal_stacks(void);
void sb_prepare_system_calls(void);
void sb_follow_threads(void);
bool sb_action_was_set_early(void);

/* A change of a signal's action through syscall(), whose pointers have been checked. */
long sb_change_action(int number, const struct sb_signal_action *action,
                      struct sb_signal_action *before);

/* The calling thread is about to block these signals. */
void sb_check_blocked(uint64_t signals);

/* Call before a seccomp mode is set. `filter` is a struct sock_fprog, or NULL if no call of ours
 * could be trusted to work. */
void sb_check_sandbox(const void *filter);

/* libc's syscall(). */
long sb_next_syscall(long number, long a, long b, long c, long d, long e, long f);

#endif
