"""Whole stacks from runtimes whose code has no .eh_frame, or a wrong one."""

import re
import struct

import pytest

from support import compile_text, record, run

GO_PROGRAM = """
    package main

    import "C"
    import "time"

    var sink int

    //go:noinline
    func leaf() { for i := 0; i < 1000000; i++ { sink += i } }

    //go:noinline
    func middle() { leaf(); sink++ }

    func main() { for start := time.Now(); time.Since(start) < 400*time.Millisecond; { middle() } }
"""

SCRIPT = """
    const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));
    for (const start = Date.now(); Date.now() - start < 400; ) {
        const items = Array.from({ length: 2000 }, (_, i) => ({ name: "n" + i * fibonacci(8) }));
        JSON.parse(JSON.stringify(items)).sort((a, b) => (a.name < b.name ? -1 : 1));
    }
"""


def whole_share(profile):
    return 1 - profile.under("[truncated]") / (profile.total - profile.under("[unsampled]"))


@pytest.mark.parametrize(
    "mode, flags",
    [
        ("exe", ""),
        ("exe", "-s -w"),
        ("pie", "-s -w -linkmode=external"),
        ("pie", "-s -w -linkmode=external -extldflags=-fuse-ld=lld"),
    ],
)
def test_go(work, mode, flags):
    (work / "main.go").write_text(GO_PROGRAM)
    options = [f"-buildmode={mode}", f"-ldflags={flags}"]
    run(["go", "build", *options, "-o", "main", "main.go"], cwd=work, timeout=300)
    assert_whole_go_stacks(work / "main")


def test_go_whose_table_does_not_say_where_its_code_starts(work):
    """Go 1.26 leaves that word of the table's header zero."""
    (work / "main.go").write_text(GO_PROGRAM)
    run(["go", "build", "-ldflags=-s -w", "-o", "main", "main.go"], cwd=work, timeout=300)
    sections = run(["readelf", "-SW", work / "main"]).stdout
    offset = int(re.search(r"\.gopclntab +PROGBITS +\w+ (\w+)", sections)[1], 16)
    image = bytearray((work / "main").read_bytes())
    # The runtime of older releases checks the word, so it gets the header and we get a copy.
    table = re.search(r"\[ *(\d+)\] \.gopclntab +PROGBITS +\w+ \w+ (\w+)", sections)
    copy = image[offset : offset + int(table[2], 16)]
    copy[24:32] = bytes(8)
    (headers,) = struct.unpack_from("<Q", image, 40)
    struct.pack_into("<Q", image, headers + 64 * int(table[1]) + 24, len(image))
    (work / "main").write_bytes(image + copy)
    assert_whole_go_stacks(work / "main")


def assert_whole_go_stacks(program):
    profile = record([program]).folded
    assert whole_share(profile) > 0.9, profile
    stack = max((s for s in profile.stacks if "[unsampled]" not in s), key=profile.stacks.get)
    assert stack[1:] == ("runtime.main", "main.main", "main.middle", "main.leaf"), profile


def test_node():
    profile = record(["node", "-e", SCRIPT]).folded
    assert whole_share(profile) > 0.9, profile


def test_boost_fibers():
    source = """
        #include "burn.h"
        #include <boost/context/fiber.hpp>
        using boost::context::fiber;
        FRAME void in_fiber() { burn_ms(200); }
        int main() { fiber([](fiber &&main) { in_fiber(); return std::move(main); }).resume(); }
    """
    profile = record([compile_text(source, "-lboost_context", file="fibers.cc")]).folded
    assert profile.under("make_fcontext", "in_fiber") > 100, profile
    assert profile.under("[truncated]", "in_fiber") == 0, profile


def test_the_subroutines_of_luajits_interpreter():
    script = """
        local start, sum = os.clock(), 0
        while os.clock() - start < 0.3 do
            for i = 1, 10000 do sum = sum + math.floor(i / 3) + math.ceil(i / 5) + i % 7 end
        end
    """
    profile = record(["luajit", "-joff", "-e", script]).folded
    assert whole_share(profile) > 0.99, profile
