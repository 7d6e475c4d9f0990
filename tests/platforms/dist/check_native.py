"""The archive in minimal roots, as an ordinary user with perf and ptrace denied."""

import socket
import urllib.request

import pytest
from roots import IS_NATIVE, PLACES, SYSTEMS, make_root

from fleet.pprof_files import Profile
from fleet.receiver import Receiver, wait_until
from support import Process, Setting, read_folded, run

pytestmark = pytest.mark.skipif(not IS_NATIVE, reason="the archive is for another CPU")
STACKBEAT = f"{PLACES[0]}/bin/stackbeat"


@pytest.fixture(params=SYSTEMS)
def root(request):
    return make_root(request.param)


@pytest.fixture
def stackbeat(root, work):
    def run_inside(*words, place=PLACES[0], status=0, **how):
        return run(root.command(f"{place}/bin/stackbeat", *words, work=work, **how), status=status)

    return run_inside


def stacks(stackbeat, *options):
    return read_folded(stackbeat("report", *options, "-o", "folded:-").stdout)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("command", [["workload"], ["sh", "-c", "workload; exit"]], ids=" ".join)
def test_cpu(stackbeat, work, place, command):
    stackbeat("record", "--", *command, place=place)
    # Only DWARF shows the inlined burn_ms().
    assert stacks(stackbeat).share("_start", "main", "heavy", "burn_ms") > 0.8
    assert (work / "stackbeat.html").exists()


def test_with_perf_or_ptrace(stackbeat):
    stackbeat("record", "--", "sh", "-c", "workload; exit", setting=Setting.USER)
    assert stacks(stackbeat).share("_start", "main", "heavy", "burn_ms") > 0.8


def test_wall(stackbeat):
    stackbeat("record", "--mode", "wall", "--", "workload")
    assert stacks(stackbeat, "--label", "state=blocked").share("nap") > 0.1


@pytest.mark.parametrize("place", PLACES)
def test_heap_and_locks(stackbeat, place):
    stackbeat("record", "--heap", "--locks", "--", "workload", place=place)
    assert stacks(stackbeat, "--type", "inuse_space").share("main", "leak") > 0.9
    assert stacks(stackbeat, "--type", "delay").share("waiter") > 0.9


def test_reports(stackbeat, work):
    stackbeat("record", "--", "workload")
    assert " ret" in stackbeat("report", "--asm", "heavy").stdout
    assert "workload.c" in stackbeat("report", "--lines", "heavy").stdout
    (work / "in.folded").write_text("main;é 3\n", encoding="utf-16")
    assert stacks(stackbeat, "in.folded").under("é") == 3


def test_doctor(stackbeat):
    assert "a trial recording got samples" in stackbeat("doctor").stdout


def test_the_program_gets_the_users_environment(root, work):
    (work / "libz.so.1").write_text("")
    script = f"LD_LIBRARY_PATH=/tmp {STACKBEAT} record -q -- sh -c 'export -p'"
    seen = run(root.command("sh", "-c", script, work=work)).stdout
    seen = seen.replace("export ", "").splitlines()
    names = {line.split("=")[0] for line in seen}
    assert "LD_LIBRARY_PATH='/tmp'" in seen
    assert {name for name in names if name.startswith(("LD_", "STACKBEAT"))} <= {
        "LD_LIBRARY_PATH", "LD_PRELOAD", "STACKBEAT_RING", "STACKBEAT_FILTERS"
    }


@pytest.mark.parametrize("authorities", ["the system's", "the archive's"])
def test_push_by_name_with_tls(stackbeat, work, authorities):
    certificate, key = work / "ca-bundle.crt", work / "key.pem"
    trusted = {
        "the system's": {"/etc/pki/tls/certs": work},
        "the archive's": {f"{PLACES[0]}/lib/stackbeat/ca-certificates.crt": certificate},
    }[authorities]
    run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=DNS:profiles.test",
         "-out", certificate, "-keyout", key])
    with Receiver(tls=(certificate, key), with_pprof=False) as receiver:
        url = f"https://profiles.test:{receiver.start().port}"
        stackbeat("record", "--spool", "spool", "--", "workload", 10)
        upload = "upload", "spool", "--url", url, "--service", "test", "--retry-for", "1ms"
        assert "certificate" in stackbeat(*upload, status=1).stderr
        assert receiver.requests == []
        stackbeat("record", "--push", url, "--", "workload", mounts=trusted)
    assert receiver.weight_ns("heavy") > 250e6


def test_pull(root, work):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    words = STACKBEAT, "record", "--listen", port, "--", "workload", 20000
    with Process(root.command(*words, work=work)):
        wait_until(is_listening)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://127.0.0.1:{port}/debug/pprof/profile?seconds=1"
        body = opener.open(url, timeout=30).read()
    assert Profile(body).weight_ns("heavy") > 0
