"""Names chosen addresses of a binary, with `stackbeat symbolize` and with llvm-symbolizer."""

import gzip
import json
import random
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from fleet.pprof_files import fields
from report.pprof_file import field, message
from support import Outcome, open_directory, run, stackbeat


class Frame(NamedTuple):
    name: str
    symbol: str  # mangled, if it has such a name
    file: str
    line: int


Chains = dict[int, list[Frame]]  # by address, innermost first


def build_id(binary: Path) -> str:
    found = re.search(r"Build ID: (\w+)", run(["readelf", "-n", binary], status=None).stdout)
    return found[1] if found else ""


def installed_debug_file(binary: Path) -> Path:
    digits = build_id(binary)
    return Path(f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")


def functions(file: Path) -> list[tuple[str, range]]:
    """The symbols of code that have a size, and their addresses."""
    rows = re.findall(r"^(\w+) (\w+) [tTWi] (\S+)$", run(["nm", "-S", file]).stdout, re.M)
    return [(name, range(int(at, 16), int(at, 16) + int(size, 16))) for at, size, name in rows]


def starts_by_name(file: Path) -> dict[str, set[int]]:
    starts: dict[str, set[int]] = {}
    for name, span in functions(file):
        starts.setdefault(name.partition("@")[0].removeprefix("__GI_"), set()).add(span.start)
    return starts


def random_addresses(file: Path, count: int, seed: int) -> list[int]:
    """Distinct addresses inside functions, in no order. Every byte of code is as likely."""
    spans = {span for _, span in functions(file) if span.start}
    addresses = sorted({address for span in spans for address in span})
    return random.Random(seed).sample(addresses, min(count, len(addresses)))


def write_profile(binary: Path, addresses: Iterable[int]) -> Path:
    """A pprof file without names, such as other tools write, with a sample at each address."""
    segments = run(["readelf", "-lW", binary], status=None).stdout
    code = re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) . E", segments)
    assert code, segments
    offset, start, size = (int(number, 16) for number in code.groups())
    parts = [field(1, message(1, 2)), field(3, message(1, start, start + size, offset, 3, 4))]
    for number, address in enumerate(addresses, 1):
        parts += [field(2, message(number, 1)), field(4, message(number, 1, address))]
    for text in ("", "samples", "count", str(binary), build_id(binary)):
        parts.append(field(6, text.encode()))
    path = open_directory() / "addresses.pb.gz"
    path.write_bytes(gzip.compress(b"".join(parts), 1))
    return path


def read_chains(profile: Path) -> Chains:
    def numbers(encoded: bytes, *wanted: int) -> list[int]:
        values = fields(encoded)
        return [sum(values[number]) for number in wanted]

    whole = fields(gzip.decompress(profile.read_bytes()))
    strings = [text.decode() for text in whole[6]]
    names = {}
    for function in whole[5]:
        number, name, symbol, file = numbers(function, 1, 2, 3, 4)
        names[number] = strings[name], strings[symbol], strings[file]
    chains: Chains = {}
    for location in map(fields, whole[4]):
        lines = [numbers(line, 1, 2) for line in location[4]]
        chains[sum(location[3])] = [Frame(*names[function], line) for function, line in lines]
    return chains


def symbolize(profile: Path, *options: str | Path, **how: Any) -> tuple[Path, Outcome]:
    named = open_directory() / "named.pb.gz"
    return named, run([stackbeat(), "symbolize", profile, "-o", named, *options], **how)


def llvm_symbolizer(binary: Path, addresses: Iterable[int], *options: str) -> Outcome:
    command = ["llvm-symbolizer", "--inlines", f"--obj={binary}", *options]
    return run(command, stdin="".join(f"{address:#x}\n" for address in addresses), timeout=300)


def llvm_chains(binary: Path, addresses: Iterable[int]) -> Chains:
    text = llvm_symbolizer(binary, addresses, "--no-demangle", "--output-style=JSON").stdout
    return {
        int(answer["Address"], 16): [
            Frame(frame["FunctionName"], frame["FunctionName"], frame["FileName"], frame["Line"])
            for frame in answer["Symbol"]
        ]
        for answer in map(json.loads, text.splitlines())
    }


def agree(ours: list[Frame], theirs: list[Frame], aliases: dict[str, set[int]]) -> bool:
    """Whether two chains have the same functions, files and lines.

    Names may differ in spelling alone: stackbeat adds scopes to a plain name, leaves out the
    suffix of a clone, and chooses its own among the symbols at one address. It also tells
    namesakes apart, and lists the names of folded code. A name that
    llvm-symbolizer lacks, as it does those that dwz has moved, counts as agreeing.
    """

    def same_function(frame: Frame, their: str) -> bool:
        return any(same_name(frame.name, our, their) for our in frame.symbol.split(" | "))

    def same_name(name: str, our: str, their: str) -> bool:
        plain = their.partition("@")[0].removeprefix("__GI_")
        return (
            their in (our, "")
            or plain == our
            or re.search(f"(^|::){re.escape(their)}($|\\(| \\(| \\| )", name) is not None
            or plain.partition(".")[0] == our
            or not aliases.get(our, set()).isdisjoint(aliases.get(plain, ()))
        )

    return len(ours) == len(theirs) and all(
        same_function(our, their.symbol)
        and (Path(our.file).name, our.line) == (Path(their.file).name, their.line)
        for our, their in zip(ours, theirs)
    )
