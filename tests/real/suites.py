"""The test suites of runtimes that play with signals, stacks and threads.

Each case must end as it does without a profiler. Some fail even then, for want of a terminal, a
network or privileges.
"""

import re

from applications import GO_CONDA, only
from program import Program

PYTHON_SUITES = """
    signal threading threadsignals thread subprocess os posix eintr faulthandler fork1 wait4
    resource mmap ctypes selectors asyncio frame code generators coroutines sys_settrace
"""
PYPY_SUITES = "threading threadsignals"
GO_PACKAGES = "runtime os/signal runtime/pprof runtime/debug os/exec syscall"


def python_verdicts(output: str) -> list[str]:
    failures = re.findall(r"^(?:FAIL|ERROR): .*|^Fatal Python error.*", output, re.MULTILINE)
    return failures + re.findall(r"^Ran \d+ tests?|^OK.*|^FAILED \(.*", output, re.MULTILINE)


def python_suite(python: str, suite: str, hot: str = "") -> Program:
    return Program(
        f"suite-{python}-{suite}",
        f"{python} -m test -v test_{suite}",
        works=r"^Ran [1-9]",
        gist=python_verdicts,
        hot=hot,
        timeout_s=1800,
    )


def go_suite(package: str) -> Program:
    """Linked by the C compiler, with cgo, or the agent would have no way in. The PidFD tests can
    hang even without a profiler."""
    build = f"""
        export PATH=$conda/bin:$PATH CC=gcc CGO_ENABLED=1
        go test -c -vet=off -ldflags=-linkmode=external -o suite {package}
        ln -s "$(go env GOROOT)" goroot
        mkdir -m 777 cache
    """
    return Program(
        f"suite-go-{package.replace('/', '-')}",
        f"""env -C {{here}}/goroot/src/{package} CC=gcc CGO_ENABLED=1 GOCACHE={{here}}/cache
            GOPROXY=off GOTOOLCHAIN=local {{here}}/suite -test.short -test.v
            -test.skip=^TestPidFD""",
        build,
        GO_CONDA,
        works=r"^(PASS|FAIL)$",
        gist=only(r"^ *--- (?:PASS|FAIL|SKIP): Test\w+(?= )|^PASS$|^FAIL$"),
        timeout_s=1800,
    )


SUITES = [
    *(python_suite("python3", name, "_run_code (<frozen runpy>)") for name in PYTHON_SUITES.split()),
    *(python_suite("pypy3", name) for name in PYPY_SUITES.split()),
    *(go_suite(package) for package in GO_PACKAGES.split()),
]
