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
    """A frame is "name" or "name@line". In "f > g", g is inlined into f. "f!libc.so.6" is in that
    module, and "f!" in none. "f@7#a.c" is in that source file."""

    def __init__(
        self,
        types: Sequence[tuple[str, str]] = CPU_TYPES,
        *,
        start_ns: int = 1_700_000_000 * 10**9,
        duration_ns: int = 10**10,
        source_file: str = "app.c",
        build_id: str = "ab12",
        id_step: int = 1,
        comments: Sequence[str] = (),
        weight: int = -1,
    ):
        self._strings = {"": 0}
        self._functions: dict[tuple[str, str], int] = {}
        self._mappings = {"": 0, "app": id_step}
        self._locations: dict[str, int] = {}
        self._source_file, self._id_step = source_file, id_step
        self.samples: list[bytes] = []
        kinds = [message(self.string(name), self.string(unit)) for name, unit in types]
        path, build = self.string("/usr/bin/app"), self.string(build_id)
        self.tables = [field(1, kind) for kind in kinds]
        self.tables += [field(9, start_ns), field(10, duration_ns)]
        self.tables += [field(11, kinds[weight]), field(12, MS)]
        self.tables += [field(14, self.string(types[weight][0]))] if weight >= 0 else []
        self.tables += [field(3, message(id_step, 0x1000, 1 << 30, 0x1000, path, build, 1))]
        self.tables += [field(13, self.string(comment)) for comment in comments]

    def string(self, text: str) -> int:
        return self._strings.setdefault(text, len(self._strings))

    def _function(self, name: str, file: str) -> int:
        if (name, file) not in self._functions:
            number = self._functions[name, file] = (len(self._functions) + 1) * self._id_step
            text = self.string(name)
            self.tables.append(field(5, message(number, text, text, self.string(file))))
        return self._functions[name, file]

    def _mapping(self, module: str) -> int:
        if module not in self._mappings:
            number = self._mappings[module] = len(self._mappings) * self._id_step
            path = self.string(f"/usr/lib/{module}")
            self.tables.append(field(3, message(number, 0x1000, 1 << 30, 0x1000, path, 0, 1)))
        return self._mappings[module]

    def location(self, frames: str) -> int:
        if frames not in self._locations:
            number = self._locations[frames] = (len(self._locations) + 1) * self._id_step
            calls, mark, module = frames.partition("!")
            mapping = self._mapping(module if mark else "app")
            encoded = message(number, mapping, 0x1000 + 16 * len(self._locations))
            for frame in reversed(calls.split(" > ")):
                name, _, place = frame.partition("@")
                line, _, file = place.partition("#")
                function = self._function(name, file or self._source_file)
                encoded += field(4, message(function, int(line or 0)))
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

    def add(
        self, stack: Sequence[str], count: int, values: Sequence[int] = (), **labels: str | int
    ) -> "PprofFile":
        """Adds so many samples of a millisecond, or one with `values`. The stack is root first."""
        ids = b"".join(varint(self.location(frames)) for frames in reversed(stack))
        encoded = b"".join(map(varint, values or (count, count * MS)))
        self.samples.append(field(2, message(ids, encoded) + self.labels(labels)))
        return self

    def encode(self) -> bytes:
        """As Go does, this puts the samples before what they refer to."""
        strings = [field(6, text.encode(errors="surrogateescape")) for text in self._strings]
        return b"".join(self.samples + self.tables + strings)

    def write(self, path: Path) -> Path:
        path.write_bytes(gzip.compress(self.encode(), compresslevel=1))
        return path
