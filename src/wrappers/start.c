#include "capture/module_table.h"
#include "capture/program_signals.h"
#include "capture/safety.h"
#include "wrappers/wrappers.h"

static atomic_bool is_started;

void sb_wrappers_prepare(void)
{
    sb_prepare_actions();
    sb_prepare_masks();
    sb_prepare_signal_stacks();
    sb_prepare_system_calls();
}

/* The agent starts before any constructor, and a program begins without handlers. */
static bool may_have_handlers(void)
{
    return sb_host.signal != SB_AGENT_SIGNAL || sb_action_was_set_early() || sb_has_sanitizer();
}

void sb_wrappers_start(bool owns_signals)
{
    sb_module_table_update();
    sb_host.is_wrapped = owns_signals;
    sb_host.has_signal_stacks =
        owns_signals && !sb_module_table.has_go && !sb_cpu_has_shadow_stack();
    sb_host.has_threads = false;
    if (sb_module_table.has_liburing)
        sb_captures_time_user_only();
    is_started = true;
    for (int number = 1; may_have_handlers() && number < _NSIG; number++)
        sb_program_action_adopt(number);
    sb_follow_threads();
}

#ifdef __GLIBC__
static void update_modules(void)
{
    if (!is_started || sb_host.is_retired || !sb_module_table_update())
        return;
    /* Go takes a thread's signal stack for its own, and must find its handlers there. */
    if (sb_module_table.has_go)
        sb_host.has_signal_stacks = false;
    /* It makes its calls with its own instructions. */
    if (sb_module_table.has_liburing)
        sb_captures_time_user_only();
    if (sb_embedder.modules_changed)
        sb_embedder.modules_changed();
}

/* Wrapping dlopen() would change its caller, and with that its search path. But the start-up code
 * of every shared object calls this function, if anyone defines it, before the object's
 * constructors. That also starts us ahead of the constructors of the program's libraries. */
SB_EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
    sb_embedder.start();
    update_modules();
}

SB_WRAPS(dlclose);
SB_EXPORT int dlclose(void *handle)
{
    int result = SB_NEXT(dlclose)(handle);

    update_modules();
    return result;
}
#endif
