"""The agent and the capture code, built with musl-gcc; and musl programs under glibc's agent."""

import platform
import shutil
import sys
from pathlib import Path

import pytest

from support import ROOT, Setting, compile_program, compile_text, open_directory, record, run

sys.path.insert(0, str(ROOT / "tests/hosts"))
from catalogue import HOSTS  # noqa: E402
from claims import Claims, check_times, check_whole  # noqa: E402
from host import FULL, PROGRAMS  # noqa: E402

HERE = Path(__file__).with_name("musl")
CAPTURE_TESTS = sorted(ROOT.glob("tests/capture/*_test.c"))
TRIPLET = f"{platform.machine()}-linux-gnu"
# musl-gcc comes without the kernel's headers.
KERNEL_HEADERS = ("-idirafter/usr/include", f"-idirafter/usr/include/{TRIPLET}")

# Others need ucontext or glibc's allocator, or take long.
NAMES = """plain-unoptimised blocked_signals own_handlers thread_exits trap_handler-alternate_stack
    small_alternate_stack forked_children sudden_death-sigkill"""
MORE_NAMES = """full_thread_stack deep_stacks guard_inside_stack vdso no_eintr blocked_by_syscall
    awaited_trap reset_by_syscall own_timers outliving_thread exec_chain
    equal_threads kernel_time brief_threads spawned_children"""
CHOSEN = [host for host in HOSTS if str(host) in NAMES.split() + MORE_NAMES.split() * FULL]


@pytest.fixture(scope="module")
def build():
    folder, headers = open_directory(), open_directory()
    shutil.copy("/usr/include/xxhash.h", headers)
    # The libraries that CMake finds are glibc's, but the agent uses none of them.
    options = [f"-DCMAKE_LIBRARY_ARCHITECTURE={TRIPLET}", f"-DCMAKE_C_FLAGS=-I{headers}"]
    options += ["-DCMAKE_C_COMPILER=musl-gcc", "-DSTACKBEAT_WERROR=ON"]
    run(["cmake", "-S", ROOT, "-B", folder, *options], timeout=300)
    run(["cmake", "--build", folder, "--target", "stackbeat-agent"], timeout=300)
    return folder


@pytest.mark.parametrize("source", CAPTURE_TESTS, ids=lambda path: path.stem)
def test_capture(build, source):
    parts = [next((build / "src").rglob(f"libsb_{part}.a")) for part in ("protocol", "capture", "base")]
    includes = [f"-I{HERE}", f"-I{ROOT}/src", f"-I{ROOT}/include", *KERNEL_HEADERS]
    assert "passed" in run([compile_program(source, *includes, *parts, compiler="musl-gcc")]).stdout


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.CONTAINER], ids=str)
@pytest.mark.parametrize("host", CHOSEN, ids=str)
def test_awkward_host(build, work, host, setting):
    system_calls = ROOT / f"src/capture/cpu_{platform.machine()}.c"
    enter = compile_program(HERE / "enter.c", f"-I{ROOT}/src", system_calls)
    flags = *host.flags, *KERNEL_HEADERS
    program = compile_program(PROGRAMS / host.source, *flags, compiler="musl-gcc")
    command = [enter, build / "libstackbeat-agent.so", program, *host.arguments]
    recording = record(command, "-q", setting=setting, cwd=work, status=host.status)
    claims = Claims(recording.stdout)
    check_times(claims, recording.folded)
    # musl's pthread_exit has no CFI and never returns, so nothing shows where its frame ends.
    claims.unwalkable.append("pthread_exit")
    check_whole(claims, recording.folded)


def test_every_source_compiles():
    """Debian has no musl builds of the libraries to link them with."""
    other_cpu = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    sources = [path for path in ROOT.glob("src/**/*.c") if not path.stem.endswith(other_cpu)]
    macros = ["-D_GNU_SOURCE", '-DSB_VERSION="0"', '-DSB_PAGE_FOLDER="."']
    includes = [f"-I{ROOT}/src", f"-I{ROOT}/include", *KERNEL_HEADERS]
    folders = run(["pkg-config", "--cflags-only-I", "capstone"]).stdout.split()
    includes += [*folders, "-idirafter/usr/include/nanopb"]
    run(["musl-gcc", "-fsyntax-only", "-Werror=implicit", *macros, *includes, *sources])


def test_child_of_another_libc_runs_unharmed():
    source = '#include <stdio.h>\nint main(void) { puts("hello"); return 3; }'
    child = compile_text(source, compiler="musl-gcc")
    outcome = record(["sh", "-c", f"{child}; echo $?"], "-q", setting=Setting.DENIED)
    assert outcome.stdout == "hello\n3\n"
    assert all(line.startswith("stackbeat:") for line in outcome.stderr.splitlines())
