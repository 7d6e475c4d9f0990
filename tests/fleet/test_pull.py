"""`stackbeat record --listen`, with Go's pprof among its clients."""

import gzip
import http.client
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fleet import parca
from fleet.pprof_files import Profile, fields, first, read_spool
from fleet.receiver import wait_until
from fleet.services import RunningService, cpu_ns, files_in, record_service
from support import compile_text, open_directory, pprof, record

PROFILE = "/debug/pprof/profile"


class Server(RunningService):
    def __init__(self, work, *options):
        super().__init__(work, ["--listen", "0", "-F", "250", *options])
        sockets = {path.readlink().name for path in Path(f"/proc/{self.pid}/fd").glob("*")
                   if path.exists()}
        rows = [line.split() for line in Path(f"/proc/{self.pid}/net/tcp").open()]
        (self.bound,) = [row[1] for row in rows if f"socket:[{row[9]}]" in sockets]
        self.port = int(self.bound.split(":")[1], 16)

    def get(self, path, host=None, method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(method, path, headers={"Host": host} if host else {})
        response = connection.getresponse()
        body = response.read()
        if response.status == 200 and path.startswith(PROFILE):
            assert parca.broken_rules(body) == []
        return response.status, body

    def connect(self, request=""):
        client = socket.create_connection(("127.0.0.1", self.port))
        client.sendall(request.encode())
        return client


@pytest.fixture(scope="module")
def server():
    with Server(open_directory(), "--allow-host", "shop.internal", "--label", "env=prod") as shared:
        yield shared


def test_go_pprof_pulls_a_profile(server, work, monkeypatch):
    monkeypatch.setenv("PPROF_TMPDIR", str(work))
    monkeypatch.setenv("NO_PROXY", "*")
    top = pprof("-top", "-cum", f"http://127.0.0.1:{server.port}{PROFILE}?seconds=1")
    assert "Type: cpu" in top and " second" in top and " main" in top


def test_overlapping_clients_each_get_their_own_period(server):
    def pull(seconds):
        started_ns = time.time_ns()
        return started_ns, Profile(server.get(f"{PROFILE}?seconds={seconds}")[1])

    with ThreadPoolExecutor() as pool:
        for seconds, (started_ns, profile) in zip((1, 2), pool.map(pull, (1, 2))):
            assert profile.start_ns == pytest.approx(started_ns, abs=0.3e9)
            assert profile.duration_ns == pytest.approx(seconds * 1e9, abs=0.3e9)
            assert 0.02 < profile.weight_ns() / profile.duration_ns < 0.2
            assert profile.label_values("env") == {"prod"}
            assert profile.label_values("time") == {None}


def test_parca_takes_a_profile_whose_stacks_start_in_a_library():
    source = """
        #include "burn.h"
        #include <pthread.h>
        FRAME void *work(void *unused) { burn_ms(100); return unused; }
        int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); return pthread_join(t, 0); }
    """
    path = record([compile_text(source)]).pprof_path
    assert parca.broken_rules(path.read_bytes()) == []
    top = fields(gzip.decompress(path.read_bytes()))
    assert top[6][first(fields(top[3][0]), 5)].endswith(b"/program")
    assert " work" in pprof("-top", "-show=program$", path)


def test_the_page_is_at_the_root(server):
    status, page = server.get("/")
    assert status == 200 and page.lower().startswith(b"<!doctype html>")


def test_only_loopback_is_bound(server):
    assert server.bound.startswith("0100007F:")


@pytest.mark.parametrize(
    "host, status",
    [("localhost:1", 404), ("10.1.2.3", 404), ("[::1]:80", 404), ("SHOP.internal:80", 404),
     ("rebound.example", 403), ("localhost.example:80", 403), ("127.0.0.1.example", 403),
     ("localhost:x", 403), ("[::1", 403)],
)
def test_the_host_header_is_checked(server, host, status):
    assert server.get("/debug/pprof/goroutine", host)[0] == status


def test_other_requests_are_refused(server):
    for seconds in ("301", "0", "-1", "1.5", "x", "9" * 30):
        status, text = server.get(f"{PROFILE}?seconds={seconds}")
        assert status == 400 and b"1 to 300" in text
    assert server.get("/", method="DELETE")[0] == 405
    with server.connect("GET / HTTP/1.0\r\n\r\n") as client:
        assert b" 403 " in client.recv(100)


def test_clients_are_bounded_and_one_that_leaves_frees_its_place(server):
    request = f"GET {PROFILE}?seconds=300 HTTP/1.1\r\nHost: localhost\r\n\r\n"
    clients = [server.connect(request) for _ in range(12)]
    wait_until(lambda: server.get(f"{PROFILE}?seconds=0")[0] == 503)
    for client in clients:
        client.close()
    wait_until(lambda: server.get("/")[0] == 200)


def test_clients_leave_the_spool_whole(work):
    with Server(work, "--spool", work / "s", "--every", "400ms") as server:
        idle = [server.connect("GET / HT") for _ in range(5)]
        unread = server.connect("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        while len(files_in(work / "s")) < 3:
            assert server.get("/")[0] == 200
            time.sleep(0.1)
        outcome = server.finish()
        for client in [*idle, unread]:
            client.close()
    windows = read_spool(work / "s")
    assert all(w.duration_ns == pytest.approx(400e6, abs=150e6) for w in windows[:-1])
    assert sum(w.weight_ns() for w in windows) == pytest.approx(cpu_ns(outcome), abs=35e6)


def test_a_pull_wakes_a_recorder_that_is_between_windows(work):
    with Server(work, "--spool", work / "s", "--every", "50ms", "--duty", "0.0001%") as server:
        wait_until(lambda: files_in(work / "s"))
        assert Profile(server.get(f"{PROFILE}?seconds=1")[1]).weight_ns("second") > 0
        server.finish()
    assert len(files_in(work / "s")) == 1


def test_a_client_gets_what_there_is_when_the_program_ends(work):
    with Server(work) as server, ThreadPoolExecutor() as pool:
        reply = pool.submit(server.get, f"{PROFILE}?seconds=300")
        time.sleep(0.8)
        server.finish()
        assert Profile(reply.result()[1]).weight_ns("second") > 0


def test_a_port_in_use_is_refused_before_the_program_starts(server):
    outcome = record_service(["--listen", server.port], [], status=1)
    assert "in use" in outcome.stderr and outcome.stdout == ""
