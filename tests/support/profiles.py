"""Records profiles and reads them back."""

import functools
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .paths import open_directory, stackbeat
from .processes import Command, Outcome, run


@dataclass
class Folded:
    """Weights by stack. A stack is a tuple of names, root first."""

    stacks: Counter[tuple[str, ...]]

    @property
    def total(self) -> int:
        return sum(self.stacks.values())

    def under(self, *names: str) -> int:
        """The weight of the stacks that hold all the names, in this order."""

        def holds(stack: tuple[str, ...]) -> bool:
            frames = iter(stack)
            return all(name in frames for name in names)

        return sum(weight for stack, weight in self.stacks.items() if holds(stack))

    def leaf(self, name: str) -> int:
        """The weight of the stacks that end in name."""
        return sum(weight for stack, weight in self.stacks.items() if stack[-1] == name)

    def share(self, *names: str) -> float:
        return self.under(*names) / self.total

    def __repr__(self) -> str:
        lines = [f"{self.total} in {len(self.stacks)} stacks"]
        for stack, weight in self.stacks.most_common(8):
            shown = stack if len(stack) <= 12 else (*stack[:5], "...", *stack[-6:])
            lines.append(f"{weight:8} {';'.join(shown)}")
        return "\n".join(lines)


def read_folded(source: Path | str) -> Folded:
    """Parses a .folded file, given its path, or folded text."""
    text = source.read_text() if isinstance(source, Path) else source
    stacks: Counter[tuple[str, ...]] = Counter()
    for line in text.splitlines():
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(weight)
    return Folded(stacks)


@dataclass
class Recording(Outcome):
    folded: Folded  # weights are periods: milliseconds at the default rate
    pprof_path: Path


def record(command: Command, *options: str | int | Path, **how: Any) -> Recording:
    """Runs `stackbeat record OPTIONS -- COMMAND`. The keywords are those of run()."""
    directory = open_directory()
    folded, pprof_path = directory / "profile.folded", directory / "profile.pb.gz"
    outputs: Command = ["-o", folded, "-o", pprof_path]
    outcome = run([stackbeat(), "record", *outputs, *options, "--", *command], **how)
    return Recording(**vars(outcome), folded=read_folded(folded), pprof_path=pprof_path)


@functools.cache
def _pprof_program() -> str:
    # Recent Go releases compile the tool at first use.
    return run(["go", "tool", "-n", "pprof"], timeout=600).stdout.strip()


def pprof(*arguments: str | Path) -> str:
    """Runs Go's pprof, which may use only the names in the file, and returns its output."""
    return run([_pprof_program(), "-symbolize=none", *arguments]).stdout


def read_pprof(path: Path) -> Folded:
    """Reads a profile through Go's pprof. Weights are milliseconds."""
    nanoseconds: Counter[tuple[str, ...]] = Counter()
    for trace in pprof("-traces", "-unit=ns", path).split("-----------+")[1:]:
        # A trace is a rule, its labels, the value beside the leaf, and the callers.
        if found := re.search(r"^ *(\d+)ns +(.*)", trace, re.MULTILINE | re.DOTALL):
            frames = [line.strip().removesuffix(" (inline)") for line in found[2].splitlines()]
            nanoseconds[tuple(reversed(frames))] += int(found[1])
    return Folded(Counter({stack: round(ns / 1e6) for stack, ns in nanoseconds.items()}))
