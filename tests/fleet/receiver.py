"""A loopback stand-in for Pyroscope that enforces the rules of its Push API and default limits."""

import re
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from fleet.pprof_files import Profile, fields
from support import Process, open_directory, pprof

PUSH_PATH = "/push.v1.PusherService/Push"
NOT_SERIES = {"span_id", "profile_id"}  # before 2.1.0, each trace_id is a series


@dataclass
class Answer:
    status: int
    body: str = ""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Push:
    labels: dict[str, str]
    profile: Profile
    pprof_bytes: int

    def series(self) -> set[frozenset[tuple[str, str]]]:
        """Every text label of a sample makes a series of its own."""
        return {
            frozenset(self.labels.items())
            | {(n, v) for n, v in s.labels.items() if isinstance(v, str) and n not in NOT_SERIES}
            for s in self.profile.samples
        }


def _broken_rule(push: Push) -> str | None:
    labels, profile = push.labels, push.profile
    kind = {"process_cpu": "cpu"}.get(name := labels.get("__name__", ""), name)
    age_s = time.time() - profile.start_ns / 1e9
    rules = {
        "no service name": labels.get("service_name"),
        "wrong type": set(profile.types) - {"samples"} == {kind} == {profile.period_type}
        or (kind, profile.period_type, len(profile.types)) == ("memory", "space", 1)
        or (kind in ("block", "mutex") and profile.period_type == "contentions"),
        "invalid metric name": re.fullmatch(r"[A-Za-z_:][\w:]*", name, re.A),
        "sample type contains -": "-" not in "".join(profile.types),
        "no query can name the type": ":" not in "".join([name, *profile.types, *profile.units]),
        "bad label name": all(re.fullmatch(r"[A-Za-z_]\w{0,1023}", n, re.A) for n in labels),
        "label value too long": all(len(v.encode()) <= 2048 for s in push.series() for _, v in s),
        "too many labels": all(len(series) <= 30 for series in push.series()),
        "too many samples": len(profile.samples) <= 16000,
        "larger than the burst": profile.raw_bytes <= 2 << 20,
        "stack too deep": all(len(sample.stack) <= 1000 for sample in profile.samples),
        "outside of ingestion window": -600 < age_s < 3600,
    }
    return next((name for name, holds in rules.items() if not holds), None)


def wait_until(condition: Callable[[], object], timeout: float = 30) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


class _QuietServer(ThreadingHTTPServer):
    def handle_error(self, *_: Any) -> None:
        """Clients are killed and time out on purpose."""


class Receiver:
    """Accepted pushes are in `pushes`. `interfere` is given each request's number, and may wait or
    return an answer in place of the usual one."""

    def __init__(self, *, tls: tuple[Path, Path] | None = None, with_pprof: bool = True):
        self.pushes: list[Push] = []
        self.requests: list[tuple[float, Any]] = []  # time and headers
        self.interfere: Callable[[int], Answer | None] = lambda _: None
        self._with_pprof = with_pprof
        self._stored: set[tuple[frozenset[tuple[str, str]], int]] = set()
        self.hidden_as_replicas = 0
        self._lock = threading.Lock()
        self._server = _QuietServer(("127.0.0.1", 0), self._handler(), False)
        self._server.server_bind()
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,))
        self._tls = tls
        self.port = self._server.server_address[1]
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"

    def start(self) -> "Receiver":
        """Until now the port is reserved, and refuses connections."""
        self._server.server_activate()
        if self._tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self._tls)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self._thread.start()
        return self

    def __enter__(self) -> "Receiver":
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread.is_alive():
            self._server.shutdown()
        self._server.server_close()

    def weight_ns(self, function: str | None = None) -> int:
        return sum(push.profile.weight_ns(function) for push in self.pushes)

    def _accept(self, body: bytes) -> Answer:
        (series,) = map(fields, fields(body)[1])
        pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(fields, series[1])]
        (raw_profile,) = [fields(sample)[1][0] for sample in series[2]]
        push = Push(dict(pairs), Profile(raw_profile), len(raw_profile))
        problem = "duplicate label" if len(pairs) != len(push.labels) else _broken_rule(push)
        if problem:
            return Answer(400, f'{{"code":"invalid_argument","message":"{problem}"}}')
        if self._with_pprof:
            path = open_directory() / "body.pb.gz"
            path.write_bytes(raw_profile)
            assert f"Type: {push.profile.period_type}" in pprof("-top", "-nodecount=1", path)
        keys = {(series, push.profile.start_ns // 10**6) for series in push.series()}
        with self._lock:
            self.hidden_as_replicas += bool(keys & self._stored)
            self._stored |= keys
            self.pushes.append(push)
        return Answer(200, headers={"Content-Type": "application/proto"})

    def _answer(self, request: BaseHTTPRequestHandler) -> Answer:
        body = request.rfile.read(int(request.headers["Content-Length"]))
        with self._lock:
            number = len(self.requests)
            self.requests.append((time.monotonic(), request.headers))
        if request.path != PUSH_PATH:
            return Answer(404)
        if request.headers["Content-Type"] != "application/proto":
            return Answer(415)
        try:
            return self.interfere(number) or self._accept(body)
        except Exception as error:
            return Answer(400, repr(error))

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        respond = self._answer

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self) -> None:
                answer = respond(self)
                body = answer.body.encode()
                self.send_response(answer.status)
                for name, value in (answer.headers | {"Content-Length": str(len(body))}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: Any) -> None:
                pass

        return Handler


def address_of(recorder: Process) -> str:
    """Where a recorder that was given `--listen 0` serves its profiles."""

    def ports() -> list[int]:
        links = {path.readlink().name for path in Path(f"/proc/{recorder.pid}/fd").iterdir() if path.exists()}
        rows = [line.split() for line in Path(f"/proc/{recorder.pid}/net/tcp").open()]
        return [int(row[1].split(":")[1], 16) for row in rows if f"socket:[{row[9]}]" in links]

    wait_until(ports)
    return f"http://127.0.0.1:{ports()[0]}/debug/pprof"
