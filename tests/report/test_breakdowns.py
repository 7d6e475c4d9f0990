"""--by, --callers, --summary and --json, and every view of other sample types."""

import json
import random
from collections import Counter

import pytest

from report.commands import refusal, report, rows, stacks, tables, totals
from report.pprof_file import MS, WALL_TYPES, PprofFile
from support import run, stackbeat

LIBC = "!libc.so.6"


def test_by_labels(shop):
    names = "process", "pid", "thread", "route", "size"
    found = tables(shop, *(f"--by={name}" for name in names))["by"]
    assert {name: totals(table, "value") for name, table in found.items()} == {
        "process": [("shop", 90), ("helper", 10)],
        "pid": [(10, 90), (20, 10)],
        "thread": [("ui", 70), ("io-1", 20), ("io-2", 10)],
        "route": [("/a", 60), ("/b", 30), (None, 10)],
        "size": [(5, 40), (None, 40), (6, 20)],
    }
    assert report(shop, "--by", "pid", "-n1").stdout.splitlines()[1:] == [
        "            Total  Process",
        "   90.0 ms  90.0%  10 shop",
        "                   and 1 more",
    ]


def test_by_process_pools_and_by_command_tells_apart(work):
    file = PprofFile(WALL_TYPES)
    file.add(["f"], 1, process="cc1", pid=1, command="cc1 a.c", state="running")
    file.add(["f"], 7, process="cc1", pid=2, command="cc1 \x1b.c", state="blocked")
    path = file.write(work / "a.pb.gz")
    assert report(path, "--by", "process").stdout.endswith(
        "8.00 ms 100.0%    1.00 ms    7.00 ms  cc1  (2 processes)\n"
    )
    assert report(path, "--by", "command").stdout.splitlines()[2].endswith(r"  cc1 \x1b.c")
    summary = report(path, "--summary").stdout
    assert " 2 cc1\n" in summary and "--by command" in summary


def test_by_module_and_file(work):
    file = PprofFile().add(["main@1#a.c", "qsort@1#q.c" + LIBC, "less@1#a.c > get@1#a.h"], 6)
    file.add(["main@1#a.c", "qsort@1#q.c" + LIBC], 3).add(["[unsampled]!"], 1, module="mine")
    path = file.write(work / "a.pb.gz")
    assert rows(report(path, "--by", "module").stdout) == [
        (60, 90, "app"),
        (30, 90, "libc.so.6"),
        (10, 10, "[unsampled]"),
    ]
    by_file = rows(report(path, "--by", "file", "--ignore", "unsampled").stdout)
    assert by_file == [(66.7, 66.7, "a.h"), (33.3, 100, "q.c"), (0, 100, "a.c")]
    assert "mine" in report(path, "--by", "label:module").stdout


def test_unknown_names_get_the_nearest(shop):
    assert "the nearest is 'process'" in refusal(shop, "--by", "proces")
    assert "the nearest is 'module'" in refusal(shop, "--by", "modules")
    for option in "--callers", "--lines":
        assert "named 'pasre'; the nearest is 'parse'" in refusal(shop, option, "pasre")
    assert "the nearest is 'report'" in run([stackbeat(), "reprot"], status=2).stderr


def test_callers(shop):
    assert report(shop, "--callers", "parse").stdout.splitlines()[3:] == [
        "   30.0 ms  30.0%    70.0 ms  70.0%  parse  (app)",
        "                                     is called by",
        "                     70.0 ms  70.0%    main  (app)",
        "                     30.0 ms  30.0%    parse  (app)",
        "                                     calls",
        "                     40.0 ms  40.0%    next  (app)",
        "                     30.0 ms  30.0%    parse  (app)",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_sums_agree_with_counting_each_stack(work, seed):
    rng, file, samples = random.Random(seed), PprofFile(), []
    for _ in range(200):
        stack = [rng.choices("abcdefg", k=rng.randint(1, 2)) for _ in range(rng.randint(1, 6))]
        samples.append((sum(stack, []), rng.randint(1, 9)))
        file.add([" > ".join(inlined) for inlined in stack], samples[-1][1])
    own, total, calls, without_a = Counter(), Counter(), Counter(), Counter()
    for stack, weight in samples:
        own[stack[-1]] += weight
        total.update(dict.fromkeys(stack, weight))
        calls.update(dict.fromkeys(zip(stack, stack[1:]), weight))
        without_a[";".join(name for name in stack if name != "a") or "[hidden]"] += weight

    path = file.write(work / "a.pb.gz")
    found = tables(path, "--callers", ".")["calls"]
    assert {row["name"]: row["self"] / MS for row in found} == own
    assert dict(totals(found)) == total
    assert {(f["name"], g): ms for f in found for g, ms in totals(f["callees"])} == calls
    assert {(g, f["name"]): ms for f in found for g, ms in totals(f["callers"])} == calls
    assert stacks(path, "--hide", "a") == without_a


def hot_path(path):
    text = report(path, "--summary").stdout
    return rows(text[text.index("Hot path") :])


def test_the_hot_path_is_the_programs_own(work):
    start = ["_start", "__libc_start_main" + LIBC, "main"]
    allocation = ["malloc" + LIBC, "_int_malloc" + LIBC]
    file = PprofFile().add([*start, "parse", "parse", "item", "parse", *allocation], 60)
    file.add([*start, "print", "tiny"], 2).add([*start, "print"], 23)
    file.add(["[unsampled]!", "[exec and dynamic linking]!"], 15)
    path = file.write(work / "a.pb.gz")
    assert hot_path(path) == [
        (0, 85, "|- main"),
        (0, 60, "|  |- parse"),
        (60, 60, "|  |  malloc"),
        (23, 25, "|  `- print"),
        (0, 15, "`- [unsampled]"),
        (15, 15, "   [exec and dynamic linking]"),
    ]
    assert "[exec and dynamic linking]  (unsampled)" in report(path).stdout


def test_a_long_hot_path_keeps_where_it_parts(work):
    trunk = ["main", *(f"step{i}" for i in range(40)), "dispatch"]
    file = PprofFile().add([*trunk, "left"], 6).add([*trunk, "right"], 4)
    names = [row[2] for row in hot_path(file.write(work / "a.pb.gz"))]
    assert len(names) == 14 and names[0] == "main" and names[1].startswith("... step")
    assert names[-3:] == ["dispatch", "|- left", "`- right"]


def test_the_summary_splits_processes_and_says_who_waits(work):
    file = PprofFile(WALL_TYPES)
    wait = ["clone3" + LIBC, "take_job", "pthread_cond_wait" + LIBC, "futex_wait" + LIBC]
    for tid in 2, 3:
        file.add(wait, 40, state="blocked", thread="pool", tid=tid, process="db", pid=1)
    file.add(["poll" + LIBC], 15, state="blocked", thread="idle", tid=4, process="sh", pid=4)
    file.add(["main", "sort"], 5, state="running", thread="db", tid=1, process="db", pid=1)
    path = file.write(work / "a.pb.gz")
    text = report(path, "--summary").stdout
    assert "80.0%       2  take_job in pthread_cond_wait  (such as pool)" in text
    assert "futex_wait" not in text and "clone3" not in text
    summary = tables(path, "--summary")["summary"]
    assert [(row["name"], row["in"]) for row in summary["waits"]] == [
        ("take_job", "pthread_cond_wait"),
        (None, "poll"),
    ]
    assert totals(summary["hot_path"]) == [("main", 5), ("sort", 5)]
    assert totals(summary["by"]["process"], "value") == [("db", 85), ("sh", 15)]


def test_json_has_every_table(shop):
    top = tables(shop, "-n1")
    assert top["version"] == 1
    assert top["profile"].items() >= {"type": "cpu", "total": 100 * MS, "clock": None}.items()
    (hottest,) = top["functions"]
    assert hottest == {"name": "next", "module": "app", "self": 40 * MS, "total": 40 * MS}
    found = tables(shop, "--tree", "--lines", "next")
    assert [(row["depth"], row["name"]) for row in found["tree"]][:3] == [
        (0, "main"),
        (1, "parse"),
        (2, "next"),
    ]
    assert found["lines"][0]["source"] == "missing"
    assert found["lines"][0]["lines"] == [
        {"line": 30, "self": 40 * MS, "total": 40 * MS, "text": None}
    ]


def test_json_is_whole_or_absent(shop):
    failed = report(shop, "--json", "--tree", "--callers", "absent", status=1)
    assert failed.stdout == "" and "'absent'" in failed.stderr
    assert "standard output" in refusal(shop, "--json", "-o", "folded:-", status=2)


TYPES = {"alloc_space": "bytes", "alloc_objects": "count", "delay": "nanoseconds"}


@pytest.mark.parametrize(
    "name, weight, text",
    [("alloc_space", 3072, "3.00 KiB"), ("alloc_objects", 12, "12"), ("delay", 700, "700 ns")],
)
def test_every_view_of_another_type(work, name, weight, text):
    file = PprofFile([("samples", "count"), *TYPES.items(), ("cpu", "nanoseconds")])
    file.add(["main@1", "spin@2"], 1, [50, 0, 0, 0, 50 * MS], thread="busy", tid=1, time=100)
    file.add(["main@1", "grow@3"], 1, [0, 3072, 12, 700, 0], thread="hungry", tid=2, time=200)
    chosen = file.write(work / "a.pb.gz"), "--type", name
    views = "-n9", "--summary", "--tree", "--by=thread", "--by=file", "--callers=main"
    for view in *views, "--lines=main", "--hide=main", "--from=150ms":
        heading, table = report(*chosen, view).stdout.split("\n", 1)
        assert heading.startswith(f"{text} {name} in") and "Hz" not in heading
        assert f" {text} 100.0%" in table and "spin" not in table and "busy" not in table
    assert stacks(*chosen) == {"main;grow": weight}

    endings = "svg", "html", "json", "speedscope.json", "pb.gz"
    report(*chosen, *(f"--output={work}/out.{ending}" for ending in endings))
    assert stacks(work / "out.pb.gz") == {"main;grow": weight}
    assert f"{text}, 100.0%" in (work / "out.svg").read_text()
    (thread,) = json.loads((work / "out.speedscope.json").read_text())["profiles"]
    assert thread["weights"] == [weight] and thread["unit"] == TYPES[name].replace("count", "none")
    (thread,) = json.loads((work / "out.json").read_text())["threads"]
    assert thread["name"] == "hungry" and thread["samples"]["data"]
