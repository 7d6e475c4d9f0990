"""Code that a program has moved to other memory keeps its stacks and names."""

from pathlib import Path

import pytest

from support import Process, compile_program, compile_text, read_folded, record, run, stackbeat

SOURCE = Path(__file__).with_name("programs") / "moved_code.c"


def build(kind):
    if kind == "library":
        library = compile_program(SOURCE, "-shared", "-fPIC", name="libmoved.so")
        return compile_text("", library)
    return compile_program(SOURCE, *kind.split())


def assert_whole(profile):
    sampled = profile.total - profile.under("[unsampled]")
    assert profile.under("_start", "main", "middle", "leaf") > 0.9 * sampled > 0, profile


@pytest.mark.parametrize(
    "kind, way",
    [
        ("-pie", "anonymous"),
        ("-no-pie -Wl,-z,noseparate-code", "anonymous"),
        ("-fuse-ld=lld", "memfd"),
        ("library", "anonymous"),
    ],
)
def test_attached_after_the_move(work, kind, way):
    with Process([build(kind), way, 60]) as program:
        program.wait_for_output("moved")
        output = work / "attached.folded"
        run([stackbeat(), "record", "--pid", program.pid, "--duration", "400ms", "-o", output])
    assert_whole(read_folded(output))


@pytest.mark.parametrize("kind, way", [("-static", "anonymous"), ("-static", "memfd")])
def test_moved_while_sampled_from_outside(kind, way):
    assert_whole(record([build(kind), way, 0.2]).folded)
