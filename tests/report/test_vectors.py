"""The cases in tests/vectors, which the page's tests run too."""

import json

import pytest

from report.commands import refusal, report, tables
from report.pprof_file import MS, PprofFile
from support import ROOT, open_directory


def vectors(name):
    return json.loads((ROOT / "tests/vectors" / name).read_text())


PATTERNS = vectors("patterns.json")


@pytest.fixture(scope="module")
def functions():
    """One sample for each function."""
    file = PprofFile()
    for function in PATTERNS["functions"]:
        file.add([f"{function['name']}!{function['module']}"], 1)
    return file.write(open_directory() / "functions.pb.gz")


@pytest.mark.parametrize("case", PATTERNS["cases"], ids=lambda case: case["pattern"])
def test_patterns(functions, case):
    if case.get("error"):
        for option in "--focus", "--hide", "--callers":
            assert "not a regular expression: " in refusal(functions, option, case["pattern"])
        return
    everything = {function["name"] for function in PATTERNS["functions"]}
    left = tables(functions, "-n0", "--ignore", case["pattern"])["functions"]
    assert everything - {row["name"] for row in left} == set(case["matches"])


@pytest.mark.parametrize("vector", vectors("ranges.json"), ids=lambda vector: vector["name"])
def test_ranges(work, vector):
    scale = MS if vector["unit"] == "nanoseconds" else 1
    file = PprofFile(
        [("weight", vector["unit"])],
        duration_ns=vector["duration_ms"] * MS,
        comments=[f"stackbeat: time_resolution_ns={vector['resolution_ms'] * MS}"],
    )
    for sample in vector["samples"]:
        file.add([sample["function"]], 1, [sample["weight"] * scale], time=sample["time_ms"])
    path = file.write(work / "a.pb.gz")
    for case in vector["cases"]:
        rows = tables(path, f"--from={case['from_ms']}ms", f"--to={case['to_ms']}ms")["functions"]
        assert {row["name"]: row["total"] / scale for row in rows} == case["weights"], case


@pytest.mark.parametrize("case", vectors("units.json"), ids=lambda case: case["text"])
def test_units(work, case):
    file = PprofFile([("weight", case["unit"])]).add(["f"], 1, [case["weight"]])
    expected = case["text"].replace("µ", "u").replace(",", "")
    assert report(file.write(work / "a.pb.gz")).stdout.startswith(f"{expected} weight")
