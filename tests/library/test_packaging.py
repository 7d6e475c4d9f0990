"""What is installed and packaged works from outside the checkout."""

import functools
import re
import shutil
from pathlib import Path

import pytest

from support import BUILD, ROOT, open_directory, read_folded, read_pprof, run

CONSUMER = Path(__file__).with_name("consumer")
HEADERS = sorted((ROOT / "include/stackbeat").glob("*.h"))

WRAPPED = set(
    """__gmon_start__ __longjmp_chk __sysv_signal bsd_signal dlclose prctl pthread_create
    pthread_sigmask setcontext setns sigaction sigaltstack signal sigprocmask sigset swapcontext
    syscall ptrace sysv_signal thrd_create unshare""".split()
)


def declared():
    text = "".join(header.read_text() for header in HEADERS)
    return set(re.findall(r"^STACKBEAT_API[^(;]*\b(stackbeat_\w+)\(", text, re.MULTILINE))


@functools.cache
def installed():
    prefix = open_directory()
    run(["cmake", "--install", BUILD, "--prefix", prefix])
    return prefix


def assert_profiles_itself(program, work, **how):
    run([program], cwd=work, **how)
    assert read_pprof(work / "profile.pb.gz").under("main") >= 50
    (work / "profile.pb.gz").unlink()


@pytest.mark.parametrize("library, option", [("libstackbeat.so", "-D"), ("libstackbeat.a", "-g")])
def test_exactly_the_headers_functions_are_exported(library, option):
    symbols = run(["nm", option, "--defined-only", BUILD / library]).stdout
    exported = set(re.findall(r"^\w+ [^A] (\w+)", symbols, re.MULTILINE))
    assert exported == declared() | (WRAPPED if library.endswith(".so") else set())


@pytest.mark.parametrize("language", [("gcc", "-xc", "-std=c11"), ("g++", "-xc++", "-std=c++11")])
def test_each_header_compiles_alone(language):
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    run([*language, *strict, f"-I{ROOT}/include", *HEADERS])


def test_every_function_has_a_manual_page():
    pages = installed() / "share/man"
    assert declared() <= {page.stem for page in pages.glob("man3/*.3")}
    assert run(["groff", "-man", "-ww", "-z", *sorted(pages.glob("*/*"))], cwd=pages).stderr == ""


@pytest.mark.parametrize("linking", [(), ("-static",)], ids=["shared", "static"])
def test_pkg_config(linking, work):
    folder = next(installed().rglob("stackbeat.pc")).parent
    query = ["pkg-config", *["--static"] * len(linking), "--cflags", "--libs", "stackbeat"]
    flags = run(query, env={"PKG_CONFIG_PATH": folder}).stdout.split()
    run(["gcc", *linking, "-o", work / "consumer", CONSUMER / "main.c", *flags])
    assert_profiles_itself(work / "consumer", work, env={"LD_LIBRARY_PATH": folder.parent})


def build_consumer(work, option):
    run(["cmake", "-S", CONSUMER, "-B", work / "build", option], timeout=120)
    run(["cmake", "--build", work / "build", "-j2"], timeout=300)
    for name in "with_shared", "with_static":
        assert_profiles_itself(work / "build" / name, work)


def test_cmake_package(work):
    build_consumer(work, f"-DCMAKE_PREFIX_PATH={installed()}")


def test_fetch_content(work):
    repository = work / "repository"
    for folder in "cmake", "include", "man", "packaging", "src":
        shutil.copytree(ROOT / folder, repository / folder)
    for file in "CMakeLists.txt", "LICENSE":
        shutil.copy(ROOT / file, repository)
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-C", repository]
    for command in ["init", "-b", "main"], ["add", "."], ["commit", "-m", "Import"]:
        run([*git, *command])
    build_consumer(work, f"-DREPOSITORY=file://{repository}")


def test_the_deb_holds_a_command_that_records(work):
    run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", work], timeout=300)
    (package,) = work.glob("stackbeat_*.deb")
    assert "libelf1" in run(["dpkg-deb", "--field", package, "Depends"]).stdout
    run(["dpkg-deb", "--extract", package, work / "root"])
    usr = work / "root/usr"
    assert list(usr.rglob("libstackbeat.so.0")) and (usr / "share/man/man1/stackbeat.1").exists()
    assert (usr / "share/bash-completion/completions/stackbeat.bash").exists()
    assert (usr / "share/zsh/vendor-completions/_stackbeat").exists()

    loop = "i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done"
    run([usr / "bin/stackbeat", "record", "-o", work / "out.folded", "--", "sh", "-c", loop])
    assert read_folded(work / "out.folded").share("__libc_start_main") > 0.7
