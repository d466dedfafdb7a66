"""What one running service answers."""

import base64
import gzip
import http.client
import io
import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest
from PIL import Image

from fpad_sdk.fingers.simulated_touch import simulate_touch
from fpad_sdk.hosts.service import schema
from served import SCORE, served, wait_for, wrk

JSON = {"Content-Type": "application/json"}
H2C = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABkAARAAAAAAAIAAAAA"}
HEAD = f"POST {SCORE} HTTP/1.1\r\nHost: localhost\r\n".encode()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("service")


@pytest.fixture(scope="module")
def server(folder):
    with served(folder, "--audit-log", folder / "logs/audit.jsonl", "--max-body=1", "--timeout=2", "--queue=4") as one:
        yield one
    assert "Traceback" not in one.log.read_text()


def encoded(*frames, kind="PNG"):
    first, *others = map(Image.fromarray, frames)
    first.save(file := io.BytesIO(), kind, save_all=bool(others), append_images=others)
    return file.getvalue()


def timeless(record):
    return {**record, "time": None, "request_id": None}


def answer_on(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response.status, json.load(response)


def audited(folder):
    return [json.loads(line) for line in (folder / "logs/audit.jsonl").read_text().splitlines()]


def post(body, *headers):
    return b"\r\n".join([HEAD + b"Content-Length: %d" % len(body), *headers, b"", body])


def statuses_until_closed(client):
    with client.makefile("rb") as file:
        return [int(answer[:3]) for answer in file.read().split(b"HTTP/1.1 ")[1:]]


def test_every_form_of_body_gives_the_engines_result(server, engine, live, spoof):
    for pixels in (live, spoof, np.full_like(live, 255)):
        png = encoded(pixels)
        text = base64.b64encode(png).decode()
        for body, headers in (
            (png, {"Content-Type": "image/png"}),
            (png, H2C),
            (iter([png]), H2C),
            (png, {"Connection": "Upgrade", "Upgrade": "websocket"}),
            (json.dumps({"image": base64.urlsafe_b64encode(png).decode().rstrip("=")}), JSON),
            (iter([png[:100], png[100:]]), None),
            (json.dumps({"image": text}), JSON),
            (json.dumps({"image": base64.encodebytes(png).decode()}), None),
            (json.dumps({"image": f"data:image/png;base64,{text}"}), JSON),
        ):
            status, record = server.call(SCORE, body, headers)
            assert (status, timeless(record)) == (200, timeless(engine.score(pixels, "virtual").to_dict()))
            assert record.keys() == schema.CaptureAnswer.model_fields.keys()


def test_a_touch_is_one_result_and_one_record(server, folder, engine, live, spoof):
    def send(frames):
        return server.call(SCORE, json.dumps({"frames": [base64.b64encode(frame).decode() for frame in frames]}))

    for still in (live, spoof):
        frames, before = [encoded(frame) for frame in simulate_touch(still, 8)], len(audited(folder))
        status, record = send(frames)
        assert (status, timeless(record)) == (200, timeless(engine.score_touch(frames, "virtual").to_dict()))
        assert (record["is_live"], record["frame"] in range(8)) == (still is live, True)
        assert audited(folder)[before:] == [{**record, "device": None}]
    assert send([*frames[:3], frames[3][:500]])[0] == audited(folder)[-1]["status"] == 422


def test_one_image_of_a_record_can_be_picked(server, engine, live, spoof):
    record = encoded(live, spoof, kind="TIFF")
    assert server.call(f"{SCORE}?finger=1", record)[1]["score"] == engine.score(spoof, "virtual").score
    assert server.call(f"{SCORE}?finger=2", record)[0] == 422


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "cause"),
    [
        (SCORE, b"", None, 422, "empty"),
        (SCORE, b"not an image", None, 422, "not an image"),
        (SCORE, b"\x89PNG\r\n\x1a\n" + bytes(40), None, 422, "PNG"),
        (SCORE, b'{"image": "%%%"}', JSON, 400, "Base64"),
        (SCORE, '{"image": "é"}'.encode(), JSON, 400, "Base64"),
        (SCORE, b'{"image": 7}', JSON, 400, "string"),
        (SCORE, b'{"image": "", "threshold": 0.1}', JSON, 400, "threshold"),
        (SCORE, b"{}", JSON, 400, "exactly one"),
        (SCORE, b'{"image": "", "frames": [""]}', JSON, 400, "exactly one"),
        (SCORE, b'{"frames": []}', None, 400, "at least 1"),
        (SCORE, b'{"frames": "AAAA"}', JSON, 400, "frames"),
        (SCORE, b'{"frames": ["AAAA", "%"]}', JSON, 400, "Base64"),
        (SCORE, json.dumps({"frames": [""] * 100_000}), JSON, 400, "at most"),
        (f"{SCORE}?finger=0", b'{"frames": ["AAAA"]}', JSON, 400, "touch"),
        (SCORE, b"0\r\n\r\n", {"Transfer-Encoding": "chunked", "Content-Length": "5"}, 400, "not both"),
        (SCORE, b"[" * 100_000, JSON, 400, "JSON"),
        (SCORE, b"\xff\xfe", JSON, 400, "JSON"),
        (SCORE, b"--x", {"Content-Type": "multipart/form-data; boundary=x"}, 415, "form"),
        (SCORE, gzip.compress(b"x", mtime=0), {"Content-Encoding": "gzip"}, 415, "Content-Encoding"),
        (f"{SCORE}?threshold=0.1", b"x", None, 400, "threshold"),
        (f"{SCORE}?device={'x' * 129}", b"x", None, 400, "device"),
        (f"{SCORE}?finger=-1", b"x", None, 400, "finger"),
        ("/v1/sensors/virtuel/score", b"x", None, 404, "Did you mean 'virtual'"),
        ("/v1/sensors/%00%ff/../score", b"x", None, 404, "Unknown reader"),
        (SCORE, None, None, 405, "Method"),
        ("/docs", None, None, 404, "openapi.json"),
        (SCORE, b"x", {"Origin": "http://localhost"}, 403, "Web pages"),
        (SCORE, b"x", {"Origin": "null"}, 403, "Web pages"),
        ("/metrics", None, {"Sec-Fetch-Site": "cross-site"}, 403, "Web pages"),
        ("/healthz", None, {"Host": "rebound.example:8000"}, 403, "localhost"),
        ("/healthz", None, {"Host": "127.0.0.1.example"}, 403, "localhost"),
        (SCORE, b"x", {"Cookie": "x" * 20_000}, 431, "headers"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_its_cause(server, path, body, headers, status, cause):
    got, answer = server.call(path, body, headers)
    assert (got, answer["is_live"]) == (status, False)
    assert cause in answer["error"]
    assert answer.keys() == schema.Error.model_fields.keys()


@pytest.mark.parametrize("host", ["localhost:1", "127.0.0.1", "[::1]:8000", "[::1]"])
def test_loopback_has_several_names(server, host):
    assert server.call("/healthz", headers={"Host": host, "Sec-Fetch-Site": "none"})[0] == 200


def test_a_path_is_never_opened(server, live, tmp_path):
    (tmp_path / "live.png").write_bytes(encoded(live))
    path = str(tmp_path / "live.png")
    for body in (path, json.dumps({"image": path}), json.dumps({"image": base64.b64encode(path.encode()).decode()})):
        assert server.call(SCORE, body)[0] in (400, 422)


def test_a_large_body_is_refused_before_it_is_read(server):
    for expect in (b"", b"Expect: 100-continue\r\n"):
        with server.socket() as client:
            client.sendall(HEAD + expect + b"Content-Length: 1000001\r\n\r\n")
            assert client.recv(12) == b"HTTP/1.1 413"
    assert server.call(SCORE, (bytes(100_000) for _ in range(30)))[0] == 413


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ([b"Connection: close"], 413),
        ([], 413),
        ([b"Connection: close", b"Origin: null"], 403),
        ([b"Cookie: " + b"x" * 20_000], 431),
        ([b"not a header"], 400),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_client_that_is_still_sending_gets_its_refusal(server, headers, status):
    with server.socket() as client:
        client.sendall(post(bytes(20_000_000), *headers))
        assert statuses_until_closed(client) == [status]


def test_a_client_that_half_closes_gets_its_answers(server, live):
    whole, health = post(encoded(live)), b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    for request, statuses in [
        (whole, [200]),
        (whole.replace(b"HTTP/1.1", b"HTTP/1.0", 1), [200]),
        (whole + health + whole, [200] * 3),
        (health, [200]),
        (post(bytes(900_000)), [422]),
        (whole[:-1], [408]),
        (b"", []),
    ] * 5:
        with server.socket() as client:
            client.sendall(request)
            client.shutdown(socket.SHUT_WR)
            assert statuses_until_closed(client) == statuses


def test_a_long_pipeline_is_closed_before_it_fills_the_memory(server):
    with server.socket() as client:
        client.sendall(post(b"x") * 200_000)
        assert 0 < len(statuses_until_closed(client)) < 1000


def test_a_header_without_end_is_cut_off(server):
    with server.socket() as client:
        client.sendall(HEAD + b"Cookie: " + b"x" * 20_000)
        assert answer_on(client)[0] == 431


def test_slow_clients_time_out_and_hold_nobody_up(server, live):
    with ExitStack() as stack:
        silent, dripping, *stalled = (stack.enter_context(server.socket()) for _ in range(10))
        for number, client in enumerate(stalled):
            client.sendall(HEAD + (b"Content-Length: 900000\r\n\r\nabc" if number else b""))
        dripping.sendall(HEAD + b"Content-Length: 100\r\n\r\n")
        assert server.call(SCORE, encoded(live))[0] == 200
        for _ in range(3):
            time.sleep(0.3)
            dripping.sendall(b"x")
        assert [answer_on(client)[0] for client in (dripping, *stalled)] == [408] * 9
        assert silent.recv(1) == dripping.recv(1) == b""


def test_overload_gets_a_503_and_passes(server):
    slow = encoded(np.zeros((4000, 4000), np.uint8))
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(server.connect())) for _ in range(24)]
        for connection in connections:
            connection.request("POST", SCORE, slow)
        responses = [connection.getresponse() for connection in connections]
        assert {(one.status, one.getheader("Retry-After")) for one in responses} == {(200, None), (503, "1")}
    assert server.call(SCORE, slow)[0] == 200


def test_unfinished_bodies_are_bounded_in_sum(server, live):
    refused = server.metric("fpad_requests_total", status="503")
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(server.socket()).sendall(HEAD + b"Content-Length: 1000000\r\n\r\n" + bytes(999_999))
        wait_for(lambda: server.metric("fpad_requests_total", status="503") > refused)
    wait_for(lambda: server.call(SCORE, encoded(live))[0] == 200)


def test_results_are_audited_and_counted_and_captures_are_kept_nowhere(server, folder, live):
    png, before = encoded(live), server.metric("fpad_decisions_total", sensor="virtual")
    text = base64.b64encode(png)
    record = server.call(f"{SCORE}?device=door%0A1", png)[1]
    for body in (
        b'{"image": "%s' % text,
        b'{"image": ["%s"]}' % text,
        b'{"image": "", "%s": 1}' % text[200:],
        text[:-9],
    ):
        assert text[200:240].decode() not in str(server.call(SCORE, body))
    assert audited(folder)[-5] == {**record, "device": "door\n1"}
    assert server.metric("fpad_decisions_total", sensor="virtual") == before + 1
    assert server.metric("fpad_model_info", sha256=record["model"]) == 1
    assert all(line.startswith(("#", "fpad_")) for line in server.call("/metrics")[1].splitlines())
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert png[200:240] not in stored
    assert text[200:240] not in stored


def test_a_capture_that_gives_no_result_is_audited(server, folder, live):
    before, path = len(audited(folder)), f"{SCORE}?device=door-2"
    bad = [(encoded(live)[:500], None), (b'{"image": "%"}', JSON), (bytes(1_000_001), None)]
    answers = [server.call(path, *request) for request in bad]
    assert server.call("/v1/sensors/nobody/score", b"x")[0] == 404
    assert server.call(path, b"x", {"Origin": "null"})[0] == 403
    assert [status for status, _ in answers] == [422, 400, 413]
    for (status, answer), record in zip(answers, audited(folder)[before:], strict=True):
        expected = {**answer, "status": status, "sensor": "virtual", "device": "door-2", "decision": "no_decision"}
        assert expected.items() <= record.items()


def test_each_answer_has_its_own_id(server, live):
    ids = set()
    with closing(server.connect()) as connection:
        for body in (encoded(live), encoded(live), b"x", None):
            connection.request("POST" if body else "GET", SCORE, body, {"X-Request-ID": "chosen"})
            response = connection.getresponse()
            assert json.load(response)["request_id"] == response.getheader("X-Request-ID") != "chosen"
            ids.add(response.getheader("X-Request-ID"))
    assert len(ids) == 4


def test_the_readers_are_listed(server, engine):
    status, answer = server.call("/v1/sensors")
    readers = {reader["id"]: reader for reader in answer["sensors"]}
    assert (status, answer["model"]) == (200, engine.look_up("virtual").file.digest)
    assert readers.keys() == engine.model.sensors.keys()
    assert {"width": 312, "height": 372, "dpi": 569, "validated": True}.items() <= readers["biometrika-fx2000"].items()
    assert readers["virtual"]["width"] is None


def test_no_result_is_given_without_its_audit_record(server, folder, live):
    (folder / "logs").rename(folder / "away")
    try:
        assert server.call(SCORE, encoded(live))[0] == server.call("/healthz")[0] == 503
    finally:
        (folder / "away").rename(folder / "logs")
    assert server.call(SCORE, encoded(live))[0] == server.call("/healthz")[0] == 200


def test_schemathesis_finds_no_fault(server, tmp_path):
    # Random bytes fit the schema but are no capture, so they are rightly refused.
    options = "--checks=all --exclude-checks=positive_data_acceptance --max-examples=25 --generation-deterministic"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 4" in done.stdout


@pytest.mark.skipif(not shutil.which("wrk"), reason="needs wrk")
def test_a_second_of_load(server, live, tmp_path):
    rate, failures = wrk(server, SCORE, encoded(live), tmp_path, connections=4, seconds=1)
    assert rate > 0
    assert failures == {"status": 0, "transport": 0}
