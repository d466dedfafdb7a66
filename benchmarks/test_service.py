"""`fpad serve` on loopback: `pytest benchmarks/test_service.py`. FPAD_SOAK_REQUESTS shrinks the soak."""

import base64
import hashlib
import http.client
import json
import os
import random
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle, islice
from statistics import median

import cv2
import psutil
import pytest
from attrs import evolve

from fpad_sdk import PadEngine
from fpad_sdk._support.threads import core_count
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.model.file import load_model, model_to_bytes
from served import served, wait_for, wrk

SENSOR = "biometrika-fx2000"
PATH = f"/v1/sensors/{SENSOR}/score"
SOAK_REQUESTS = int(os.environ.get("FPAD_SOAK_REQUESTS", 100_000))
CLIENTS = 4


def raw(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE).tobytes()


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


@pytest.mark.parametrize("audit", [False, True], ids=["plain", "audited"])
@pytest.mark.parametrize("sensor", [SENSOR, "biometrika-hiscan-pro"])
def test_latency_over_keep_alive(benchmark, figures, live_paths, tmp_path, sensor, audit):
    """The client is a bare socket, as a C host's would be; http.client's own time is shown beside it."""
    engine, frames, times = PadEngine(), [raw(path) for path in live_paths[sensor]], {}
    path = PATH.replace(SENSOR, sensor)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(frames[0])}\r\n\r\n".encode()
    options = ["--audit-log", tmp_path / "audit.jsonl"] if audit else []
    with served(tmp_path, *options) as server, server.socket() as client, closing(server.connect()) as connection:

        def over_socket(frame):
            client.sendall(head + frame)
            answer = client.recv(65536)
            assert answer.startswith(b"HTTP/1.1 200")
            while not answer.endswith(b"}"):
                answer = client.recv(65536)

        calls = {
            "score": lambda frame: engine.score(frame, sensor),
            "socket": over_socket,
            "http_client": lambda frame: server.call(path, frame, connection=connection),
        }

        def one_round():
            for name, call in calls.items():
                for frame in frames:
                    start = time.perf_counter()
                    call(frame)
                    times.setdefault(name, []).append(1000 * (time.perf_counter() - start))

        benchmark.pedantic(one_round, rounds=20)
    score, socket, library = (median(times[name]) for name in calls)
    figures(score_ms=score, http_ms=socket, added_ms=socket - score, added_with_http_client_ms=library - score)


@pytest.mark.skipif(not shutil.which("wrk"), reason="needs wrk")
def test_two_workers_against_one(benchmark, figures, live_paths, tmp_path):
    frame, seconds = raw(live_paths[SENSOR][0]), 4

    def load(workers):
        with served(tmp_path, f"--workers={workers}") as server:
            wrk(server, PATH, frame, tmp_path, connections=16, seconds=1)
            processes = server.workers()
            before, own = list(map(cpu_seconds, processes)), sum(psutil.Process().cpu_times()[2:4])
            rate, failures = wrk(server, PATH, frame, tmp_path, connections=16, seconds=seconds)
            assert failures == {"status": 0, "transport": 0}
            generator = sum(psutil.Process().cpu_times()[2:4]) - own
            used = [
                round((cpu_seconds(one) - start) / seconds, 2) for one, start in zip(processes, before, strict=True)
            ]
            return rate, used, generator / seconds

    one, two = benchmark.pedantic(lambda: (load(1), load(2)), rounds=1)
    figures(one_worker=one[0], two_workers=two[0], ratio=two[0] / one[0], cores=core_count())
    figures(cores_used_by_one=one[1], cores_used_by_two=two[1], cores_used_by_wrk=two[2])


def bad_request(rng, png, frame):
    """A path, a body and headers that hold no capture of this reader."""
    as_json = {"Content-Type": "application/json"}
    return rng.choice(
        [
            (PATH, b"", None),
            (PATH, rng.randbytes(rng.randrange(1, 5000)), None),
            (PATH, png[: rng.randrange(1, len(png) // 2)], None),
            (PATH, png[:40] + rng.randbytes(2000), None),
            (PATH, frame[: -rng.randrange(1, 100)], None),
            (PATH, json.dumps({"image": base64.b64encode(png[:999]).decode()}), as_json),
            (PATH, b'{"image": "' + rng.randbytes(50), as_json),
            (PATH, frame * 10, None),
            (PATH, frame, {"Origin": "http://localhost"}),
            (f"{PATH}?finger={rng.randrange(1, 10**30)}", png, None),
            (f"/v1/sensors/{rng.randbytes(8).hex()}/score", frame, None),
        ]
    )


def test_soak(benchmark, figures, live_paths, tmp_path):
    """One request in ten is bad. The model changes after 30% of them, and a worker is killed after 50%."""
    samples = [s for s in load_dataset(os.environ["FPAD_DATA"]) if s.sensor == SENSOR and s.split == "test"]
    paths = [*live_paths[SENSOR], *[sample.path for sample in samples if not sample.live][::3]]
    pngs, frames = [path.read_bytes() for path in paths], [raw(path) for path in paths]
    first, model, audit = load_model(), tmp_path / "site.fpad", tmp_path / "audit.jsonl"
    second = evolve(first, readers=tuple(evolve(profile, threshold=0.99) for profile in first.readers))
    expected = {}
    for data in map(model_to_bytes, (second, first)):
        model.write_bytes(data)
        expected[hashlib.sha256(data).hexdigest()] = PadEngine(model).score_batch(frames, SENSOR)
    outcomes, sent, killed = [Counter() for _ in range(CLIENTS)], [0] * CLIENTS, threading.Event()

    def client(number):
        rng, counts = random.Random(number), outcomes[number]
        with closing(server.connect()) as connection:
            for index in islice(cycle(range(len(frames))), SOAK_REQUESTS // CLIENTS):
                sent[number] += 1
                bad, good = sent[number] % 10 == 0, (PATH, rng.choice([frames[index]] * 9 + [pngs[index]]), None)
                try:
                    request = bad_request(rng, pngs[index], frames[index]) if bad else good
                    status, answer = server.call(*request, connection=connection)
                except OSError, http.client.HTTPException:
                    counts["lost_with_the_worker" if killed.is_set() else "dropped"] += 1
                    connection.close()
                    continue
                right = None if bad or status != 200 else expected[answer["model"]][index]
                counts["wrong_live"] += answer["is_live"] and (right is None or not right.is_live)
                counts["wrong_score"] += right is not None and answer["score"] != right.score
                counts["wrong_status"] += status // 100 != (4 if bad else 2)
                counts["bad" if bad else answer.get("model")] += 1

    def after(share):
        wait_for(lambda: sum(sent) >= share * SOAK_REQUESTS - CLIENTS or any(c.exception() for c in ended()), 3600)

    def ended():
        return [one for one in clients if one.done()]

    def run():
        after(0.3)
        model.write_bytes(model_to_bytes(second))
        after(0.5)
        killed.set()
        # The busier worker survives, so that its memory shows the most requests.
        victim, survivor = sorted(server.workers(), key=cpu_seconds)
        victim.kill()
        after(0.6)
        early = survivor.memory_info().rss / 1e6
        for one in clients:
            one.result()
        return early, survivor.memory_info().rss / 1e6

    options = "--model", model, "--audit-log", audit, "--workers=2", "--max-body=1"
    with served(tmp_path, *options) as server, ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, number) for number in range(CLIENTS)]
        early, late = benchmark.pedantic(run, rounds=1)
        wait_for(lambda: server.metric("fpad_worker_restarts_total") == 1)
    counts = sum(outcomes, Counter())
    faults = {name: counts[name] for name in ("wrong_live", "wrong_score", "wrong_status", "dropped")}
    results, records = [counts[key] for key in reversed(expected)], audit.read_bytes().count(b'"threshold"')
    figures(requests=sum(sent), bad=counts["bad"], results_by_model=results, audit_records=records, **faults)
    figures(lost_with_the_worker=counts["lost_with_the_worker"], mb_at_60_percent=early, mb_at_the_end=late)
    assert not any(faults.values())
    assert all(results)
    assert counts["lost_with_the_worker"] <= 2 * CLIENTS
    assert sum(results) <= records <= sum(results) + CLIENTS
