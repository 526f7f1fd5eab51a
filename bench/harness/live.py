"""`updraft serve` on loopback, and a simulator that feeds it in real time."""

import contextlib
import http.client
import json
import signal
import time
import urllib.parse
from collections.abc import Iterator
from typing import Any

from harness.failure import require_equal
from harness.processes import Child, started, wait_until
from harness.redis_server import Queue
from harness.settings import UPDRAFT

SETTLING_S = 2


class Server:
    def __init__(self, child: Child) -> None:
        self.child = child
        address = child.read_line().strip()
        if not (port := urllib.parse.urlsplit(address).port):
            raise child.failure(f"named no port in {address!r}")
        self.port: int = port

    def get(self, path: str, **parameters: object) -> bytes:
        return self.request("GET", f"{path}?{urllib.parse.urlencode(parameters)}".rstrip("?"))

    def request(self, method: str, path: str, content: bytes | None = None) -> bytes:
        """Over a connection of its own."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 30)) as client:
            try:
                client.request(method, path, content)
                response = client.getresponse()
                body = response.read()
            except http.client.HTTPException as error:
                raise self.child.failure(f"broke off its answer to {path}: {error!r}") from None
        if response.status != http.HTTPStatus.OK:
            raise self.child.failure(f"answered {path} with {response.status}: {body!r}")
        return body

    def status(self) -> Any:
        return json.loads(self.get("/api/status"))

    def require_restarts(self, count: int) -> None:
        require_equal("the number of restarts", self.status()["restarts"], count)

    def task_counts(self, component: str, name: str) -> list[int]:
        return [task[name] for task in self.status()["tasks"] if task.get("type") == component]


@contextlib.contextmanager
def serving(*arguments: object, command: str = "serve") -> Iterator[Server]:
    with started([UPDRAFT, command, *arguments, "--listen", "127.0.0.1", "--port", 0]) as child:
        yield Server(child)
        child.require_running()


@contextlib.contextmanager
def feeding(server: Server, queue: Queue, targets: int, *options: object) -> Iterator[None]:
    """Starts once the map has filled. Afterwards the targets stay on it, silent."""
    command = [UPDRAFT, "sim", "--targets", targets, "--format", "packed", "--to", queue.url]
    with started([*command, *options]) as simulator:
        wait_until(
            lambda: bool(server.status()["targets"] >= 0.99 * targets),
            "the map to fill",
            simulator,
            server.child,
        )
        time.sleep(SETTLING_S)
        yield
        simulator.require_running()
        simulator.stop(signal.SIGKILL)  # Asked politely, it would end every flight.


def take_counts(crowd: Child) -> Any:
    """What the viewers of clients/viewers.c have received since the last time."""
    crowd.stdin.write(b"\n")
    crowd.stdin.flush()
    return json.loads(crowd.read_line())


class EventReader:
    """Reads a server's event log from the start, and keeps those of some targets."""

    def __init__(self, server: Server, id_prefix: str) -> None:
        self._server, self._mark = server, f'"id":"{id_prefix}'.encode()
        self._count = 0
        self.events: list[Any] = []

    def catch_up(self) -> int:
        """Returns how many there are of all targets."""
        while lines := self._server.get("/api/events", after=self._count).splitlines():
            self._count += len(lines)
            self.events += [json.loads(line) for line in lines if self._mark in line]
        return self._count


class RateMeter:
    """The reports that a server accepts, from the moment it is made."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._start_count, self._start_s = self._accepted(), time.monotonic()

    def millions_per_s(self) -> float:
        return (self._accepted() - self._start_count) / (time.monotonic() - self._start_s) / 1e6

    def _accepted(self) -> int:
        return int(self._server.status()["accepted"])
