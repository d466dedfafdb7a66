"""Starting and stopping the service, its token, and changes of model and workers."""

import hashlib
import json
import pickle
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock, call

import psutil
import pytest
from attrs import evolve

from command import COMMAND, fpad
from fpad_sdk import PadEngine
from fpad_sdk.hosts.service.listener import is_loopback
from fpad_sdk.hosts.service.models import WatchedModel
from fpad_sdk.hosts.service.shadow import Shadow
from fpad_sdk.model.file import STARTER, load_model, model_to_bytes
from served import SCORE, served, wait_for

ROOT = Path(__file__).parents[2]
CAPTURE = (ROOT / "examples/simulated-live.png").read_bytes()
OLD, NEW = STARTER.read_bytes(), (ROOT / "tests/golden/format-1.fpad").read_bytes()
TOKEN = "a-token-for-this-test"


def digest(data):
    return hashlib.sha256(data).hexdigest()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def starter_with(change, name="virtual"):
    """The starter model's bytes with one reader changed, or left out if `change` gives None."""
    model = load_model()
    readers = (change(one) if one.sensor.id == name else one for one in model.readers)
    return model_to_bytes(evolve(model, readers=tuple(filter(None, readers))))


def test_models_and_workers_change_while_it_serves(tmp_path):
    model, stop, seen = tmp_path / "site.fpad", threading.Event(), []
    model.write_bytes(OLD)
    with served(tmp_path, "--model", model, "--workers=2") as server, ThreadPoolExecutor(3) as pool:

        def keep_calling():
            with closing(server.connect()) as connection:
                while not stop.wait(0.02):
                    status, record = server.call(SCORE, CAPTURE, connection=connection)
                    seen.append((status, record.get("model")))

        callers = [pool.submit(keep_calling) for _ in range(3)]
        try:
            wait_for(lambda: len(seen) > 5)
            model.write_bytes(NEW[:1000])
            wait_for(lambda: server.metric("fpad_model_changes_total", outcome="refused"))
            assert set(seen) == {(200, digest(OLD))}
            model.write_bytes(NEW)
            server.process.send_signal(signal.SIGHUP)
            wait_for(lambda: set(seen[-30:]) == {(200, digest(NEW))})
        finally:
            stop.set()
        for caller in callers:
            caller.result()
        assert set(seen) == {(200, digest(OLD)), (200, digest(NEW))}
        assert f"{model} is truncated" in server.log.read_text()

        # New workers serve the last good model, though the operator's file is gone.
        model.unlink()
        for worker in (killed := server.workers()):
            worker.kill()
        wait_for(lambda: all(map(is_gone, killed)))
        assert server.call(SCORE, CAPTURE)[1]["model"] == digest(NEW)
        wait_for(lambda: server.metric("fpad_worker_restarts_total") == 2)
        assert server.metric("fpad_decisions_total") == len(seen) + 1


def test_a_token_on_a_unix_socket_and_a_clean_shutdown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A socket's path must be short.
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind("fpad.sock")
    with served(tmp_path, "--uds", "fpad.sock", token=TOKEN) as server:
        assert Path("fpad.sock").stat().st_mode & 0o777 == 0o660
        assert "in use" in fpad("serve", "--uds", "fpad.sock", status=2).stderr
        assert server.call(SCORE, CAPTURE, {"Host": "pad.internal"})[0] == 200
        assert server.call(SCORE, CAPTURE, {"Origin": "http://localhost"})[0] == 403
        assert server.call("/openapi.json")[1]["security"] == [{"token": []}]
        for wrong in ("", "Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", TOKEN, "Bearer é"):
            statuses = [server.call(path, None, {"Authorization": wrong})[0] for path in ("/metrics", "/healthz")]
            assert [server.call(SCORE, CAPTURE, {"Authorization": wrong})[0], *statuses] == [401, 401, 200]

        workers = server.workers()
        with closing(server.connect()) as idle, server.socket() as busy:
            server.call("/healthz", connection=idle)
            head = f"POST {SCORE} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\nExpect: 100-continue\r\n"
            busy.sendall(f"{head}Content-Length: {len(CAPTURE)}\r\n\r\n".encode())
            assert busy.recv(100).startswith(b"HTTP/1.1 100")
            server.process.terminate()
            assert idle.sock.recv(1) == b""
            assert not Path("fpad.sock").exists()
            busy.sendall(CAPTURE)
            assert busy.recv(12) == b"HTTP/1.1 200"
        assert server.process.wait(30) == 0
    assert all(map(is_gone, workers))
    assert [path.name for path in tmp_path.rglob("*") if "fpad" in path.name] == []
    assert TOKEN not in server.log.read_text()


def test_after_sigterm_new_connections_are_refused_and_accepted_ones_are_answered(tmp_path):
    def is_refused():
        try:
            server.socket().close()
        except ConnectionError:
            return True

    request = f"POST {SCORE} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(CAPTURE)}\r\n\r\n".encode() + CAPTURE
    with served(tmp_path) as server, server.socket() as slow, server.socket() as late:
        slow.sendall(request[:-1])
        assert server.call("/healthz")[0] == 200
        server.process.terminate()
        wait_for(is_refused, 5)
        late.sendall(request)
        slow.sendall(request[-1:])
        assert late.recv(12) == slow.recv(12) == b"HTTP/1.1 200"
        assert server.process.wait(30) == 0
    assert "Traceback" not in server.log.read_text()


def test_a_shadow_is_counted_and_a_reader_in_use_is_kept(tmp_path):
    model, shadow, audit = tmp_path / "site.fpad", tmp_path / "candidate.fpad", tmp_path / "audit.jsonl"
    model.write_bytes(OLD)
    shadow.write_bytes(starter_with(lambda reader: None))
    with served(tmp_path, "--model", model, "--shadow", shadow, "--audit-log", audit) as server:
        answer = server.call(SCORE, CAPTURE)[1]
        assert (answer["is_live"], answer["model"]) == (True, digest(OLD))
        wait_for(lambda: server.metric("fpad_shadow_captures_total", outcome="scored") == 1)
        assert server.metric("fpad_shadow_disagreements_total", served="bona_fide", shadow="no_decision") == 1
        assert f"disagrees on request {answer['request_id']}" in server.log.read_text()
        assert json.loads(audit.read_text()) == {**answer, "device": None}

        model.write_bytes(shadow.read_bytes())
        wait_for(lambda: "lacks the reader 'virtual'" in server.log.read_text())
        assert server.metric("fpad_model_changes_total", outcome="refused")

        def shadow_agrees():
            scored, disagreed = (server.metric(f"fpad_shadow_{name}_total") for name in ("captures", "disagreements"))
            assert server.call(SCORE, CAPTURE)[1]["model"] == digest(OLD)
            wait_for(lambda: server.metric("fpad_shadow_captures_total") > scored)
            return server.metric("fpad_shadow_disagreements_total") == disagreed

        shadow.write_bytes(OLD)
        wait_for(shadow_agrees)


def test_a_shadow_that_hangs_or_fails_holds_up_no_request(caplog):
    release, metrics = threading.Event(), Mock()
    shadow = Shadow(SimpleNamespace(pickled_engine=pickle.dumps(PadEngine())), metrics)

    def question(engine):
        release.wait(60)
        raise ValueError("a capture's content")

    for _ in range(100):
        shadow.offer(question, 1, {"request_id": "1", "sensor": "virtual", "decision": "attack", "score": 0.1})
    assert metrics.shadow_captures.labels.call_args_list == [call("skipped")] * (100 - 64)
    release.set()
    wait_for(lambda: metrics.shadow_captures.labels.call_count == 100)
    shadow.close()
    metrics.shadow_disagreements.labels.assert_called_with("virtual", "attack", "error")
    assert "ValueError" in caplog.text
    assert "content" not in caplog.text


def renamed(reader, **changes):
    return evolve(reader, sensor=evolve(reader.sensor, id="site", **changes))


@pytest.mark.parametrize(
    ("before", "after", "used", "allowed", "accepted"),
    [
        (lambda reader: reader, lambda reader: None, {"virtual"}, False, False),
        (lambda reader: reader, lambda reader: evolve(reader, validated=False), {"virtual"}, False, False),
        (lambda reader: reader, lambda reader: None, {"virtual"}, True, True),
        (lambda reader: reader, lambda reader: None, {"biometrika-fx2000"}, False, True),
        (renamed, lambda reader: None, set(), False, False),
        (renamed, lambda reader: renamed(reader, dpi=1000), set(), False, False),
        (lambda reader: renamed(reader, width=300), lambda reader: renamed(reader, width=320), set(), False, False),
        (renamed, lambda reader: renamed(reader, width=320), {"site"}, False, True),
    ],
    ids=["lacking", "unvalidated", "allowed", "unused", "quiet", "dpi", "width", "width declared"],
)
def test_a_new_model_must_keep_the_readers_in_use(tmp_path, before, after, used, allowed, accepted):
    path = tmp_path / "site.fpad"
    path.write_bytes(old := starter_with(before))
    settings = SimpleNamespace(backend="onnxruntime", allow_unvalidated=False, allow_lost_readers=allowed)
    watched = WatchedModel(path, settings, Mock(readers_used=lambda: used))
    path.write_bytes(new := starter_with(after))
    assert watched.update(forced=True) == accepted
    assert watched.verified.digest == digest(new if accepted else old)


def test_full_disks(tmp_path):
    """The audit log and the temporary folder are on a small file system that only the service sees."""
    (small := tmp_path / "small").mkdir()

    def on_a_disk_of(size):
        return ["unshare", "-Urm", "sh", "-c", f'mount -t tmpfs -o size={size} none "$0" && exec "$@"', small]

    if not shutil.which("unshare") or subprocess.run([*on_a_disk_of("1m"), "true"]).returncode:
        pytest.skip("needs user namespaces")
    command = ["env", f"TMPDIR={small}", *COMMAND, "serve"]
    refused = subprocess.run([*on_a_disk_of("64k"), *command, "--port=0"], capture_output=True, text=True, timeout=120)
    assert (refused.returncode, "TMPDIR" in refused.stderr) == (2, True)

    with served(tmp_path, "--audit-log", small / "audit.jsonl", command=[*on_a_disk_of("1m"), *command]) as server:
        filler = Path(f"/proc/{server.process.pid}/root{small}/filler")
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(2_000_000))
        assert server.call("/healthz")[0] == server.call(SCORE, CAPTURE)[0] == 503
        (worker,) = server.workers()
        worker.kill()
        wait_for(lambda: is_gone(worker))
        assert server.call(SCORE, CAPTURE)[0] == server.call("/healthz")[0] == 503
        assert server.metric("fpad_requests_total", status="503") == 4
        assert server.metric("fpad_worker_restarts_total") == 1
        filler.unlink()
        assert server.call("/healthz")[0] == server.call(SCORE, CAPTURE)[0] == 200


def test_a_log_that_refuses_writes_for_another_cause_is_not_ready(tmp_path):
    audit = tmp_path / "audit.jsonl"
    audit.write_text('{"sensor": "virtual"}\n' * 10_000)
    with served(tmp_path, "--audit-log", audit) as server:
        (worker,) = server.workers()
        worker.rlimit(psutil.RLIMIT_FSIZE, (audit.stat().st_size, psutil.RLIM_INFINITY))
        status, answer = server.call(SCORE, CAPTURE)
        assert status == server.call("/healthz")[0] == 503
        worker.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
        assert server.call("/healthz")[0] == 200
    assert answer.items() <= json.loads(audit.read_text().splitlines()[-1]).items()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_systemd_unit(tmp_path, monkeypatch):
    """systemd checks the unit. Then its commands run as systemd would run them, but without the sandbox."""
    monkeypatch.chdir(tmp_path)
    Path("site.fpad").write_bytes(OLD)
    unit = (ROOT / "examples/fpad.service").read_text().replace("/etc/fpad", str(tmp_path))
    Path("fpad.service").write_text(unit := unit.replace("/opt/fpad/bin/fpad", " ".join(COMMAND)))
    checked = subprocess.run(["systemd-analyze", "verify", "./fpad.service"], capture_output=True, text=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    exposure = ["systemd-analyze", "security", "--offline=true", "--threshold=20", "./fpad.service"]
    subprocess.run(exposure, check=True, capture_output=True)

    start, reload = (re.search(rf"^Exec{name}=(.*)", unit, re.M)[1] for name in ("Start", "Reload"))
    start = start.replace("${LOGS_DIRECTORY}", str(tmp_path)).replace("--port 8000", "").split()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        manager.settimeout(120)
        with served(tmp_path, command=start, variables={"NOTIFY_SOCKET": "notify"}) as server:
            assert manager.recv(100) == b"READY=1"
            reload = reload.replace("/bin/kill", "kill")  # The shell's own.
            subprocess.run(reload, shell=True, env={"MAINPID": str(server.process.pid)}, check=True)
            assert server.call(SCORE, CAPTURE)[1]["is_live"]
    assert server.process.returncode == 0
    assert json.loads(Path("audit.jsonl").read_text())["is_live"]


def test_workers_stop_when_their_supervisor_is_killed(tmp_path):
    with served(tmp_path) as server:
        (worker,) = server.workers()
        server.process.kill()
        wait_for(lambda: is_gone(worker))


def test_a_worker_whose_scoring_hangs_ends_itself():
    script = """
import asyncio, pickle, time, types
from fpad_sdk.hosts.service import scorer
async def main():
    scorer._HUNG_SECONDS = 0.5
    one = scorer.Scorer(types.SimpleNamespace(pickled_engine=pickle.dumps(None)), 1, None)
    watchdog = asyncio.create_task(one.exit_if_hung())
    await asyncio.sleep(0)
    await one.score(lambda: time.sleep(30), None, "1")
asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr[:7]) == (1, "Timeout")


def test_only_this_machines_own_names_are_loopback():
    assert all(map(is_loopback, ["127.0.0.1", "127.8.9.1", "::1", "LocalHost"]))
    assert not any(map(is_loopback, ["", "0", "0.0.0.0", "::", "192.0.2.1", "localhost.example"]))


def test_any_other_address_needs_a_token(monkeypatch):
    def never_bind(address, **_):
        raise OSError(f"would bind {address}")

    monkeypatch.setattr(socket, "create_server", never_bind)
    monkeypatch.delenv("FPAD_TOKEN", raising=False)
    assert "needs a token" in fpad("serve", "--host=0.0.0.0", status=2).stderr
    monkeypatch.setenv("FPAD_TOKEN", TOKEN)
    assert "would bind ('0.0.0.0', 8000)" in fpad("serve", "--host=0.0.0.0", status=2).stderr


def test_a_wrong_call_starts_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FPAD_TOKEN", raising=False)
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", "")  # So that it is restored.
    Path("print.png").write_bytes(CAPTURE)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, cause in {
            f"--port={taken.getsockname()[1]}": "in use",
            "--uds=print.png": "in use",
            "--uds=fpad.sock --port=1": "one kind of address",
            "--port=0 --audit-log=print.png": "not an audit log",
            "--port=0 --model=print.png": "not a .fpad file",
            "--port=0 --shadow=print.png": "not a .fpad file",
            "--port=0 --backend=none": "none",
        }.items():
            assert cause in fpad("serve", *options.split(), status=2).stderr
    monkeypatch.setenv("FPAD_TOKEN", " ")
    assert "empty" in fpad("serve", "--port=0", status=2).stderr
    assert Path("print.png").read_bytes() == CAPTURE
