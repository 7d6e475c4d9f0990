"""stackbeat_start(), stackbeat_stop() and labels, in whole programs and through Go's pprof."""

from pathlib import Path

import pytest

from support import BUILD, LIBRARY_FLAGS, ROOT, Setting, built, compile_program, compile_text
from support import pprof, read_pprof, record, run

PROGRAMS = Path(__file__).with_name("programs")
STATIC_FLAGS = (f"-I{ROOT}/include", BUILD / "libstackbeat.a", "-lelf", "-lz")


def easy(flags=LIBRARY_FLAGS):
    return compile_program(PROGRAMS / "easy.c", *flags)


def assert_holds_only(path, function, other):
    profile = read_pprof(path)
    assert 60 <= profile.under("main", function) <= 130, profile
    assert profile.under(other) == 0, profile


@pytest.mark.parametrize(
    "scenario", ["change_directory", "exit_without_stop", "end_every_thread", "misuse", "cycle"]
)
def test_the_profile_is_written(scenario, work):
    run([easy(), scenario], cwd=work, setting=Setting.CONTAINER)
    assert_holds_only(work / "profile.pb.gz", "in_parent", "in_child")


@pytest.mark.parametrize("flags", [LIBRARY_FLAGS, STATIC_FLAGS], ids=["shared", "static"])
def test_a_forked_child_has_only_the_profile_that_it_starts(flags, work):
    run([easy(flags), "fork_children"], cwd=work)
    assert_holds_only(work / "profile.pb.gz", "in_parent", "in_child")
    assert_holds_only(work / "child.pb.gz", "in_child", "in_parent")


@pytest.mark.parametrize("flags", [LIBRARY_FLAGS, STATIC_FLAGS], ids=["shared", "static"])
def test_labels_reach_the_library_and_the_recorder_at_once(flags, work):
    recording = record([easy(flags), "label"], cwd=work)
    for path in work / "profile.pb.gz", recording.pprof_path:
        tenant = pprof("-traces", "-tagfocus=tenant=blue", path)
        shard = pprof("-traces", "-tagfocus=shard[2]=7", path)
        assert "in_parent" in tenant and "in_child" not in tenant
        assert "in_child" in shard and "in_parent" not in shard


@pytest.mark.parametrize("kind", ["shared", "static_in_plugin"])
def test_closing_the_library_while_it_runs_is_harmless(kind, work):
    library = built() / "libstackbeat.so"
    if kind == "static_in_plugin":
        library = compile_text("", "-shared", "-fPIC", "-Wl,-u,stackbeat_start", *STATIC_FLAGS)
    run([compile_program(PROGRAMS / "unloader.c"), library], cwd=work)
    assert_holds_only(work / "profile.pb.gz", "in_parent", "in_child")


def test_code_in_a_perf_map_is_named(work):
    run([easy(), "run_listed_code"], cwd=work)
    assert read_pprof(work / "profile.pb.gz").under("main", "compiled", "in_parent") >= 60
