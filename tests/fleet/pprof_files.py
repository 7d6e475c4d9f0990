"""Reads and writes as much of protobuf and pprof as these tests need, apart from the product."""

import gzip
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


def _numbers(values: list[Any]) -> list[int]:
    """The numbers of a repeated field, packed or not."""
    numbers = []
    for value in values:
        if isinstance(value, int):
            numbers.append(value)
            continue
        position = 0
        while position < len(value):
            number, position = _varint_at(value, position)
            numbers.append(number)
    return numbers


def _first(message: dict[int, list[Any]], field: int) -> int:
    return int(message[field][0]) if message[field] else 0


@dataclass
class Sample:
    stack: Sequence[str]  # leaf first
    values: Sequence[int]
    labels: Labels


class Profile:
    def __init__(self, source: Path | bytes):
        raw = gzip.decompress(source.read_bytes() if isinstance(source, Path) else source)
        message = fields(raw)
        strings = [text.decode() for text in message[6]]
        names = {_first(f, 1): strings[_first(f, 2)] for f in map(fields, message[5])}
        frames = {
            _first(location, 1): [names[_first(fields(line), 1)] for line in location[4]]
            for location in map(fields, message[4])
        }
        self.raw_bytes = len(raw)
        self.types = [strings[_first(fields(kind), 1)] for kind in message[1]]
        self.period_type = strings[_first(fields(b"".join(message[11])), 1)]
        self.start_ns, self.duration_ns, self.period = (_first(message, n) for n in (9, 10, 12))
        self.comments = [strings[index] for index in _numbers(message[13])]
        self.samples = [
            Sample(
                [name for location in _numbers(sample[1]) for name in frames[location]],
                _numbers(sample[2]),
                {
                    strings[_first(label, 1)]: strings[_first(label, 2)] or _first(label, 3)
                    for label in map(fields, sample[3])
                },
            )
            for sample in map(fields, message[2])
        ]

    def weight_ns(self, function: str | None = None) -> int:
        """Of all samples, or of those that have the function on their stack."""
        return sum(s.values[-1] for s in self.samples if function is None or function in s.stack)

    def label_values(self, name: str) -> set[str | int | None]:
        return {sample.labels.get(name) for sample in self.samples}


def read_spool(directory: Path) -> list[Profile]:
    return [Profile(path) for path in sorted(directory.glob("*.pb.gz"))]


def _varint(number: int) -> bytes:
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def encode(
    samples: Sequence[Sample], types: Sequence[str] = ("samples", "cpu"), age_s: float = 10
) -> bytes:
    """A gzipped profile. Surrogates in its names stand for bytes that are not UTF-8."""
    strings, locations = {"": 0}, dict[str, int]()

    def string(text: str) -> int:
        return strings.setdefault(text, len(strings))

    def value_type(name: str) -> bytes:
        unit = "nanoseconds" if name in ("cpu", "wall") else "count"
        return _field(1, string(name)) + _field(2, string(unit))

    def label(name: str, value: str | int) -> bytes:
        content = _field(3, value) if isinstance(value, int) else _field(2, string(value))
        return _field(3, _field(1, string(name)) + content)

    parts = [_field(1, value_type(name)) for name in types]
    parts += [_field(11, value_type(types[-1])), _field(12, 10**7), _field(10, 10**10)]
    parts.append(_field(9, time.time_ns() - int(age_s * 1e9)))
    for sample in samples:
        body = [_field(1, locations.setdefault(n, len(locations) + 1)) for n in sample.stack]
        body += [_field(2, value) for value in sample.values]
        body += [label(*item) for item in sample.labels.items()]
        parts.append(_field(2, b"".join(body)))
    for name, number in locations.items():
        parts.append(_field(4, _field(1, number) + _field(4, _field(1, number))))
        parts.append(_field(5, _field(1, number) + _field(2, string(name))))
    parts += [_field(6, text.encode(errors="surrogateescape")) for text in strings]
    return gzip.compress(b"".join(parts), 1)
