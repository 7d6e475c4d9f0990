#include "library/forks.h"

#include "base/error.h"
#include "base/fork_guard.h"
#include "base/stay_loaded.h"
#include "capture/host.h"
#include "library/heap.h"
#include "library/job_queue.h"
#include "library/profilers.h"
#include "library/relay.h"
#include "library/sampling_thread.h"
#include "library/signal_stacks.h"

#include <pthread.h>

static bool forks_among_threads;
static int prepare_error;

static void before_fork(void)
{
    sb_fork_guard_before_fork();
    forks_among_threads =
        sb_host.has_threads && (sb_host.is_wrapped || sb_host.is_retired ||
                                sb_procfs_count_threads(0) > 1 + sb_count_own_threads());
}

/* The thread may have been anywhere, so the child frees little of its, and starts afresh. */
static void after_fork_in_child(void)
{
    sb_profilers_after_fork();
    sb_sampling_thread_after_fork();
    sb_lock_after_fork();
    if (forks_among_threads)
        sb_loaded_modules_avoid_loader();
    if (!sb_host.is_retired)
        sb_host_identify();
    sb_fork_guard_after_fork_in_child();
    sb_captures_forget();
    sb_relay_withdraw(NULL);
    sb_job_queue_after_fork();
    sb_delivery_after_fork();
    sb_families_after_fork();
    sb_heap_delivery_after_fork();
    sb_signal_stacks_after_fork();
}

static void prepare_once(void)
{
    sb_host_identify();
    sb_lock_init();
    prepare_error =
        pthread_atfork(before_fork, sb_fork_guard_after_fork_in_parent, after_fork_in_child);
}

int sb_watch_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, prepare_once);
    return prepare_error ? sb_fail_no_memory() : 0;
}

int sb_library_prepare(void)
{
    sb_stay_loaded();
    return sb_watch_forks();
}
