"""`record --heap`."""

import os
import re
import signal

import pytest

from heaps import ALLOCATORS, EVERY, GO_TYPES, HERE, MIB, Heap, error_bound, preloading
from heaps import record_heap, scene
from support import Process, Setting, compile_program, compile_text, pprof, run, stackbeat

ENTRY_POINT_FLAGS = ("-std=c++17", "-fno-builtin", "-fno-optimize-sibling-calls", "-w", "-ldl")


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_entry_point_counts_once(allocator):
    program = compile_program(HERE / "cpp/entry_points.cc", *ENTRY_POINT_FLAGS)
    outcome, heap = record_heap([*preloading(allocator), program, allocator], *EVERY)
    claims = heap.check_claims(outcome.stdout)
    assert (f"of_{allocator}" in claims) == ("looked_up" in claims) == (allocator != "glibc")
    sizes = {s.labels["bytes"] for s in heap.samples if s.stack[0] == "operators" and s.values[3]}
    assert sizes == {1 << n for n in range(13)}


@pytest.mark.parametrize("binding", ["-Wl,-z,now", "-Wl,-z,lazy"])
def test_an_allocator_that_the_program_links(binding):
    flags = (*ENTRY_POINT_FLAGS, binding, "-Wl,--no-as-needed", "-l:" + ALLOCATORS["jemalloc"])
    program = compile_program(HERE / "cpp/entry_points.cc", *flags)
    outcome, heap = record_heap([program, "jemalloc"], *EVERY, setting=Setting.CONTAINER)
    assert "of_jemalloc" in heap.check_claims(outcome.stdout)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_c_program_loads_a_plugin_in_cpp(allocator):
    plugin = 'extern "C" char *plugin() { char *block = new char[99]; *block = 1; return block; }'
    host = """
        #include <dlfcn.h>
        int main(int count, char **words) {
            return !((char *(*)(void))dlsym(dlopen(words[1], RTLD_NOW), "plugin"))();
        }
    """
    command = [compile_text(host, "-ldl"), compile_text(plugin, "-shared", "-fPIC", file="plugin.cc")]
    _, heap = record_heap([*preloading(allocator), *command], *EVERY)
    assert heap.go_values("plugin") == [1, 99, 1, 99]


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_mappings(allocator):
    outcome, heap = record_heap([*preloading(allocator), *scene("mappings")], *EVERY)
    heap.check_claims(outcome.stdout)
    assert heap.total("inuse_space", memory="mapping") == 23 * MIB
    assert heap.total("inuse_space", "by_the_allocator", memory="heap") == 200 * MIB


@pytest.mark.parametrize("end", [None, signal.SIGSEGV, signal.SIGKILL])
def test_the_peak_and_the_end(end):
    command = scene("peak", int(end)) if end else scene("peak")
    outcome, heap = record_heap(command, *EVERY, status=128 + end if end else 0)
    assert heap.types[:7] == ["samples", "cpu", *GO_TYPES, "peak_space"]
    for kind, sizes in ("alloc", (2, 100, 50, 500)), ("peak", (2, 100, 0, 0)), ("inuse", (2, 0, 50, 0)):
        found = [heap.total(f"{kind}_space", name) for name in ("small", "large", "medium", "tiny")]
        assert found == [size * MIB for size in sizes], kind
    for heading, top in ("Allocated", "tiny"), ("Held at the peak", "large"), ("Never freed", "medium"):
        assert re.search(rf"^{heading}: .*\n.*%  {top}\b", outcome.stderr, re.M), outcome.stderr


def test_pprof_and_report_read_each_type():
    _, heap = record_heap(scene("peak"), *EVERY)
    for kind, top, value in ("alloc_space", "tiny", 500), ("peak_space", "large", 100), ("inuse_space", "medium", 50):
        assert re.search(rf"^ *{value}MB .* {top}$", pprof("-top", f"-sample_index={kind}", heap.path), re.M)
        assert re.search(rf"^ *{value}\S* MiB .* {top}\b", run([stackbeat(), "report", "--type", kind, heap.path]).stdout, re.M)
    assert "Never freed" in run([stackbeat(), "report", "--summary", heap.path]).stdout


@pytest.mark.parametrize("interval", [None, 64 << 10])
def test_no_bias_by_size(interval):
    _, heap = record_heap(scene("sizes"), *(["--heap-interval", interval] if interval else []))
    sizes = {"tiny": 32, "small": 1024, "medium": MIB // 16, "large": MIB // 2, "huge": 8 * MIB}
    for name, size in sizes.items():
        count = 256 * MIB // size
        bound = error_bound(count, size, interval or MIB // 2)
        assert heap.total("alloc_space", name) == pytest.approx(256 * MIB, abs=bound), name
        assert heap.total("alloc_objects", name) == pytest.approx(count, abs=bound / size + 50), name
        assert heap.total("inuse_objects", name) == 0
    assert len(heap.samples) < (12_000 if interval is None else 60_000)


def test_a_small_program_needs_no_option():
    _, heap = record_heap(scene("little"))
    assert heap.go_values("tiny") == [1, 100, 1, 100]
    assert heap.total("inuse_space", "small") == pytest.approx(300_000, abs=error_bound(3000, 100, 2048))
    assert heap.total("inuse_space", "medium") == pytest.approx(100_000, abs=error_bound(1000, 100, 4096))
    assert sum("medium" in sample.stack and sample.values[3] > 0 for sample in heap.samples) > 20


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_threads_free_each_others_blocks(allocator):
    _, heap = record_heap([*preloading(allocator), *scene("threads")], *EVERY)
    assert heap.total("alloc_objects", "swapping") == 40_000
    assert heap.total("inuse_objects", "swapping") == 0
    leaks = [s for s in heap.samples if "small" in s.stack and s.values[5]]
    assert len({s.labels["tid"] for s in leaks}) == 4 and heap.total("inuse_space", "small") == 4000


def test_each_process_has_its_own_heap():
    _, heap = record_heap(scene("family"), *EVERY)
    assert heap.total("inuse_space", "small", bytes=1000) == 10_000
    assert heap.total("inuse_space", "medium", bytes=1000) == 6000
    assert len({s.labels["pid"] for s in heap.samples if "child_frees_and_leaks" in s.stack and s.values[5]}) == 2
    # An exec frees everything, and the next program is sampled whatever its environment.
    assert heap.go_values("large") == [5, 5000, 0, 0]
    assert heap.total("inuse_space", bytes=100) - heap.total("inuse_space", "[exit]") == 400_100


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_forks_beside_a_thread_that_allocates(allocator):
    _, heap = record_heap([*preloading(allocator), *scene("forks")], "--heap-interval", "20K")
    assert heap.total("alloc_space", "tiny") > 0 == heap.total("inuse_space", "tiny")
    assert heap.total("alloc_space", memory="mapping") > 0 == heap.total("inuse_space", memory="mapping")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_process_that_gives_up_root_keeps_its_heap():
    _, heap = record_heap(scene("gives_up_root"), *EVERY)
    assert heap.go_values("small") == [10, 10_000, 6, 6000]
    assert heap.go_values("medium") == [1, 1000, 1, 1000]


def test_deep_stacks_keep_the_totals():
    _, heap = record_heap(scene("deep"), *EVERY)
    assert heap.go_values(None, bytes=1000) == [800, 800_000, 0, 0]
    assert heap.total("alloc_objects", "allocate_on_a_deep_stack") > 0


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.CONTAINER])
def test_a_process_that_the_agent_leaves_shows_no_leak(setting):
    outcome, heap = record_heap(scene("sandboxed"), *EVERY, setting=setting)
    assert heap.go_values("small") == [10, 10_000, 0, 0]
    assert "the allocations of scenes are not seen" in outcome.stderr


def record_with_a_stall(work, name, *options):
    command = [stackbeat(), "record", "-o", "heap.pb.gz", *options, "--", *scene(name)]
    with Process(command, cwd=work) as recorder:
        for step, sent in ("stopped", signal.SIGSTOP), ("resumed", signal.SIGCONT):
            recorder.wait_for_output(step)
            os.kill(recorder.pid, sent)
            (work / step).touch()
        outcome = recorder.wait()
    assert outcome.status == 0
    return outcome, Heap(work / "heap.pb.gz")


def test_no_free_is_lost_while_the_recorder_is_stopped(work):
    _, heap = record_with_a_stall(work, "stalled", *EVERY)
    assert heap.go_values("small") == [600_000, 9_600_000, 0, 0]
    assert heap.total("inuse_objects", "medium") == 0


def test_the_interval_grows_under_overload_and_comes_back(work):
    outcome, heap = record_with_a_stall(work, "overloaded", "--heap-interval", "1K")
    assert "interval grew" in outcome.stderr and not re.search(r"\b[1-9]\d* lost", outcome.stderr)
    assert heap.total("alloc_space", "medium") == pytest.approx(2e9, rel=0.6)
    assert heap.total("inuse_space", "medium") == 0
    assert heap.total("alloc_objects", "small") == pytest.approx(2000, abs=20)


OWN_MALLOC = """
    #include <stddef.h>
    void *__libc_malloc(size_t);
    void *malloc(size_t size) { return __libc_malloc(size); }
    int main(void) { return 0; }
"""


@pytest.mark.parametrize(
    "text, flags, note",
    [
        (OWN_MALLOC, (), "program has a malloc built in"),
        ("#include <stdlib.h>\nint main(void) { return !malloc(1); }",
         ("-fno-builtin", "-s", "-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"), "program has tcmalloc built in"),
        ('#include <stdio.h>\nint main(void) { puts("<jemalloc>: Error"); }', ("-s",), "program has jemalloc built in"),
        ("#include <unistd.h>\nint main(void) { usleep(300000); }", ("-static",), "allocations of program are not seen"),
        ("int main(void) {}", ("-fsanitize=address",), "as it uses a sanitizer"),
    ],
)
def test_an_allocator_that_cannot_be_seen_is_named(text, flags, note):
    outcome, heap = record_heap([compile_text(text, *flags)], env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert note in outcome.stderr
    assert note in run([stackbeat(), "report", "--summary", heap.path]).stdout


def test_an_ordinary_program_gets_no_such_note():
    outcome, _ = record_heap(["sh", "-c", f"{stackbeat()} --version; ls / | wc"])
    assert "heap: " not in outcome.stderr


def test_nothing_is_wrapped_without_the_option(work):
    maps = run([stackbeat(), "record", "-o", work / "cpu.pb.gz", "--", "cat", "/proc/self/maps"]).stdout
    assert "stackbeat-agent" in maps and "stackbeat-heap" not in maps
    assert Heap(work / "cpu.pb.gz").types == ["samples", "cpu"]


def test_cpu_samples_hide_the_wrappers():
    _, heap = record_heap(scene("sizes"))
    assert heap.total("cpu", "tiny") > 0
    assert "stackbeat-heap" not in pprof("-top", "-addresses", "-nodefraction=0", heap.path)
    assert not any(name.startswith("sb_") for sample in heap.samples for name in sample.stack)


@pytest.mark.parametrize(
    "words, message",
    [
        (["--heap-interval", "0", "true"], "from 1 to 1G"),
        (["--heap-interval", "2G", "true"], "from 1 to 1G"),
        (["--heap-interval", "often", "true"], "not 'often'"),
        (["--heap", "--pid", os.getpid()], "--heap goes with a command"),
    ],
)
def test_bad_options(work, words, message):
    assert message in run([stackbeat(), "record", *words], status=2, cwd=work).stderr
