"""The statistics of `diff`, on seeded profiles whose truth is known."""

import json
import math
import os
import random
import re
from collections import Counter

import pytest

from report.pprof_file import MS, WALL_TYPES, PprofFile, field, message
from report.test_diff import diff, verdicts, write
from support import compile_text, record, run, stackbeat

START_NS = 1_700_000_000 * 10**9
# A second of work: a few hot functions and a long tail.
PROGRAM = {"sort": 350, "index": 250, "checksum": 100} | {f"f{i}": 60 / i for i in range(1, 84)}


def as_json(*arguments):
    outcome = diff(*arguments, "--json", "-n", "0", status=None)
    assert outcome.status in (0, 1, 3), outcome.stderr
    return json.loads(outcome.stdout) | {"status": outcome.status}


def grown(found):
    rows = [("[all]", found["all"])]
    rows += [(row["name"], row[kind]) for row in found["functions"] for kind in ("self", "total")]
    return {name for name, change in rows if change["verdict"] == "grew"}


def sampled_run(rng, path, program, speed=1.0, **how):
    """A sample falls every millisecond, on a function picked by its share of the time."""
    count = round(speed * sum(program.values()))
    counts = Counter(rng.choices(list(program), list(program.values()), k=count))
    return write(path, counts, comments=["stackbeat: clock=perf"], **how)


def folder(path, rng, program, runs=8, spread=0.01, speed=1.0, first_s=0):
    path.mkdir()
    for i in range(runs):
        its_speed, start_ns = speed * rng.gauss(1, spread), START_NS + (first_s + 2 * i) * 10**9
        sampled_run(rng, path / f"{i}.pb.gz", program, its_speed, start_ns=start_ns)
    return path


@pytest.mark.parametrize("slowdowns", [[1], [1, 1, 1.1, 1.3]], ids=["quiet", "busy"])
def test_eight_runs_catch_three_percent_and_seldom_cry_wolf(work, slowdowns):
    rng, comparisons = random.Random(2), 100

    def pool(name, program):
        paths = [work / f"{name}{i}.pb.gz" for i in range(120)]
        speeds = [rng.choice(slowdowns) * rng.gauss(1, 0.02) for _ in paths]
        return [sampled_run(rng, path, program, speed) for path, speed in zip(paths, speeds)]

    def side(name, paths):
        (work / name).mkdir()
        for path in paths:
            os.link(path, work / name / path.name)
        return work / name

    usual, slower = pool("a", PROGRAM), pool("b", PROGRAM | {"checksum": 130})
    alarms = marks = caught = 0
    for i in range(comparisons):
        drawn = rng.sample(usual, 16)
        before = side(f"before{i}", drawn[:8])
        rerun = as_json(before, side(f"again{i}", drawn[8:]), "--threshold=2")
        planted = as_json(before, side(f"after{i}", rng.sample(slower, 8)), "--threshold=2")
        alarms += rerun["status"] == 1
        marks += bool(grown(rerun))
        caught += planted["status"] == 1
        assert planted["status"] != 0
    assert alarms <= marks <= 0.05 * comparisons and caught >= 0.9 * comparisons


def test_thousands_of_functions_raise_no_more_alarms(work):
    rng, program = random.Random(3), {f"f{i}": 10 for i in range(3000)}
    runs = [sampled_run(rng, work / f"{i}.pb.gz", program) for i in range(8)]
    assert not any(grown(as_json(before, after)) for before, after in zip(runs, runs[1:]))


def test_the_runs_asked_for_are_enough(work):
    rng = random.Random(4)

    def compare(runs):
        sides = [folder(work / f"{side}{runs}", rng, PROGRAM, runs, 0.04) for side in "ab"]
        return diff(*sides, "--threshold=2", status=None)

    few = compare(8)
    assert few.status == 3 and "cannot tell" in few.stderr
    needed = int(re.search(r"about (\d+) runs a side", few.stderr)[1])
    assert 30 <= needed <= 150 and compare(needed).status == 0


def test_the_smallest_change_is_the_line_between_passing_and_doubt(work):
    rng = random.Random(5)
    before, after = (folder(work / side, rng, PROGRAM, spread=0.04) for side in "ab")
    found = as_json(before, after)
    smallest = found["resolution_percent"]
    assert f"could have shown, wherever it fell, is {smallest:.1f}%" in diff(before, after).stdout
    diff(before, after, f"--threshold={smallest + 0.01}")
    diff(before, after, f"--threshold={smallest - 0.01}", status=3)
    slower = folder(work / "c", rng, PROGRAM, spread=0.04, speed=1 + 2 * smallest / 100)
    assert "the whole profile grew" in diff(before, slower, "--threshold=2", status=1).stderr


def test_one_run_a_side_passes_only_what_it_resolves(work):
    rng = random.Random(6)
    before = sampled_run(rng, work / "a.pb.gz", PROGRAM)
    after = sampled_run(rng, work / "b.pb.gz", PROGRAM | {"checksum": 130})
    assert "runs a side" in diff(before, after, "--threshold=2", status=3).stderr
    long, as_long, longer = (write(work / f"{n}.pb.gz", {"f": n}) for n in (90000, 90500, 97000))
    assert "one run a side" in diff(long, as_long, "--threshold=5").stdout
    assert "up by 7.8%" in diff(long, longer, "--threshold=5", status=3).stderr


def test_what_varies_between_runs_is_noise(work):
    for side, collections in ("a", [100, 900, 200, 700]), ("b", [800, 300, 1000, 600]):
        (work / side).mkdir()
        for i, collect in enumerate(collections):
            write(work / side / f"{i}.pb.gz", {"collect": collect, "steady": 5000})
    assert verdicts(work / "a", work / "b")["collect"] == "noise"
    assert verdicts(work / "a/0.pb.gz", work / "b/0.pb.gz")["collect"] == "grew"


@pytest.mark.parametrize("faster", [["index"], ["sort", "index"], list(PROGRAM)[3:]])
def test_what_got_faster_does_not_make_the_rest_look_slower(work, faster):
    rng, long = random.Random(7), {name: 20 * ms for name, ms in PROGRAM.items()}
    before = folder(work / "a", rng, long, spread=0.05)
    after = folder(work / "b", rng, long | {name: 0.7 * long[name] for name in faster}, spread=0.05)
    assert not grown(as_json(before, after))
    assert verdicts(before, after)[faster[0]] == "shrank"


def test_a_large_gain_does_not_lower_the_bar_for_the_rest(work):
    rng, program = random.Random(13), {f"f{i}": 50 for i in range(200)}
    before = sampled_run(rng, work / "a.pb.gz", program | {"waste": 8000})
    assert not grown(as_json(before, sampled_run(rng, work / "b.pb.gz", program)))


def test_a_machine_that_drifts_between_the_sides_is_no_regression(work):
    rng = random.Random(8)
    before = folder(work / "a", rng, PROGRAM)
    in_turn = folder(work / "b", rng, PROGRAM, speed=1.08, first_s=1)
    later = folder(work / "c", rng, PROGRAM, speed=1.08, first_s=60)
    diff(before, in_turn, "--threshold=5", status=1)
    assert "record them in turn" in diff(before, later, "--threshold=5", status=3).stdout
    planted = folder(work / "d", rng, PROGRAM | {"checksum": 140}, speed=1.08, first_s=60)
    assert "checksum grew" in diff(before, planted, "--threshold=2", status=1).stderr


def test_sides_may_differ_in_their_number_of_runs(work):
    rng = random.Random(9)
    many, few = folder(work / "a", rng, PROGRAM, 12), folder(work / "b", rng, PROGRAM, 3)
    slower = sampled_run(rng, work / "c.pb.gz", PROGRAM | {"checksum": 200})
    assert set(verdicts(many, few).values()) == {"noise"}
    assert re.search(r"Before: 12 runs of (99\d ms|1.0\d s)", diff(many, few).stdout)
    assert "checksum grew" in diff(many, slower, "--threshold=5", status=1).stderr
    assert verdicts(slower, many)["checksum"] == "shrank"


def test_normalized_runs_compare_shares(work):
    rng = random.Random(10)
    before = folder(work / "a", rng, PROGRAM, spread=0.2)
    after = folder(work / "b", rng, PROGRAM | {"checksum": 150}, spread=0.2, speed=3)
    assert grown(as_json(before, after, "--normalize")) == {"checksum"}


def test_a_heavy_sample_is_one_sample(work):
    before = write(work / "a.pb.gz", {"sort": 5000, "free": 300})
    heavy = PprofFile().add(["main", "sort"], 5000).add(["main", "free"], 300)
    after = heavy.add(["main", "free"], 1, values=[1, 640 * MS]).write(work / "b.pb.gz")
    outcome = diff(before, after, "--threshold=2", status=3)
    assert re.search(r"After: the rate was .* stands for 640 periods", outcome.stdout)
    assert verdicts(before, after)["free"] == "noise"
    assert verdicts(before, write(work / "c.pb.gz", {"sort": 5000, "free": 940}))["free"] == "grew"


def test_what_a_low_rate_missed_is_not_new(work):
    coarse = PprofFile().add(["main", "sort"], 50, values=[50, 1000 * MS]).write(work / "a.pb.gz")
    fine = write(work / "b.pb.gz", {"sort": 970, "rare": 30})
    assert verdicts(coarse, fine)["rare"] == "noise"


def test_lost_samples_are_not_a_change(work):
    whole = write(work / "a.pb.gz", {"sort": 6000, "index": 4000})
    lossy = PprofFile().add(["main", "sort"], 3000).add(["main", "index"], 2000)
    lossy = lossy.add(["[unsampled]!"], 0, values=[0, 5000 * MS]).write(work / "b.pb.gz")
    for pair in (whole, lossy), (lossy, whole):
        found = as_json(*pair, "--threshold=5")
        assert found["status"] == 3 and grown(found) <= {"[unsampled]"}
        assert any("50% of the time is unsampled" in note for note in found["notes"])


def test_a_wait_is_not_hidden_by_idle_threads():
    source = """
        #include <poll.h>
        #include <pthread.h>
        #include <stdlib.h>
        #include <unistd.h>
        static void *idle(void *unused) { pause(); return unused; }
        int main(int argc, char **argv) {
            pthread_t thread;
            for (int i = 0; i < 50; i++) pthread_create(&thread, NULL, idle, NULL);
            poll(NULL, 0, atoi(argv[1]));
            usleep(1000 * (1500 - atoi(argv[1])));
        }
    """
    program = compile_text(source)
    paths = [record([program, ms], "--mode", "wall").pprof_path for ms in (100, 1400)]
    complaint = diff(*paths, "--threshold=10", status=1).stderr
    assert re.search(r"poll\w* grew by .* threads' time", complaint)


def test_a_long_sleep_is_measured_and_brief_ones_are_sampled(work):
    def profile(name, sleep_ms, step_ms):
        file = PprofFile(WALL_TYPES, duration_ns=0)
        for ms in range(1, sleep_ms + 1):
            file.add(["main", "poll"], 1, state="blocked", tid=1, time=ms * step_ms)
        return file.write(work / name)

    assert verdicts(profile("a", 40, 1), profile("b", 60, 1))["poll"] == "grew"
    assert verdicts(profile("c", 40, 5), profile("d", 60, 5))["poll"] == "noise"


HEAP_TYPES = [(f"{kind}_{half}", unit) for kind in ("alloc", "inuse")
              for half, unit in (("objects", "count"), ("space", "bytes"))]
HEAP_INTERVAL = 512 * 1024


def heap(rng, path, sites):
    """Samples as Go does. A site is its block size, and its blocks allocated and still in use."""
    file = PprofFile(HEAP_TYPES)
    file.tables += [field(11, message(file.string("space"), file.string("bytes")))]
    file.tables += [field(12, HEAP_INTERVAL)]
    for name, (size, allocated, in_use) in sites.items():
        chance, values = -math.expm1(-size / HEAP_INTERVAL), []
        for blocks in allocated, in_use:
            picked = round(rng.gauss(blocks * chance, math.sqrt(blocks * chance * (1 - chance))))
            values += [round(picked / chance), round(picked / chance * size)]
        file.add(["main", name], 1, values=values)
    return file.write(path)


@pytest.mark.parametrize("kind", [name for name, _ in HEAP_TYPES])
def test_each_type_of_a_heap_profile(work, kind):
    rng = random.Random(11)
    sites = {f"small{i}": (64, 400_000, 200_000) for i in range(30)}
    before = heap(rng, work / "a", sites | {"churn": (64, 10**6, 10**5), "big": (1 << 24, 9, 1)})
    after = heap(rng, work / "b", sites | {"churn": (64, 10**7, 10**5), "big": (1 << 24, 9, 8)})
    found = verdicts(before, after, "--type", kind)
    changed = {name for name, verdict in found.items() if verdict != "noise"} - {"[all]"}
    assert changed == ({"churn"} if kind.startswith("alloc") else {"big"})


def test_a_spool_is_one_run(work):
    program = compile_text('#include "burn.h"\nint main(void) { burn_ms(50); }')
    for _ in range(2):
        run([stackbeat(), "record", "--spool", work / "spool", "--", program])
    (work / "runs").mkdir()
    for i, window in enumerate((work / "spool").glob("*.pb.gz")):
        os.link(window, work / f"runs/{i}.pb.gz")
    found = as_json(work / "spool", work / "runs")
    (whole,), runs = found["before"]["runs"], found["after"]["runs"]
    assert len(runs) >= 2 and whole["total"] == sum(each["total"] for each in runs)
    assert any("--normalize" in note for note in found["notes"])


def test_a_folder_as_users_leave_it(work):
    for side in "ab":
        (work / side).mkdir()
        for i in range(3):
            (work / side / f"run {i}.folded").write_text("main;f 100\n")
        (work / side / "notes.txt").write_text("not a profile")
    for i in range(3):
        write(work / f"{i}.pb.gz", {"f": 100})
        (work / f"b/run {i}.pb.gz").symlink_to(work / f"{i}.pb.gz")
    (work / "b/cut.pb.gz").write_bytes((work / "0.pb.gz").read_bytes()[:40])
    outcome = diff(work / "a", work / "b", "--type=samples")
    assert outcome.stdout.count("3 runs of 100") == 2 and "cut.pb.gz" in outcome.stderr
    assert diff(work / "a", work / "a", "--focus=(f", status=2).stderr.count("\n") == 1


def test_a_graph_of_folders_agrees_with_the_table(work):
    for side, collections, parse in ("a", [100, 900, 500], 200), ("b", [300, 1100], 800):
        (work / side).mkdir()
        for i, collect in enumerate(collections):
            write(work / side / f"{i}.pb.gz", {"collect": collect, "parse": parse, "steady": 5000})
    found = verdicts(work / "a", work / "b", "-o", work / "d.svg")
    assert (found["collect"], found["parse"]) == ("noise", "grew")
    graph = (work / "d.svg").read_text()
    assert "collect\n500 ms before, 700 ms after, within noise<" in graph
    assert "parse\n200 ms before, 800 ms after<" in graph


def test_json_holds_the_table_and_the_gate(work):
    rng = random.Random(12)
    before = folder(work / "a", rng, PROGRAM, 4)
    after = folder(work / "b", rng, PROGRAM | {"checksum": 200}, 5)
    found = as_json(before, after, "--threshold=5")
    assert (found["version"], found["status"], found["normalized"]) == (1, 1, False)
    assert found["gate"] == {
        "threshold_percent": 5,
        "verdict": "failed",
        "name": "checksum",
        "growth_percent": pytest.approx(10, abs=2),
        "runs_needed": None,
    }
    totals = [each["total"] for each in found["after"]["runs"]]
    assert (found["after"]["path"], len(totals)) == (str(after), 5)
    assert found["all"]["after"] == pytest.approx(sum(totals) / 5)
    table = [(row["name"], row["self"]["verdict"]) for row in found["functions"]]
    assert table == list(verdicts(before, after).items())[1:]
    for change in (row[kind] for row in found["functions"] for kind in ("self", "total")):
        is_within = abs(change["after"] - change["before"]) <= change["margin"]
        assert is_within == (change["verdict"] == "noise")
    cut = json.loads(diff(before, after, "--json", "--total", "-n", "2").stdout)
    assert cut["gate"] is None
    assert {row["name"] for row in cut["functions"]} == {"main", "checksum"}
