"""The agent and the capture code, built with musl-gcc, and how an agent is chosen."""

import platform
import shutil
import sys
from pathlib import Path

import pytest

from support import ROOT, Setting, built, compile_program, compile_text, open_directory, record, run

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


@pytest.fixture
def twin(build):
    """Puts musl's agent where an installation has it."""
    folder = built() / "musl"
    folder.mkdir()
    shutil.copy(build / "libstackbeat-agent.so", folder)
    yield
    shutil.rmtree(folder)


@pytest.mark.parametrize("source", CAPTURE_TESTS, ids=lambda path: path.stem)
def test_capture(build, source):
    parts = [next((build / "src").rglob(f"libsb_{part}.a")) for part in ("protocol", "capture", "base")]
    includes = [f"-I{HERE}", f"-I{ROOT}/src", f"-I{ROOT}/include", *KERNEL_HEADERS]
    assert "passed" in run([compile_program(source, *includes, *parts, compiler="musl-gcc")]).stdout


@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.CONTAINER], ids=str)
@pytest.mark.parametrize("host", CHOSEN, ids=str)
def test_awkward_host(twin, work, host, setting):
    flags = *host.flags, *KERNEL_HEADERS
    program = compile_program(PROGRAMS / host.source, *flags, compiler="musl-gcc")
    command = [program, *host.arguments]
    recording = record(command, "-q", setting=setting, cwd=work, status=host.status)
    claims = Claims(recording.stdout)
    check_times(claims, recording.folded)
    # musl's pthread_exit has no CFI and never returns, so nothing shows where its frame ends.
    claims.unwalkable.append("pthread_exit")
    check_whole(claims, recording.folded)


RELAY = """
    #include "burn.h"
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    FRAME void NAME(void) { burn_ms(MS); }
    int main(int argc, char **argv) {
        NAME();
        if (argc > 2 && !strcmp(argv[1], "system"))
            return system(argv[2]) != 0;
        return argc > 1 && execv(argv[1], argv + 1);
    }
"""


@pytest.mark.parametrize("order", ["musl-glibc-musl", "glibc-musl-glibc"])
def test_each_program_gets_the_agent_of_its_libc(twin, order):
    compilers = {"musl": "musl-gcc", "glibc": "gcc"}
    # Programs that differed only in a name would have one build id.
    chain = [
        compile_text(RELAY, f"-DNAME=step_{step}", f"-DMS={150 + step}", compiler=compilers[libc])
        for step, libc in enumerate(order.split("-"))
    ]
    recording = record(chain, "-q", setting=Setting.CONTAINER)
    assert recording.stderr == ""
    for step in range(3):
        assert recording.folded.share(f"step_{step}") > 0.15, recording.folded


def test_shell_of_another_libc_runs_unharmed(twin):
    program = compile_text(RELAY, "-DNAME=step", "-DMS=10", compiler="musl-gcc")
    outcome = record([program, "system", "echo hello"], "-q", setting=Setting.CONTAINER)
    assert outcome.stdout == "hello\n"
    assert all(line.startswith("stackbeat:") for line in outcome.stderr.splitlines())


def test_the_launcher_starts_the_command_through_a_carried_loader(build, work):
    """The layout of the portable archive, but with this machine's libraries."""
    run(["cmake", "--build", build, "--target", "stackbeat-launcher"], timeout=300)
    command, private = work / "a b/bin/stackbeat", work / "a b/lib/stackbeat"
    shutil.copytree(built(), private)
    command.parent.mkdir()
    shutil.copy(build / "stackbeat-launcher", command)
    (private / "stackbeat").rename(private / "stackbeat.bin")
    shutil.copy(next(Path("/usr/lib", TRIPLET).glob("ld-linux-*")), private / "stackbeat")
    # The command would not start if it took this for its own zlib.
    (work / "libz.so.1").write_text("")
    (work / "in.folded").write_text("main;work 3\n")
    how = {"cwd": work, "env": {"LD_LIBRARY_PATH": work}, "setting": Setting.CONTAINER}
    assert "work" in run([command, "report", "in.folded"], **how).stdout
    seen = run([command, "record", "-q", "--", "env"], **how).stdout
    assert f"\nLD_LIBRARY_PATH={work}\n" in seen and "STACKBEAT_HIDDEN" not in seen
    assert "a trial recording got samples" in run([command, "doctor"], **how).stdout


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
