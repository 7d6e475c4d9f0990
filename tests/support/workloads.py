"""Jobs for real programs. Each takes a folder and a size, and runs for about half a second times
the size."""

import random
import re
from collections.abc import Callable
from pathlib import Path

from .processes import Command, Outcome


def sqlite3(directory: Path, size: int) -> Command:
    query = f"""
        create table t as with recursive n(i) as
            (select 1 union all select i + 1 from n where i < {size * 300_000})
            select i, hex(i * 7919 % 100003) as name from n;
        create index by_name on t(name);
        select count(*), max(a.name) from t a join t b on a.name = b.name and a.i < b.i
            where a.i < 200000 and b.i < 400000;
    """
    return ["sqlite3", ":memory:", query]


def python3(directory: Path, size: int) -> Command:
    script = f"""if True:
        import ast, difflib, inspect, json, re, zlib
        text = inspect.getsource(difflib)
        for _ in range({size * 25}):
            dump = ast.dump(ast.parse(text))
            words = sorted(re.findall(r"\\w+", dump), key=lambda word: word[::-1])
            zlib.compress(json.dumps(words).encode())
    """
    return ["/usr/bin/python3", "-c", script]


def gcc(directory: Path, size: int) -> Command:
    function = """
        int f{0}(int *a, int n) {{
            int sum = {0};
            for (int i = 0; i < n; i++)
                for (int j = i; j < n; j += {0} % 7 + 1)
                    sum += a[j] > sum ? a[i] * j : a[j] / (i + {0});
            return sum;
        }}
    """
    source = directory / "functions.c"
    source.write_text("".join(function.format(i) for i in range(size * 120)))
    return ["gcc", "-O2", "-c", "-o", directory / "functions.o", source]


def redis_server(directory: Path, size: int) -> Command:
    script = f"""
        redis-server --port 0 --unixsocket "$0" --save "" >/dev/null &
        until [ -S "$0" ]; do sleep 0.05; done
        redis-benchmark -s "$0" -q -P 16 -r 9999 -n {size * 120_000} -t set,zadd,lpush
        redis-cli -s "$0" shutdown
        wait
    """
    return ["sh", "-ec", script, directory / "redis.socket"]


def zstd(directory: Path, size: int) -> Command:
    generator = random.Random(1)
    words = [generator.randbytes(generator.randrange(2, 9)) for _ in range(5000)]
    data = directory / "words"
    data.write_bytes(b"".join(generator.choices(words, k=size * 600_000)))
    return ["zstd", "-T2", "-B1M", "-14", "-qf", data]


def openssl(directory: Path, size: int) -> Command:
    """Mostly hand-written assembly."""
    script = f"""
        for i in $(seq {size}); do
            openssl genpkey -quiet -algorithm RSA -pkeyopt rsa_keygen_bits:2048
            head -c 100M /dev/zero | openssl enc -chacha20 -k key -pbkdf2 -iter 200000 |
                openssl dgst -sha512
        done >/dev/null
    """
    return ["sh", "-ec", script]


WORKLOADS: dict[str, Callable[[Path, int], Command]] = {
    "sqlite3": sqlite3,
    "python3": python3,
    "gcc": gcc,
    "redis-server": redis_server,
    "zstd": zstd,
    "openssl": openssl,
}


def with_cpu_time(command: Command) -> tuple[Command, Callable[[Outcome], float]]:
    """Wraps a command so that it prints the kernel's account of it, without any profiler around
    it. Also returns the function that reads that account, in seconds."""

    def cpu_s_of(outcome: Outcome) -> float:
        times = re.findall(r"(\d+)m(\d+)[.,](\d{3})s", outcome.stdout)[-4:]
        return sum(int(minutes) * 60 + int(s) + int(ms) / 1000 for minutes, s, ms in times)

    return ["bash", "-ec", '"$@"; times', "bash", *command], cpu_s_of
