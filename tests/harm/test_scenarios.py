"""Programs that take from a sampler what it might rely on end as they do alone, and get sampled."""

import signal

import pytest

from harm.trials import CONTAINER, FASTEST, LATE, USER, WALL, Case, check_unharmed

WITHOUT_LIBC = ("-DWITHOUT_LIBC",)


def cases(source, *scenarios, **details):
    return [Case(source, scenario, **details) for scenario in scenarios]


CASES = [
    *cases("thread_pointer.c", "clone_exits", "clone_execs"),
    Case("thread_pointer.c", "null", sampled="confined", also=(LATE,)),
    Case("thread_pointer.c", "junk_in_thread", sampled="confined", also=(WALL,)),
    *cases(
        "alternate_stacks.c",
        "set_late_in_threads",
        "smallest_and_unused",
        "freed",
        "freed_and_disarming",
        "nearly_full",
        "nearly_full_and_disarming",
        "disarming",
        "inherited",
        "set_by_syscall",
    ),
    Case("alternate_stacks.c", "set_without_libc", WITHOUT_LIBC, only_from_outside=True),
    Case("cgo_stacks.go", "all", sampled="main.hot", no_library="it is not linked by a C compiler"),
    *cases(
        "hungry_handlers.c",
        "in_main",
        "in_new_thread",
        "installed_early",
        "after_stop",
        "installed_by_syscall",
        also=(LATE,),
    ),
    Case(
        "hungry_handlers.c", "without_end", status=128 + signal.SIGSEGV, no_library_profile="dies"
    ),
    *cases("changing_stacks.c", "protected", "guarded", "past_end_of_file"),
    Case("changing_stacks.c", "unmapped_in_thread", also=(WALL, CONTAINER)),
    *cases("changing_stacks.c", "racing", "racing_above_fiber", also=(FASTEST, CONTAINER, LATE)),
    Case("changing_stacks.c", "own_faults", also=(CONTAINER,)),
    *cases("changing_stacks.c", "full_fiber_in_thread", "full_fiber_in_child"),
    Case("forbidden_calls.c", "filter_in_thread", cause="seccomp filter"),
    Case(
        "forbidden_calls.c",
        "filter_for_all",
        cause="seccomp filter",
        no_library_profile="no thread may write a file",
    ),
    Case(
        "forbidden_calls.c",
        "filter_without_libc",
        WITHOUT_LIBC,
        only_from_outside=True,
        cause="seccomp filter",
        refusal="sets a seccomp filter without libc",
    ),
    *cases("forbidden_calls.c", "filter_of_debugging_calls", "dispatched_calls"),
    *cases("forbidden_calls.c", "no_time_stamps", "alignment_checks", sampled="confined"),
    *cases("reset_actions.c", "by_syscall", "by_syscall_in_thread"),
    Case(
        "reset_actions.c",
        "without_libc",
        WITHOUT_LIBC,
        only_from_outside=True,
        cause="sets signal actions without libc",
        refusal="sets signal actions without libc",
        also=(USER,),
    ),
    *cases(
        "address_limit.c",
        "inherited",
        "set_while_running",
        "many_small_threads",
        no_library="a program that links it must count its memory",
    ),
    Case(
        "address_limit.c",
        "inherited_and_tight",
        sampled="",
        cause="tight address limit",
        no_library="a program that links it must count its memory",
    ),
    *cases(
        "cpu_timers.c",
        "profiling",
        "user_time",
        no_library="its thread uses CPU time too, and must leave the signal to another",
    ),
    *cases("interrupted_waits.c", "ring_by_syscall", "traced_by_parent"),
    Case("interrupted_waits.c", "ring_without_libc", WITHOUT_LIBC, also=(LATE,)),
    *cases("libc_signals.c", "timer_callbacks", "broadcasts"),
]


@pytest.mark.parametrize("case, way", [(case, way) for case in CASES for way in case.ways], ids=str)
def test_unharmed(case, way):
    check_unharmed(case, way)
