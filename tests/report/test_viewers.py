"""Loads the JSON formats into the real viewers, which `npm ci` installs."""

import contextlib
import json
import time
from pathlib import Path

from report.commands import report
from report.pprof_file import WALL_TYPES, PprofFile
from support import ROOT, Process, run


@contextlib.contextmanager
def firefox_profiler(path):
    # Without this, the viewer asks Mozilla's server for symbols.
    env = {"PROFILER_CLI_NO_SYMBOLICATE": "1", "PROFILER_CLI_SESSION_DIR": path.parent / "session"}
    viewer = ROOT / "node_modules/.bin/profiler-cli"

    def ask(*arguments):
        return json.loads(run([viewer, *arguments, "--session", "test", "--json"], env=env).stdout)

    # Its `load` command gives the daemon only half a second to start, too little on a busy machine.
    with Process([viewer, "--daemon", path, "--session", "test"], env=env):
        # A query that comes too early deletes the daemon's socket.
        log, deadline = path.parent / "session/test.log", time.monotonic() + 60
        while not (log.exists() and "Profile loaded" in log.read_text()):
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        yield ask


def samples_by_function(answer):
    return {
        function["nameWithLibrary"]: (function["selfSamples"], function["totalSamples"])
        for function in answer["functions"]
    }


def test_firefox_profiler(shop, work):
    report(shop, "-o", work / "shop.json")
    with firefox_profiler(work / "shop.json") as ask:
        threads = ask("thread", "list")["threads"]
        functions = ask("thread", "functions", "--thread", threads[0]["threadHandle"])
    assert [(thread["processName"], thread["name"], thread["tid"]) for thread in threads] == [
        ("shop", "ui", 10),
        ("shop", "io-1", 11),
        ("helper", "io-2", 20),
    ]
    assert samples_by_function(functions) == {
        "app!main": (0, 70),
        "app!parse": (30, 70),
        "app!next": (40, 40),
    }


def test_firefox_profiler_takes_blocked_time_for_idle(work):
    file = PprofFile(WALL_TYPES).add(["main", "read"], 5, state="running", time=5)
    file.add(["main", "read"], 95, state="blocked", time=100)
    report(file.write(work / "a.pb.gz"), "-o", work / "a.json")
    with firefox_profiler(work / "a.json") as ask:
        assert samples_by_function(ask("thread", "functions"))["app!read"] == (5, 5)
        everything = ask("thread", "functions", "--include-idle")
    assert samples_by_function(everything)["app!read"] == (100, 100)


def test_gecko_rows_suit_perfetto(shop):
    text = report(shop, "-o", "json:-").stdout
    assert text.startswith('{"meta"')
    times = [row[1] for row in json.loads(text)["threads"][0]["samples"]["data"]]
    assert times == [*range(61, 101), *range(1971, 2001)]


def test_speedscope(shop, work):
    path = work / "shop.speedscope.json"
    report(shop, "-o", path)
    tables = json.loads(run(["node", Path(__file__).with_name("speedscope_table.js"), path]).stdout)
    assert list(tables) == ["ui (tid 10)", "io-1 (tid 11)", "io-2 (tid 20)"]
    shown = tables["ui (tid 10)"]
    assert {name: (own.split()[0], total.split()[0]) for total, own, name in shown} == {
        "next": ("40.00ms", "40.00ms"),
        "parse": ("30.00ms", "70.00ms"),
        "main": ("0.00ns", "70.00ms"),
    }
