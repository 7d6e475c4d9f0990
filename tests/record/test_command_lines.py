"""The label `command`: what it holds, and where it may go."""

import gzip
import json

import pytest

from support import compile_text, record, run, stackbeat

BURNER = """
    #include "burn.h"
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int argc, char **argv) {
        if (argc > 1 && fork() == 0) burn_ms(atoi(argv[1]));
        else wait(NULL);
    }
"""


def commands(profile):
    report = run([stackbeat(), "report", profile, "--by", "command", "--json", "-n", "0"])
    rows = json.loads(report.stdout)["by"]["command"]
    return {row["value"]: row["total"] / 1e6 for row in rows}


def test_each_process_of_a_build_has_its_own():
    program = compile_text(BURNER)
    script = f"for file in a b c; do {program} 0 $file.c; done; {program} 150 slow.c; true"
    found = commands(record(["sh", "-c", script]).pprof_path)
    assert max(found, key=found.get) == f"{program} 150 slow.c"
    assert {f"{program} 0 {name}.c" for name in "abc"} <= found.keys()


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["agent", "static"])
def test_a_credential_reaches_no_output(work, flags):
    program = compile_text(BURNER, *flags)
    recording = record([program, "200", "--password", "hunter2", "é.txt"], env={"A": "hunter2"})
    assert commands(recording.pprof_path)[f"{program} 200 --password *** é.txt"] > 150
    assert b"hunter2" not in gzip.decompress(recording.pprof_path.read_bytes())
    assert "hunter2" not in recording.stderr


def test_a_long_one_is_cut():
    program = compile_text(BURNER)
    found = commands(record([program, "50", *["argument"] * 5000]).pprof_path)
    command = max(found, key=found.get)
    assert command.endswith(" argument ...") and 16000 < len(command) < 17000


@pytest.mark.parametrize(
    "options, is_kept",
    [
        ("", True),
        ("--no-command-lines", False),
        ("--spool spool", False),
        ("--listen 0", False),
        ("--spool spool --command-lines", True),
    ],
)
def test_only_a_one_off_recording_has_them_by_default(work, options, is_kept):
    recording = record([compile_text(BURNER), "50", "private.txt"], *options.split(), cwd=work)
    files = [recording.pprof_path, *work.glob("spool/*.pb.gz")]
    assert len(files) == 1 + ("spool" in options)
    for file in files:
        assert (b"private.txt" in gzip.decompress(file.read_bytes())) == is_kept
