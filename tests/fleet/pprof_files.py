"""Reads and writes as much of protobuf and pprof as these tests need, apart from the product."""

import gzip
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from report.pprof_file import PprofFile, field, message, varint

Labels = Mapping[str, str | int]


def _varint_at(data: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[position]
        value |= (byte & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if byte < 0x80:
            return value, position


def fields(data: bytes) -> dict[int, list[Any]]:
    """The values of each field of a message: numbers, and bytes for everything else."""
    found: dict[int, list[Any]] = defaultdict(list)
    position = 0
    while position < len(data):
        key, position = _varint_at(data, position)
        value, position = _varint_at(data, position)
        if key & 7 == 2:
            found[key >> 3].append(data[position:position + value])
            position += value
        else:
            assert key & 7 == 0
            found[key >> 3].append(value)
    assert position == len(data)
    return found


def numbers(values: list[Any]) -> list[int]:
    """The numbers of a repeated field, packed or not."""
    found = []
    for value in values:
        if isinstance(value, int):
            found.append(value)
            continue
        position = 0
        while position < len(value):
            number, position = _varint_at(value, position)
            found.append(number)
    return found


def first(found: dict[int, list[Any]], number: int) -> int:
    return int(found[number][0]) if found[number] else 0


@dataclass
class Sample:
    stack: Sequence[str]  # leaf first
    values: Sequence[int]
    labels: Labels


class Profile:
    def __init__(self, source: Path | bytes):
        raw = gzip.decompress(source.read_bytes() if isinstance(source, Path) else source)
        top = fields(raw)
        strings = [text.decode() for text in top[6]]
        names = {first(f, 1): strings[first(f, 2)] for f in map(fields, top[5])}
        frames = {
            first(location, 1): [names[first(fields(line), 1)] for line in location[4]]
            for location in map(fields, top[4])
        }
        self.raw_bytes = len(raw)
        self.types = [strings[first(fields(kind), 1)] for kind in top[1]]
        self.units = [strings[first(fields(kind), 2)] for kind in top[1]]
        self.period_type = strings[first(fields(b"".join(top[11])), 1)]
        self.start_ns, self.duration_ns, self.period = (first(top, n) for n in (9, 10, 12))
        self.comments = [strings[index] for index in numbers(top[13])]
        self.samples = [
            Sample(
                [name for location in numbers(sample[1]) for name in frames[location]],
                numbers(sample[2]),
                {
                    strings[first(label, 1)]: strings[first(label, 2)] or first(label, 3)
                    for label in map(fields, sample[3])
                },
            )
            for sample in map(fields, top[2])
        ]

    def weight_ns(self, function: str | None = None) -> int:
        """Of all samples, or of those that have the function on their stack."""
        return sum(s.values[-1] for s in self.samples if function is None or function in s.stack)

    def label_values(self, name: str) -> set[str | int | None]:
        return {sample.labels.get(name) for sample in self.samples}


def read_spool(directory: Path) -> list[Profile]:
    return [Profile(path) for path in sorted(directory.glob("*.pb.gz"))]


def encode(
    samples: Sequence[Sample], types: Sequence[str] = ("samples", "cpu"), age_s: float = 10
) -> bytes:
    """A gzipped profile. Surrogates in its names stand for bytes that are not UTF-8."""
    units = [(name, "nanoseconds" if name in ("cpu", "wall") else "count") for name in types]
    file = PprofFile(units, start_ns=time.time_ns() - int(age_s * 1e9))
    for sample in samples:
        stack = b"".join(varint(file.location(name)) for name in sample.stack)
        values = b"".join(map(varint, sample.values))
        file.samples.append(field(2, message(stack, values) + file.labels(sample.labels)))
    return gzip.compress(file.encode(), 1)
