"""The awkward hosts. The first lines of each program say what is awkward about it."""

import signal

from host import Host

NEVER_STOPS = "it never reaches stackbeat_stop()"


def death(name, argument, status):
    return Host("sudden_death.c", (argument,), name, status=status, no_library=NEVER_STOPS)


LOADER_AND_ALLOCATOR = [
    Host("loader_lock.cc"),
    Host("dlopen_and_malloc.c"),
    Host("dlopen_and_malloc.c", variant="jemalloc", preload="libjemalloc.so.2"),
    Host("dlopen_and_malloc.c", variant="tcmalloc", preload="libtcmalloc.so.4"),
    Host("reentered_malloc.c"),
    Host("malloc_takes_loader_lock.c"),
    Host("malloc_starts_thread.c"),
    Host("early_thread.c"),
    Host("plugin_churn.c", churns_plugins=True),
    Host("plugin_by_runpath.c", flags=("-Wl,--enable-new-dtags,-rpath,$ORIGIN",)),
    Host("plugin_in_memory.c"),
    Host("replaced_files.c"),
    Host("crash_reporter.c", status=99, churns_plugins=True),
]

STACKS = [
    Host("full_thread_stack.c", unsampled_by_library=("cramped",)),
    Host("small_alternate_stack.c"),
    Host("small_coroutine.c", truncated=1),
    Host("busy_fault_handler.c", no_library="the library's first sample may land in the handler"),
    Host("fibers.c", truncated=1),
    Host("deep_stacks.c"),
    Host("guard_inside_stack.c", unsampled=("below_guard",), truncated=1),
    Host("stack_overflow.c", truncated=0.3),
    Host("vdso.c"),
    Host("odd_unwind_rules_x86_64.c", truncated=0.65),
    Host("trap_handler.c"),
    Host("trap_handler.c", ("alternate",), "alternate_stack"),
    Host("trap_handler.c", ("alternate",), "fortified", flags=("-D_FORTIFY_SOURCE=2",)),
    Host("machine_state.c", flags=("-frounding-math", "-lm")),
]

SIGNALS = [
    Host("no_eintr.c"),
    Host("blocked_signals.c"),
    Host("blocked_by_syscall.c", unsampled=("while_blocked",)),
    Host("masked_coroutine.c", truncated=1),
    Host("own_handlers.c"),
    Host("awaited_trap.c"),
    Host("breakpoints_x86_64.c"),
    Host("reset_by_syscall.c", no_library="the library cannot keep its handler from syscall()"),
    Host("own_timers.c"),
    Host("stop_the_world.c"),
]

PROCESS_LIFE = [
    Host("thread_exits.c"),
    Host("outliving_thread.c"),
    Host("exec_static.c"),
    Host("exec_chain.c", no_library=NEVER_STOPS),
    Host("large_fork.c"),
    Host("cloned_children.c", in_children=("cloned",), unsampled=("cloned",)),
    Host("closed_descriptors.c"),
    Host("dropped_privileges.c", in_children=("worker", "new_program"), unsampled=("new_program",)),
    Host("new_namespaces.c", no_library="the library has a thread"),
    Host("new_namespaces.c", ("only",), "in_children", in_children=("first_process_inside",)),
    Host("own_sandbox.c", no_library="it could not open the file to write"),
    Host("own_filter.c", unsampled=("confined",), no_library="its filter forbids the library"),
    death("_exit", "_exit", 7),
    death("abort", "abort", 128 + signal.SIGABRT),
    death("fault", "fault", 128 + signal.SIGSEGV),
    death("sigtrap", int(signal.SIGTRAP), 128 + signal.SIGTRAP),
    death("sigkill", int(signal.SIGKILL), 128 + signal.SIGKILL),
]

BIAS = [
    Host("equal_threads.c"),
    Host("in_step_with_tick.c", needs_perf=True),
    Host("kernel_time.c"),
]

BRIEF_WORK = [
    Host("brief_threads.c", unsampled_by_library=("brief",)),
    Host("forked_children.c", in_children=("child_work",)),
    Host("spawned_children.c", in_children=("child_work",)),
    Host("many_threads.c", (2000,), unsampled_by_library=("worker",)),
    Host("many_threads.c", (500, 64), "low_limits", unsampled=("worker",)),
]

RUNTIMES = [
    Host("plain.c", variant="asan", flags=("-fsanitize=address",)),
    Host("plain.c", variant="tsan", flags=("-fsanitize=thread",)),
    Host("plain.c", variant="gprof", flags=("-pg", "-fno-omit-frame-pointer")),
    Host("plain.c", variant="unoptimised", flags=("-O0", "-fno-pie", "-no-pie")),
    Host("go_with_cgo.go", truncated=1, no_library="Go exits without running destructors"),
    Host("rust_threads.rs"),
]

HOSTS = LOADER_AND_ALLOCATOR + STACKS + SIGNALS + PROCESS_LIFE + BIAS + BRIEF_WORK + RUNTIMES
