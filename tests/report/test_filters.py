"""Choosing samples and hiding frames."""

import gzip
import re
import random
import time

import pytest

from report.commands import refusal, report, stacks, tables
from report.pprof_file import MS, WALL_TYPES, PprofFile


@pytest.mark.parametrize(
    "options, total",
    [
        ("--focus parse", 70),
        ("--focus ^ne", 40),
        ("--focus operator[]", 20),
        ("--focus next --focus operator", 60),
        ("--focus parse --ignore next", 30),
        ("--thread ^io", 30),
        ("--thread 11", 20),
        ("--thread 11 --thread ui", 90),
        ("--process shop --thread io", 20),
        ("--process 20", 10),
        ("--label route=/a", 60),
        ("--label route=/a --label route=/b", 90),
        ("--label route=/a --label size=6", 20),
        ("--label route!=/a", 40),
        ("--label route!=/a --label route!=/b", 10),
        ("--label route~a|b", 90),
        ("--label route!~b$", 70),
        ("--label thread~IO|ui", 70),
        ("--label size=5..6", 60),
        ("--label size=5.5..", 20),
        ("--label size=..5", 40),
        ("--label size!=..5", 60),
        ("--label size>5", 20),
        ("--label size>=5 --label size<6", 40),
        ("--label size<=6", 60),
        ("--label size~^6$", 20),
        ("--from 2s", 30),
        ("--from 1.99s", 40),
        ("--from 1 --to 3s", 50),
    ],
)
def test_filters(shop, options, total):
    assert sum(stacks(shop, *options.split()).values()) == total


def test_a_label_of_digits_is_a_number_too(work):
    file = PprofFile().add(["a"], 1, status="200").add(["b"], 1, status="503")
    path = file.add(["c"], 1, status="1..2").add(["d"], 1, id=2**62 + 1).write(work / "a.pb.gz")
    assert stacks(path, "--label", "status>=500") == {"b": 1}
    assert stacks(path, "--label", "status=1..2") == {"c": 1}
    assert stacks(path, "--label", f"id>{2**62}") == {"d": 1}


@pytest.mark.parametrize(
    "options, status, causes",
    [
        ("--focus prase", 1, ["matches no function", "the nearest is 'parse'"]),
        ("--focus module:ap_p", 1, ["the nearest is 'app'"]),
        ("--focus parse(", 1, ["a ( is not closed", "the nearest is 'parse'"]),
        ("--label route=/", 1, ["--label 'route=/'", "route is one of /a, /b"]),
        ("--label ruote=/a", 1, ["no label ruote", "size", "the nearest is 'route'"]),
        ("--label route~[a", 1, ["a [ is not closed", "/a, /b"]),
        ("--label size>9", 1, ["size is one of 5, 6"]),
        ("--thread io-3", 1, ["thread is one of ui, io-1, io-2", "the nearest is 'io-1'"]),
        ("--process 7", 1, ["pid is one of 10, 20"]),
        ("--from 20s", 1, ["the last one is at 9.00 s"]),
        ("--focus next --process helper", 1, ["all of the filters together"]),
        ("--type cup", 1, ["it has samples, cpu", "the nearest is 'cpu'"]),
        ("--label size>big", 2, ["needs a number"]),
        ("--label size=9..1", 2, ["backwards"]),
        ("--hide-sytem", 2, ["the nearest is '--hide-system'"]),
    ],
)
def test_a_refusal_says_what_is_there(shop, options, status, causes):
    message = refusal(shop, *options.split(), status=status)
    assert all(cause in message for cause in causes), message


def test_a_range_becomes_the_period(shop, work):
    report(shop, "--from", "1.99s", "--to", "3.99s", "-o", work / "part.pb.gz")
    assert report(work / "part.pb.gz").stdout.startswith("30.0 ms of CPU time in 2.00 s")
    assert stacks(work / "part.pb.gz", "--from", "0.5s") == {"main;operator[]": 20}


def test_a_range_needs_times():
    assert "no times" in refusal("-", "--to", "1s", stdin="a 1\n")


def test_every_thread_has_a_second_in_each_second(work):
    rng, file = random.Random(1), PprofFile(WALL_TYPES)
    for tid in range(1, 40):
        ends = sorted(rng.sample(range(1, 10_000), 5)) + [10_000]
        for start, end in zip([0] + ends, ends):
            file.add(["wait"], end - start, tid=tid, time=end)
    path = file.write(work / "a.pb.gz")
    for start in 0, 1, 4.567, 9:
        found = tables(path, f"--from={start}", f"--to={start + 1}", "--by=tid", "-n0")
        assert [row["total"] for row in found["by"]["tid"]] == [1000 * MS] * 39


def test_since_cuts_a_long_sleep(work):
    file = PprofFile(WALL_TYPES, start_ns=time.time_ns() - 3600 * 10**9, duration_ns=3600 * 10**9)
    path = file.add(["sleep"], 3_600_000, time=3_600_000).write(work / "a.pb.gz")
    assert 500_000 < stacks(path, "--since", "10m")["sleep"] <= 600_000


@pytest.fixture
def layers(work):
    start = ["_start", "__libc_start_main!libc.so.6"]
    vector = "@9#/usr/include/c++/12/bits/stl_vector.h"
    file = PprofFile()
    file.add([*start, "main", f"load > push_back{vector}", "malloc!libc.so.6"], 1)
    file.add([*start, "main", "std::sort<int*> > compare"], 2)
    file.add(["_dl_start!ld-linux-x86-64.so.2"], 4)
    file.add(["[truncated]!", "memcpy!libc.so.6"], 8)
    file.add(["core::hint::spin@1#/rustc/ab/library/core/src/hint.rs", "core::run@1#core.cc"], 16)
    return file.write(work / "a.pb.gz")


def test_hiding_system_code(layers):
    expected = {"main;load": 1, "main;compare": 2, "[hidden]": 4, "[truncated]": 8, "core::run": 16}
    assert stacks(layers, "--hide-system") == expected


def test_hiding_inlined_code(layers):
    assert stacks(layers, "--hide-inlined", "--hide", "^_", "--focus", "^main") == {
        "main;load;malloc": 1,
        "main;std::sort<int*>": 2,
    }


def test_hiding_keeps_every_sample_and_the_marks_of_bad_ones(layers):
    assert stacks(layers, "--hide", ".") == {"[hidden]": 23, "[truncated]": 8}
    assert stacks(layers, "--hide", "module:libc", "--focus", "malloc") == {
        "_start;main;load;push_back": 1
    }


def test_the_cause_of_a_gap_is_not_code(work):
    (work / "gaps.folded").write_text(
        "[unsampled];[lost samples] 10\n"
        "[truncated];[no unwind information];walk 20\n"
        "[truncated];[unknown] 40\n"
        "main;[libc.so.6] 80\n"
    )
    assert stacks(work / "gaps.folded", "--hide", ".") == {
        "[unsampled];[lost samples]": 10,
        "[truncated];[no unwind information]": 20,
        "[truncated]": 40,
        "[hidden]": 80,
    }
    svg = report(work / "gaps.folded", "-o", "svg:-").stdout
    fills = dict(re.findall(r"<title>(\[.*?\]).*?fill='(.*?)'", svg, re.DOTALL))
    assert fills["[lost samples]"] == fills["[unsampled]"] != fills["[libc.so.6]"]
    assert fills["[no unwind information]"] == fills["[truncated]"] != fills["[unknown]"]


def test_what_is_left_out_is_not_in_an_output(layers, work):
    report(layers, "--hide", "load", "--ignore", "compare", "-o", work / "part.pb.gz")
    written = gzip.decompress((work / "part.pb.gz").read_bytes())
    assert b"push_back" in written and b"compare" not in written and b"\x04load" not in written


def test_what_tells_namesakes_apart_need_not_be_typed(work):
    names = "helper (a.c)", "helper2", "T<int>::find(int) const", "T::finder", "Less::operator()"
    file = PprofFile()
    for name in names:
        file.add([name], 1)
    path = file.write(work / "a.pb.gz")
    found = stacks(path, "--focus", "^(helper|T::find|Less::operator)$")
    assert set(found) == {names[0], names[2]}
    for short, whole in ("helper", names[0]), ("find", names[2]):
        assert [row["name"] for row in tables(path, "--callers", short)["calls"]] == [whole]
