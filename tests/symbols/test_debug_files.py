"""Debug files of the right build are found, no other is used, and a bad one costs only names."""

import os
import random
import re
import shutil
import signal
import socket
import time

import pytest

from support import Process, Setting, open_directory, read_folded, record, run, stackbeat
from symbols import lookup
from symbols.builds import CHAIN, addresses_of, build, split_off_debug_file, stacks


class Release:
    """A stripped program whose debug file is nowhere near it, and a profile of its hot function."""

    def __init__(self, *flags):
        self.binary = build(open_directory(), *flags)
        self.unstripped = shutil.copy(self.binary, open_directory() / "renamed")
        self.profile = lookup.write_profile(self.binary, addresses_of(self.binary, "hot"))
        self.debug_file = split_off_debug_file(self.binary, open_directory() / "app.debug")

    def name(self, *options, **how):
        named, outcome = lookup.symbolize(self.profile, *options, **how)
        return stacks(lookup.read_chains(named)), outcome.stderr


@pytest.fixture(scope="module")
def release():
    return Release()


@pytest.fixture(scope="module")
def recorded(release):
    return record([release.binary, "150"])


@pytest.fixture
def place(release):
    """Puts files where a test says, until it ends."""
    placed = []

    def put(path, contents=None):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(release.debug_file.read_bytes() if contents is None else contents)
        placed.append(path)

    yield put
    for path in placed:
        path.unlink(missing_ok=True)


@pytest.mark.parametrize(
    "pattern",
    [
        "{beside}/app.debug",
        "{beside}/.debug/app.debug",
        "{folder}/app.debug",
        "{folder}{beside}/app.debug",
        "{folder}/.build-id/{id_start}/{id_rest}.debug",
        "{folder}/any/depth/and name",
    ],
)
def test_places(release, place, work, pattern):
    digits = lookup.build_id(release.binary)
    path = pattern.format(
        beside=release.binary.parent, folder=work, id_start=digits[:2], id_rest=digits[2:]
    )
    place(work / path)
    found, messages = release.name("--debug-dir", work, "--list-debug-files")
    assert CHAIN in found
    assert re.search(rf"tried /.*{path.rsplit('/')[-1]}: read", messages)


def test_stale_file_is_rejected(release, place, work):
    other = build(work, "-O1")
    place(release.binary.with_name("app.debug"), other.read_bytes())
    found, messages = release.name("-q")
    assert found == {()}
    assert messages.count("\n") == 1 and "app.debug is from another build" in messages

    found, messages = release.name("-q", "--debug-dir", release.debug_file.parent)
    assert CHAIN in found and messages == ""


def test_debug_link_without_build_id_is_checked_by_its_crc(work):
    binary = build(work, "-Wl,--build-id=none")
    debug_file = split_off_debug_file(binary, work / "app.debug")
    assert record([binary, "80"]).folded.under(*CHAIN[:2]) > 40
    debug_file.write_bytes(debug_file.read_bytes() + b"changed")
    recording = record([binary, "80"])
    assert recording.folded.under("hot") == 0 and "another build" in recording.stderr


def test_embedded_symbols(work):
    binary = build(work)
    profile = lookup.write_profile(binary, addresses_of(binary, "hot"))
    run(["objcopy", "--only-keep-debug", binary, work / "mini"])
    run(["strip", "--strip-debug", work / "mini"])
    run(["xz", work / "mini"])
    run(["objcopy", "--strip-all", f"--add-section=.gnu_debugdata={work}/mini.xz", binary])
    assert {
        stack[0].split(".")[0] for stack in stacks(lookup.read_chains(lookup.symbolize(profile)[0]))
    } == {"hot"}


def test_summary_names_the_module_that_lacks_symbols(release, recorded):
    assert re.search(rf"No symbols for \d+% of the time, in {release.binary} ", recorded.stderr)
    assert lookup.build_id(release.binary) in recorded.stderr and "--debug-dir" in recorded.stderr


@pytest.mark.parametrize("file", ["debug_file", "unstripped"])
def test_symbolize_on_another_machine(release, recorded, work, file):
    profile = shutil.copy(recorded.pprof_path, work / "profile.pb.gz")
    profile.chmod(0o666)
    original = release.binary.read_bytes()
    release.binary.write_bytes(build(work, "-O1").read_bytes())
    try:
        folder = getattr(release, file).parent
        outcome = run(
            [stackbeat(), "symbolize", profile, "--debug-dir", folder], setting=Setting.USER
        )
    finally:
        release.binary.write_bytes(original)
    assert "No symbols" not in outcome.stderr
    run([stackbeat(), "report", profile, "-o", work / "after.folded"])
    after = read_folded(work / "after.folded")
    assert after.share("main", *CHAIN[:2]) > 0.7
    assert abs(after.total - recorded.folded.total) <= len(after.stacks)


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ([], 2, "no profile"),
        (["missing.pb.gz"], 1, "missing.pb.gz"),
        (["a", "b"], 2, "one profile"),
        (["a", "--debug-dir", "nowhere"], 2, "nowhere"),
        (["a", "--debuginfod"], 2, "DEBUGINFOD_URLS"),
        (["a", "-o", "out.doc"], 2, "out.doc"),
        (["stacks.folded"], 1, "no addresses"),
    ],
)
def test_bad_arguments(work, arguments, status, cause):
    (work / "stacks.folded").write_text("main;work 5\n")
    assert cause in run([stackbeat(), "symbolize", *arguments], status=status, cwd=work).stderr
    assert (work / "stacks.folded").read_text() == "main;work 5\n"


def section_span(file, name):
    listing = run(["readelf", "-SW", file], status=None).stdout
    start, size = re.search(rf"\{name} +\w+ +\w+ (\w+) (\w+)", listing).groups()
    return range(int(start, 16), int(start, 16) + int(size, 16))


@pytest.mark.parametrize("damage", ["truncated", ".debug_info", ".debug_abbrev", ".debug_line"])
def test_damage_costs_one_warning_and_no_samples(release, place, damage):
    contents = bytearray(release.debug_file.read_bytes())
    if damage == "truncated":
        del contents[len(contents) // 2 :]
    else:
        span = section_span(release.debug_file, damage)
        contents[span.start : span.stop] = b"\xee" * len(span)
    place(release.binary.with_name("app.debug"), contents)
    recording = record([release.binary, "100"], "-q")
    assert recording.stderr.count("\n") == 1 and "corrupt" in recording.stderr
    assert recording.folded.total >= 90 and recording.folded.under("outer") == 0


def test_random_damage_never_fails_the_command(release, place):
    chance = random.Random(7)
    original = release.debug_file.read_bytes()
    for _ in range(60):
        contents = bytearray(original)
        for _ in range(chance.choice([5, 200])):
            contents[chance.randrange(len(contents))] = chance.randrange(256)
        place(release.binary.with_name("app.debug"), contents)
        assert release.name("-q")[1].count("\n") <= 1


def test_debuginfod_is_used_only_when_asked_for(release, work):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["debuginfod", "-p", port, "-d", ":memory:", "-F", release.debug_file.parent]
    env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "DEBUGINFOD_CACHE_PATH": work / "cache"}
    with Process(command):
        assert release.name(env=env)[0] == {()}
        assert not (work / "cache").exists()
        deadline = time.monotonic() + 30
        while CHAIN not in (result := release.name("--debuginfod", env=env))[0]:
            assert time.monotonic() < deadline, result
            # The client remembers that the server, still scanning, did not have the file.
            shutil.rmtree(work / "cache", ignore_errors=True)
            time.sleep(0.1)
    assert "downloaded debug information for app" in result[1]

    shutil.rmtree(work / "cache")
    found, messages = release.name("--debuginfod", "-q", env=env)
    assert found == {()} and messages.count("debuginfod failed") == 1


def test_ctrl_c_during_a_download_keeps_the_samples(release, work):
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        url = f"http://127.0.0.1:{silent_server.getsockname()[1]}"
        env = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": work / "cache"}
        program = ["sh", "-c", f"{release.binary} 100; echo ended"]
        command = [stackbeat(), "record", "--debuginfod", "-o", "out.folded", "--", *program]
        with Process(command, cwd=work, env=env) as recorder:
            recorder.wait_for_output("ended")
            # Any that comes before the recorder has seen the program end is meant for the program.
            for _ in range(100):
                os.killpg(recorder.pid, signal.SIGINT)
                time.sleep(0.2)
                if (work / "out.folded").exists():
                    break
            outcome = recorder.wait(10)
    assert "naming was interrupted" in outcome.stderr
    assert read_folded(work / "out.folded").total >= 90
