"""The awkward hosts. The first lines of each program say what is awkward about it."""

import signal

from host import Host


def death(name, argument, status):
    return Host("sudden_death.c", (argument,), name, status=status)


LOADER_AND_ALLOCATOR = [
    Host("loader_lock.cc"),
    Host("dlopen_and_malloc.c"),
    Host("dlopen_and_malloc.c", variant="jemalloc", preload="libjemalloc.so.2"),
    Host("dlopen_and_malloc.c", variant="tcmalloc", preload="libtcmalloc.so.4"),
    Host("reentered_malloc.c"),
    Host("malloc_takes_loader_lock.c"),
    Host("malloc_starts_thread.c"),
    Host("early_thread.c"),
    Host("plugin_churn.c"),
    Host("plugin_by_runpath.c", flags=("-Wl,--enable-new-dtags,-rpath,$ORIGIN",)),
    Host("plugin_in_memory.c"),
    Host("replaced_files.c"),
    Host("crash_reporter.c", status=99),
]

STACKS = [
    Host("full_thread_stack.c"),
    Host("small_alternate_stack.c"),
    Host("small_coroutine.c"),
    Host("busy_fault_handler.c"),
    Host("fibers.c"),
    Host("deep_stacks.c"),
    Host("guard_inside_stack.c"),
    Host("stack_overflow.c"),
    Host("vdso.c"),
    Host("odd_unwind_rules_x86_64.c"),
    Host("trap_handler.c"),
    Host("trap_handler.c", ("alternate",), "alternate_stack"),
    Host("trap_handler.c", ("alternate",), "fortified", flags=("-D_FORTIFY_SOURCE=2",)),
    Host("machine_state.c", flags=("-frounding-math", "-lm")),
]

SIGNALS = [
    Host("no_eintr.c"),
    Host("blocked_signals.c"),
    Host("blocked_by_syscall.c"),
    Host("masked_coroutine.c"),
    Host("own_handlers.c"),
    Host("awaited_trap.c"),
    Host("breakpoints_x86_64.c"),
    Host("reset_by_syscall.c"),
    Host("own_timers.c"),
    Host("stop_the_world.c"),
]

PROCESS_LIFE = [
    Host("thread_exits.c"),
    Host("outliving_thread.c"),
    Host("exec_static.c"),
    Host("exec_chain.c"),
    Host("large_fork.c"),
    Host("cloned_children.c"),
    Host("closed_descriptors.c"),
    Host("dropped_privileges.c"),
    Host("new_namespaces.c"),
    Host("new_namespaces.c", ("only",), "in_children"),
    Host("own_sandbox.c"),
    Host("own_filter.c"),
    death("_exit", "_exit", 7),
    death("abort", "abort", 128 + signal.SIGABRT),
    death("fault", "fault", 128 + signal.SIGSEGV),
    death("sigtrap", int(signal.SIGTRAP), 128 + signal.SIGTRAP),
    death("sigkill", int(signal.SIGKILL), 128 + signal.SIGKILL),
]

BIAS = [
    Host("equal_threads.c"),
    Host("in_step_with_tick.c"),
    Host("kernel_time.c"),
    Host("rare_long_calls.c"),
    Host("works_and_waits.c"),
]

BRIEF_WORK = [
    Host("brief_threads.c"),
    Host("thread_per_request.c", (2,), "2_ms"),
    Host("thread_per_request.c", (10,), "10_ms"),
    Host("forked_children.c"),
    Host("spawned_children.c"),
    Host("many_threads.c", (2000,)),
    Host("many_threads.c", (500, 64), "low_limits"),
]

RUNTIMES = [
    Host("plain.c", variant="asan", flags=("-fsanitize=address",)),
    Host("plain.c", variant="tsan", flags=("-fsanitize=thread",)),
    Host("plain.c", variant="gprof", flags=("-pg", "-fno-omit-frame-pointer")),
    Host("plain.c", variant="unoptimised", flags=("-O0", "-fno-pie", "-no-pie")),
    Host("go_with_cgo.go"),
    Host("go_own_profiler.go"),
    Host("rust_threads.rs"),
]

HOSTS = LOADER_AND_ALLOCATOR + STACKS + SIGNALS + PROCESS_LIFE + BIAS + BRIEF_WORK + RUNTIMES
