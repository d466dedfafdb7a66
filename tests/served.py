"""A real `fpad serve` on loopback or a Unix socket, for tests and benchmarks."""

import http.client
import json
import os
import re
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress

import psutil
from prometheus_client.parser import text_string_to_metric_families

from command import COMMAND

SCORE = "/v1/sensors/virtual/score"


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Server:
    def __init__(self, process, log, token):
        self.process, self.log = process, log
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        wait_for(lambda: "Serving on" in log.read_text() or process.poll() is not None, 120)
        assert process.poll() is None, log.read_text()
        self.url = re.search(r"Serving on (\S+)", log.read_text())[1]

    def socket(self):
        if not self.url.startswith("unix:"):
            return socket.create_connection(("127.0.0.1", int(self.url.rsplit(":", 1)[1])), 120)
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(120)
        client.connect(self.url.removeprefix("unix:"))
        return client

    def connect(self):
        connection = http.client.HTTPConnection("localhost")
        connection.connect = lambda: setattr(connection, "sock", self.socket())
        return connection

    def call(self, path, body=None, headers=None, connection=None):
        """The status and the answer, which is parsed if it is JSON."""
        if connection is None:
            with closing(self.connect()) as connection:
                return self.call(path, body, headers, connection)
        connection.request("GET" if body is None else "POST", path, body, {**self.headers, **(headers or {})})
        response = connection.getresponse()
        data = response.read()
        return response.status, json.loads(data) if "json" in response.getheader("content-type") else data.decode()

    def metric(self, name, **labels):
        samples = (s for family in text_string_to_metric_families(self.call("/metrics")[1]) for s in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def workers(self):
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                found += [child] if "--multiprocessing-fork" in child.cmdline() else []
        return found


@contextmanager
def served(folder, *options, token=None, command=(*COMMAND, "serve"), variables=()):
    """Its log and its temporary files go into the folder. Without --uds it takes a free port."""
    (folder / "tmp").mkdir(exist_ok=True)
    environment = {key: value for key, value in os.environ.items() if key != "FPAD_TOKEN"}
    environment |= {"TMPDIR": str(folder / "tmp"), **({"FPAD_TOKEN": token} if token else {})}
    environment |= dict(variables)
    command = [*command, *map(str, options), *([] if "--uds" in options else ["--port=0"])]
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        yield Server(process, folder / "server.log", token)
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()


def wrk(server, path, body, folder, *, connections, seconds):
    """POST the body from one thread of wrk. Gives the requests a second, and the count of each kind of failure."""
    (folder / "body").write_bytes(body)
    (folder / "post.lua").write_text(
        'wrk.method, wrk.body = "POST", io.open("body", "rb"):read("*a")\n'
        "function done(summary)\n"
        "  local e = summary.errors\n"
        "  print(summary.requests / summary.duration * 1e6, e.status, e.connect + e.read + e.write + e.timeout)\n"
        "end\n"
    )
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s", "-spost.lua", server.url + path]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True, timeout=seconds + 30)
    rate, status, transport = output.stdout.splitlines()[-1].split()
    return float(rate), {"status": int(status), "transport": int(transport)}
