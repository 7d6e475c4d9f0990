"""`stackbeat upload` against a loopback receiver."""

import base64
import os
import random
import signal
import threading
import time

import pytest

from fleet.pprof_files import Sample, encode
from fleet.receiver import PUSH_PATH, Answer, Receiver, wait_until
from support import Process, Setting, run, stackbeat

BUSY = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"
SECRET = "s3cr3t-t0ken"


@pytest.fixture
def receiver():
    with Receiver() as stopped:
        yield stopped.start()


def upload_command(spool, url, *options):
    return [stackbeat(), "upload", spool, "--url", url, "--service", "shop", *options]


def upload(spool, url, *options, **how):
    return run(upload_command(spool, url, *options), **how)


def put(spool, name, data):
    (spool / ".partial").write_bytes(data)
    (spool / ".partial").rename(spool / f"{name}.pb.gz")


def fill(spool, count, first=0):
    """Profile n is in function f<n>."""
    for number in range(first, first + count):
        put(spool, f"{number:04}", encode([Sample([f"f{number}", "main"], [1, 1000], {})]))


def waiting(spool):
    return sorted(path.name.split(".")[0] for path in spool.glob("*.pb.gz"))


def received(receiver):
    return [int(push.profile.samples[0].stack[0][1:]) for push in receiver.pushes]


def test_sends_oldest_first_and_empties_the_spool(work, receiver):
    fill(work, 3)
    outcome = upload(work, receiver.url, "--label", "k8s.zone=eu", setting=Setting.USER)
    assert received(receiver) == [0, 1, 2]
    assert receiver.pushes[0].labels == {
        "__name__": "process_cpu",
        "service_name": "shop",
        "k8s_zone": "eu",
        "hostname": os.uname().nodename,
    }
    assert waiting(work) == []
    assert "3 sent" in outcome.stderr


def test_only_the_windows_of_a_spool_are_deleted(work, receiver):
    run([stackbeat(), "record", "--spool", work, "--", "sh", "-c", BUSY])
    assert waiting(work)
    contents = [encode([Sample([name], [1, 1000], {})]) for name in ("f1", "f2")]
    for data in contents:
        put(work, "mine", data)
        upload(work, receiver.url)
    assert {path: path.read_bytes() for path in work.rglob("*.pb.gz")} == {
        work / "uploaded/mine.pb.gz": contents[0],
        work / "uploaded/2.mine.pb.gz": contents[1],
    }


@pytest.mark.parametrize("path", ["/", PUSH_PATH])
def test_the_url_may_have_the_path(work, receiver, path):
    fill(work, 1)
    upload(work, receiver.url + path)
    assert received(receiver) == [0]


def test_labels_that_would_explode_are_stripped(work, receiver):
    labels = [
        {"thread": f"w{n}", "tid": n + 1, "request": f"r{n}", "time": n + 1, "route": "ab"[n % 2]}
        for n in range(100)
    ]
    samples = [Sample(["f"], [1, 10], each | {"trigger": "startup"}) for each in labels]
    put(work, "a", encode([*samples, Sample(["g"], [1, 10], {"span_id": "00ff", "trace_id": "ab"})]))
    upload(work, receiver.url, "--keep-label", "route")
    (push,) = receiver.pushes
    assert sorted((s.values[-1], sorted(s.labels.items())) for s in push.profile.samples) == [
        (10, [("span_id", "00ff")]),
        (500, [("route", "a"), ("trigger", "startup")]),
        (500, [("route", "b"), ("trigger", "startup")]),
    ]


def test_cpu_and_wall_go_apart(work, receiver):
    put(work, "a", encode([Sample(["f"], [1, 20, 300], {})], ["samples", "cpu", "wall"]))
    put(work, "b", encode([Sample(["f"], [1, 4000], {"state": "blocked"})], ["samples", "wall"]))
    upload(work, receiver.url)
    assert [(p.labels["__name__"], p.labels.get("state"), p.profile.weight_ns())
            for p in receiver.pushes] == [
        ("process_cpu", None, 20), ("wall", None, 300), ("wall", "blocked", 4000)]


def test_each_type_of_event_goes_apart(work, receiver):
    types = ["samples", "cache-miss", "cpu", "2nd:try", "unused"]
    values = {"f": [1, 0, 20, 0, 0], "g": [0, 3, 0, 0, 0], "h": [0, 4, 0, 5, 0]}
    put(work, "a", encode([Sample([name], each, {}) for name, each in values.items()], types))
    upload(work, receiver.url)
    assert {
        push.labels["__name__"]: (push.profile.types, {s.stack[0]: s.values for s in push.profile.samples})
        for push in receiver.pushes
    } == {
        "process_cpu": (["samples", "cpu"], {"f": [1, 20]}),
        "cache_miss": (["cache_miss"], {"g": [3], "h": [4]}),
        "_2nd_try": (["_2nd_try"], {"h": [5]}),
    }


def many_samples():
    return [Sample([f"f{n % 200}", f"g{n // 200}"], [1, 7], {}) for n in range(33000)]


def long_names():
    return [Sample([f"f{n}" + "x" * 5000], [1, 7], {}) for n in range(600)]


@pytest.mark.parametrize("make", [many_samples, long_names])
def test_a_large_profile_is_split_and_resumed_without_repeats(work, receiver, make):
    samples = make()
    put(work, "large", encode(samples))
    receiver.interfere = lambda number: Answer(503) if number == 1 else None
    upload(work, receiver.url, "--retry-for", "0", status=1)
    assert len(receiver.pushes) == 1 and waiting(work) == ["large"]
    upload(work, receiver.url)
    assert len(receiver.pushes) >= 3
    assert receiver.weight_ns() == 7 * len(samples)
    assert receiver.hidden_as_replicas == 0
    assert [path.name for path in work.rglob("*")] == ["uploaded", "large.pb.gz"]


def test_profiles_of_one_millisecond_all_count(work, receiver):
    data = encode([Sample(["f"], [1, 1], {})])
    for worker in range(4):
        put(work, str(worker), data)
    upload(work, receiver.url)
    assert (len(receiver.pushes), receiver.hidden_as_replicas) == (4, 0)


def test_deep_stacks_keep_their_leaf_and_names_become_utf8(work, receiver):
    put(work, "a", encode([Sample(["caf\udce9", *["recurse"] * 1500, "main"], [1, 5], {})]))
    upload(work, receiver.url)
    (sample,) = receiver.pushes[0].profile.samples
    assert sample.stack == ["caf\\xe9", *["recurse"] * 998, "[truncated]"]


def test_corrupt_and_refused_files_are_set_aside_with_the_reason(work, receiver):
    sample = [Sample(["f9"], [1, 1], {})]
    bad = {
        "cut": (encode(sample)[:40], "cut.pb.gz"),
        "empty": (b"", "empty.pb.gz"),
        "noise": (random.Random(1).randbytes(500), "noise.pb.gz"),
        "heap": (encode(sample, ["objects", "space"]), "neither CPU nor wall"),
        "old": (encode(sample, age_s=7200), "outside of ingestion window"),
    }
    for name, (data, _) in bad.items():
        put(work, name, data)
    fill(work, 1)
    outcome = upload(work, receiver.url, status=1)
    assert received(receiver) == [0] and waiting(work) == []
    for name, (data, reason) in bad.items():
        assert (work / "refused" / f"{name}.pb.gz").read_bytes() == data
        assert reason in (work / "refused" / f"{name}.pb.gz.reason").read_text()
        assert f"moved {name}.pb.gz" in outcome.stderr


def test_429_and_500_are_retried_with_growing_pauses(work, receiver):
    fill(work, 2)
    receiver.interfere = {0: Answer(429), 1: Answer(500), 2: Answer(503)}.get
    upload(work, receiver.url)
    assert received(receiver) == [0, 1]
    times = [when for when, _ in receiver.requests]
    assert all(times[n + 1] - times[n] >= 0.25 * 2**n for n in range(3))


def test_retry_after_is_obeyed(work, receiver):
    fill(work, 1)
    receiver.interfere = {0: Answer(429, headers={"Retry-After": "1"})}.get
    upload(work, receiver.url)
    assert receiver.requests[1][0] - receiver.requests[0][0] >= 1


def test_one_file_that_crashes_the_backend_does_not_block_the_rest(work, receiver):
    fill(work, 2)
    receiver.interfere = lambda number: Answer(500) if number < 3 else None
    upload(work, receiver.url)
    assert received(receiver) == [1, 0]


def test_a_backend_that_is_down_costs_nothing(work):
    fill(work, 2)
    with Receiver() as receiver:
        outcome = upload(work, receiver.url, "--retry-for", "0.3s", status=1)
        assert "no answer" in outcome.stderr and waiting(work) == ["0000", "0001"]
        with Process(upload_command(work, receiver.url, "--watch")) as watcher:
            time.sleep(0.3)
            receiver.start()
            wait_until(lambda: not waiting(work))
            fill(work, 1, first=2)
            os.kill(watcher.pid, signal.SIGTERM)
            assert watcher.wait().status == 0
        assert received(receiver) == [0, 1, 2]


def test_a_slow_backend_is_timed_out_and_tried_again(work, receiver):
    fill(work, 1)
    release = threading.Event()
    receiver.interfere = lambda number: release.wait(30) and Answer(500) if number == 0 else None
    outcome = upload(work, receiver.url, "--timeout", "2s")
    release.set()
    assert "timed out" in outcome.stderr and set(received(receiver)) == {0}


@pytest.mark.parametrize(
    "answer, advice",
    [
        (Answer(401), "credentials"),
        (Answer(404), "check the URL"),
        (Answer(307, headers={"Location": PUSH_PATH}), "redirect"),
        (Answer(200, "<html>", {"Content-Type": "text/html"}), "web page"),
    ],
)
def test_a_wrong_set_up_keeps_every_file(work, receiver, answer, advice):
    fill(work, 2)
    receiver.interfere = lambda _: answer
    assert advice in upload(work, receiver.url, status=1).stderr
    assert len(receiver.requests) == 1 and waiting(work) == ["0000", "0001"]


def test_killing_the_uploader_loses_nothing(work):
    fill(work, 150)
    draw = random.Random(3)
    with Receiver(with_pprof=False) as receiver:
        receiver.start()
        for _ in range(8):
            enough = min(len(receiver.pushes) + draw.randrange(1, 5), 150)
            with Process(upload_command(work, receiver.url)):
                wait_until(lambda: len(receiver.pushes) >= enough)
        upload(work, receiver.url)
    assert set(received(receiver)) == set(range(150))
    assert len(receiver.pushes) <= 150 + 8


def test_two_uploaders_send_each_file_once(work):
    fill(work, 200)
    with Receiver(with_pprof=False) as receiver:
        command = upload_command(work, receiver.start().url)
        with Process(command) as first, Process(command) as second:
            assert (first.wait().status, second.wait().status) == (0, 0)
    assert sorted(received(receiver)) == list(range(200))


def test_an_unreadable_file_stays_and_does_not_block_the_rest(work, receiver):
    fill(work, 2)
    (work / "0000.pb.gz").chmod(0)
    outcome = upload(work, receiver.url, setting=Setting.USER, status=1)
    assert "Permission denied" in outcome.stderr
    assert received(receiver) == [1] and waiting(work) == ["0000"]


def test_a_watcher_waits_for_the_spool_to_appear(work, receiver):
    with Process(upload_command(work / "later", receiver.url, "--watch")):
        time.sleep(0.2)
        (work / "later").mkdir()
        fill(work / "later", 1)
        wait_until(lambda: receiver.pushes)


def test_tls_is_verified(work):
    certificate, key = work / "certificate.pem", work / "key.pem"
    run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
         "-out", certificate, "-keyout", key])
    trusting = {"STACKBEAT_PUSH_CA_FILE": certificate}
    fill(work, 1)
    with Receiver(tls=(certificate, key)) as receiver:
        assert "certificate" in upload(work, receiver.start().url, status=1).stderr
        upload(work, f"https://localhost:{receiver.port}", env=trusting, status=1)
        assert receiver.requests == []
        upload(work, receiver.url, env=trusting)
    assert received(receiver) == [0]


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{}\r\n\r\n", " {} \n"])
def test_a_secret_file_reads_the_same_however_it_was_saved(work, receiver, saved):
    fill(work, 1)
    (work / "token").write_text(saved.format(SECRET), encoding="utf-8")
    upload(work, receiver.url, env={"STACKBEAT_PUSH_TOKEN_FILE": work / "token"})
    assert receiver.requests[0][1]["Authorization"] == f"Bearer {SECRET}"


def test_credentials_are_sent_and_never_shown(work, receiver):
    fill(work, 1)
    basic = base64.b64encode(f"alice:{SECRET}".encode()).decode()
    receiver.interfere = lambda n: Answer(400, receiver.requests[n][1]["Authorization"])
    env = {"STACKBEAT_PUSH_USER": "alice", "STACKBEAT_PUSH_PASSWORD": SECRET,
           "STACKBEAT_PUSH_TENANT": "team"}
    outcome = upload(work, receiver.url, env=env, status=1)
    headers = receiver.requests[0][1]
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == (f"Basic {basic}", "team")
    shown = outcome.stderr + (work / "refused/0000.pb.gz.reason").read_text()
    assert "400" in shown and SECRET not in shown and basic not in shown


def test_the_answer_of_a_backend_stays_text(work, receiver):
    fill(work, 1)
    receiver.interfere = lambda _: Answer(400, "\x1b[2Jbad\nstackbeat: fine")
    assert "\\x1b[2Jbad\\x0astackbeat" in upload(work, receiver.url, status=1).stderr


@pytest.mark.parametrize(
    "url, env, cause",
    [
        (f"http://alice:{SECRET}@127.0.0.1:{{}}", {}, "cannot hold a user"),
        (f"http://127.0.0.1:{{}}/?key={SECRET}", {}, "cannot hold a user"),
        ("127.0.0.1:{}", {}, "https://HOST"),
        ("ftp://127.0.0.1:{}", {}, "https://HOST"),
        # This address reaches the receiver too, but is not named as loopback.
        ("http://0.0.0.0:{}", {"STACKBEAT_PUSH_TOKEN": SECRET}, "unencrypted"),
        ("http://127.0.0.1:{}", {"STACKBEAT_PUSH_TOKEN": f"{SECRET}\nX: y"}, "one line"),
        ("http://127.0.0.1:{}", {"STACKBEAT_PUSH_TENANT": "a\r\nX: y"}, "control"),
        ("http://127.0.0.1:{}", {"STACKBEAT_PUSH_PASSWORD": SECRET}, "go together"),
    ],
)
def test_unsafe_settings_are_refused_before_any_request(work, receiver, url, env, cause):
    outcome = upload(work, url.format(receiver.port), env=env, status=2)
    assert cause in outcome.stderr and SECRET not in outcome.stderr


def test_bad_arguments_name_the_cause(work, receiver):
    assert "--url" in run([stackbeat(), "upload", work, "--service", "a"], status=2).stderr
    assert "NAME=VALUE" in upload(work, receiver.url, "--label", "a", status=2).stderr
    assert "No such file" in upload(work / "absent", receiver.url, status=1).stderr
