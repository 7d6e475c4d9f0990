import random
import re
from collections import Counter

import pytest

from report.pprof_file import WALL_TYPES, PprofFile, field
from support import compile_text, record, run, stackbeat


def write(path, counts, **how):
    file = PprofFile(**how)
    for name, count in counts.items():
        file.add(["main", name], count)
    return file.write(path)


def diff(*arguments, status=0):
    return run([stackbeat(), "diff", *arguments], status=status)


def verdicts(*arguments):
    text = diff(*arguments, "-n", "0").stdout
    return {name: verdict for verdict, name in re.findall(r"  (grew|shrank|noise) +(.*)", text)}


@pytest.fixture
def pair(work):
    before = write(work / "before.pb.gz", {"steady": 9000, "slower": 500, "gone": 400, "rare": 1})
    after = write(work / "after.pb.gz", {"steady": 8700, "slower": 1000, "fresh": 200, "rare": 4})
    return before, after


def test_real_changes_come_first(pair):
    assert list(verdicts(*pair).items()) == [
        ("[all]", "noise"),
        ("slower", "grew"),
        ("gone", "shrank"),
        ("fresh", "grew"),
        ("steady", "noise"),
        ("rare", "noise"),
    ]
    assert re.search(r"500 ms +1.00 s +\+500 ms +\+100.0% +grew +slower", diff(*pair).stdout)
    assert verdicts(*pair, "--total")["main"] == "noise"


def test_the_threshold_sets_the_status(pair):
    assert "slower grew by 5.0%" in diff(*pair, "--threshold", "5", status=1).stderr
    diff(*pair, "--threshold", "5.1%")
    diff(*pair, "--threshold", "4", "--focus", "steady|rare|gone")


def test_a_filter_may_empty_one_side(pair):
    assert verdicts(*pair, "--focus", "gone") == {"[all]": "shrank", "gone": "shrank"}
    assert "from nothing" in diff(*pair, "--focus=fresh", "--threshold=50", status=1).stderr
    assert "no sample passes" in diff(*pair, "--focus=absent", status=2).stderr


def test_growth_that_is_spread_thin_counts(work):
    before = write(work / "a.pb.gz", {f"f{i}": 20 for i in range(200)})
    after = write(work / "b.pb.gz", {f"f{i}": 24 for i in range(200)})
    assert "whole profile grew by 20.0%" in diff(before, after, "--threshold=10", status=1).stderr
    diff(before, after, "--threshold=1", "--normalize")


def test_two_runs_of_one_program_are_noise(work):
    rng, names = random.Random(1), [f"f{i}" for i in range(500)]
    weights = [1 / rank for rank in range(1, 501)]
    runs = [write(work / name, Counter(rng.choices(names, weights, k=50_000))) for name in "ab"]
    assert set(verdicts(*runs).values()) == {"noise"}


def test_functions_match_across_rebuilds(work):
    old = {"f.isra.0": 500, "g::h0123456789abcdef": 500, "app+0x10": 300, "app+0x80": 200}
    new = {"f.constprop.1": 500, "g::hfedcba9876543210": 500, "app+0x20": 200, "app+0x80": 300}
    before = write(work / "a.pb.gz", old)
    rebuilt = verdicts(before, write(work / "b.pb.gz", new, build_id="cd34"))
    assert rebuilt == dict.fromkeys(["[all]", "f", "g", "app [unnamed]"], "noise")
    assert verdicts(before, write(work / "c.pb.gz", new))["app+0x80"] == "grew"


def test_a_function_matches_whether_or_not_its_namesake_was_sampled(work):
    alone = PprofFile().add(["helper@1#a.c"], 900).write(work / "alone.pb.gz")
    both = PprofFile().add(["helper (a.c)@1#a.c"], 900).add(["helper (b.c)@1#b.c"], 1)
    name, symbol = both.string("helper (a.c)"), both.string("helper")
    old, new = field(2, name) + field(3, name), field(2, name) + field(3, symbol)
    both.tables = [table.replace(old, new) for table in both.tables]
    found = verdicts(alone, both.write(work / "both.pb.gz"))
    assert found == dict.fromkeys(["[all]", "helper (a.c)", "helper (b.c)"], "noise")


def test_recordings_of_two_builds():
    source = """
        #include "burn.h"
        FRAME void steady(void) { burn_ms(150); }
        FRAME void slower(void) { burn_ms(MS); }
        int main(void) { steady(); slower(); }
    """
    paths = [record([compile_text(source, f"-DMS={ms}")]).pprof_path for ms in (20, 300)]
    found = verdicts(*paths, "--total")
    assert (found["steady"], found["slower"]) == ("noise", "grew")


def test_differential_graphs(pair, work):
    diff(*pair, "-o", work / "d.svg", "-o", work / "d.html", "--threshold", "1", status=1)
    assert "slower" in (work / "d.svg").read_text() and (work / "d.html").stat().st_size
    assert diff(*pair, "-o", "svg:-").stdout == (work / "d.svg").read_text()


def test_trouble_is_not_a_regression(pair, work):
    wall = write(work / "wall.pb.gz", {"f": 1}, types=WALL_TYPES)
    assert "cannot compare cpu/nanoseconds" in diff(pair[0], wall, status=2).stderr
    assert "absent" in diff(pair[0], work / "absent", status=2).stderr
    (work / "empty").mkdir()
    assert "has no .pb.gz" in diff(pair[0], work / "empty", status=2).stderr
    assert "two profiles" in diff(pair[0], status=2).stderr
    assert ".html or .svg" in diff(*pair, "-o", work / "d.folded", status=2).stderr
