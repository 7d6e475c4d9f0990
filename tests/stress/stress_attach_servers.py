"""Attaching to the master of nginx and of PostgreSQL records the workers that it already has."""

import socket
import time
from pathlib import Path

from support import Process, Setting, read_folded, run, stackbeat

USER = Setting.USER


def wait_for(is_ready):
    deadline = time.monotonic() + 30
    while not is_ready():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def attach(server, work):
    outputs = ["-o", "p.folded", "-o", "p.pb.gz"]
    words = [stackbeat(), "record", "--pid", server.pid, "--duration", "1s", *outputs]
    return Process(words, cwd=work, setting=USER)


def commands(work):
    return run([stackbeat(), "report", work / "p.pb.gz", "--by", "command"]).stdout


def test_nginx(work):
    (work / "page.html").write_text("".join(f"{number**3}\n" for number in range(50000)))
    folders = " ".join(
        f"{name}_temp_path .;" for name in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    )
    (work / "nginx.conf").write_text(
        "daemon off; worker_processes 2; pid pid; events {}"
        f"http {{ {folders} access_log off; gzip on; gzip_http_version 1.0;"
        f"server {{ listen unix:{work}/socket; root .; }} }}"
    )
    words = ["/usr/sbin/nginx", "-e", "stderr", "-p", work, "-c", "nginx.conf"]
    with Process(words, setting=USER) as server:
        children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
        wait_for(lambda: len(children.read_text().split()) == 2)
        with attach(server, work) as recorder:
            while not (work / "p.pb.gz").exists():
                with socket.socket(socket.AF_UNIX) as client:
                    client.connect(str(work / "socket"))
                    client.sendall(b"GET /page.html HTTP/1.0\r\nAccept-Encoding: gzip\r\n\r\n")
                    assert b"200 OK" in client.makefile("rb").read()
            assert recorder.wait().status == 0
    folded = read_folded(work / "p.folded")
    assert folded.share("ngx_process_events_and_timers", "deflate") > 0.6, folded
    assert "nginx: worker process" in commands(work)


def test_postgresql(work):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    run([programs / "initdb", "--no-sync", "--auth=trust", "data"], cwd=work, setting=USER)
    words = [programs / "postgres", "-D", "data", "-k", work, "-c", "listen_addresses="]
    query = "DO $$ BEGIN RAISE INFO 'go'; FOR i IN 1..2000000000 LOOP END LOOP; END $$"
    psql = [programs / "psql", "-h", work, "-d", "postgres", "-c"]
    with Process(words, cwd=work, setting=USER) as server:
        wait_for(lambda: run([*psql, "SELECT"], status=None, setting=USER).status == 0)
        try:
            with Process(["sh", "-c", 'exec "$@" 2>&1', "sh", *psql, query], setting=USER) as client:
                client.wait_for_output("INFO:  go")
                assert attach(server, work).wait().status == 0
        finally:
            # Its children have process groups of their own.
            run([programs / "pg_ctl", "-D", work / "data", "-W", "-m", "immediate", "stop"], setting=USER)
            server.wait()
    folded = read_folded(work / "p.folded")
    assert folded.share("PostgresMain", "plpgsql_inline_handler") > 0.8, folded
    assert 200 < folded.total < 1200
    assert "postgres [local] DO" in commands(work)
