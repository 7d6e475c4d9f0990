"""Python's frames, held sample by sample to what the interpreter itself says."""

import os
import shutil
from pathlib import Path
from statistics import median

import pytest

from outside.outside_support import Recorder
from support import (
    LIBRARY_FLAGS,
    ROOT,
    Process,
    Setting,
    compile_program,
    compile_text,
    open_directory,
    read_folded,
    record,
    run,
    stackbeat,
)
from support.processes import perf_is_permitted
from support.python import RELEASES, interpreter, judge, judge_calls, read_samples

IS_FULL = "HOSTS_FULL" in os.environ
PROGRAMS = Path(shutil.copytree(Path(__file__).with_name("programs"), open_directory() / "programs"))
CASES = "methods callbacks generators tasks recursion reuse far_lines threads foreign_threads".split()
WITH_NUMPY = "3.12"

every_release = pytest.mark.parametrize(
    "release", RELEASES if IS_FULL else ["Debian", "3.9", WITH_NUMPY, "3.14t"]
)
few_releases = pytest.mark.parametrize("release", RELEASES if IS_FULL else ["Debian"])


def python(release):
    if release != "Debian" and not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    return interpreter(release, *(["numpy", "greenlet"] if release == WITH_NUMPY else []))


def cases(release, ms, *names):
    return [python(release), "-B", PROGRAMS / "cases.py", ms, *names]


def check(verdict, names, least_count=20):
    assert not verdict.wrong, [(sample.python, chain) for sample, chain in verdict.wrong[:2]]
    assert len(verdict.native) <= 0.005 * verdict.count + 1, verdict.native[0]
    assert len(verdict.right) >= least_count
    assert set(verdict.weights_ms) == set(names)
    for name, (claimed_ms, found_ms) in verdict.weights_ms.items():
        assert found_ms == pytest.approx(claimed_ms, rel=0.3, abs=25), name


def check_wall(verdict, sleep_ms):
    """Time in the queue for a CPU repeats an earlier stack, so some are not those of their moment."""
    check_callbacks(verdict)
    asleep = [s for s in verdict.right if holds(s, "sleep (cases.py)", "<lambda> (cases.py")]
    assert sum(sample.weight for sample in asleep) > 0.5e6 * sleep_ms


def check_mode(verdict, mode, sleep_ms):
    if mode == "wall":
        return check_wall(verdict, sleep_ms)
    assert not verdict.wrong and len(verdict.native) <= 1
    check_callbacks(verdict)


def record_and_judge(command, *options, **how):
    recording = record(command, "-F", 4000, *options, **how)
    return judge(recording.stdout, read_samples(recording.pprof_path))


def holds(sample, *parts):
    """Whether frames whose module and name have these parts follow each other."""
    frames = iter(f"{frame.module} {frame.name}" for frame in sample.frames)
    return all(any(part in frame for frame in frames) for part in parts)


def check_callbacks(verdict):
    inside = [sample for sample in verdict.right if holds(sample, "compare (")]
    assert inside
    for sample in inside:
        assert holds(sample, "callbacks (", "key (", "_ctypes", "qsort", "_ctypes", "compare (")
        for frame, callee in zip(sample.frames, sample.frames[1:]):
            if frame.name.endswith(("key (cases.py)", "callbacks (cases.py)")):
                assert callee.name.startswith("_PyEval_EvalFrameDefault"), sample


@every_release
def test_each_sample_has_the_frames_of_its_moment(release):
    verdict = record_and_judge(cases(release, 60, "children", *CASES), setting=Setting.USER)
    check(verdict, ["children", *CASES])
    check_callbacks(verdict)
    assert any(holds(sample, "deflate (", "<lambda> (", " deflate") for sample in verdict.right)
    assert not any(sample.frames[0].name == "[truncated]" for sample in verdict.right)


@every_release
@pytest.mark.parametrize("company", [["beside_a_thread"], []][: 1 + IS_FULL], ids=str)
def test_frames_that_come_and_go(release, company):
    recording = record(cases(release, 2000 if IS_FULL else 400, *company, "calls"), "-F", 10000)
    verdict = judge_calls(recording.stdout, read_samples(recording.pprof_path))
    misses = [sample.python[3:] for sample, _ in verdict.wrong]
    assert len(verdict.right) >= max(50, 0.995 * verdict.count - 3), (len(verdict.native), misses)


@few_releases
@pytest.mark.parametrize(
    "company, setting",
    [([], Setting.PLAIN), (["beside_a_thread"], Setting.PLAIN), (["beside_a_thread"], Setting.KILLED)],
    ids=["tested", "copied", "guarded"],
)
@pytest.mark.parametrize("wreck", ["wreck", "wreck_code"])
def test_broken_chains_harm_nothing(release, company, setting, wreck):
    recording = record(
        cases(release, 100, *company, wreck, "chunks", "methods"), "-F", 10000, setting=setting
    )
    samples = read_samples(recording.pprof_path)
    verdict = judge(recording.stdout, samples)
    assert not verdict.wrong and len(verdict.right) > 20
    native = [s for s in samples if not s.python and holds(s, "Py_RunMain", "_PyEval_EvalFrame")]
    assert sum(sample.weight for sample in native) > 30e6


@pytest.mark.parametrize("company", [[], ["beside_a_thread"]], ids=str)
def test_a_filter_against_the_kernels_copy(company):
    check(record_and_judge(cases("Debian", 100, *company, "forbid_vm_writes", "recursion")), ["recursion"])


@every_release
def test_waits_and_the_gil(release):
    recording = record(cases(release, 200, "callbacks", "sleep", "contend"), "--mode", "wall", "-F", 1000)
    profile, wait = recording.folded, "[waiting for the GIL]"
    check_wall(judge(recording.stdout, read_samples(recording.pprof_path)), 200)
    assert profile.under("sleep (cases.py)", wait) == 0
    if release.endswith("t"):
        assert profile.under(wait) == 0
    else:
        starved = [s for s in profile.stacks if wait in s and any("starve" in name for name in s)]
        assert sum(profile.stacks[stack] for stack in starved) > 100, profile


@few_releases
@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_attaching(work, release, mode):
    names = ["methods", "callbacks", "reuse", "threads", "sleep"]
    with Process(cases(release, 100, "wait_for_go", *names), cwd=work) as target:
        target.wait_for_output("ready")
        with Recorder(target.pid, "-F", 1000, "--mode", mode) as recorder:
            (work / "go").touch()
            output = target.wait().stdout
            recording = recorder.profile()
    assert "ptrace" in recording.stderr
    check_mode(judge(output, read_samples(recording.pprof_path)), mode, 100)


def test_the_perf_ring_says_what_it_lacks(work):
    if not perf_is_permitted(Setting.PLAIN):
        pytest.skip("perf is not permitted")
    with Process(cases("Debian", 9000, "wait_for_go"), cwd=work) as target:
        target.wait_for_output("ready")
        options = "--pid", target.pid, "--via", "perf", "--duration", "10ms"
        assert "cannot see Python's frames" in run([stackbeat(), "record", *options], cwd=work).stderr


@few_releases
@pytest.mark.parametrize("clock", ["cpu", "wall"])
def test_the_library(work, release, clock):
    names = ["methods", "callbacks", "reuse", "threads", "sleep"]
    flags = "-shared", "-fPIC", *LIBRARY_FLAGS
    preload = compile_program(ROOT / "tests/real/preload.c", *flags, name="preload.so")
    settings = {"LD_PRELOAD": preload, "EMBED_FOLDER": work, "EMBED_IN": "first"}
    output = run(cases(release, 60, *names), env={**settings, "EMBED_CLOCK": clock}).stdout
    check_mode(judge(output, read_samples(next(work.glob("*.pb.gz")))), clock, 60)


@pytest.mark.parametrize("release", RELEASES[1:] if IS_FULL else ["3.9"])
def test_a_libpython_that_is_loaded_late(release):
    library = next(python(release).parents[1].glob("lib/libpython3.*.so.1.0"))
    host = compile_program(PROGRAMS / "embed.c", "-ldl")
    recording = record([host, library, *cases(release, 80, "callbacks", "sleep")], "--mode=wall", "-F", 1000)
    check_wall(judge(recording.stdout, read_samples(recording.pprof_path)), 80)
    for name in "callbacks (cases.py)", "sleep (cases.py)":
        assert recording.folded.under("main", "run_scripts", name) > 40, recording.folded
    assert recording.folded.under("Py_BytesMain") == 0


def test_an_interpreter_that_is_linked_in():
    script = "import sysconfig as s; print(s.get_config_var('LIBPL') + '/' + s.get_config_var('LIBRARY'))"
    archive = run([python("Debian"), "-c", script]).stdout.strip()
    flags = "-no-pie", "-rdynamic", archive, "-lm", "-lz", "-lexpat"
    host = compile_program(PROGRAMS / "linked.c", *flags)
    recording = record([host, *cases("Debian", 100, "methods")[1:]], env={"PYTHONHOME": "/usr"})
    check(judge(recording.stdout, read_samples(recording.pprof_path)), ["methods"], 10)
    assert recording.folded.under("main", "run_scripts", "methods (cases.py)") > 60
    assert recording.folded.under("_PyEval_EvalFrameDefault") == 0


def test_numpy_and_greenlets():
    command = cases(WITH_NUMPY, 100, "arrays", "greenlets")
    verdict = record_and_judge(command)
    check(verdict, ["arrays", "greenlets"])
    sorting = [s for s in verdict.right if holds(s, "sort (fromnumeric.py)", "_multiarray_umath")]
    assert sum(sample.weight for sample in sorting) > 60e6


@pytest.mark.parametrize("release", RELEASES if IS_FULL else [WITH_NUMPY])
def test_a_subinterpreter(release):
    profile = record(cases(release, 100, "subinterpreter")).folded
    inside = "inside (<script>)" if release.startswith("3.14") else "inside (<string>)"
    assert profile.under("subinterpreter (cases.py)", inside) > 60, profile


def test_trampolines_and_a_forked_child(work):
    script = """if True:
        import os, time
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        def outer():
            child = os.fork()
            while time.process_time() < 0.2: fib(18)
            if child: os.wait()
        outer()
        print(f"/tmp/perf-{os.getpid()}.map")
    """
    (work / "fib.py").write_text(script)
    recording = record([python(WITH_NUMPY), "-X", "perf", work / "fib.py"], "--interpreter")
    for path in recording.stdout.split():
        Path(path).unlink(missing_ok=True)
    names = "<module>", "outer", "fib", "fib"
    chain = [shown for n in names for shown in (f"py::{n}:{work}/fib.py", f"{n} (fib.py)")]
    assert recording.folded.under("Py_RunMain", *chain) > 200, recording.folded
    assert "py::" not in run([stackbeat(), "report", "--rows=0", recording.pprof_path]).stdout


def test_allocations_have_python_frames():
    path = record(cases("Debian", 0, "allocate"), "--heap").pprof_path
    output = run([stackbeat(), "report", "--type", "alloc_space", "-o", "folded:-", path]).stdout
    assert read_folded(output).under("<module> (cases.py)", "allocate (cases.py)") > 40 << 20


def test_an_allocation_keeps_its_frames_when_a_signal_interrupts_its_sample():
    options = "--heap", "--heap-interval", "1", "-F", "10000"
    path = record(cases("Debian", 0, "allocate_on_new_lines"), *options).pprof_path
    output = run([stackbeat(), "report", "--type", "alloc_space", "-o", "folded:-", path]).stdout
    assert read_folded(output).under("<module> (cases.py)", "lines (new.py)") >= 3000 * 10_000


def test_waits_for_locks_have_python_frames():
    path = record(cases("Debian", 200, "wait_for_lock"), "--locks").pprof_path
    output = run([stackbeat(), "report", "--type", "delay", "-o", "folded:-", path]).stdout
    assert read_folded(output).share("<module> (cases.py)", "wait_for_lock (cases.py)") > 0.5


@few_releases
def test_a_stack_that_is_too_deep_says_so(release):
    profile = record(cases(release, 100, "abyss")).folded
    inner = ["recursion (cases.py)"] * 2000
    assert profile.under("[more Python frames]", *inner, "spend (truth.py)") > 50, profile


def test_samples_that_outlast_their_period_leave_the_program_its_time(work):
    script = """if True:
        import sys, threading, time
        sys.setrecursionlimit(9000)
        threading.Thread(target=time.sleep, args=(999,), daemon=True).start()
        def down(depth):
            return down(depth - 1) if depth else sum(n * n for n in range(200_000))
        for depth in [0, 2000] * 10:
            start = time.thread_time()
            down(depth)
            print(1000 * (time.thread_time() - start))
    """
    (work / "deep.py").write_text(script)
    recording = record([python("Debian"), work / "deep.py"], "-F", "10000")
    spent_ms = list(map(float, recording.stdout.split()))
    assert median(spent_ms[1::2]) < 3 * median(spent_ms[::2])
    assert recording.folded.under("down (deep.py)") / 10 == pytest.approx(sum(spent_ms), rel=0.15)


@few_releases
def test_reloaded_code_is_noticed_within_one_turn(release):
    verdict = record_and_judge(cases(release, 100, "reload"))
    depth = max(len(sample.python) for sample in verdict.right)
    assert len(verdict.wrong) <= 3 * depth and len(verdict.right) > 20


def test_views_fold_the_interpreter_and_the_file_keeps_it(work):
    recording = record(cases("Debian", 100, "callbacks"))
    evaluator, path = "_PyEval_EvalFrameDefault", recording.pprof_path

    def report(*options):
        return run([stackbeat(), "report", path, *options]).stdout

    assert evaluator not in recording.stderr and "count (truth.py)" in recording.stderr
    assert recording.folded.under(evaluator) == 0
    assert recording.folded.under("callbacks (cases.py)", "qsort_r", "count (truth.py)") > 60
    everything = read_folded(report("--interpreter", "-o", "folded:-"))
    assert everything.under("callbacks (cases.py)", evaluator, "count (truth.py)", evaluator) > 60
    assert everything.total == pytest.approx(recording.folded.total, abs=len(everything.stacks))
    assert evaluator not in report() and evaluator in report("--interpreter")
    assert "total += number * number" in report("--lines", "count")
    report("-o", work / "copy.pb.gz")
    assert any(holds(sample, evaluator) for sample in read_samples(work / "copy.pb.gz"))
    diff = [stackbeat(), "diff", path, path, "--json", "--rows=0"]
    assert evaluator not in run(diff).stdout and evaluator in run([*diff, "--interpreter"]).stdout


@pytest.mark.parametrize(
    "version, said",
    [(0x036300F0, "3.99 has"), (0x030E00A1, "3.14 (a pre-release) has"), (0x030E00F0, "3.14 has")],
)
def test_an_unknown_version_is_not_guessed_at(version, said):
    """The last has no table of offsets where one must be."""
    source = f"""
        #include "burn.h"
        const unsigned long Py_Version = {version};
        char _PyRuntime[4096];
        void PyEval_EvalFrameEx(void) {{}}
        FRAME void _PyEval_EvalFrameDefault(void) {{ burn_ms(50); }}
        int main(void) {{ _PyEval_EvalFrameDefault(); return 0; }}
    """
    recording = record([compile_text(source, "-rdynamic")])
    assert recording.stderr.count(f"Python {said} native frames only") == 1
    assert recording.folded.under("_PyEval_EvalFrameDefault") > 25


def test_an_interpreter_that_exports_nothing_is_named():
    source = """
        #include "burn.h"
        FRAME void _PyEval_EvalFrameDefault(void) { burn_ms(150); }
        int main(void) { _PyEval_EvalFrameDefault(); return 0; }
    """
    assert record([compile_text(source)]).stderr.count("needs -rdynamic") == 1


@pytest.mark.skipif(not IS_FULL, reason="for make stress")
def test_an_old_version():
    recording = record(cases("3.8", 100, "methods"))
    assert recording.stderr.count("Python 3.8 or older has native frames only") == 1
    assert recording.folded.under("_PyEval_EvalFrameDefault") > 60
