"""Always-on recording: its cost, its totals, its memory, and the size of what it sends."""

import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from fleet.pprof_files import read_spool
from fleet.receiver import Answer, Receiver, wait_until
from harness import Row, Unavailable, require
from probe import costs
from profilers import ours
from support import Outcome, Process, open_directory, run, stackbeat
from support.processes import Command
from support.workloads import WORKLOADS

WINDOW_S = 10
MIB = 1 << 20


class Redis(Process):
    """redis-server under `stackbeat record`, which keeps a small set of keys."""

    def __init__(self, *options: str | Path):
        require("redis-server", "redis-benchmark")
        self._socket = open_directory() / "redis.socket"
        server: Command = ["redis-server", "--port", 0, "--unixsocket", self._socket, "--save", ""]
        super().__init__([stackbeat(), "record", *options, "--", *server])
        wait_until(self._socket.exists)

    def __enter__(self) -> "Redis":
        return self

    def load(self) -> Process:
        requests: Command = ["-P", 16, "-r", 9999, "-n", 100_000, "-t", "set,get,zadd,hset"]
        return Process(["redis-benchmark", "-s", self._socket, "-q", "-l", *requests])

    def finish(self) -> tuple[Outcome, float]:
        """Also returns the CPU time of the server alone, in seconds; exact if the load is off."""
        info = run(["redis-cli", "-s", self._socket, "info", "cpu"]).stdout
        run(["redis-cli", "-s", self._socket, "shutdown"])
        return self.wait(), sum(map(float, re.findall(r"used_cpu_(?:sys|user):([\d.]+)", info)))


def memory_mib(pid: int, kind: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{kind}:")[1].split()[0]) / 1024


def recorder_mib(pid: int, kind: str) -> float:
    """With the recorder's helpers, which are its children other than the server."""
    children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    helpers = [each for each in children if "redis" not in Path(f"/proc/{each}/comm").read_text()]
    return sum(memory_mib(each, kind) for each in (pid, *helpers))


def bench_redis() -> Iterator[Row]:
    """Whole runs cannot resolve 0.5%, so the cost is added up: all CPU time outside the server,
    from start to exit, and for each sample the pause that the gap probe measures. The probe
    needs a high rate; the clock that gives it costs more than the timer that serves 100 Hz."""
    pause_us = costs({"ours": ours}, hz=4000, seconds=1, rounds=3)["ours"].pause_us
    if pause_us <= 0:
        raise Unavailable("the machine is too busy to measure the pause of a sample")
    spool = open_directory()
    with Redis("--every", f"{WINDOW_S}s", "--spool", spool) as redis:
        with redis.load():
            time.sleep(6 * WINDOW_S)
        outcome, redis_s = redis.finish()
    windows = read_spool(spool)
    samples = sum(sample.values[0] for window in windows for sample in window.samples)
    recorder_s = outcome.cpu_s - redis_s
    cost_s = recorder_s + samples * pause_us / 1e6
    yield Row("redis-server at 100 Hz: all cost", cost_s, "its CPU", redis_s, "s", at_most=0.005)
    yield Row("redis-server at 100 Hz: the recorder's part", recorder_s, "its CPU", redis_s, "s")
    total_s = sum(window.weight_ns() for window in windows) / 1e9
    yield Row("Sum of the windows", total_s, "CPU time", redis_s, "s", at_least=0.98, at_most=1.02)


def bench_thousand_windows() -> Iterator[Row]:
    with Receiver(with_pprof=False) as receiver:
        options = ["--every", "25ms", "--push", receiver.start().url]
        with Redis(*options) as redis, redis.load():
            wait_until(lambda: len(receiver.pushes) >= 200, 120)
            early_mib = recorder_mib(redis.pid, "VmRSS")
            wait_until(lambda: len(receiver.pushes) >= 1000, 120)
            late_mib, peak_mib = (recorder_mib(redis.pid, kind) for kind in ("VmRSS", "VmHWM"))
            _, redis_s = redis.finish()
    yield Row("Recorder's peak over 1,000 windows", peak_mib, "allowed", 64, "MiB", at_most=1)
    yield Row("Recorder at window 1,000", late_mib, "at 200", early_mib, "MiB", at_most=1.03)
    total_s = receiver.weight_ns() / 1e9
    yield Row("Sum of those windows", total_s, "its CPU", redis_s, "s", at_least=0.98, at_most=1.02)


def bench_uploader() -> Iterator[Row]:
    spool, readings_mib = open_directory(), dict[int, float]()
    workload = WORKLOADS["python3"](open_directory(), 2)
    run([stackbeat(), "record", "-F", 1000, "--spool", spool, "--", *workload])
    original = next(spool.glob("*.pb.gz"))
    for copy in range(999):
        shutil.copy(original, spool / f"{copy}.pb.gz")

    def accept_unread(number: int) -> Answer:
        if number in (100, 999):
            readings_mib[number] = memory_mib(uploader.pid, "VmHWM")
        return Answer(200)

    with Receiver() as receiver:
        receiver.interfere = accept_unread
        options = ["--url", receiver.start().url, "--service", "bench"]
        with Process([stackbeat(), "upload", spool, *options]) as uploader:
            uploader.wait(600)
    early_mib, late_mib = readings_mib.values()
    yield Row("Uploader at file 1,000", late_mib, "at file 100", early_mib, "MiB", at_most=1.02)


def sizes(name: str, spool: Path) -> Iterator[Row]:
    """Of the full windows: all but the last."""
    spooled_kib = median(path.stat().st_size for path in sorted(spool.glob("*.gz"))[:-1]) / 1024
    with Receiver() as receiver:
        run([stackbeat(), "upload", spool, "--url", receiver.start().url, "--service", name])
    pushed_kib = median(push.pprof_bytes for push in receiver.pushes[:-1]) / 1024
    raw_kib = median(push.profile.raw_bytes for push in receiver.pushes[:-1]) / 1024
    yield Row(f"{name}: a window pushed", pushed_kib, "spooled", spooled_kib, "KiB")
    yield Row(f"{name}: the same uncompressed", raw_kib, "pushed", pushed_kib, "KiB")


def bench_sizes() -> Iterator[Row]:
    """One busy core for one window at the default rate."""
    spool = open_directory()
    with Redis("--spool", spool) as redis, redis.load():
        time.sleep(WINDOW_S + 0.5)
        redis.finish()
    yield from sizes("redis-server", spool)
    for name in "python3", "gcc":
        spool, job = open_directory(), WORKLOADS[name](open_directory(), 4)
        loop: Command = ["timeout", WINDOW_S + 0.5, "sh", "-c", 'while "$@"; do :; done', "sh"]
        run([stackbeat(), "record", "--spool", spool, "--", *loop, *job], status=124)
        yield from sizes(name, spool)
