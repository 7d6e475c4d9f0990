"""`record --mode wall`: what idle threads cost, and how right the shares are."""

from collections.abc import Iterator

from harness import Row, program
from support import ROOT, compile_program, record, run

WALL = ("--mode", "wall")


def bench_idle_threads() -> Iterator[Row]:
    """The cost is all that recording adds, through to the written files."""
    seconds = 5
    for count, goal in ((1000, 0.1), (10000, None)):
        command = [str(program("sleepers.c")), str(count), str(seconds)]
        profile = record(command, *WALL, timeout=300)
        added_s = profile.cpu_s - run(command).cpu_s
        yield Row(f"{count} idle threads: CPU", added_s, "one core", profile.wall_s, "s", goal)


def bench_shares() -> Iterator[Row]:
    phases = ("sleeping", "polling", "working")
    for flags in ("-O2", "-fno-omit-frame-pointer", "-O0"):
        target = compile_program(ROOT / "tests/outside/target.c", flags)
        profile = record([target, "phases"], *WALL)
        true_ms = {line.split()[0]: float(line.split()[1]) for line in profile.stdout.splitlines()}
        total_ms = sum(true_ms[phase] for phase in phases)
        worst = 100 * max(
            abs(profile.folded.share("main", phase) - true_ms[phase] / total_ms) for phase in phases
        )
        yield Row(f"Worst error of a share ({flags})", worst, "allowed", 5, "points", at_most=1)
