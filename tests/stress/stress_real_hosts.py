"""Real test suites and servers give the same results under `record` as without it.

The servers are started here, on loopback, and are driven by unprofiled clients.
"""

import functools
import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest

from support import Process, Setting, open_directory, read_folded, run, stackbeat

MODES = ["cpu", "wall"]
SECONDS = int(os.environ.get("LOAD_SECONDS", 10))
LOOPBACK = "127.0.0.1"


def recorded(command, mode, directory):
    """With no mode, the command as it is."""
    if mode is None:
        return command
    options = ["--mode", mode, "-F", 1000, "-o", directory / "profile.folded"]
    return [stackbeat(), "record", *options, "--", *command]


def check_profile(directory, function):
    profile = read_folded(directory / "profile.folded")
    assert profile.under(function) > 0, profile
    assert profile.share("[truncated]") < 0.02, profile


@functools.cache
def cpython_failures(suite, mode):
    directory = open_directory()
    command = recorded(["/usr/bin/python3", "-m", "test", "-v", suite], mode, directory)
    output = run(command, cwd=directory, setting=Setting.USER, status=None, timeout=1800).stdout
    ran = re.findall(r"^Ran (\d+) tests? in", output, re.MULTILINE)
    assert ran, output[-3000:]
    if mode:
        check_profile(directory, "_PyEval_EvalFrameDefault")
    return ran, set(re.findall(r"^(?:FAIL|ERROR): (.*)", output, re.MULTILINE))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("suite", ["signal", "threading", "subprocess", "os", "asyncio"])
def test_cpython(suite, mode):
    ran, failures = cpython_failures(f"test_{suite}", mode)
    ran_unprofiled, failures_unprofiled = cpython_failures(f"test_{suite}", None)
    assert ran == ran_unprofiled and failures <= failures_unprofiled


def free_port():
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def await_success(command):
    deadline = time.monotonic() + 60
    while run(command, status=None).status != 0:
        assert time.monotonic() < deadline, f"{command} keeps failing"
        time.sleep(0.1)


def serve(command, mode, directory, pid_file, load):
    """Runs a server while load() drives it, stops it as an operator would, and returns the rate."""
    with Process(recorded(command, mode, directory), cwd=directory, setting=Setting.USER) as server:
        try:
            rate = load()
        finally:
            os.kill(int((directory / pid_file).read_text().split()[0]), signal.SIGTERM)
            outcome = server.wait(120)
    log = outcome.stdout + outcome.stderr
    assert outcome.status == 0, log
    assert not re.search(r"Interrupted system call|PANIC|\[(alert|crit)\]|by signal", log), log
    return rate


def postgresql(mode, directory):
    tools, port = max(Path("/usr/lib/postgresql").glob("*/bin")), free_port()
    run([tools / "initdb", "-N", "-U", "owner", "data"], cwd=directory, setting=Setting.USER)
    address = ["-h", LOOPBACK, "-p", port, "-U", "owner"]

    def load():
        await_success([tools / "pg_isready", *address])
        run([tools / "pgbench", *address, "-i", "-s", 2, "postgres"], timeout=300)
        report = run([tools / "pgbench", *address, "-c", 8, "-T", SECONDS, "postgres"]).stdout
        balanced = """select (select sum(abalance) from pgbench_accounts)
                           = (select sum(delta) from pgbench_history)"""
        assert run([tools / "psql", *address, "-XAtc", balanced, "postgres"]).stdout == "t\n"
        return float(re.search(r"tps = ([\d.]+)", report)[1])

    server = [tools / "postgres", "-D", "data", "-h", LOOPBACK, "-p", port, "-k", "", "-F"]
    return serve(server, mode, directory, "data/postmaster.pid", load)


def nginx(mode, directory):
    port = free_port()
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    temporary = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (directory / "index.html").write_text(" ".join(map(str, range(3000))))
    (directory / "nginx.conf").write_text(
        f"""daemon off; worker_processes 2; pid nginx.pid; events {{}}
        http {{ access_log off; gzip on; {temporary} server {{ listen {LOOPBACK}:{port}; root .; }} }}"""
    )

    def load():
        wrk = ["wrk", "-t1", "-c32", "-H", "Accept-Encoding: gzip", f"http://{LOOPBACK}:{port}/"]
        await_success([*wrk, "-d1"])
        report = run([*wrk, f"-d{SECONDS}"], timeout=SECONDS + 60).stdout
        assert "Socket errors" not in report and "Non-2xx" not in report, report
        return float(re.search(r"Requests/sec: +([\d.]+)", report)[1])

    server = ["/usr/sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
    return serve(server, mode, directory, "nginx.pid", load)


def redis(mode, directory):
    port, requests = free_port(), SECONDS * 20_000
    address = ["-h", LOOPBACK, "-p", port]

    def load():
        await_success(["redis-cli", *address, "ping"])
        benchmark = ["redis-benchmark", *address, "--csv", "-n", requests, "-t", "incr,lpush,set"]
        report = run(benchmark, timeout=600).stdout
        run(["redis-cli", *address, "bgsave"])
        await_success(["test", "-f", directory / "dump.rdb"])
        counter = run(["redis-cli", *address, "get", "counter:__rand_int__"]).stdout
        assert int(counter) == requests
        return float(re.search(r'"SET","([\d.]+)"', report)[1])

    server = ["redis-server", "--bind", LOOPBACK, "--port", port, "--pidfile", "redis.pid"]
    return serve([*server, "--save", ""], mode, directory, "redis.pid", load)


@functools.cache
def unprofiled_rate(server):
    return server(None, open_directory())


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "server, function",
    [(postgresql, "PostgresMain"), (nginx, "ngx_process_events_and_timers"), (redis, "aeMain")],
    ids=["postgresql", "nginx", "redis"],
)
def test_server(work, server, function, mode):
    rate = server(mode, work)
    print(f"\n{server.__name__}, {mode}: {rate:.0f}/s; unprofiled: {unprofiled_rate(server):.0f}/s")
    check_profile(work, function)
