"""What `report` prints."""

import fcntl
import os
import pty
import struct
import subprocess
import termios

import pytest

from report.commands import refusal, report, rows, stacks
from report.pprof_file import PprofFile, field
from support import stackbeat


def test_top_counts_recursion_once(shop):
    text = report(shop).stdout
    assert text.startswith("100 ms of CPU time in 10.0 s, 100 samples at 1000 Hz\n")
    assert rows(text) == [
        (40, 40, "next"),
        (30, 70, "parse"),
        (20, 20, "operator[]"),
        (10, 100, "main"),
    ]
    assert rows(report(shop, "--total", "-n", "2").stdout) == [(10, 100, "main"), (30, 70, "parse")]


def test_the_default_input_is_that_of_record(shop, work):
    shop.rename(work / "stackbeat.pb.gz")
    assert len(rows(report(cwd=work).stdout)) == 4


def test_tree_indents_where_it_branches(shop):
    assert rows(report(shop, "--tree").stdout) == [
        (10, 100, "main"),
        (0, 70, "|- parse"),
        (40, 40, "|  |- next"),
        (0, 30, "|  `- parse"),
        (30, 30, "|     parse"),
        (20, 20, "`- operator[]"),
    ]
    names = [row[2] for row in rows(report(shop, "--tree", "--min", "35%").stdout)]
    assert names == ["main", "parse", "next"]


def test_lines_show_source(shop, work):
    (work / "src").mkdir()
    source = "".join(f"\tline {number}\x1b\r\n" for number in range(1, 50))
    (work / "src/shop.c").write_text(source)
    text = report(shop, "--lines", "parse", "--source-dir", work).stdout
    assert [(own, total, rest.split()) for own, total, rest in rows(text)] == [
        (30, 30, ["11", "line", r"11\x1b"]),
        (0, 40, ["12", "line", r"12\x1b"]),
        (0, 30, ["14", "line", r"14\x1b"]),
    ]
    assert "shop.c (CHANGED since the recording" in text
    assert [int(line[37:42]) for line in text.splitlines()[4:]] == list(range(7, 19))


def test_lines_without_source_or_function(shop):
    text = report(shop, "--lines", "next").stdout
    assert "/build/src/shop.c (not found" in text and rows(text) == [(40, 40, "   30")]
    assert "no sample is in a function named 'text'" in refusal(shop, "--lines", "text")


def test_lines_take_a_bare_name(work):
    file = PprofFile().add(["ns::Table<int>::find(int) const@7"], 1).add(["unnumbered"], 1)
    path = file.write(work / "a.pb.gz")
    for name in "find", "Table::find", "ns::Table<int>::find(int) const":
        assert rows(report(path, "--lines", name).stdout) == [(50, 50, "    7")]
    assert "no line numbers" in refusal(path, "--lines", "unnumbered")


@pytest.mark.parametrize(
    "options, status, cause",
    [
        ("--focus absent", 1, "no sample passes"),
        ("--focus (", 1, "regular expression"),
        ("--type wall", 1, "it has samples, cpu"),
        ("--label route", 2, "NAME=VALUE"),
        ("--from 3s --to 2s", 2, "later than"),
        ("--from soon", 2, "not a duration"),
        ("--rows -1", 2, "whole number"),
        ("--min nan", 2, "percentage"),
        ("--focus", 2, "--focus needs a value"),
        ("--nonsense", 2, "'--nonsense'"),
        ("-x", 2, "'-x'"),
    ],
)
def test_bad_options(shop, options, status, cause):
    assert cause in refusal(shop, *options.split(), status=status)


def test_merging_keeps_samples_in_place(work):
    start = 1_700_000_000 * 10**9
    late = PprofFile(start_ns=start + 60 * 10**9).add(["late"], 1, time=5).add(["both"], 2, time=5)
    early = PprofFile(start_ns=start).add(["both"], 4, time=5)
    paths = late.write(work / "late.pb.gz"), early.write(work / "early.pb.gz")
    assert stacks(*paths) == {"both": 6, "late": 1}
    assert stacks(*paths, "--from", "60s") == {"both": 2, "late": 1}
    assert "types differ" in refusal(*paths, "-", stdin="a 1\n")


def test_merging_gives_a_function_one_name(work):
    alone = PprofFile().add(["helper@1#a.c"], 1).write(work / "alone.pb.gz")
    both = PprofFile().add(["helper (a.c)@1#a.c"], 2).add(["helper (b.c)@1#b.c"], 4)
    for file in "a.c", "b.c":
        name, symbol = both.string(f"helper ({file})"), both.string("helper")
        old, new = field(2, name) + field(3, name), field(2, name) + field(3, symbol)
        both.tables = [table.replace(old, new) for table in both.tables]
    assert stacks(alone, both.write(work / "both.pb.gz")) == {"helper (a.c)": 3, "helper (b.c)": 4}


def test_a_terminal_gets_names_that_fit(work):
    name = "ns::Table<" + "Argument, " * 30 + "int>::find(A<int>, void (*)())"
    shortened = "ns::Table<>::find(A<int>, void (*)())"
    path = PprofFile().add([name], 2).add(["x" * 200], 1).write(work / "a.pb.gz")
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run([stackbeat(), "report", path], stdout=theirs, check=True)
    os.write(theirs, b"end")
    text = ""
    while not text.endswith("end"):
        text += os.read(ours, 4096).decode().replace("\r", "")
    assert [row[2] for row in rows(text)] == [shortened, "x" * 40 + "..."]
    assert rows(report(path).stdout)[0][2] == name
