"""Python interpreters, and a judge of their stacks."""

import bisect
import gzip
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .conda import conda_prefix

RELEASES = ["Debian", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]


def interpreter(release: str, *packages: str) -> Path:
    """A release is "Debian", or one of conda-forge's; "t" marks a free-threaded build."""
    if release == "Debian":
        return Path("/usr/bin/python3")
    name = "python-freethreading" if release.endswith("t") else "python"
    return conda_prefix(f"{name}={release.rstrip('t')}", *packages) / "bin/python3"


class Frame(NamedTuple):
    name: str
    file: str
    line: int
    module: str


@dataclass
class Sample:
    frames: list[Frame]  # root first
    weight: int
    unix_ns: int
    tid: int

    @property
    def python(self) -> list[tuple[str, str, int]]:
        """The qualified name, file and line of each Python function."""
        return [
            (frame.name[: frame.name.index(" (")], frame.file, frame.line)
            for frame in self.frames
            if frame.module == "[python]" and frame.file
        ]


def _varints(data: bytes, at: int = 0) -> Iterator[tuple[int, int]]:
    """Each value, and where the next begins."""
    value = shift = 0
    for at in range(at, len(data)):
        value, shift = value | (data[at] & 127) << shift, shift + 7
        if data[at] < 128:
            yield value, at + 1
            value = shift = 0


def _message(data: bytes) -> defaultdict[int, list[Any]]:
    fields: defaultdict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(data):
        numbers = _varints(data, at)
        (key, _), (value, at) = next(numbers), next(numbers)
        has_length = key & 7 == 2
        fields[key >> 3].append(data[at : at + value] if has_length else value)
        at += value if has_length else 0
    return fields


def _numbers(values: list[Any]) -> list[int]:
    """A repeated field, packed or not."""
    numbers = []
    for value in values:
        numbers += [value] if isinstance(value, int) else [each for each, _ in _varints(value)]
    return numbers


def read_samples(path: Path, value: int = 1) -> list[Sample]:
    """Reads a pprof file with its lines and times. `value` is the index of the weight."""
    profile = _message(gzip.decompress(path.read_bytes()))
    texts = [text.decode() for text in profile[6]]
    mappings, locations, functions = (
        {entry[1][0]: entry for entry in map(_message, profile[field])} for field in (3, 4, 5)
    )

    def frames_of(location: defaultdict[int, list[Any]]) -> list[Frame]:
        module = texts[sum(mappings[location[2][0]][5])] if location[2] else ""
        lines = [(functions[line[1][0]], sum(line[2])) for line in map(_message, location[4])]
        frames = [Frame(texts[sum(f[2])], texts[sum(f[4])], line, module) for f, line in lines]
        return frames[::-1] or [Frame("", "", 0, module)]

    frames = {number: frames_of(location) for number, location in locations.items()}
    samples = []
    for sample in map(_message, profile[2]):
        labels = {texts[label[1][0]]: sum(label[3]) for label in map(_message, sample[3])}
        stack = [frame for number in _numbers(sample[1])[::-1] for frame in frames[number]]
        unix_ns = sum(profile[9]) + 1000 * labels.get("time", 0)
        samples.append(Sample(stack, _numbers(sample[2])[value], unix_ns, labels.get("tid", 0)))
    return samples


@dataclass
class Verdict:
    right: list[Sample]
    native: list[Sample]  # they have no Python frames
    wrong: list[tuple[Sample, Any]]  # with the frames that were claimed
    weights_ms: dict[str, tuple[float, float]]  # by case: as claimed, and in the profile

    @property
    def count(self) -> int:
        return len(self.right) + len(self.native) + len(self.wrong)


def judge(output: str, samples: list[Sample]) -> Verdict:
    """Holds each sample to what `sys._getframe` gave for its thread at its time.

    The claims in `output` are those of tests/python/programs/truth.py.
    """
    margin_ns = 100_000  # for relating the two clocks
    by_thread = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: sample.unix_ns):
        if sample.frames[0].name != "[unsampled]":
            by_thread[sample.tid].append(sample)
    verdict = Verdict([], [], [], {})
    for claim in map(json.loads, re.findall(r"^claim (.*)", output, re.MULTILINE)):
        chain, own = [tuple(frame) for frame in claim["frames"]], by_thread[claim["tid"]]
        times = [sample.unix_ns for sample in own]
        first, last = (bisect.bisect(times, claim[edge]) for edge in ("start_ns", "end_ns"))
        claimed_ms, found_ms = verdict.weights_ms.get(claim["case"], (0, 0))
        found_ms += sum(sample.weight for sample in own[first:last]) / 1e6
        verdict.weights_ms[claim["case"]] = claimed_ms + claim["ms"], found_ms
        for sample in own[first:last]:
            found = sample.python
            if not claim["start_ns"] + margin_ns < sample.unix_ns < claim["end_ns"] - margin_ns:
                continue
            if not found:
                verdict.native.append(sample)
            elif found[: len(chain)] == chain and len(found) > len(chain):
                verdict.right.append(sample)
            else:
                verdict.wrong.append((sample, chain))
    return verdict


def judge_calls(output: str, samples: list[Sample]) -> Verdict:
    """Holds the samples under `churn` to the calls and lines that tracing found there."""
    traced = json.loads(re.findall(r"^traced (.*)", output, re.MULTILINE)[0])
    calls = {tuple(call) for call in traced["calls"]}
    lines = {tuple(line) for line in traced["lines"]}
    verdict = judge(output, samples)
    claimed, verdict.right = verdict.right, []
    for sample in claimed:
        names = [name for name, _, _ in sample.python]
        chain = sample.python[names.index("churn") :] if "churn" in names else []
        if all((a[0], a[2], b[0]) in calls for a, b in zip(chain, chain[1:])) and all(
            (name, line) in lines for name, _, line in chain[-1:]
        ):
            verdict.right.append(sample)
        else:
            verdict.wrong.append((sample, "what tracing found"))
    return verdict
