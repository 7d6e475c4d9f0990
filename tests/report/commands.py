"""Runs `report` and `diff`, and reads what they print."""

import json
import re
from pathlib import Path
from typing import Any

from report.pprof_file import MS
from support import Outcome, read_folded, run, stackbeat


def report(*arguments: str | Path, **how: Any) -> Outcome:
    return run([stackbeat(), "report", *arguments], **how)


def refusal(*arguments: str | Path, status: int = 1, **how: Any) -> str:
    return report(*arguments, status=status, **how).stderr


def stacks(*arguments: str | Path, **how: Any) -> dict[str, int]:
    folded = read_folded(report(*arguments, "-o", "folded:-", **how).stdout)
    return {";".join(stack): weight for stack, weight in folded.stacks.items()}


def rows(text: str) -> list[tuple[float, float, str]]:
    """The self and total percentages of each row of a table, and the rest of the row."""
    found = re.findall(r" ([\d.]+)% .*? ([\d.]+)%  (.*?)(?:  \(\S+\))?$", text, re.MULTILINE)
    return [(float(own), float(total), rest) for own, total, rest in found]


def tables(*arguments: str | Path, **how: Any) -> dict[str, Any]:
    return json.loads(report(*arguments, "--json", **how).stdout)


def totals(table: list[dict[str, Any]], key: str = "name") -> list[tuple[Any, float]]:
    """Each row of a JSON table as its name and total in milliseconds."""
    return [(row[key], row["total"] / MS) for row in table]
