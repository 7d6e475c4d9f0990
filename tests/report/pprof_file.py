"""Writes pprof files with none of the product's code."""

import gzip
from collections.abc import Mapping, Sequence
from pathlib import Path

MS = 1_000_000
CPU_TYPES = (("samples", "count"), ("cpu", "nanoseconds"))
WALL_TYPES = (("samples", "count"), ("wall", "nanoseconds"))


def varint(value: int) -> bytes:
    value &= (1 << 64) - 1
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(encoded) + bytes([value])


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values: int | bytes) -> bytes:
    """A message whose fields 1, 2, 3... have these values."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1) if value != 0)


class PprofFile:
    """A frame is "name" or "name@line". In "f > g", g is inlined into f."""

    def __init__(
        self,
        types: Sequence[tuple[str, str]] = CPU_TYPES,
        *,
        start_ns: int = 1_700_000_000 * 10**9,
        duration_ns: int = 10**10,
        source_file: str = "app.c",
        build_id: str = "ab12",
        id_step: int = 1,
    ):
        self._strings = {"": 0}
        self._functions: dict[str, int] = {}
        self._locations: dict[str, int] = {}
        self._source_file, self._id_step = source_file, id_step
        self.samples: list[bytes] = []
        kinds = [message(self.string(name), self.string(unit)) for name, unit in types]
        path, build = self.string("/usr/bin/app"), self.string(build_id)
        self.tables = [field(1, kind) for kind in kinds]
        self.tables += [field(9, start_ns), field(10, duration_ns)]
        self.tables += [field(11, kinds[-1]), field(12, MS)]
        self.tables += [field(3, message(id_step, 0x1000, 1 << 30, 0x1000, path, build, 1))]

    def string(self, text: str) -> int:
        return self._strings.setdefault(text, len(self._strings))

    def _function(self, name: str) -> int:
        if name not in self._functions:
            number = self._functions[name] = (len(self._functions) + 1) * self._id_step
            text, file = self.string(name), self.string(self._source_file)
            self.tables.append(field(5, message(number, text, text, file)))
        return self._functions[name]

    def location(self, frames: str) -> int:
        if frames not in self._locations:
            number = self._locations[frames] = (len(self._locations) + 1) * self._id_step
            encoded = message(number, self._id_step, 0x1000 + 16 * len(self._locations))
            for frame in reversed(frames.split(" > ")):
                name, _, line = frame.partition("@")
                encoded += field(4, message(self._function(name), int(line or 0)))
            self.tables.append(field(4, encoded))
        return self._locations[frames]

    def labels(self, labels: Mapping[str, str | int]) -> bytes:
        """The label "time" is in milliseconds."""
        encoded = b""
        for name, value in labels.items():
            if isinstance(value, str):
                label = message(self.string(name), self.string(value))
            elif name == "time":
                label = message(self.string(name), 0, value * 1000, self.string("microseconds"))
            else:
                label = message(self.string(name), 0, value)
            encoded += field(3, label)
        return encoded

    def add(self, stack: Sequence[str], count: int, **labels: str | int) -> "PprofFile":
        """Adds so many samples of a millisecond. The stack is root first."""
        ids = b"".join(varint(self.location(frames)) for frames in reversed(stack))
        values = varint(count) + varint(count * MS)
        self.samples.append(field(2, message(ids, values) + self.labels(labels)))
        return self

    def encode(self) -> bytes:
        """As Go does, this puts the samples before what they refer to."""
        strings = [field(6, text.encode(errors="surrogateescape")) for text in self._strings]
        return b"".join(self.samples + self.tables + strings)

    def write(self, path: Path) -> Path:
        path.write_bytes(gzip.compress(self.encode(), compresslevel=1))
        return path
