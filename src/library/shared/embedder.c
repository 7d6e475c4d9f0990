/* What libstackbeat.so has beyond the static library: it is the embedder of the wrappers. Where the
 * program's calls reach those, each thread is protected from its birth, as under the agent. */
#include "base/array.h"
#include "base/clock.h"
#include "capture/agent_link.h"
#include "capture/safety.h"
#include "library/forks.h"
#include "library/sampling_thread.h"
#include "library/shared/namespaces.h"
#include "wrappers/wrappers.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define RETIRE_WAIT_NS (10 * SB_NS_PER_S)

/* The agent, or a program built for gprof, has the loader's hook before us. */
static bool has_loader_hook(void)
{
    void *hook = dlsym(RTLD_DEFAULT, "__gmon_start__");
    Dl_info first, self;

    if (!hook)
        dlerror();
    return hook && dladdr(hook, &first) && dladdr((void *)has_loader_hook, &self) &&
           first.dli_fbase == self.dli_fbase;
}

static bool comes_first(void)
{
    return has_loader_hook() || (environ && !getenv(SB_RING_VARIABLE));
}

__attribute__((constructor)) static void start(void)
{
    static bool tried;

    if (tried)
        return;
    tried = true;

    int saved_errno = errno;
    sb_wrappers_prepare();
    if (sb_wrappers_are_reached() && sb_watch_forks() == 0) {
        bool owns_signals = comes_first() && sb_kernel_is_known() &&
                            !sb_is_emulated(sb_host_environment()) &&
                            !(sb_program_own_calls(NULL) & SB_CALLS_ABOUT_SIGNALS);

        sb_host.sees_loader = owns_signals && has_loader_hook();
        sb_wrappers_start(owns_signals);
    }
    errno = saved_errno;
}

/* These are the calls of the sampling thread and of the standard builder. */
static bool tolerates_filter(const void *filter, sb_filter_test *allows)
{
    static const long calls[] = { SYS_openat,  SYS_read,       SYS_pread64, SYS_write,
                                  SYS_close,   SYS_getdents64, SYS_mmap,    SYS_brk,
                                  SYS_futex,   SYS_newfstatat, SYS_fsync,   SYS_renameat,
                                  SYS_madvise, SYS_mremap,     SYS_exit };

    if (!allows(filter, SYS_perf_event_open))
        sb_host.forbids_perf = true;
    for (size_t i = 0; i < SB_COUNT_OF(calls); i++)
        if (!allows(filter, calls[i]))
            return false;
    return true;
}

/* The profiles complete while they still can. */
static void retire(void)
{
    if (sb_host_is_own_process())
        sb_sampling_thread_stop_all(sb_now_ns() + RETIRE_WAIT_NS);
    sb_captures_retire();
}

const struct sb_embedder sb_embedder = { start, tolerates_filter, retire, NULL, sb_namespace_call };
