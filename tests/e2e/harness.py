"""The processes that end-to-end tests drive."""

import contextlib
import http.client
import json
import os
import pathlib
import re
import signal
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request

import psutil
import redis

from spelling import parse_lines

ROOT = pathlib.Path(__file__).resolve().parents[2]
BINARY = os.path.abspath(os.environ.get("UPDRAFT_BINARY", ROOT / "build" / "updraft"))
PATIENCE_S = int(os.environ.get("UPDRAFT_PATIENCE_S", 60))


def wait_until(probe, what="a condition"):
    """Returns the probe's first true result."""
    deadline = time.monotonic() + PATIENCE_S
    while not (result := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def is_alive(process):
    """Of a psutil process. One that only waits to be reaped is not."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_updraft(*arguments, stdin=b"", status=0, env=None, cwd=None):
    """Asserts the exit status. The result has `stdout` as bytes, and `out` and `err` as text."""
    result = subprocess.run(
        [BINARY, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        timeout=PATIENCE_S,
        env={**os.environ, **(env or {})},
        cwd=cwd,
    )
    result.out = result.stdout.decode(errors="replace")
    result.err = result.stderr.decode(errors="replace")
    assert result.returncode == status, result.err
    return result


def parse_cells(csv):
    """{(column, row): weight} from what `density` prints."""
    header, *lines = csv.splitlines()
    assert header == "column,row,weight"
    rows = [json.loads(f"[{line}]") for line in lines]
    cells = {(column, row): weight for column, row, weight in rows}
    assert len(cells) == len(rows), "a cell is listed twice"
    return cells


def run_density(*arguments, **options):
    return parse_cells(run_updraft("density", *arguments, **options).out)


def run_query(*arguments, **options):
    """As run_updraft(), and the result also has the `records`."""
    result = run_updraft("query", *arguments, "--format", "jsonl", **options)
    result.records = parse_lines(result.stdout)
    return result


def parse_account(log):
    """(accepted, {reason: count}) from the closing account, which must add up."""
    pattern = r"^received (\d+), accepted (\d+), rejected (\d+), dropped (\d+)(.*)$"
    [(*counts, reasons)] = re.findall(pattern, log, re.MULTILINE)
    received, accepted, rejected, dropped = map(int, counts)
    losses = {reason: int(count) for reason, count in re.findall(r"(\w+) (\d+)", reasons)}
    assert received - accepted == rejected + dropped == sum(losses.values())
    return accepted, losses


def node(id, type, parallelism=1, placement="thread", **options):
    """A spout or bolt of a topology file."""
    return dict(id=id, type=type, parallelism=parallelism, placement=placement, options=options)


def stream(source, target, **grouping):
    return {"from": source, "to": target, **grouping}


def write_topology(folder, spouts, bolts, streams=None):
    """Returns the file. Without streams, every spout feeds every bolt."""
    if streams is None:
        streams = [stream(spout["id"], bolt["id"]) for spout in spouts for bolt in bolts]
    path = folder / "topology.json"
    document = {"spouts": spouts, "bolts": bolts, "streams": streams}
    path.write_text(json.dumps(document, default=str))
    return path


class Server:
    def __init__(self, *arguments, env=None, stdin=subprocess.DEVNULL, cwd=None, port=0):
        self._log = tempfile.NamedTemporaryFile()
        with open(self._log.name, "ab") as log:
            self.process = subprocess.Popen(
                [BINARY, *map(str, arguments), "--port", str(port)],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, **(env or {})},
                cwd=cwd,
                start_new_session=True,
            )
        self.url = self.process.stdout.readline().decode().strip()
        assert self.url.startswith("http"), self.log()
        self.port = int(self.url.rstrip("/").rpartition(":")[2])

    def log(self):
        return pathlib.Path(self._log.name).read_text(errors="replace")

    def request(self, path, body=None, headers=None, method=None):
        """Returns the status, the headers and the body."""
        headers = {**({"Content-Type": "application/json"} if body else {}), **(headers or {})}
        request = urllib.request.Request(self.url + path.lstrip("/"), body, headers, method=method)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = opener.open(request, timeout=PATIENCE_S)
        except urllib.error.HTTPError as failure:
            response = failure
        with response:
            return response.status, response.headers, response.read()

    def get(self, path):
        status, _, body = self.request(path)
        assert status == 200, body
        return body.decode()

    def status(self):
        return json.loads(self.get("/api/status"))

    def wait_until(self, holds, what="a condition"):
        """Returns the first status of which this holds, even if the web server restarts."""
        status = None

        def probe():
            nonlocal status
            assert self.process.poll() is None, "the program has ended"
            with contextlib.suppress(OSError, http.client.HTTPException):
                status = self.status()
                return holds(status)

        try:
            wait_until(probe, what)
        except AssertionError as failure:
            raise AssertionError(f"{failure}\n{status}\n{self.log()[-4000:]}") from None
        return status

    def wait_for(self, **expected):
        """Waits until the status has these values, and returns it."""
        return self.wait_until(lambda status: expected.items() <= status.items(), expected)

    def wait_for_log(self, text):
        self.wait_until(lambda _: text in self.log(), f"the log to say {text!r}")

    def workers(self):
        return psutil.Process(self.process.pid).children()

    def worker(self, task_name):
        [pid] = [task["pid"] for task in self.status()["tasks"] if task["name"] == task_name]
        [process] = [process for process in self.workers() if process.pid == pid]
        return process

    def crash(self, task_name, how=signal.SIGKILL):
        """Signals a task's process, and returns the status once the program has recovered."""
        restarts = self.status()["restarts"]
        self.worker(task_name).send_signal(how)
        return self.wait_until(lambda now: now["restarts"] > restarts and now["healthy"], "health")

    def kill(self):
        """Kills the supervisor alone, which must take its workers with it."""
        workers = self.workers()
        self.process.kill()
        self.process.wait()
        wait_until(lambda: not any(map(is_alive, workers)), "the workers to end")

    def density(self, area="-180,-90,180,90", size="1024x1024"):
        return parse_cells(self.get(f"/api/density?area={area}&size={size}"))

    def stop(self, how=signal.SIGINT):
        """Signals the whole group, as a terminal does, and returns the exit status."""
        os.killpg(self.process.pid, how)
        return self.process.wait(PATIENCE_S)

    def close(self):
        """A server that the test left running must stop cleanly."""
        try:
            if self.process.returncode is None:
                assert self.process.poll() is None, self.log()
                assert self.stop() == 0, self.log()
        finally:
            self.process.kill()
            self.process.stdout.close()
            if self.process.stdin:
                self.process.stdin.close()
            self._log.close()


class RedisServer:
    def __init__(self, folder, *arguments, password=None, address="127.0.0.1",
                 place=contextlib.nullcontext, port=None):
        """`place` gives the context in which its process starts."""
        self.address, self.port, self._place = address, port or free_port(), place
        self.url = f"redis://{address}:{self.port}"
        self.client = redis.Redis(address, self.port, password=password)
        self._command = ["redis-server", "--bind", address, "--port", str(self.port)]
        self._command += ["--dir", str(folder), "--save", "", *arguments]
        self._command += ["--requirepass", password] if password else []
        self.start()

    def start(self):
        with self._place():
            self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_until(self._answers, "redis-server")

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def add(self, payload, key="reports", id="*"):
        """Adds an entry to a stream, and returns its id."""
        return self.client.xadd(key, {"data": payload}, id).decode()

    def stop(self):
        self.process.kill()
        self.process.wait()
