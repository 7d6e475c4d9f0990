"""What servers under load pay for CPU, heap and lock profiles together, at 100 Hz.

Whole runs cannot resolve 1%, so the cost is added up: the CPU time of the recorder and its helpers,
the probe's pause for each CPU sample, and the server's time in our objects, as perf finds it.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from fleet.pprof_files import read_spool
from fleet.receiver import wait_until
from harness import Row, Unavailable, require
from probe import costs
from profilers import ours
from support import Process, Setting, open_directory, run, stackbeat
from support.processes import Command

SECONDS = 30


def share_in_our_objects(data: Path) -> float:
    lines = run(["perf", "script", "-F", "comm,ip,dso", "-i", data]).stdout.splitlines()
    of_server = [line for line in lines if not line.lstrip().startswith("stackbeat")]
    return sum("/libstackbeat-" in line for line in of_server) / len(of_server)


def measure(name: str, server: Command, drive: Callable[[], None]) -> Iterator[Row]:
    """`drive` waits for the server, loads it and ends it."""
    require("perf")
    pause_us = costs({"ours": ours}, hz=4000, seconds=0.5)["ours"].pause_us
    spool, data = open_directory(), open_directory() / "perf.data"
    watch: Command = ["perf", "record", "-q", "-e", "task-clock:u", "-F", 499, "-o", data]
    options: Command = ["--heap", "--locks", "--spool", spool]
    recorder: Command = [*Setting.USER.prefix(), stackbeat(), "record", *options, "--", *server]
    with Process([*watch, "--", "/usr/bin/time", "-f", "used %U %S", *recorder]) as process:
        drive()
        used = re.findall(r"^used (\S+) (\S+)", process.wait().stderr, re.MULTILINE)[0]
    windows = read_spool(spool)
    samples = [sample.values for window in windows for sample in window.samples]
    server_s = sum(values[1] for values in samples) / 1e9
    user_s, system_s = map(float, used)
    parts = {
        "the recorder": user_s + system_s - server_s,
        "pauses": sum(values[0] for values in samples) * pause_us / 1e6,
        "wrappers": share_in_our_objects(data) * user_s,
    }
    yield Row(f"{name}: all cost", sum(parts.values()), "its CPU", server_s, "s", at_most=0.01)
    for part, part_s in parts.items():
        yield Row(f"{name}: {part}", part_s, "its CPU", server_s, "s")


def bench_redis() -> Iterator[Row]:
    require("redis-server", "redis-benchmark")
    socket = open_directory() / "redis.socket"
    requests: Command = ["-P", 16, "-r", 9999, "-n", 100_000, "-t", "set,get,zadd,hset"]

    def drive() -> None:
        wait_until(socket.exists)
        run(["timeout", SECONDS, "redis-benchmark", "-s", socket, "-q", "-l", *requests], status=124)
        run(["redis-cli", "-s", socket, "shutdown"])

    server: Command = ["redis-server", "--port", 0, "--unixsocket", socket, "--save", ""]
    yield from measure("redis-server", server, drive)


def bench_postgresql() -> Iterator[Row]:
    versions = list(Path("/usr/lib/postgresql").glob("*/bin"))
    if not versions:
        raise Unavailable("PostgreSQL is not installed")
    programs, folder = max(versions), open_directory()
    data = folder / "data"

    def client(name: str, *arguments: str | int | Path, status: int | None = 0) -> int:
        return run([programs / name, *arguments], setting=Setting.USER, status=status, cwd=folder).status

    def drive() -> None:
        wait_until(lambda: client("pg_isready", "-h", folder, status=None) == 0)
        client("pgbench", "-h", folder, "-i", "-s", 4, "postgres")
        client("pgbench", "-h", folder, "-c", 4, "-T", SECONDS, "postgres")
        client("pg_ctl", "-D", data, "stop")

    client("initdb", "--no-sync", "--auth=trust", data)
    settings = ["-c", "listen_addresses=", "-c", "fsync=off"]
    yield from measure("PostgreSQL", [programs / "postgres", "-D", data, "-k", folder, *settings], drive)
