"""Programs of different build, each with a small workload from workloads/."""

import os
import platform
import re
from collections.abc import Callable
from typing import Any

from program import Program

CPU = platform.machine()
GO_CONDA = "go-nocgo=1.26"
LOAD_SECONDS = int(os.environ.get("LOAD_SECONDS", 3))
GVISOR = "runsc --rootless --network=none --root=runsc do --force-overlay=false"


def only(pattern: str) -> Callable[[str], list[str]]:
    return lambda output: re.findall(pattern, output, re.MULTILINE)


def guest(name: str, launcher: str = "", compiler: str = "gcc", **more: Any) -> Program:
    """busy.c, as the compiler builds it, run by the launcher."""
    overflow = "overflow" if more.pop("overflows", True) else ""
    build = f"{compiler} -O1 -g -pthread busy.c -o busy"
    return Program(name, f"{launcher} {{here}}/busy {overflow}", build, **more)


def go(name: str, settings: str, files: str = "busy.go", **more: Any) -> Program:
    build = f"PATH=$conda/bin:$PATH; env CC=gcc {settings} go build -o busy {files}"
    return Program(name, "{here}/busy", build, **more)


def jvm(name: str, java: str, **more: Any) -> Program:
    return Program(name, f"{java} -Xmx64m -cp {{here}} Busy", "javac Busy.java", **more)


def server(name: str, hot: str = "") -> Program:
    return Program(name, f"sh {{here}}/server.sh {name} {LOAD_SECONDS}", hot=hot, timeout_s=600)


# Both keep their sandboxes, which a helper process can enter only while it has a single thread.
# So it is the main process alone that embeds the library.
PAGE = dict(
    works=r"^result: \d+ overflowed 2000 traps$",
    gist=only(r"^result: .*|FATAL|Received signal \d+|exited unexpectedly|exited on signal \d+"),
    embed_in="first",
    timeout_s=240,
)
BROWSERS = [
    Program(
        "chromium",
        """/usr/lib/chromium/chromium --headless --disable-gpu --disable-quic --no-first-run
           --disable-background-networking --disable-component-update --disable-sync
           --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=profile
           --dump-dom file://{here}/page.html""",
        **PAGE,
    ),
    Program("firefox", "sh {here}/firefox.sh {here}/page.html", **PAGE | {"embed_in": "programs"}),
]

CALLBACKS = "busy.go callbacks.go callers.go"
RUNTIMES = [
    jvm("jvm-g1", "java -XX:+UseG1GC"),
    jvm("jvm-shenandoah-checked", "java -XX:+UseShenandoahGC -Xcheck:jni"),
    jvm("jvm-25-zgc", "{conda}/bin/java -XX:+UseZGC", conda="openjdk=25"),
    Program("node", "node {here}/busy.mjs"),
    Program("mono", "mono {here}/Busy.exe", "mcs Busy.cs"),
    Program(
        "dotnet",
        "{conda}/lib/dotnet/dotnet exec --runtimeconfig {here}/Busy.runtimeconfig.json"
        " {here}/Busy.exe",
        "mcs Busy.cs",
        conda="dotnet-runtime=10",
    ),
    Program("ruby", "ruby {here}/busy.rb"),
    Program("php", "php -d display_errors=0 -d log_errors=0 {here}/busy.php"),
    Program("perl", "perl {here}/busy.pl"),
    Program("python", "python3 {here}/busy.py", hot="work (busy.py)"),
    Program("pypy", "pypy3 {here}/busy.py"),
    Program("erlang", "escript {here}/busy.erl"),
    Program("ghc", "{here}/Busy +RTS -N2 -K32m -M512m", "ghc -O -threaded -rtsopts Busy.hs"),
    Program("ghc-one-thread", "{here}/Busy +RTS -K32m -M512m", "ghc -O -rtsopts Busy.hs"),
    Program(
        "ocaml",
        "{here}/busy",
        "PATH=$conda/bin:$PATH OCAMLLIB=$conda/lib/ocaml ocamlopt busy.ml -o busy",
        conda="ocaml=5",
    ),
    Program("sbcl", "sbcl --noinform --non-interactive --load {here}/busy.lisp"),
    Program("ecl", "ecl --norc --shell {here}/busy.lisp"),
    Program("clisp", "clisp {here}/busy.lisp"),
    Program("guile", "guile --no-auto-compile {here}/busy.scm"),
    Program("chez", "chezscheme --script {here}/busy.scm"),
    Program("gambit", "gsi {here}/busy.scm"),
    Program("racket", "racket -f {here}/busy.scm"),
    Program("chicken", "{here}/busy", "csc -O2 busy.scm"),
    Program("luajit", "luajit {here}/busy.lua"),
    Program("julia", "{conda}/bin/julia --threads 3 {here}/busy.jl", conda="julia=1.12"),
    Program("prolog", "swipl --stack-limit=64m -g main -t halt {here}/busy.pro"),
    Program("polyml", "poly --script {here}/busy.sml"),
    Program("emacs", "emacs -Q --script {here}/busy.el"),
    Program("gforth", "gforth-fast {here}/busy.fs"),
    go("go-static", "CGO_ENABLED=0", embed_in="", has_agent=False),
    go("go-pie", "CGO_ENABLED=0 GOFLAGS=-buildmode=pie", has_agent=False),
    go("go-cgo", "CGO_ENABLED=1", CALLBACKS),
    go("go-1.26-cgo", "CGO_ENABLED=1", CALLBACKS, conda=GO_CONDA),
    go("go-race", "CGO_ENABLED=1 GOFLAGS=-race", conda=GO_CONDA),
    Program("gccgo", "{here}/busy", "gccgo -O1 -g busy.go -o busy"),
    Program(
        "rust",
        "{here}/busy",
        "rustc -O --edition 2021 busy.rs",
        works="has overflowed its stack",
        gist=only(r"^\w+$|has overflowed its stack"),
    ),
    Program("d", "{here}/busy", "gdc -O1 busy.d -o busy"),
    Program("ada", "{here}/busy", "gnatmake -fstack-check busy.adb"),
    Program("fortran", "{here}/busy", "gfortran -O1 -fopenmp busy.f90 -o busy"),
    Program("pascal", "{here}/busy", "fpc busy.pas"),
    Program("bash", "bash {here}/busy.sh"),
    Program("zsh", "zsh {here}/busy.sh"),
    Program("busybox", "busybox sh {here}/busy.sh", has_agent=False),
]

BUILDS = [
    guest("c", hot="mix"),
    guest("c-static", compiler="gcc -static", embed_in="", has_agent=False),
    guest("c-musl", compiler="musl-gcc", embed_in="", has_agent=False),
    guest("c-static-pie", compiler="gcc -static-pie", embed_in="", has_agent=False),
    guest("c-tight-memory", "prlimit --as=100000000 --stack=1000000 --nofile=8", least_sampled=0),
    guest("c-gprof", compiler="gcc -pg"),
    guest("asan-gcc", compiler="gcc -fsanitize=address,undefined", traces=True),
    guest("asan-clang", compiler="clang -fsanitize=address,undefined", traces=True),
    guest("tsan-gcc", "setarch -R", "gcc -fsanitize=thread", overflows=False),
    guest("tsan-clang", "setarch -R", "clang -fsanitize=thread", overflows=False),
    guest("msan", "setarch -R", "clang -fsanitize=memory", overflows=False),
    guest("safe-stack", compiler="clang -fsanitize=safe-stack", overflows=False),
    Program("boehm", "{here}/collected", "gcc -O1 -pthread collected.c -lgc -o collected"),
    guest("jemalloc", compiler="gcc -Wl,--no-as-needed -l:libjemalloc.so.2"),
    guest("mimalloc", compiler="gcc -Wl,--no-as-needed -l:libmimalloc.so.2"),
    guest(
        "gperftools",
        "env CPUPROFILE=own.prof",
        "gcc -Wl,--no-as-needed -ltcmalloc_and_profiler",
        gist=only(r"^(?!PROFILE).+|^PROFILE: interrupts\S+ = (?=[1-9])"),
    ),
]

# The library is built for this CPU, so it must not be preloaded into a guest.
EMULATED = dict(embed_in="first", least_sampled=0)
VALGRIND = dict(gist=only(r"^(?:==\d+==)?(.+)"), least_sampled=0)
EMULATORS = [
    *(
        guest(
            f"qemu-{cpu}",
            f"qemu-{cpu} -L /usr/{cpu}-linux-gnu",
            f"{cpu}-linux-gnu-gcc -DROUNDS=50",
            **EMULATED,
        )
        for cpu in ("x86_64", "aarch64")
    ),
    Program("qemu-shell", f"qemu-{CPU} /bin/sh {{here}}/busy.sh", **EMULATED),
    Program(
        "qemu-system",
        """qemu-system-aarch64 -machine virt -cpu cortex-a53 -nodefaults -display none -serial stdio
           -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny
           -kernel {here}/machine""",
        "aarch64-linux-gnu-gcc -nostdlib -static -Wl,-Ttext=0x40400000,-N machine.S -o machine",
    ),
    guest("valgrind", "valgrind -q", "gcc -DROUNDS=20", **VALGRIND),
    guest("helgrind", "valgrind -q --tool=helgrind", "gcc -DROUNDS=20", **VALGRIND),
]

TRACED = dict(traces=True, least_sampled=0, overflows=False)
GUEST_OUTPUT = r"^child: .*|^\d+, \d+ signals.*|^done$"
TRACERS = [
    guest(
        "gdb",
        """gdb -batch -ex 'handle SIGUSR1 nostop noprint' -ex 'tbreak work' -ex run -ex next
           -ex 'print mix(1)' -ex continue --args""",
        gist=only(rf"{GUEST_OUTPUT}|^\$1 = .*|received signal \w+|exited \w+"),
        **TRACED,
    ),
    guest(
        "lldb",
        """lldb -b -o 'b main' -o run -o 'process handle -s false -n false SIGUSR1' -o next
           -o 'p mix(1)' -o continue --""",
        "gcc -DROUNDS=50",
        gist=only(rf"{GUEST_OUTPUT}|\$0 = \d+|stop reason = \w+|exited with status = \d+"),
        works="exited with status = 0",
        **TRACED,
    ),
    guest("strace", "strace -f -o trace", **TRACED),
    guest("strace-filtered", "strace -f --seccomp-bpf -e trace=%signal -o trace", **TRACED),
    guest("ltrace", "ltrace -f -o trace -e fork+wait+puts", takes_capabilities=False, **TRACED),
    guest("uftrace", "uftrace record --no-event", "gcc -pg", overflows=False),
    guest("heaptrack", "heaptrack -o heap", gist=only(GUEST_OUTPUT), overflows=False),
]

INSIDE_GVISOR = dict(inside=GVISOR, traces=True, least_sampled=0, wall_refusal="schedstat")
SANDBOXES = [
    guest(
        "bwrap",
        "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --new-session",
        takes_capabilities=False,
        has_agent=False,
    ),
    guest("unshare", "unshare --map-root-user --pid --fork --mount-proc"),
    guest("proot", "proot -0", traces=True, least_sampled=0),
    Program(
        "man",
        "sh -c 'man -l {here}/long.1 | cksum; echo done'",
        "(echo .TH LONG 1; seq 200000) >long.1",
        least_sampled=0,  # its helpers run under a seccomp filter
    ),
    guest("fakeroot", "fakeroot"),
    guest("faketime", "faketime 2001-01-01"),
    guest("gvisor", GVISOR, traces=True, least_sampled=0),
    guest("inside-gvisor", **INSIDE_GVISOR),
    Program("inside-gvisor-shell", "sh {here}/busy.sh", **INSIDE_GVISOR),
]

SERVICES = [
    Program("sqlite", "sqlite3 numbers.db '.read {here}/busy.sql'", hot="sqlite3_step"),
    server("postgresql", "PostgresMain"),
    server("mariadb"),
    server("redis", "aeMain"),
    server("nginx", "ngx_process_events_and_timers"),
    Program(
        "fio",
        """fio --directory=ram --size=8m --io_size=100m --rw=randwrite --verify=md5 --thread
           --name=ring --ioengine=io_uring --name=aio --ioengine=posixaio --iodepth=8""",
        works="err= 0",
        gist=only(r"err= *\d+"),
    ),
    Program(
        "make",
        """sh -c 'for n in 1 2 s; do echo "$n: ; gcc -O$n -pthread {here}/busy.c -o \\$@"
           done | make -sj3 -f - 1 2 s && cksum 1 2 s && echo done'""",
    ),
    Program(
        "compressors",
        "sh -c 'seq 500000 | xz -T3 -1 | xz -d | zstd -T3 | zstd -d | pigz -n | cksum; echo done'",
    ),
]

if CPU == "x86_64":
    BUILDS.append(Program("32-bit", "sh -c '/lib32/libc.so.6 && echo done'", **EMULATED))

APPLICATIONS = [*BROWSERS, *RUNTIMES, *BUILDS, *EMULATORS, *TRACERS, *SANDBOXES, *SERVICES]
